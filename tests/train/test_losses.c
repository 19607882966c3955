#include "support/support.h"
#include "support/tensors.h"

#include "base/random.h"
#include "graph/passes.h"
#include "graph/reference.h"
#include "train/loss/loss.h"

#include <jansson.h>
#include <math.h>

static const rfnn_normaliser *normaliser = &rfnn_normalisers[RFNN_NORMALISER_LINEAR];

/* Its input ports are the true flux, the hint and the true spectrum. */
static rfnn_graph *cost_of_one_voxel(const rfnn_loss *loss, const rfnn_loss_field *field,
                                     int width) {
    rfnn_graph *g = rfnn_graph_new(test_arena());
    rfnn_loss_terms terms = {.one_photon = rfnn_scalar(g, field->one_primary)};
    terms.flux = terms.spectrum = rfnn_tensor_row(g, rfnn_tensor_new(g, "prediction", 0, width));
    terms.true_flux = rfnn_input(g, "flux", 1, RFNN_RATE_BEAM);
    terms.hint = rfnn_input(g, "hint", 1, RFNN_RATE_BEAM);
    terms.true_spectrum = rfnn_input(g, "spectrum", field->truth->bins, RFNN_RATE_BEAM);
    const rfnn_value peak = rfnn_scalar(g, field->peak);
    terms.level = normaliser->forward(g, rfnn_div(g, terms.flux, peak));
    terms.true_share = rfnn_div(g, terms.true_flux, peak);
    terms.true_level = normaliser->forward(g, terms.true_share);
    terms.normaliser = normaliser;
    rfnn_output(g, "cost", loss->cost(g, &terms), false);
    return rfnn_graph_differentiate(g, 0);
}

/* A loss, and its gradient with respect to the prediction. Each voxel runs on its own, with its
 * prediction as the graph's parameters. */
static double evaluate(const rfnn_loss *loss, const rfnn_sample *truth, const float *prediction,
                       float *gradient) {
    rfnn_error error;
    const int width = loss->task == RFNN_OUTPUT_FLUX ? 1 : truth->bins;
    float *weights = RFNN_NEW(test_arena(), float, truth->voxels), peak = 0;
    float *one_photon = RFNN_NEW(test_arena(), float, truth->voxels);
    for (size_t v = 0; v < truth->voxels; v++) {
        weights[v] = !truth->density || truth->density[v] == 0;
        one_photon[v] = 1e-6F;
        peak = fmaxf(peak, weights[v] * truth->flux[v]);
    }
    const rfnn_loss_field field = {truth, peak, 1e-6F, one_photon, normaliser};
    loss->weigh(&field, weights);
    float *hints = rfnn_arena_copy(test_arena(), truth->error, truth->voxels, sizeof(float));
    for (size_t v = 0; loss->couple && v < truth->voxels; v++)
        hints[v] = (float)normaliser->of(prediction[v] / peak);
    float *scratch = RFNN_NEW(test_arena(), float, truth->voxels *RFNN_LOSS_SCRATCH_FLOATS);
    const double coupled = loss->couple ? loss->couple(&field, weights, hints, scratch) : 0;

    const rfnn_graph *g = cost_of_one_voxel(loss, &field, width);
    double sum = 0;
    for (size_t v = 0; v < truth->voxels; v++) {
        double cost, predicted[32], slope[32] = {0};
        for (int i = 0; i < width; i++)
            predicted[i] = prediction[v * width + i];
        const rfnn_reference_run run = {
            1,       0,         {truth->flux + v, hints + v, truth->spectrum + v * truth->bins},
            {&cost}, predicted, .gradient = slope};
        assert_ok(rfnn_reference_evaluate(g, &run, &error));
        sum += weights[v] * cost;
        for (int i = 0; i < width; i++)
            gradient[v * width + i] = (float)(weights[v] * slope[i]);
    }
    return loss->couple ? coupled : sum;
}

static void smape_counts_each_region_equally(void **state) {
    (void)state;
    /* Beam, two of the ring, bulk, noise below and above its limit, and a masked peak. */
    const rfnn_sample truth = {.voxels = 7,
                               .bins = 1,
                               .flux = (float[]){2, 0.02F, 0.02F, 0.002F, 0, 0, 50},
                               .spectrum = (float[7]){0},
                               .error = (float[]){0, 0, 1, 0.5F, 1, 1, 0},
                               .density = (float[]){0, 0, 0, 0, 0, 0, 127}};
    float gradient[7];
    const double loss = evaluate(&rfnn_smape_balanced, &truth,
                                 (float[]){1, 0.02F, 0.06F, 0.002F, 0.009F, 0.03F, 1}, gradient);
    assert_near(loss, (1 / 1.5001 + 0.04 / 0.0401 / 2 + 0 + 0.02 / 0.0201 / 2) / 4, 1e-6);
    assert_true(gradient[0] < 0 && gradient[4] == 0 && gradient[5] > 0 && gradient[6] == 0);
}

static void the_histogram_loss_leaves_out_empty_voxels(void **state) {
    (void)state;
    const rfnn_sample truth = {.voxels = 2,
                               .bins = 4,
                               .flux = (float[]){1, 0},
                               .spectrum = (float[8]){1},
                               .error = (float[2]){0}};
    float gradient[8];
    const double loss =
        evaluate(&rfnn_histogram_loss, &truth, (float[]){0, 0, 3, 0, 1, 0, 0, 0}, gradient);
    assert_near(loss, 0.7 * 2 / 4 + 0.3 * 2 / 4, 1e-6);
}

/* The push on a prediction, averaged over every tally that a voxel of this mean can show. */
static double expected_push(double mean_photons, double predicted_photons) {
    enum { TALLIES = 120 };
    float tallies[TALLIES], prediction[TALLIES], gradient[TALLIES], zeros[TALLIES] = {0};
    for (int n = 0; n < TALLIES; n++) {
        tallies[n] = 1e-6F * (float)n;
        prediction[n] = (float)(1e-6 * predicted_photons);
    }
    const rfnn_sample truth = {
        .voxels = TALLIES, .bins = 1, .flux = tallies, .spectrum = zeros, .error = zeros};
    evaluate(&rfnn_count_loss, &truth, prediction, gradient);
    double push = 0;
    for (int n = 0; n < TALLIES; n++)
        push += gradient[n] * exp(n * log(mean_photons) - mean_photons - lgamma(n + 1));
    return push;
}

static void the_count_loss_settles_on_the_mean_however_few_the_photons(void **state) {
    (void)state;
    const double means[] = {0.1, 0.7, 3, 12, 50};
    for (size_t i = 0; i < RFNN_COUNT(means); i++) {
        assert_true(expected_push(means[i], 0.999 * means[i]) < 0);
        assert_true(expected_push(means[i], 1.001 * means[i]) > 0);
    }
}

static void plain_losses_match_sums_by_hand(void **state) {
    (void)state;
    /* Beam, scatter, floor, and a masked voxel; the grid is too small for SSIM's window. */
    const rfnn_sample truth = {.grid = {.counts = {4, 1, 1}},
                               .voxels = 4,
                               .bins = 1,
                               .flux = (float[]){2, 0.02F, 0, 9},
                               .spectrum = (float[4]){0},
                               .error = (float[4]){0},
                               .density = (float[]){0, 0, 0, 1}};
    const float prediction[] = {1, 0.06F, 0.002F, 5};
    float gradient[4];
    assert_near(evaluate(&rfnn_l1_plain, &truth, prediction, gradient), 0.521 / 3, 1e-6);
    assert_near(evaluate(&rfnn_two_regions, &truth, prediction, gradient),
                0.5 + 0.02 / 0.04005 + 0.05 * 0.001 / 0.00105, 1e-6);
    assert_near(evaluate(&rfnn_raw_nerf, &truth, prediction, gradient),
                (pow(0.5 / 1.001, 2) + pow(0.02 / 0.031, 2) + 0.25) / 3, 1e-6);
    assert_near(gradient[1], 2 * 0.02 / pow(0.031, 2) / 3 / 2, 1e-4);
    assert_near(evaluate(&rfnn_structural_similarity, &truth, prediction, gradient), 0.521 / 4,
                1e-6);
    assert_true(gradient[0] == -0.125F && gradient[3] == 0);
    assert_near(evaluate(&rfnn_paper_loss, &truth, prediction, gradient),
                0.34 * 0.521 / 4 + 0.33 * (0.521 + 0.25 + 4e-4 + 1e-6) / 3, 1e-6);
    assert_near(gradient[0], 0.34 * -0.125 + 0.33 * -2 / 3 / 2, 1e-6);

    normaliser = &rfnn_normalisers[RFNN_NORMALISER_ASINH];
    const double loss = evaluate(&rfnn_l1_loss, &truth, prediction, gradient);
    normaliser = &rfnn_normalisers[RFNN_NORMALISER_LINEAR];
    const double sum =
        asinh(1 / 3e-3) - asinh(0.5 / 3e-3) + asinh(10) - asinh(10 / 3.0) + asinh(1 / 3.0);
    assert_near(loss, sum / asinh(1 / 3e-3) / 3, 1e-6);
}

static void regions_and_relative_errors_go_by_the_flux_under_any_normaliser(void **state) {
    (void)state;
    /* Beam, two of the ring, and noise above its limit. */
    const rfnn_sample truth = {.voxels = 4,
                               .bins = 1,
                               .flux = (float[]){1, 0.02F, 0.01F, 0},
                               .spectrum = (float[4]){0},
                               .error = (float[]){0, 0, 0, 1}};
    const float prediction[] = {1, 0.02F, 0.03F, 0.01F};
    float gradient[4];
    const rfnn_loss *relative[] = {&rfnn_smape_balanced, &rfnn_two_regions, &rfnn_raw_nerf};
    for (size_t i = 0; i < RFNN_COUNT(relative); i++) {
        normaliser = &rfnn_normalisers[RFNN_NORMALISER_SIGNED];
        const double with_sign = evaluate(relative[i], &truth, prediction, gradient);
        normaliser = &rfnn_normalisers[RFNN_NORMALISER_LINEAR];
        assert_near(with_sign, evaluate(relative[i], &truth, prediction, gradient), 1e-5);
    }
    normaliser = &rfnn_normalisers[RFNN_NORMALISER_ASINH];
    const double loss = evaluate(&rfnn_smape_balanced, &truth, prediction, gradient);
    normaliser = &rfnn_normalisers[RFNN_NORMALISER_LINEAR];
    const double a = asinh(10), b = asinh(10 / 3.0), c = asinh(5 / 3.0),
                 guard = 1e-4 * asinh(1 / 3e-3);
    assert_near(loss, ((a - b) / (a + b + guard) + 2 * (b - c) / (b + c + guard)) / 3, 1e-5);
}

static void ssim_is_0_for_the_truth_and_its_slopes_match_differences(void **state) {
    (void)state;
    enum { VOXELS = 7 * 8 * 9 };
    float flux[VOXELS], density[VOXELS], prediction[VOXELS], gradient[VOXELS], unused[VOXELS];
    rfnn_random random = {1};
    for (int v = 0; v < VOXELS; v++) {
        flux[v] = (float)rfnn_random_uniform(&random);
        prediction[v] = 0.1F + 0.4F * flux[v] + 0.3F * (float)rfnn_random_uniform(&random);
        density[v] = v % 11 == 5;
    }
    prediction[100] = 3; /* it sets the range */
    const rfnn_sample truth = {.grid = {.counts = {7, 8, 9}},
                               .voxels = VOXELS,
                               .bins = 1,
                               .flux = flux,
                               .spectrum = flux,
                               .error = flux,
                               .density = density};
    assert_near(evaluate(&rfnn_structural_similarity, &truth, flux, unused), 0, 1e-6);
    evaluate(&rfnn_structural_similarity, &truth, prediction, gradient);
    const int voxels[] = {0, 5, 100, 251, VOXELS - 1};
    for (size_t i = 0; i < RFNN_COUNT(voxels); i++) {
        float *p = &prediction[voxels[i]];
        const float kept = *p;
        *p = kept + 0.02F;
        const double above = evaluate(&rfnn_structural_similarity, &truth, prediction, unused);
        *p = kept - 0.02F;
        const double below = evaluate(&rfnn_structural_similarity, &truth, prediction, unused);
        *p = kept;
        assert_near(gradient[voxels[i]], (above - below) / 0.04, 3e-6);
    }
}

static void check_reference(const char *name, size_t field, const json_t *expected) {
    rfnn_error error;
    rfnn_safetensors file;
    assert_ok(rfnn_safetensors_open(shared_path("reference/scoring/%s.safetensors", name), &file,
                                    &error));
    const bool masked = rfnn_safetensors_find(&file, "geometry") && name[0] == 'm';
    float *errors = read_volume(&file, "scatter_error", field);
    const size_t *shape = rfnn_safetensors_find(&file, "pred_flux")->shape;
    const rfnn_sample truth = {.grid = {.counts = {(int)shape[2], (int)shape[3], (int)shape[4]}},
                               .voxels = shape[2] * shape[3] * shape[4],
                               .bins = 32,
                               .flux = read_volume(&file, "loss.target_flux", field),
                               .spectrum = read_volume(&file, "target_spectrum", field),
                               .error = errors,
                               .density = masked ? read_volume(&file, "geometry", field) : NULL};
    const float *direct_errors = read_volume(&file, "direct_error", field);
    for (size_t v = 0; v < truth.voxels; v++)
        errors[v] = (errors[v] + direct_errors[v]) / 2;
    const rfnn_loss *losses[] = {&rfnn_smape_balanced, &rfnn_l1_plain,
                                 &rfnn_l1_loss,        &rfnn_raw_nerf,
                                 &rfnn_two_regions,    &rfnn_structural_similarity,
                                 &rfnn_histogram_loss};
    for (const rfnn_loss **each = losses; each < losses + RFNN_COUNT(losses); each++) {
        const int task = (*each)->task;
        const size_t count = truth.voxels * (task ? 32 : 1);
        float *gradient = RFNN_NEW(test_arena(), float, count);
        const double loss =
            evaluate(*each, &truth, read_volume(&file, task ? "pred_spectrum" : "pred_flux", field),
                     gradient);
        const json_t *values =
            json_object_get(json_object_get(expected, (*each)->name), "per_field");
        assert_near(loss / json_number_value(json_array_get(values, field)), 1, 1e-5);
        if (task && masked) /* upstream's gradient pools the two fields' unequal voxels */
            continue;
        const bool pooled = *each == &rfnn_two_regions || (*each)->couple;
        const float *upstream = read_volume(
            &file,
            rfnn_arena_format(test_arena(), "grad%s.%s", pooled ? "_per_field" : "", (*each)->name),
            field);
        double off = 0, size = 0;
        for (size_t i = 0; i < count; i++) {
            off += fabs(gradient[i] / 2.0 - upstream[i]);
            size += fabsf(upstream[i]);
        }
        assert_near(off / size, 0, (*each)->couple ? 1e-4 : 1e-5);
    }
    rfnn_safetensors_close(&file);
}

static void all_match_upstream_field_by_field(void **state) {
    (void)state;
    json_t *tree = json_load_file(shared_path("reference/scoring/expected.json"), 0, NULL);
    const char *names[] = {"plain", "masked"};
    for (size_t i = 0; i < 4; i++)
        check_reference(
            names[i / 2], i % 2,
            json_object_get(json_object_get(json_object_get(tree, "cases"), names[i / 2]),
                            "losses"));
    json_decref(tree);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(smape_counts_each_region_equally),
        cmocka_unit_test(the_histogram_loss_leaves_out_empty_voxels),
        cmocka_unit_test(the_count_loss_settles_on_the_mean_however_few_the_photons),
        cmocka_unit_test(plain_losses_match_sums_by_hand),
        cmocka_unit_test(regions_and_relative_errors_go_by_the_flux_under_any_normaliser),
        cmocka_unit_test(ssim_is_0_for_the_truth_and_its_slopes_match_differences),
        cmocka_unit_test(all_match_upstream_field_by_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
