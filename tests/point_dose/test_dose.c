#include "support/rooms.h"

#include "dose/dose.h"

#include <pthread.h>

static rfnn_error error;
static rfnn_scene *room;

static rfnn_dose_request at_room_points(double precision) {
    return (rfnn_dose_request){
        .points = room_points, .point_count = ROOM_POINTS, .precision = precision};
}

static rfnn_dose *dose_of(const rfnn_scene *scene, const rfnn_exposure *exposures, size_t count,
                          rfnn_dose_request request, rfnn_simulate_options options) {
    rfnn_dose *dose;
    options.threads += !options.threads;
    assert_ok(rfnn_simulate_dose(scene, &(rfnn_procedure){exposures, .count = count}, &request,
                                 &options, &dose, &error));
    return dose;
}

/* In a vacuum, a speck sends n sigma / r^2 to a point. At right angles, sigma is that of Klein and
 * Nishina for each electron, since hydrogen binds them too loosely to matter. */
static void a_speck_scatters_as_klein_and_nishina_say(void **state) {
    (void)state;
    const char *path = scratch_text("speck.yaml", "solids: {speck: {shape: box, size: [0.01, 0.01, "
                                                  "0.01], composition: {H: 1}, density: 0.01}}");
    rfnn_scene *scene;
    assert_ok(rfnn_scene_open(path, &(rfnn_scene_options){.world_material = "G4_Galactic"}, &scene,
                              &error));
    rfnn_exposure exposure = {.beam = pencil(100000, 0).beam, .dap_gy_cm2 = 1};
    exposure.beam.collimation = RFNN_COLLIMATION_RECTANGLE;
    exposure.beam.opening[0] = exposure.beam.opening[1] = 0.005F;
    const rfnn_point points[] = {{.position_m = {0, 0, 0.5F}}, {.position_m = {2, 0, 0}}};
    rfnn_dose *dose =
        dose_of(scene, &exposure, 1,
                (rfnn_dose_request){.points = points, .point_count = 2, .precision = 0.01},
                (rfnn_simulate_options){0});

    double photons;
    assert_ok(rfnn_primaries_per_gy_cm2(NULL, &exposure.beam, &photons, &error));
    assert_true(agree(dose->points[0].air_kerma_gy, (rfnn_estimate){1 / (0.25 * 0.25), 0}));
    const double kept = 1 / (1 + 100 / 511.0), electrons_per_cm2 = 0.01 * 6.022e23 / 1.008;
    const double cm2_per_sr = 0.5 * pow(2.818e-13 * kept, 2) * (kept + 1 / kept - 1);
    const double expected = photons * electrons_per_cm2 * cm2_per_sr / (200 * 200);
    assert_true(agree(dose->points[1].fluence_per_cm2, (rfnn_estimate){expected, 0}));
    rfnn_dose_free(dose);
    rfnn_scene_close(scene);
}

/* The two estimators share the physics, but none of the scoring or of the variance reduction. */
static void points_agree_with_the_track_length_in_voxels(void **state) {
    (void)state;
    const rfnn_exposure exposure = view(0, 1);
    const rfnn_simulation simulation = {.beam = exposure.beam,
                                        .grid = {{17, 17, 15}, {0.2F, 0.2F, 0.2F}},
                                        .particles = 1000000,
                                        .join_channels = true};
    rfnn_field *field;
    double primaries;
    assert_ok(rfnn_simulate_field(room, &simulation, NULL, &field, &error) &&
              rfnn_primaries_per_gy_cm2(NULL, &exposure.beam, &primaries, &error));
    const rfnn_point points[] = {{.position_m = {-0.8F, 0.2F, 0.4F}},
                                 {.position_m = {1, 0, -0.2F}}}; /* in a shadow */
    rfnn_dose *dose =
        dose_of(room, &exposure, 1,
                (rfnn_dose_request){.points = points, .point_count = 2, .precision = 0.02},
                (rfnn_simulate_options){0});
    for (int i = 0; i < 2; i++) {
        const float *p = points[i].position_m;
        const long at =
            ((lroundf(5 * p[2]) + 7) * 17 + lroundf(5 * p[1]) + 8) * 17 + lroundf(5 * p[0]) + 8;
        const rfnn_estimate in_voxel = {primaries * values(field, "radiation", "fluence")[at],
                                        primaries *
                                            values(field, "radiation", "fluence_error")[at]};
        assert_true(in_voxel.error < 0.08 * in_voxel.value);
        assert_true(agree(in_voxel, dose->points[i].fluence_per_cm2));
    }
    rfnn_dose_free(dose);
    rfnn_field_close(field);
}

/* The bounds are those that a chi-square of so many degrees passes once in a thousand times. */
static void the_stated_error_is_the_spread_over_seeds(void **state) {
    (void)state;
    enum { SEEDS = 100 };
    const rfnn_exposure exposures[] = {view(0, 1), view(40, 0.3)};
    double sums[ROOM_POINTS] = {0}, squares[ROOM_POINTS] = {0}, stated[ROOM_POINTS] = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        rfnn_dose *dose =
            dose_of(room, exposures, 2, at_room_points(0.2), (rfnn_simulate_options){.seed = seed});
        for (int i = 0; i < ROOM_POINTS; i++) {
            const rfnn_estimate kerma = dose->points[i].air_kerma_gy;
            sums[i] += kerma.value;
            squares[i] += kerma.value * kerma.value;
            stated[i] += kerma.error * kerma.error / SEEDS;
        }
        rfnn_dose_free(dose);
    }
    for (int i = 0; i < ROOM_POINTS; i++) {
        const double chi_square = (squares[i] - sums[i] * sums[i] / SEEDS) / stated[i];
        assert_in_range((int)(10 * chi_square), 611, 1482);
    }
}

/* The precision is so fine that the few photons which every exposure gets count for little. */
static void photons_go_to_the_exposures_that_matter(void **state) {
    (void)state;
    enum { COUNT = 100 };
    rfnn_exposure exposures[COUNT];
    for (int i = 0; i < COUNT; i++)
        exposures[i] = view(0, i ? 1e-4 : 1 - 1e-4 * (COUNT - 1));
    const rfnn_exposure whole = view(0, 1);
    rfnn_dose *many =
        dose_of(room, exposures, COUNT, at_room_points(0.01), (rfnn_simulate_options){0});
    rfnn_dose *one =
        dose_of(room, &whole, 1, at_room_points(0.01), (rfnn_simulate_options){.seed = 1});
    assert_true(many->photons < 2 * one->photons);
    for (int i = 0; i < ROOM_POINTS; i++)
        assert_true(agree(many->points[i].air_kerma_gy, one->points[i].air_kerma_gy));
    rfnn_dose_free(many);
    rfnn_dose_free(one);
}

static rfnn_dose *dose_around_body(const char *role, const rfnn_point *points, size_t count,
                                   double precision, uint64_t seed) {
    const char *text = rfnn_arena_format(
        test_arena(),
        "solids:\n"
        "  body: {shape: cylinder, size: [0.3, 0.7, 0.2], material: G4_WATER, patient: %s}\n"
        "  lung: {shape: ellipsoid, size: [0.2, 0.3, 0.1], material: G4_WATER, density: 0.3}\n"
        "  fat: {shape: box, size: [0.4, 0.4, 0.1], centre: [0, 0, 0.1], material: G4_WATER, "
        "density: 0.91}\n"
        "  lead: {shape: box, size: [0.001, 1, 1], centre: [0.5, 0, 0], material: G4_Pb}\n",
        role);
    rfnn_scene *scene;
    assert_ok(rfnn_scene_open(scratch_text("body.yaml", text), NULL, &scene, &error));
    const rfnn_exposure exposure = view(0, 1);
    rfnn_dose *dose =
        dose_of(scene, &exposure, 1,
                (rfnn_dose_request){.points = points, .point_count = count, .precision = precision},
                (rfnn_simulate_options){.seed = seed});
    rfnn_scene_close(scene);
    return dose;
}

/* Only a patient's depth is guessed. The fat makes the guess too deep. */
static void a_guess_of_the_depth_changes_no_dose(void **state) {
    (void)state;
    const rfnn_point points[] = {{.position_m = {-0.5F, 0, 0.5F}},
                                 {.position_m = {-0.5F, 0, -0.5F}}};
    rfnn_dose *guessed = dose_around_body("true", points, 2, 0.005, 0);
    rfnn_dose *traced = dose_around_body("false", points, 2, 0.005, 1);
    for (int i = 0; i < 2; i++)
        assert_true(agree(guessed->points[i].air_kerma_gy, traced->points[i].air_kerma_gy));
    rfnn_dose_free(guessed);
    rfnn_dose_free(traced);
}

/* The second point is behind lead. The first leaves the rounds early. */
static void an_easy_point_keeps_its_dose_beside_a_hard_one(void **state) {
    (void)state;
    const rfnn_point points[] = {{.position_m = {-0.5F, 0, 0.5F}}, {.position_m = {0.7F, 0, 0}}};
    rfnn_dose *both = dose_around_body("true", points, 2, 0.02, 0);
    rfnn_dose *alone = dose_around_body("true", points, 1, 0.02, 1);
    assert_true(both->photons > 4 * alone->photons);
    assert_true(agree(both->points[0].air_kerma_gy, alone->points[0].air_kerma_gy));
    rfnn_dose_free(both);
    rfnn_dose_free(alone);
}

enum { RANKS = 3 };

typedef struct team {
    pthread_barrier_t barrier;
    double *values[RANKS];
} team;

typedef struct rank {
    team *team;
    int number;
    rfnn_dose *dose;
} rank;

static bool sum_over_team(void *user, void *values, size_t count, size_t value_bytes) {
    const rank *r = user;
    double **all = r->team->values;
    all[r->number] = values;
    pthread_barrier_wait(&r->team->barrier);
    for (size_t i = 0; r->number == 0 && i < count; i++)
        all[0][i] = all[1][i] = all[2][i] = all[0][i] + all[1][i] + all[2][i];
    pthread_barrier_wait(&r->team->barrier);
    return value_bytes == sizeof(double);
}

static void *run_rank(void *user) {
    rank *r = user;
    const rfnn_exposure exposures[] = {view(0, 1), view(40, 0.3)};
    rfnn_dose_request request = at_room_points(0.2);
    request.rank = r->number;
    request.ranks = RANKS;
    request.sum = sum_over_team;
    request.sum_user = r;
    rfnn_simulate_dose(room, &(rfnn_procedure){exposures, .count = 2}, &request,
                       &(rfnn_simulate_options){.threads = 1}, &r->dose, NULL);
    return NULL;
}

static void assert_same_and_free(const rfnn_dose *expected, rfnn_dose *dose) {
    assert_non_null(dose);
    assert_int_equal(dose->photons, expected->photons);
    for (int i = 0; i < ROOM_POINTS; i++)
        assert_memory_equal(&dose->points[i].air_kerma_gy, &expected->points[i].air_kerma_gy,
                            sizeof(rfnn_estimate));
    rfnn_dose_free(dose);
}

static void neither_threads_nor_ranks_change_a_bit(void **state) {
    (void)state;
    const rfnn_exposure exposures[] = {view(0, 1), view(40, 0.3)};
    rfnn_dose *alone = dose_of(room, exposures, 2, at_room_points(0.2), (rfnn_simulate_options){0});
    assert_same_and_free(alone, dose_of(room, exposures, 2, at_room_points(0.2),
                                        (rfnn_simulate_options){.threads = 3}));
    team t;
    rank ranks[RANKS];
    pthread_t threads[RANKS];
    pthread_barrier_init(&t.barrier, NULL, RANKS);
    for (int i = 0; i < RANKS; i++) {
        ranks[i] = (rank){.team = &t, .number = i};
        assert_false(pthread_create(&threads[i], NULL, run_rank, &ranks[i]));
    }
    for (int i = 0; i < RANKS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < RANKS; i++)
        assert_same_and_free(alone, ranks[i].dose);
    pthread_barrier_destroy(&t.barrier);
    rfnn_dose_free(alone);
}

static bool simulates(rfnn_exposure exposure, rfnn_dose_request request) {
    rfnn_dose *dose;
    return rfnn_simulate_dose(room, &(rfnn_procedure){&exposure, .count = 1}, &request, NULL, &dose,
                              &error);
}

static bool stop(void *user, const rfnn_dose_progress *progress) {
    (void)user, (void)progress;
    return false;
}

static void bad_requests_are_refused(void **state) {
    (void)state;
    assert_refused(simulates(view(0, 1), at_room_points(2)), "such as 0.01 for 1 %");
    assert_refused(simulates(view(0, 1), (rfnn_dose_request){0}), "there are 0 points");
    assert_refused(simulates(view(0, 0), at_room_points(0)), "no dose-area product");
    assert_refused(simulates(view(0, NAN), at_room_points(0)), "the dose-area product is");
    rfnn_dose_request request = at_room_points(0);
    request.ranks = 2;
    assert_refused(simulates(view(0, 1), request), "no function that sums");
    request = at_room_points(0);
    request.angular_segments[0] = 4;
    assert_refused(simulates(view(0, 1), request), "needs energy bins");
    request.energy = (rfnn_energy_axis){RFNN_DOSE_MAX_BINS, 1};
    assert_refused(simulates(view(0, 1), request), "give fewer points, energies or directions");
    request = at_room_points(0);
    request.progress = stop;
    assert_refused(simulates(view(0, 1), request), "stopped");
    assert_int_equal(error.status, RFNN_ERROR_INTERRUPTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_speck_scatters_as_klein_and_nishina_say),
        cmocka_unit_test(points_agree_with_the_track_length_in_voxels),
        cmocka_unit_test(the_stated_error_is_the_spread_over_seeds),
        cmocka_unit_test(photons_go_to_the_exposures_that_matter),
        cmocka_unit_test(a_guess_of_the_depth_changes_no_dose),
        cmocka_unit_test(an_easy_point_keeps_its_dose_beside_a_hard_one),
        cmocka_unit_test(neither_threads_nor_ranks_change_a_bit),
        cmocka_unit_test(bad_requests_are_refused)};
    room = open_room();
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    rfnn_scene_close(room);
    return failed;
}
