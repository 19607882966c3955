/* What SceneNet works out and need not learn, against the transport. */
#include "scene_training/classroom.h"

#include "graph/reference.h"
#include "scene_training/network/parts.h"
#include "transport/rays.h"

enum { PLACES = 2, SETUPS = 6, SCREEN = 3, TYPICAL_EV = 60000 };

static rfnn_error error;
static classroom room;
static rfnn_lesson lesson;

static int set_up(void **state) {
    (void)state;
    open_classroom(write_scene(), RFNN_GOAL_DOSE, PLACES, &room);
    draw_lesson(&room, SETUPS, 1, &lesson);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    rfnn_arena_release(&lesson.arena);
    return 0;
}

static const float *layout_of(size_t setup) {
    const rfnn_graph *g = room.student.objective;
    return rfnn_examples_at(&lesson.examples, rfnn_find_port(g->inputs, g->input_count, "layout"),
                            setup);
}

static rfnn_value add_layout(rfnn_graph *g) {
    return rfnn_input(g, "layout", room.teacher.signature.info.input_floats[RFNN_INPUT_LAYOUT],
                      RFNN_RATE_BEAM);
}

/* Adds to the optical depth of each role, over that of air. */
static bool add_depth(void *depths, int solid, double from_m, double to_m) {
    const rfnn_scene *scene = room.teacher.setups.scene;
    const int at = TYPICAL_EV / RFNN_ENERGY_STEP_EV;
    const double per_m =
        scene->solids[solid].material->attenuation[at].v[0] - scene->world->attenuation[at].v[0];
    ((double *)depths)[scene->solids[solid].role] += per_m * (to_m - from_m);
    return true;
}

typedef struct depths {
    double of_role[8];
} depths;

/* Returns the length of `way`. */
static double trace(const rfnn_setup *setup, const double from_m[3], const double way[3],
                    double times, depths *passed) {
    const double length = hypot(hypot(way[0], way[1]), way[2]);
    const double direction[] = {way[0] / length, way[1] / length, way[2] / length};
    *passed = (depths){0};
    rfnn_ray_trace(&setup->world.flat, from_m, direction, times * length, add_depth,
                   passed->of_role);
    return length;
}

static void check_probe(size_t index) {
    const rfnn_setup *setup = &lesson.setups[index];
    const float *layout = layout_of(index), distance_m = setup->beam.distance_m;
    const float slopes[] = {setup->beam.opening[0] / 2 / distance_m,
                            setup->beam.opening[1] / 2 / distance_m};
    rfnn_graph *g = rfnn_graph_new(test_arena());
    const rfnn_value port = add_layout(g);
    const rfnn_solid_frame frame = rfnn_solid_frame_of(g, port, -1);
    const rfnn_ray_beam beam = {.width = frame.axes[0],
                                .height = frame.axes[1],
                                .direction = frame.axes[2],
                                .source = frame.centre,
                                .distance = rfnn_scalar(g, distance_m),
                                .slopes = rfnn_constant(g, slopes, 2)};
    const rfnn_beam_probe probe = rfnn_beam_probe_of(g, &room.teacher.cast, port, &beam);
    rfnn_output(g, "depths", RFNN_CONCAT(g, probe.depths, probe.table_depth), false);
    double probed[16 + 1], passed[16] = {0}, in_table = 0;
    const rfnn_reference_run run = {
        .beams = 1, .points = 1, .inputs = {layout}, .outputs = {probed}};
    assert_ok(rfnn_graph_check(g, &error) && rfnn_reference_evaluate(g, &run, &error));
    for (int ray = 0; ray < 64; ray++) {
        const int x = ray % 8, y = ray / 8;
        double way[3];
        for (int a = 0; a < 3; a++)
            way[a] = layout[6 + a] + layout[a] * slopes[0] * (x - 3.5) / 4 +
                     layout[3 + a] * slopes[1] * (y - 3.5) / 4;
        depths traced;
        const double secant = trace(setup, setup->world.source_m, way, 2, &traced);
        const int patch = (x >> 1 & 1) | (y & 2) | (x & 4) | (y & 4) << 1; /* in Morton's order */
        passed[patch] += exp(-traced.of_role[RFNN_SOLID_PATIENT] / secant) / 4;
        in_table += traced.of_role[RFNN_SOLID_TABLE] / secant / 64;
    }
    for (int patch = 0; patch < 16; patch++)
        assert_near(probed[patch], -log(passed[patch]), 0.005);
    assert_near(probed[16], in_table, 0.005);
}

static void the_probes_chords_are_those_of_the_transports_rays(void **state) {
    (void)state;
    for (size_t setup = 0; setup < SETUPS; setup++)
        check_probe(setup);
}

static void a_plate_shades_the_points_whose_rays_meet_it(void **state) {
    (void)state;
    enum { POINTS = 1000 };
    const rfnn_plate *screen = &room.teacher.cast.plates[1];
    assert_int_equal(screen->solid, SCREEN);
    rfnn_graph *g = rfnn_graph_new(test_arena());
    const rfnn_posed_plate plate = rfnn_plate_pose(&(rfnn_net){g, 0}, screen, add_layout(g));
    const rfnn_vectors position = rfnn_vectors_of(g, rfnn_input(g, "position", 3, RFNN_RATE_POINT));
    const rfnn_vectors spot =
        rfnn_vectors_of(g, rfnn_constant(g, (float[]){0.125F, -0.25F, 0.0625F}, 3));
    const rfnn_shading shading = rfnn_plate_shading(g, &plate, spot, rfnn_scalar(g, 1e-5F));
    rfnn_output(g, "blocked", rfnn_plate_shadow(g, &plate, &shading, position), true);
    float points[POINTS][3];
    double blocked[POINTS];
    rfnn_random random = {1};
    for (int i = 0; i < POINTS; i++)
        for (int a = 0; a < 3; a++)
            points[i][a] =
                (float)(1.6 * (rfnn_random_uniform(&random) - 0.5)) + (a ? 0 : SCREEN_X_M);
    const rfnn_reference_run run = {
        .beams = 1, .points = POINTS, .inputs = {layout_of(0), *points}, .outputs = {blocked}};
    assert_ok(rfnn_graph_check(g, &error) && rfnn_reference_evaluate(g, &run, &error));
    int shaded = 0, differing = 0;
    for (int i = 0; i < POINTS; i++) {
        const double spot_m[] = {0.125, -0.25, 0.0625};
        const double way[] = {points[i][0] - spot_m[0], points[i][1] - spot_m[1],
                              points[i][2] - spot_m[2]};
        depths traced;
        trace(lesson.setups, spot_m, way, 1, &traced);
        const bool is_shaded = traced.of_role[RFNN_SOLID_SHIELD] > 0;
        shaded += is_shaded;
        differing += fabs(blocked[i] - is_shaded) > 0.01;
    }
    assert_true(shaded > POINTS / 10);
    assert_true(differing <= 1); /* the plate has no thickness */
}

/* Of the untrained network, in the first set-up. */
static void answer_at(const classroom *in, const rfnn_lesson *drawn,
                      const rfnn_point points[PLACES], rfnn_scene_answer answers[PLACES]) {
    const rfnn_examples first = rfnn_examples_part(&drawn->examples, 0, 1);
    for (int i = 0; i < 3 * PLACES; i++)
        first.values[0][i] =
            points[i / 3].position_m[i % 3] / in->teacher.signature.info.box_m[i % 3] + 0.5F;
    assert_ok(rfnn_student_answer(&in->student, &first, RFNN_SCENE_ANSWER, answers, &error));
}

static void a_shadow_begins_right_behind_the_screen(void **state) {
    (void)state;
    const rfnn_point points[] = {{.position_m = {SCREEN_X_M - 0.02F}},
                                 {.position_m = {SCREEN_X_M + 0.02F}}};
    rfnn_scene_answer answers[PLACES];
    answer_at(&room, &lesson, points, answers);
    assert_near(answers[0].doses[RFNN_LABEL_KERMA] / answers[0].unshielded_kerma, 1, 1e-4);
    assert_true(answers[1].doses[RFNN_LABEL_KERMA] < 0.3 * answers[1].unshielded_kerma);
}

static void the_scale_of_the_tubes_spectrum_does_not_count(void **state) {
    (void)state;
    const rfnn_point points[] = {{.position_m = {0.8F, 0.5F}}, {.position_m = {-1, 0, 0.5F}}};
    const rfnn_graph *g = room.student.objective;
    const int port = rfnn_find_port(g->inputs, g->input_count, "spectrum");
    rfnn_scene_answer shares[PLACES], counts[PLACES];
    answer_at(&room, &lesson, points, shares);
    for (size_t bin = 0; bin < lesson.examples.floats[port]; bin++)
        lesson.examples.values[port][bin] *= 1e9F;
    answer_at(&room, &lesson, points, counts);
    for (int i = 0; i < PLACES; i++)
        assert_near(counts[i].doses[RFNN_LABEL_KERMA] / shares[i].doses[RFNN_LABEL_KERMA], 1, 1e-5);
}

/* On the axis, at `along_m` past the isocentre and 10 cm further. */
static void check_free_beam(const classroom *in, const rfnn_lesson *drawn, float along_m,
                            double tolerance) {
    const rfnn_beam *beam = &drawn->setups->beam;
    rfnn_point points[PLACES] = {0};
    for (int i = 0; i < 3 * PLACES; i++)
        points[i / 3].position_m[i % 3] = beam->direction[i % 3] * (along_m + (i / 3 ? 0.1F : 0));
    rfnn_scene_answer answers[PLACES];
    answer_at(in, drawn, points, answers);
    rfnn_dose *dose = simulate_points(in, beam, points, PLACES, 0.003);
    for (int i = 0; i < PLACES; i++) {
        assert_true(answers[i].in_beam == 1);
        assert_near(answers[i].doses[RFNN_LABEL_KERMA] / dose->points[i].air_kerma_gy.value, 1,
                    tolerance);
    }
    rfnn_dose_free(dose);
}

static void the_beam_in_free_air_needs_no_training(void **state) {
    (void)state;
    check_free_beam(&room, &lesson, -0.55F, 0.015);
}

static void nor_does_it_far_past_the_isocentre_if_nothing_is_there(void **state) {
    (void)state;
    const char *path =
        scratch_text("aside.yaml", "solids: {speck: {shape: box, size: [0.01, 0.01, 0.01], "
                                   "shift: [0, 1.9, 0], material: G4_WATER}}");
    classroom empty;
    rfnn_lesson drawn;
    open_classroom(path, RFNN_GOAL_DOSE, PLACES, &empty);
    draw_lesson(&empty, 1, 1, &drawn);
    check_free_beam(&empty, &drawn, 0.8F, 0.03);
    rfnn_arena_release(&drawn.arena);
}

static void nor_does_a_cone_in_a_vacuum(void **state) {
    (void)state;
    const char *path = scratch_json(
        "cone.json",
        "{'Metaparameters': {'GeometryFile': 'small.yaml', 'WorldMaterial': 'G4_Galactic', "
        "'nSamples': 1, 'Particles': 1, 'WorldDim': [3, 3, 3], 'VoxelSize': 0.1}, 'Parameters': ["
        "{'name': 'energy', 'value': 60500}, {'name': 'source_distance', 'value': 1.4}, "
        "{'name': 'source_opening_angle', 'value': 2}]}");
    classroom vacuum;
    rfnn_lesson drawn;
    open_classroom(path, RFNN_GOAL_DOSE, PLACES, &vacuum);
    draw_lesson(&vacuum, 1, 1, &drawn);
    check_free_beam(&vacuum, &drawn, -0.55F, 0.01);
    rfnn_arena_release(&drawn.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_probes_chords_are_those_of_the_transports_rays),
        cmocka_unit_test(a_plate_shades_the_points_whose_rays_meet_it),
        cmocka_unit_test(a_shadow_begins_right_behind_the_screen),
        cmocka_unit_test(the_scale_of_the_tubes_spectrum_does_not_count),
        cmocka_unit_test(the_beam_in_free_air_needs_no_training),
        cmocka_unit_test(nor_does_it_far_past_the_isocentre_if_nothing_is_there),
        cmocka_unit_test(nor_does_a_cone_in_a_vacuum)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
