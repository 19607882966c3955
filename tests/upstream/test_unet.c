/* The U-Net from training to prediction, on made-up fields. */
#include "support/docs.h"
#include "support/support.h"
#include "support/synthetic.h"
#include "support/tensors.h"

#include "base/file.h"
#include "models/choice/choice.h"
#include "rfnn/predictor.h"
#include "rfnn/train.h"
#include "upstream/models/upstream_models.h"

#include <math.h>
#include <string.h>

enum { GRID = 7, VOXELS = GRID * GRID * GRID };

static const char *fields(void) {
    static const char *path;
    rfnn_error error;
    if (!path) {
        path = scratch_path("fields");
        const synthetic_options options = {.grid = GRID, .geometry = true, .moved = true};
        assert_ok(synthetic_dataset_write(path, &options, &error));
    }
    return path;
}

static rfnn_train_options run_of(const char *parameters, int epochs, int threads) {
    static int runs;
    const char *model = rfnn_arena_format(
        test_arena(), "{\"model_name\": \"FieldScatterUNet\", \"parameters\": {%s}}", parameters);
    const char *config =
        rfnn_arena_format(test_arena(), "training: {model_config: %s, batch_size: 1, epochs: %d}",
                          scratch_text("model.json", model), epochs);
    runs++;
    return (rfnn_train_options){.config_path = scratch_text("run.yaml", config),
                                .dataset_path = fields(),
                                .logs_path = scratch_path("logs-%d", runs),
                                .output_path = scratch_path("unet-%d.rf3m", runs),
                                .has_seed = true,
                                .seed = 1,
                                .threads = threads};
}

/* Training itself checks that the package predicts what the network did. */
static const char *train(int epochs, int threads) {
    rfnn_error error;
    const rfnn_train_options options = run_of(
        "\"d_model\": 8, \"depth\": 2, \"learning_rate\": 0.01, \"max_lr\": 0.01", epochs, threads);
    rfnn_train_result *result;
    assert_ok(rfnn_train(&options, &result, &error));
    rfnn_train_result_free(result);
    return options.output_path;
}

static double scatter_score(const char *package) {
    rfnn_error error;
    rfnn_model *model;
    assert_ok(rfnn_model_open(package, NULL, &model, &error));
    const rfnn_model_info *info = rfnn_model_get_info(model);
    assert_true(info->absolute && !info->per_point && !info->scatter_only);
    assert_memory_equal(info->own_grid, ((int[]){GRID, GRID, GRID}), sizeof info->own_grid);
    assert_int_equal(info->input_floats[RFNN_INPUT_TRANSLATION], 3); /* for the shadow */
    double score = NAN;
    for (size_t m = 0; m < info->metric_count; m++)
        if (strcmp(info->metrics[m].name, "test_airkerma_accuracy_scatter") == 0)
            score = info->metrics[m].value;
    rfnn_model_close(model);
    return score;
}

static void it_learns_on_an_odd_grid(void **state) {
    (void)state;
    const double early = scatter_score(train(1, 1)), late = scatter_score(train(15, 1));
    assert_true(late > 0.8 && late > early + 0.1);
}

static void threads_do_not_change_the_bits(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_bytes one, three;
    assert_ok(rfnn_file_read(train(1, 1), &one, &error));
    assert_ok(rfnn_file_read(train(1, 3), &three, &error));
    assert_int_equal(one.size, three.size);
    assert_memory_equal(one.data, three.data, one.size);
    rfnn_file_free(&one);
    rfnn_file_free(&three);
}

/* On a grid three times as fine, every third voxel has the centre of one of the network's own. */
static void other_grids_are_interpolated(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_predictor *predictor;
    assert_ok(rfnn_predictor_open(train(1, 1), &(rfnn_predictor_options){.extrapolate = true},
                                  &predictor, &error));
    assert_refused(rfnn_predictor_check_point(predictor, (float[]){0, 0, 0.6F}, &error),
                   "outside the model's box");
    const rfnn_field_grid larger = {{GRID, GRID, GRID}, {0.2F, 0.2F, 0.2F}};
    assert_refused(rfnn_predictor_set_metric_grid(predictor, &larger, &error), "box");
    const rfnn_model_info *info = rfnn_model_get_info(rfnn_predictor_get_model(predictor));
    for (int input = 0; input < RFNN_INPUT_COUNT; input++) {
        const int count = info->input_floats[input];
        float *values = RFNN_NEW(test_arena(), float, count);
        for (int i = 0; i < count; i++)
            values[i] = 1 / (float)(count + 1);
        if (count)
            assert_ok(rfnn_predictor_bind_input(
                predictor, input, (rfnn_buffer){values, sizeof(float) * count}, &error));
    }
    float own[VOXELS], fine[3 * VOXELS];
    for (int times = 1; times <= 3; times += 2) {
        const rfnn_buffer flux = {times == 1 ? own : fine, sizeof own * times};
        assert_ok(rfnn_predictor_set_grid(predictor, (int[]){times * GRID, GRID, GRID}, &error));
        assert_ok(rfnn_predictor_bind_output(predictor, RFNN_OUTPUT_FLUX, flux, &error));
        assert_ok(rfnn_predictor_run(predictor, &error));
    }
    for (size_t v = 0; v < VOXELS; v++) {
        const float next = v % GRID == GRID - 1 ? own[v] : own[v + 1];
        assert_true(own[v] > 0 && fine[3 * v + 1] == own[v]);
        assert_near(fine[3 * v + 2], (2 * own[v] + next) / 3, 1e-5 * (own[v] + next));
    }
    rfnn_predictor_close(predictor);
}

static void what_cannot_be_built_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\"d_model\": 12", "a multiple of 8"},
        {"\"out_spectra_bins\": 16", "32 energy bins"},
        {"\"d_model\": 512", "1 to 2048"},
        {"\"normalizer\": \"asinh\", \"flux_clamp_max\": 0", "below"}};
    for (size_t c = 0; c < RFNN_COUNT(cases); c++) {
        rfnn_error error;
        rfnn_train_result *result;
        const rfnn_train_options options = run_of(cases[c][0], 1, 1);
        assert_refused(rfnn_train(&options, &result, &error), cases[c][1]);
    }
}

static void the_page_of_keys_is_current(void **state) {
    (void)state;
    assert_docs_current("docs/reference/unet.md", "FieldScatterUNet",
                        rfnn_settings_markdown(rfnn_field_scatter_unet.settings, "", test_arena()));
    assert_docs_current("docs/reference/unet.md", "Beam2ScatterUNet",
                        rfnn_settings_markdown(rfnn_beam2scatter_unet.settings, "", test_arena()));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_learns_on_an_odd_grid),
        cmocka_unit_test(threads_do_not_change_the_bits),
        cmocka_unit_test(other_grids_are_interpolated),
        cmocka_unit_test(what_cannot_be_built_is_refused),
        cmocka_unit_test(the_page_of_keys_is_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
