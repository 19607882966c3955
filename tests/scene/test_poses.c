#include "support/scenes.h"

#include "scene/plausible.h"
#include "simulate/plan.h"

#define WATER "'MaterialName': 'G4_WATER'"
#define IN_MM "'Scale': {'X': 0.001, 'Y': 0.001, 'Z': 0.001}"
#define QUARTER "1.5707963267949"
#define BODY "body: {shape: box, size: [0.3, 0.6, 0.2], material: G4_WATER, patient: true"
#define PLATE "shape: box, size: [0.4, 0.4, 0.01], material: G4_Al"

static rfnn_placed_solid placed[RFNN_SCENE_MAX_SOLIDS];

/* Without a grid. */
static bool place(const char *geometry, rfnn_beam beam, rfnn_error *error) {
    rfnn_scene *scene = NULL;
    const bool done = rfnn_scene_open(geometry, NULL, &scene, error) &&
                      rfnn_solids_place(scene, &beam, &(rfnn_field_grid){0}, placed, error);
    rfnn_scene_close(scene);
    return done;
}

static const char *scene_file(const char *solids) {
    return scratch_text("scene.yaml", TEXT("solids: {%s}", solids));
}

static rfnn_beam along_x(float distance_m) {
    return (rfnn_beam){.direction = {1, 0, 0}, .distance_m = distance_m};
}

/* Where a point of the solid's mesh lies. */
static void assert_at(int solid, const double in_mesh[3], const double expected_m[3]) {
    double at_m[3];
    rfnn_transform_apply(&placed[solid].to_world, in_mesh, true, at_m);
    for (int axis = 0; axis < 3; axis++)
        assert_near(at_m[axis], expected_m[axis], 1e-6);
}

#define POINT(...) ((double[3]){__VA_ARGS__})

/* Rx(-90) takes (1, 2, 3) to (1, 3, -2), Ry(-90) takes that to (2, 3, 1), and Rz(-90) to
 * (3, -2, 1). The child's own turn takes (1, 0, 0) to (0, -1, 0). */
static void a_desc_turns_as_the_generator_does(void **state) {
    (void)state;
    rfnn_error error;
    assert_ok(place(scene_files(TEXT("%s%s", box("a", 0.2, -0.2, 0.2), box("b", 0.1, 0, 0.1)),
                                "{'a': {" WATER ", 'Transform': {'Translation': {'X': 0.5}, "
                                "'Rotation': {'X': " QUARTER ", 'Y': " QUARTER ", 'Z': " QUARTER
                                "}}, 'Children': {'b': {" WATER ", 'Transform': {'Rotation': "
                                "{'Z': " QUARTER "}, 'Translation': {'Z': 0.05}}}}}}"),
                    along_x(1), &error));
    assert_at(0, POINT(1, 2, 3), POINT(3.5, -2, 1));
    assert_at(1, POINT(1, 0, 0), POINT(0.55, 1, 0));
}

static void a_desc_scales_each_mesh_alone_about_its_origin(void **state) {
    (void)state;
    rfnn_error error;
    const char *obj = TEXT("%s%s", box("a", 150, -50, 150), box("b", 20, 10, 50));
    const char *form = "{'a': {" WATER ", 'Type': 'Patient', 'Transform': {" IN_MM "}, "
                       "'Children': {'b': {" WATER ", 'Type': 'Organ', 'Transform': {%s}}}}}";
    rfnn_beam beam = along_x(1);
    beam.has_translation = true;
    beam.translation_m[1] = 0.25f;
    assert_ok(
        place(scene_files(obj, TEXT(form, IN_MM ", 'Translation': {'X': 0.1}")), beam, &error));
    assert_at(0, POINT(0, 0, 150), POINT(0, 0.25, 0.15));
    assert_at(1, POINT(0, 0, 50), POINT(0.1, 0.25, 0.05));
    assert_refused(place(scene_files(obj, TEXT(form, "")), beam, &error), "its own \"Scale\"");
    assert_refused(
        place(scene_files(obj, TEXT(form, IN_MM ", 'Translation': {'X': 30}")), beam, &error),
        "\"Translation\" in metres");
}

static const char *source_panel(const char *more) {
    return scene_files(
        box("a", 0.2, -0.01, 0),
        TEXT("{'a': {" WATER ", 'Source': true, 'SourceOffsets': {'Translation': "
             "{'ConcentricDistance': -0.3}, 'Rotation': {'Phi': 1, 'Theta': 20}}%s}}",
             more));
}

static void a_source_solid_lies_opposite_the_focal_spot(void **state) {
    (void)state;
    rfnn_error error;
    for (int quarters = 3; quarters <= 4; quarters++) {
        assert_ok(place(source_panel(""), along_x(0.25f * (float)quarters), &error));
        assert_at(0, POINT(0, 0.2, -0.01), POINT(0.25 * quarters - 0.29, 0.2, 0));
    }
    assert_refused(
        place(source_panel(", 'Transform': {'Translation': {'X': 0.1}}"), along_x(1), &error),
        "leaves it behind");
}

static void solids_follow_the_tube_the_detector_and_the_table(void **state) {
    (void)state;
    rfnn_error error;
    const char *lab =
        scene_file("table: {" PLATE ", follows: table, shift: [0, 0, 0.11]},"
                   "filter: {" PLATE ", follows: tube, distance: 0.1},"
                   "near: {" PLATE ", follows: detector, distance: 0.4, shift: [0, 0.05, 0]},"
                   "far: {" PLATE ", follows: detector, source_to_detector: 1.2}," BODY
                   ", turn: [0, 0, 90], scale: [2, 2, 2], shift: [0, 0.1, 0]}");
    for (int moved = 0; moved < 2; moved++) {
        rfnn_beam beam = along_x(moved ? 0.5f : 0.75f);
        beam.has_translation = moved;
        beam.translation_m[0] = 0.25f;
        assert_ok(place(lab, beam, &error));
        assert_at(0, POINT(0.2), moved ? POINT(0.45, 0, 0.11) : POINT(0.2, 0.1, 0.11));
        assert_at(1, POINT(0), POINT(0.1 - beam.distance_m));
        assert_at(2, POINT(0), POINT(0.4, 0.05));
        assert_at(3, POINT(0), POINT(1.2 - beam.distance_m));
        assert_at(4, POINT(0.1), moved ? POINT(0.25, 0.2) : POINT(0, 0.3));
    }
}

static bool plan(const char *geometry, const char *transform, rfnn_plan *plan, rfnn_error *error) {
    const char *path = scratch_json(
        "plan.json",
        TEXT("{'Metaparameters': {'GeometryFile': '%s', 'nSamples': 1, 'Particles': 1, 'WorldDim': "
             "[1, 1, 1], 'VoxelSize': 0.5}, 'Parameters': [{'name': 'source_distance', 'value': "
             "1}, {'name': 'source_opening_angle', 'value': 8}, {'name': 'energy', 'value': "
             "60000}], 'GeometryTransformations': {'body': {%s}}}",
             geometry, transform));
    return rfnn_plan_read(path, NULL, test_arena(), plan, error);
}

static void a_definition_keeps_its_scenes_conventions(void **state) {
    (void)state;
    rfnn_error error;
    const char *geometries[] = {
        scene_file(BODY "}, bone: {" PLATE ", parent: body}"),
        scene_files(TEXT("%s%s", box("body", 0.2, -0.1, 0.1), box("bone", 0.1, 0, 0.01)),
                    "{'body': {" WATER ", 'Children': {'bone': {" WATER "}}}}")};
    const char *turns[] = {QUARTER, "[0, 2]"};
    rfnn_plan p;
    for (int i = 0; i < 4; i++) {
        const bool is_desc = i / 2;
        assert_ok(plan(geometries[is_desc],
                       TEXT("'Scale': {'X': 2}, 'Rotation': {'Z': %s}", turns[i % 2]), &p, &error));
        const rfnn_scene *scene = p.scenes[0].scene;
        rfnn_beam beam = along_x(1);
        beam.values = &(rfnn_named_value){scene->inputs[0].name, 90};
        beam.value_count = scene->input_count;
        assert_ok(rfnn_solids_place(scene, &beam, &(rfnn_field_grid){0}, placed, &error));
        assert_at(0, POINT(1), POINT(0, is_desc ? -2 : 2));
        assert_at(1, POINT(1), POINT(0, is_desc ? -1 : 2));
    }
    assert_refused(plan(geometries[0], "'Rotation': {'Y': [-15, 15]}", &p, &error),
                   "body: \"Rotation\" is in radians, but its \"Y\" of -15 looks like degrees");
}

static void sizes_and_angles_that_cannot_be_meant_are_refused(void **state) {
    (void)state;
    rfnn_error error;
    const char *patient = "{'a': {" WATER ", 'Patient': true, 'Transform': {%s}}}";
    const char *meshes[][3] = {
        {box("a", 0.17, -0.9, 0.9), IN_MM, "is only 1.8 mm long"},
        {box("a", 7, -12, 12), "", "0.0254 for inches"},
        {box("a", 7, -12, 12), IN_MM, "is only 24 mm long"},
        {box("a", 100, -100, 100), "'Scale': {'X': 0.01, 'Y': 0.01, 'Z': 0.01}", "is 2 m thick"},
        {box("a", 0.2, -0.2, 0.2), "'Rotation': {'X': 90}", "like degrees: write 1.5708"},
    };
    for (size_t i = 0; i < RFNN_COUNT(meshes); i++)
        assert_refused(
            place(scene_files(meshes[i][0], TEXT(patient, meshes[i][1])), along_x(1), &error),
            meshes[i][2]);
    const char *files[][2] = {
        {BODY ", turn: [0, 3.14, 0]}", "3.14 looks like radians: write 180"},
        {BODY ", turn: [-1.5708, 0, 0]}", "write -90"},
        {BODY ", follows: table}", "follows nothing"},
        {"table: {" PLATE ", follows: table}", "mark a solid as the patient"},
        {BODY "}, a: {" PLATE ", follows: tube, parent: body}", "moves with its parent"},
        {"a: {" PLATE ", distance: 0.4}", "only a solid that follows"},
        {"a: {" PLATE ", follows: tube, source_to_detector: 1}", "follows: detector"},
    };
    for (size_t i = 0; i < RFNN_COUNT(files); i++)
        assert_refused(place(scene_file(files[i][0]), along_x(1), &error), files[i][1]);
    assert_ok(place(scene_file(BODY ", turn: [1.5, 3, 0.5]}"), along_x(1), &error));
    assert_refused(place(scene_files(box("a", 1, 0, 1), "{'a': {" WATER ", 'Type': 'XRayTube'}}"),
                         along_x(1), &error),
                   "scene file");
}

/* The field has no record of its scene. */
static bool simulate_like(const char *geometry, const char *software, float dz, rfnn_error *error) {
    rfnn_simulation s = pencil(60000, 1);
    s.beam.direction[2] = dz;
    s.beam.distance_m = 0.7f;
    rfnn_field *like, *field = NULL;
    const rfnn_field_description description = {
        .grid = s.grid,
        .beam = s.beam,
        .texts = {.software = software, .software_version = "0.1.0"}};
    assert_true(rfnn_field_create(&description, &like, error));
    assert_true(rfnn_field_save(like, scratch_path("like.rf3"), error));
    rfnn_field_close(like);
    assert_true(rfnn_field_open(scratch_path("like.rf3"), NULL, &like, error));
    s.like = like;
    const bool done = simulate(geometry, &s, &field, error);
    rfnn_field_close(field);
    rfnn_field_close(like);
    return done;
}

static void a_field_whose_solids_lay_elsewhere_is_not_simulated_again(void **state) {
    (void)state;
    rfnn_error error;
    const char *obj = TEXT("%s%s", box("a", 0.2, -0.2, 0.2), box("b", 0.1, 0, 0.1));
    const char *form = "{'a': {" WATER ", 'Transform': {%s}, 'Children': {'b': {" WATER "}}}}";
    const char *moves[] = {"'Rotation': {'X': 0.5}", "'Scale': {'X': 2}"};
    for (size_t i = 0; i < RFNN_COUNT(moves); i++) {
        const char *scene = scene_files(obj, TEXT(form, moves[i]));
        assert_refused(simulate_like(scene, "rfnn", -1, &error), "release 0.1.0 simulated it");
        assert_ok(simulate_like(scene, "RadField3D", -1, &error));
    }
    assert_ok(simulate_like(scene_files(obj, TEXT(form, "'Rotation': {'Y': 3.14159}")), "rfnn", -1,
                            &error));
    assert_refused(simulate_like(source_panel(""), "rfnn", -1, &error), "release 0.1.0");
    assert_refused(simulate_like(source_panel(""), "RadField3D", 1, &error), "to face");
    assert_ok(simulate_like(source_panel(""), "RadField3D", -1, &error));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_desc_turns_as_the_generator_does),
        cmocka_unit_test(a_desc_scales_each_mesh_alone_about_its_origin),
        cmocka_unit_test(a_source_solid_lies_opposite_the_focal_spot),
        cmocka_unit_test(solids_follow_the_tube_the_detector_and_the_table),
        cmocka_unit_test(a_definition_keeps_its_scenes_conventions),
        cmocka_unit_test(sizes_and_angles_that_cannot_be_meant_are_refused),
        cmocka_unit_test(a_field_whose_solids_lay_elsewhere_is_not_simulated_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
