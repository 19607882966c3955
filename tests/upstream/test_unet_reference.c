/* The U-Net, its analytic beam and its scale head against radfield3d-nn's own numbers. */
#include "support/processors.h"
#include "support/support.h"
#include "support/tensors.h"

#include "graph/passes.h"
#include "graph/volumes.h"
#include "models/choice/choice.h"
#include "rfnn/predictor.h"
#include "upstream/models/unet.h"

#include <math.h>
#include <string.h>

enum { BEAMS = 3, BINS = 32, VOXELS = 9 * 6 * 3 };

static rfnn_safetensors open_case(const char *name) {
    rfnn_error error;
    rfnn_safetensors file;
    assert_ok(
        rfnn_safetensors_open(shared_path("reference/models/%s.safetensors", name), &file, &error));
    return file;
}

/* The file's names lack the first `skipped` letters of ours. */
static void load_weights(const rfnn_graph *g, const rfnn_safetensors *file, size_t skipped) {
    rfnn_error error;
    for (const rfnn_tensor *t = g->tensors; t < g->tensors + g->tensor_count; t++)
        if (t->name)
            assert_ok(rfnn_safetensors_read(file, t->name + skipped, t->data,
                                            (size_t)t->rows * t->columns, &error));
}

/* Inputs are the file's tensors of the same names, unless `work` has them. Returns the gradient. */
static float *run(const rfnn_graph *g, const rfnn_processor *processor,
                  const rfnn_safetensors *file, rfnn_work *work) {
    rfnn_error error;
    const rfnn_backend *backend = processor->backend;
    const rfnn_threads threads = {.count = 1};
    rfnn_program *program;
    rfnn_session *session;
    assert_ok(backend->compile(g, processor, test_arena(), &program, &error));
    assert_ok(backend->open(program, work->beams, &threads, test_arena(), &session, &error));
    for (int p = 0; p < g->input_count; p++)
        work->inputs[p] =
            work->inputs[p] ? work->inputs[p] : read_tensor(file, g->inputs[p].name, NULL);
    for (int p = 0; p < g->output_count; p++) {
        const rfnn_node *node = &g->nodes[g->outputs[p].value];
        work->outputs[p] =
            RFNN_NEW(test_arena(), float,
                     work->beams * node->width * RFNN_MAX(rfnn_grid_voxels(node->grid), 1));
    }
    assert_ok(backend->run(session, work, &error));
    float *gradient = RFNN_NEW(test_arena(), float, g->weight_count);
    assert_ok(backend->take_gradient(session, gradient, &error));
    return gradient;
}

static void check_gradients(const rfnn_graph *g, const float *gradient,
                            const rfnn_safetensors *cases, size_t skipped) {
    double largest = 0;
    for (size_t i = 0; i < g->weight_count; i++)
        largest = fmax(largest, fabsf(gradient[i]));
    for (const rfnn_tensor *t = g->tensors; t < g->tensors + g->tensor_count; t++) {
        if (!t->name)
            continue;
        size_t count;
        const float *wanted = read_tensor(
            cases, rfnn_arena_format(test_arena(), "grad.%s", t->name + skipped), &count);
        assert_near(largest_difference(gradient + t->offset, wanted, count), 0, 1e-4 * largest);
    }
}

static rfnn_value volume_input(rfnn_graph *graph, const char *name, int width, rfnn_grid grid) {
    return rfnn_graph_add_input(
        graph, name,
        (rfnn_node){.width = width, .rate = RFNN_RATE_BEAM | RFNN_RATE_VOXEL, .grid = grid});
}

static float *channels_last(const float *planes) {
    float *rows = RFNN_NEW(test_arena(), float, BEAMS *BINS *VOXELS);
    for (int i = 0; i < BEAMS * BINS * VOXELS; i++)
        rows[(i / (BINS * VOXELS) * VOXELS + i % VOXELS) * BINS + i / VOXELS % BINS] = planes[i];
    return rows;
}

static void the_network_gives_upstreams_outputs_and_gradients(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_model_config config;
    assert_ok(rfnn_model_config_load(shared_path("reference/models/unet/model.json"), test_arena(),
                                     &config, &error));
    rfnn_safetensors cases = open_case("unet/cases"), weights = open_case("unet/weights");
    const rfnn_grid grid = {{9, 6, 3}};
    rfnn_graph *g = rfnn_graph_new(test_arena());
    const rfnn_value mix = volume_input(g, "mix", BINS, grid);
    rfnn_model_builder builder = {.net = {g, 0}};
    builder.inputs[RFNN_INPUT_SPECTRUM] = rfnn_input(g, "in.spectrum", 150, RFNN_RATE_BEAM);
    const rfnn_unet_volumes heads = rfnn_unet_upstream_scatter(
        config.parameters, &builder, volume_input(g, "in.direct", 1, grid));
    const rfnn_value terms =
        rfnn_add(g, rfnn_mul(g, heads.flux, volume_input(g, "objective.a", 1, grid)),
                 rfnn_sum(g, rfnn_mul(g, heads.spectrum, mix)));
    rfnn_output(g, "flux", heads.flux, false);
    rfnn_output(g, "spectrum", heads.spectrum, false);
    rfnn_output(g, "objective", rfnn_scale(g, rfnn_voxel_mean(g, terms), VOXELS), false);
    load_weights(g, &weights, 0);
    const float *spectra = channels_last(read_tensor(&cases, "out.spectrum", NULL));
    for (int set = 0; processor_at(set); set++) {
        rfnn_work work = {BEAMS,
                          .inputs = {channels_last(read_tensor(&cases, "objective.c", NULL))},
                          .gradient = true};
        const float *gradient =
            run(rfnn_graph_differentiate(g, 2), processor_at(set), &cases, &work);
        assert_near(largest_difference(work.outputs[0], read_tensor(&cases, "out.flux", NULL),
                                       (size_t)BEAMS * VOXELS),
                    0, 5e-5);
        assert_near(largest_difference(work.outputs[1], spectra, (size_t)BEAMS * VOXELS * BINS), 0,
                    5e-5);
        check_gradients(g, gradient, &cases, 0);
    }
    rfnn_safetensors_close(&cases);
    rfnn_safetensors_close(&weights);
}

static rfnn_graph *analytic_beam(rfnn_grid grid, float voxel_m, const float *density) {
    const int *n = grid.counts;
    uint8_t *cells = RFNN_NEW(test_arena(), uint8_t, rfnn_grid_voxels(grid));
    for (int v = 0; v < (int)rfnn_grid_voxels(grid); v++)
        cells[(v % n[2] * n[1] + v / n[2] % n[1]) * n[0] + v / n[2] / n[1]] = density[v] > 0;
    const rfnn_mask solids = {.cells = cells, .counts = {n[0], n[1], n[2]}};
    rfnn_graph *g = rfnn_graph_new(test_arena());
    rfnn_rectangle_beam beam;
    beam.source_m = rfnn_shift(g, rfnn_input(g, "in.origin", 3, RFNN_RATE_BEAM), -0.5F);
    beam.direction = rfnn_input(g, "in.direction", 3, RFNN_RATE_BEAM);
    beam.size_m = rfnn_input(g, "in.rect_m", 2, RFNN_RATE_BEAM);
    beam.spectrum = rfnn_input(g, "in.spectrum", 150, RFNN_RATE_BEAM);
    const rfnn_value counts = rfnn_constant(g, (float[]){(float)n[0], (float)n[1], (float)n[2]}, 3);
    const rfnn_value box_m = rfnn_scale(g, counts, voxel_m);
    const rfnn_value centres = rfnn_voxel_centres(g, n);
    const rfnn_value direct =
        rfnn_analytic_beam(g, &beam, rfnn_mul(g, rfnn_shift(g, centres, -0.5F), box_m), voxel_m);
    const rfnn_voxel_ray ray = {.source = rfnn_shift(g, rfnn_div(g, beam.source_m, box_m), 0.5F),
                                .centre = centres,
                                .patient_shift = rfnn_constant(g, (float[3]){0}, 3)};
    rfnn_output(g, "out.direct", direct, false);
    rfnn_output(g, "out.direct_shadowed", rfnn_shadowed(g, &solids, direct, ray, 0.95), false);
    return g;
}

static void the_analytic_beam_is_upstreams_with_and_without_its_shadow(void **state) {
    (void)state;
    rfnn_safetensors cases = open_case("layer_analytic_direct/cases");
    const rfnn_grid grid = {{12, 10, 8}};
    const size_t voxels = rfnn_grid_voxels(grid);
    for (size_t beam = 0; beam < BEAMS; beam++) {
        const rfnn_graph *g =
            analytic_beam(grid, *read_tensor(&cases, "in.voxel_size_m", NULL),
                          read_tensor(&cases, "in.density", NULL) + beam * voxels);
        rfnn_work work = {.beams = BEAMS};
        run(g, processor_at(0), &cases, &work);
        for (int p = 0; p < 2; p++)
            assert_near(largest_difference(
                            work.outputs[p] + beam * voxels,
                            read_tensor(&cases, g->outputs[p].name, NULL) + beam * voxels, voxels),
                        0, 1e-5);
    }
    rfnn_safetensors_close(&cases);
}

/* The head is given the spectrum as upstream samples it. */
static float *sampled_spectra(const float *spectra) {
    enum { TAKEN = RFNN_SCALE_SPECTRUM_BINS };
    float *sampled = RFNN_NEW(test_arena(), float, BEAMS *TAKEN);
    for (int i = 0; i < BEAMS * TAKEN; i++) {
        const float place = ((float)(i % TAKEN) + 0.5F) * 150 / TAKEN - 0.5F;
        const float *below = spectra + i / TAKEN * 150 + (int)place;
        sampled[i] = below[0] + (place - floorf(place)) * (below[1] - below[0]);
    }
    return sampled;
}

static void the_scale_head_gives_upstreams_outputs_and_gradients(void **state) {
    (void)state;
    rfnn_safetensors cases = open_case("layer_scatter_scale/cases"),
                     weights = open_case("layer_scatter_scale/weights");
    rfnn_graph *g = rfnn_graph_new(test_arena());
    rfnn_scatter_scale scale = {
        .spectrum = rfnn_input(g, "sampled", RFNN_SCALE_SPECTRUM_BINS, RFNN_RATE_BEAM),
        .means = read_tensor(&weights, "in_norm.running_mean", NULL),
        .variances = read_tensor(&weights, "in_norm.running_var", NULL),
        .width = 16};
    scale.direction = rfnn_input(g, "in.direction", 3, RFNN_RATE_BEAM);
    scale.origin = rfnn_input(g, "in.origin", 3, RFNN_RATE_BEAM);
    scale.size_m = rfnn_input(g, "in.rect_m", 2, RFNN_RATE_BEAM);
    const rfnn_value log_ratio = rfnn_scatter_log_ratio(&(rfnn_net){g, 0}, &scale);
    const rfnn_grid line = {{1, 1, 16}};
    const rfnn_value shape = volume_input(g, "in.shape", 1, line);
    rfnn_output(g, "out.log10_ratio", log_ratio, false);
    rfnn_output(g, "out.scatter",
                rfnn_scaled_scatter(g, shape, volume_input(g, "in.direct", 1, line), log_ratio),
                false);
    rfnn_output(g, "objective",
                rfnn_mul(g, log_ratio, rfnn_input(g, "objective.a", 1, RFNN_RATE_BEAM)), false);
    load_weights(g, &weights, strlen("scale."));
    rfnn_work work = {BEAMS, .inputs = {sampled_spectra(read_tensor(&cases, "in.spectrum", NULL))},
                      .gradient = true};
    check_gradients(g, run(rfnn_graph_differentiate(g, 2), processor_at(0), &cases, &work), &cases,
                    strlen("scale."));
    for (int p = 0; p < 2; p++) {
        size_t count;
        const float *wanted = read_tensor(&cases, g->outputs[p].name, &count);
        assert_near(largest_difference(work.outputs[p], wanted, count), 0, 5e-5);
    }
    rfnn_safetensors_close(&cases);
    rfnn_safetensors_close(&weights);
}

static void check_package(const rfnn_processor *processor) {
    rfnn_error error;
    rfnn_safetensors file = open_case("unet/expected");
    rfnn_predictor *predictor;
    const rfnn_predictor_options options = {
        .model = {.kernels = processor->kernels, processor->device}};
    assert_ok(rfnn_predictor_open(shared_path("reference/models/unet/model.rf3m"), &options,
                                  &predictor, &error));
    const rfnn_model_info *info = rfnn_model_get_info(rfnn_predictor_get_model(predictor));
    assert_true(!info->per_point && info->scatter_only && !info->absolute && !info->on_nodes);
    assert_memory_equal(info->own_grid, ((int[]){9, 6, 3}), sizeof info->own_grid);
    const float *d = read_tensor(&file, "beam.direction", NULL),
                *size_m = read_tensor(&file, "beam.rect_m", NULL);
    const float distance_m = (0.5F - read_tensor(&file, "beam.origin", NULL)[2]) / d[2];
    rfnn_beam beam = {{d[0], d[1], d[2]},
                      distance_m,
                      info->tube_binning,
                      RFNN_COLLIMATION_RECTANGLE,
                      .opening = {size_m[0], size_m[1]}};
    beam.spectrum.photons = read_tensor(&file, "beam.spectrum", NULL);
    rfnn_prediction *field;
    assert_ok(rfnn_predict(predictor, &beam, info->own_grid, &field, &error));
    assert_near(largest_difference(field->flux, read_tensor(&file, "graph.flux", NULL), VOXELS), 0,
                5e-5);
    assert_near(largest_difference(field->spectrum, read_tensor(&file, "graph.spectrum", NULL),
                                   (size_t)VOXELS * BINS),
                0, 5e-5);
    rfnn_prediction_free(field);
    rfnn_predictor_close(predictor);
    rfnn_safetensors_close(&file);
}

static void upstreams_package_gives_what_its_graph_does(void **state) {
    (void)state;
    for (int set = 0; processor_at(set); set++)
        check_package(processor_at(set));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_network_gives_upstreams_outputs_and_gradients),
        cmocka_unit_test(the_analytic_beam_is_upstreams_with_and_without_its_shadow),
        cmocka_unit_test(the_scale_head_gives_upstreams_outputs_and_gradients),
        cmocka_unit_test(upstreams_package_gives_what_its_graph_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
