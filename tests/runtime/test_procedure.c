#include "support/heap.h"
#include "support/support.h"
#include "support/training.h"

#include "rfnn/procedure_list.h"
#include "rfnn/tube.h"

#include <math.h>
#include <string.h>

enum { EXPOSURES = 3, PLACES = 2, KERMA = RFNN_OUTPUT_AIR_KERMA };
static const float positions_m[PLACES][3] = {{0.4F, 0.1F, -0.3F}, {0, 0, 0}}; /* air; the patient */

static rfnn_error error;
static rfnn_predictor *predictor;
static rfnn_exposure exposures[EXPOSURES];
static const rfnn_procedure procedure = {.exposures = exposures, .count = EXPOSURES};

static int set_up(void **state) {
    (void)state;
    const rfnn_predictor_options options = {.threads = 1, .insist = true};
    assert_ok(rfnn_predictor_open(small_beamnet(), &options, &predictor, &error));
    for (int i = 0; i < EXPOSURES; i++)
        exposures[i] = (rfnn_exposure){.beam = small_beam(i), .dap_gy_cm2 = 1 + i};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    rfnn_predictor_close(predictor);
    return 0;
}

static rfnn_procedure_request at_points(rfnn_buffer kerma_gy) {
    return (rfnn_procedure_request){
        .positions_m = *positions_m, .position_count = PLACES, .outputs[KERMA] = kerma_gy};
}

static bool run_points(void) {
    return rfnn_predictor_run_points(predictor, *positions_m, PLACES, RFNN_POSITION_METRES, &error);
}

static void a_procedure_is_its_exposures_and_leaves_the_predictor_alone(void **state) {
    (void)state;
    float each[EXPOSURES][PLACES], sums[PLACES];
    static float alone[PLACES];
    rfnn_procedure_request request = at_points(RFNN_BUFFER(each));
    request.one_by_one = true;
    assert_ok(rfnn_predict_procedure(predictor, &procedure, &request, &error));
    assert_ok(
        rfnn_predictor_bind_output(predictor, RFNN_OUTPUT_AIR_KERMA, RFNN_BUFFER(alone), &error));
    double expected = 0;
    for (int i = EXPOSURES - 1; i >= 0; i--) {
        assert_ok(rfnn_predictor_set_exposure(predictor, &exposures[i].beam, 1 + i, &error));
        assert_ok(run_points());
        assert_true(alone[0] > 0 && each[i][0] == alone[0] && isnan(each[i][1]));
        expected += alone[0];
    }
    request = at_points(RFNN_BUFFER(sums));
    assert_ok(rfnn_predict_procedure(predictor, &procedure, &request, &error));
    assert_true(sums[0] == (float)expected && isnan(sums[1]));
    alone[0] = 0;
    assert_ok(run_points());
    assert_true(alone[0] == each[0][0]);
}

/* In float, each of the small exposures would be lost beside the first. */
static void small_exposures_count_after_a_large_one(void **state) {
    (void)state;
    enum { MANY = 1001 };
    rfnn_exposure *many = RFNN_NEW(test_arena(), rfnn_exposure, MANY);
    for (int i = 0; i < MANY; i++)
        many[i] = (rfnn_exposure){.beam = exposures->beam, .dap_gy_cm2 = i ? 1e-8 : 1};
    float first[PLACES], all[PLACES];
    rfnn_procedure_request request = at_points(RFNN_BUFFER(first));
    assert_ok(
        rfnn_predict_procedure(predictor, &(rfnn_procedure){many, .count = 1}, &request, &error));
    request = at_points(RFNN_BUFFER(all));
    assert_ok(rfnn_predict_procedure(predictor, &(rfnn_procedure){many, .count = MANY}, &request,
                                     &error));
    assert_near((double)all[0] / first[0], 1 + 1e-5, 2e-7);
}

static bool stop_at_two(void *calls, size_t done, size_t total) {
    assert_true(done == ++*(size_t *)calls && total == EXPOSURES);
    return done < 2;
}

static void a_failure_names_its_cause_and_leaves_the_sums(void **state) {
    (void)state;
    float sums[PLACES] = {-1, -1};
    size_t calls = 0;
    rfnn_procedure_request request = at_points(RFNN_BUFFER(sums));
    rfnn_exposure wrong[] = {exposures[0], exposures[1]};
    wrong[1].beam.distance_m = 9;
    assert_refused(
        rfnn_predict_procedure(predictor, &(rfnn_procedure){wrong, .count = 2}, &request, &error),
        "exposure 1: a source distance of 9 m");
    assert_int_equal(error.status, RFNN_ERROR_DOMAIN);
    request.progress = stop_at_two;
    request.user = &calls;
    assert_refused(rfnn_predict_procedure(predictor, &procedure, &request, &error), "2 of 3");
    assert_true(error.status == RFNN_ERROR_INTERRUPTED && sums[0] == -1 && sums[1] == -1);
    request.one_by_one = true;
    assert_refused(rfnn_predict_procedure(predictor, &procedure, &request, &error), "too small");
    request.one_by_one = false;
    request.outputs[RFNN_OUTPUT_FLUX] = RFNN_BUFFER(sums);
    assert_refused(rfnn_predict_procedure(predictor, &procedure, &request, &error), "one beam");
}

static void rows_take_what_they_leave_out_from_the_defaults(void **state) {
    (void)state;
    const rfnn_named_input inputs[] = {{"gap", "m", {0, 1}, 0}, {"mass", "kg", {0, 99}, 0}};
    const rfnn_named_value values[] = {{"distance", 0.5}, {"mass", 70}};
    const char *path = scratch_text("rows.csv", "lao,cranial,dx,dy,dz,roll,kvp,cu_mm,gap_cm,mass\n"
                                                "45,30,,,,,80,0.1,20,\n"
                                                ",,0,1,0,,,,,90\n"
                                                ",,,,,5,80,0.1\n");
    rfnn_beams_file *list;
    assert_ok(rfnn_beams_file_read(
        path, &(rfnn_list_options){.scene_inputs = inputs, .scene_input_count = 2}, &list, &error));
    rfnn_procedure_options options = {
        .defaults = {.kvp = 70, .filters = "Al:3", .values = values, .value_count = 2}};
    rfnn_beam_set_c_arm(&options.defaults.beam, 90, 30);
    rfnn_procedure *made;
    assert_refused(rfnn_procedure_create(list, &options, &made, &error),
                   "rows.csv: line 2: it has no dose");
    options.defaults.has_dap = true;
    options.defaults.dap_gy_cm2 = 2;
    heap h = {.failing = 1};
    options.allocator = heap_allocator(&h);
    for (; !rfnn_procedure_create(list, &options, &made, &error); h.asked = 0, h.failing++)
        assert_true(error.status == RFNN_ERROR_MEMORY && h.held == 0);

    const rfnn_beam *a = &made->exposures[0].beam, *b = &made->exposures[1].beam;
    const rfnn_beam *c = &made->exposures[2].beam;
    float width[3], height[3];
    rfnn_beam_get_axes(a, width, height); /* a gantry keeps the width across the table */
    assert_near(width[0], sqrt(0.5), 1e-6);
    assert_near(width[1], 0, 1e-6);
    assert_true(b->roll_deg == 0 && b->direction[1] == 1);
    assert_true(c->roll_deg == 5 && c->direction[1] == 0.5F && c->distance_m == 0.5F);
    assert_true(rfnn_beam_get(a, &inputs[0]) == 0.2F && rfnn_beam_get(a, &inputs[1]) == 70);
    assert_true(rfnn_beam_get(b, &inputs[0]) == 0 && rfnn_beam_get(b, &inputs[1]) == 90);
    assert_true(made->exposures[2].dap_gy_cm2 == 2 && b->spectrum.bins == 4 * 70);
    assert_ptr_equal(a->spectrum.photons, c->spectrum.photons);
    rfnn_tube *tube;
    assert_ok(rfnn_tube_create(&(rfnn_tube_options){80, .filters = "Cu:0.1,Al:3"}, &tube, &error));
    assert_memory_equal(a->spectrum.photons, tube->spectrum.photons, sizeof(float) * 4 * 80);
    rfnn_tube_free(tube);
    rfnn_procedure_free(made);
    rfnn_beams_file_free(list);
    assert_int_equal(h.held, 0);
}

static void too_many_spectra_are_refused_before_any_is_made(void **state) {
    (void)state;
    enum { ROWS = RFNN_PROCEDURE_MAX_SPECTRA + 1 };
    rfnn_beam_row *rows = RFNN_NEW(test_arena(), rfnn_beam_row, ROWS);
    for (int i = 0; i < ROWS; i++)
        rows[i] = (rfnn_beam_row){.kvp = 60 + 1e-4 * i, .filters = "Al:3", .has_dap = true};
    const rfnn_beams_file list = {.rows = rows, .count = ROWS};
    assert_refused(rfnn_procedure_create(&list, NULL, &(rfnn_procedure *){NULL}, &error),
                   "100001 different spectra");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_procedure_is_its_exposures_and_leaves_the_predictor_alone),
        cmocka_unit_test(small_exposures_count_after_a_large_one),
        cmocka_unit_test(a_failure_names_its_cause_and_leaves_the_sums),
        cmocka_unit_test(rows_take_what_they_leave_out_from_the_defaults),
        cmocka_unit_test(too_many_spectra_are_refused_before_any_is_made),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
