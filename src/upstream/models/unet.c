/* FieldScatterUNet: the whole scatter field in one pass, from the direct beam.
 *
 *   beam -> its flux in air -+-> shadow, normalise -> U-Net -+-> shape x scale ------+-> flux
 *   tube spectrum -> encoder -------------------------^      +-> what gets through --+
 *                            +---------------------------------------------^
 */
#include "upstream/models/unet.h"

#include "models/tube_features.h"

#include <math.h>

#define DEEPEST_SHADOW 8.0F /* in attenuation lengths */
#define GUESSED_FADE_M 0.03F
#define LOGIT_LIMIT 20.0F
#define SHADOW_REACH 0.95 /* as in radfield3d-nn */

enum { SCALE_WIDTH = 64 };

rfnn_unet_volumes rfnn_unet_upstream_scatter(const rfnn_unet *u, const rfnn_model_builder *b,
                                             rfnn_value direct) {
    rfnn_graph *g = b->net.graph;
    const rfnn_value head = rfnn_field_scatter_body(u, b, direct, u->bins + 1);
    const rfnn_value flux =
        rfnn_leaky_clamp(g, rfnn_element(g, head, u->bins), (float)u->flux_min, (float)u->flux_max);
    return (rfnn_unet_volumes){flux, rfnn_spectrum_activation(b, rfnn_slice(g, head, 0, u->bins))};
}

/* What the U-Net is shown of `direct`. */
static rfnn_value shown(const rfnn_unet *u, const rfnn_model_builder *b, rfnn_value direct,
                        rfnn_voxel_ray ray) {
    rfnn_graph *g = b->net.graph;
    direct = rfnn_shadowed(g, &b->signature->training.mask, direct, ray, SHADOW_REACH);
    const int normaliser = u->training.normaliser;
    return rfnn_is_imported(b)
               ? rfnn_normalise_as_upstream(g, normaliser, direct)
               : rfnn_normalisers[normaliser].forward(g, rfnn_share_of_peak(g, direct));
}

/* Scatter alone, in no unit. */
static rfnn_unet_volumes imported(const rfnn_unet *u, const rfnn_model_builder *b) {
    rfnn_graph *g = b->net.graph;
    const rfnn_value distance_m = rfnn_metric_input(b, RFNN_INPUT_DISTANCE);
    const rfnn_value direction = b->inputs[RFNN_INPUT_DIRECTION];
    const rfnn_value source_m = rfnn_scale(g, rfnn_mul(g, direction, distance_m), -1);
    const rfnn_rectangle_beam beam = {
        source_m, direction,
        rfnn_scale(g, b->inputs[RFNN_INPUT_OPENING], rfnn_longest_edge_m(&b->signature->info)),
        b->inputs[RFNN_INPUT_SPECTRUM]};
    const float voxel_m = (float)u->imported_voxel_m;
    const int *n = u->imported_grid;
    const float counts[] = {(float)n[0], (float)n[1], (float)n[2]};
    const rfnn_value box_m = rfnn_scale(g, rfnn_constant(g, counts, 3), voxel_m);
    const rfnn_value centres = rfnn_voxel_centres(g, n);
    const rfnn_value direct =
        rfnn_analytic_beam(g, &beam, rfnn_mul(g, rfnn_shift(g, centres, -0.5F), box_m), voxel_m);
    const rfnn_value source = rfnn_shift(g, rfnn_div(g, source_m, box_m), 0.5F);
    const rfnn_value still = rfnn_constant(g, (float[3]){0}, 3);
    const rfnn_voxel_ray ray = {.source = source, .centre = centres, .patient_shift = still};
    return rfnn_unet_upstream_scatter(u, b, shown(u, b, direct, ray));
}

static rfnn_value log_ratio(const rfnn_model_builder *b, const rfnn_beam_geometry *beam,
                            rfnn_value source) {
    rfnn_graph *g = b->net.graph;
    /* Only the spectrum's bins are far from a size of 1. */
    float means[RFNN_SCALE_FEATURES], variances[RFNN_SCALE_FEATURES];
    for (int i = 0; i < RFNN_SCALE_FEATURES; i++) {
        const bool is_bin = i >= RFNN_SCALE_FEATURES - RFNN_SCALE_SPECTRUM_BINS;
        means[i] = is_bin ? 1.0F / RFNN_SCALE_SPECTRUM_BINS : 0;
        variances[i] = is_bin ? 1.0F / RFNN_SCALE_SPECTRUM_BINS : 1;
    }
    rfnn_scatter_scale scale = {
        .origin = source, .means = means, .variances = variances, .width = SCALE_WIDTH};
    scale.direction = rfnn_vectors_value(g, beam->direction);
    scale.size_m = rfnn_scale(g, rfnn_mul(g, beam->slopes, beam->distance_m), 2);
    scale.spectrum = rfnn_rebin(g, b->inputs[RFNN_INPUT_SPECTRUM], RFNN_SCALE_SPECTRUM_BINS);
    return rfnn_scatter_log_ratio(&b->net, &scale);
}

/* The logits reshape what Compton scattering makes of the tube's spectrum. A bin that no training
 * photon reaches stays empty: the lowest counts a thousand times more in the kerma than the rest.
 */
static rfnn_value scattered_spectrum(const rfnn_model_builder *b, const rfnn_tube_features *tube,
                                     rfnn_value logits) {
    rfnn_graph *g = b->net.graph;
    const int bins = rfnn_width(g, logits);
    const rfnn_value mean = rfnn_constant(g, b->statistics->mean_spectrum, bins);
    const rfnn_value expected =
        rfnn_add(g, rfnn_mul(g, tube->scattered, rfnn_unary(g, RFNN_OP_SIGN, mean)),
                 rfnn_scale(g, mean, 1e-3F));
    return rfnn_share_of_sum(g, rfnn_mul(g, rfnn_exp(g, logits), expected), 1e-30F);
}

/* It starts as that of a patient at the isocentre. From one value for all, the many voxels behind
 * the patient would drag down the few in front. */
static rfnn_value transmission(rfnn_graph *g, const rfnn_beam_geometry *beam, rfnn_value logit) {
    const rfnn_value guess = rfnn_clamp(g, rfnn_scale(g, beam->along_m, 1 / GUESSED_FADE_M), -6, 0);
    return rfnn_exp(g, rfnn_scale(g, rfnn_sigmoid(g, rfnn_add(g, logit, guess)), -DEEPEST_SHADOW));
}

/* Scatter and the direct beam, in their physical ratio. The beam's flux in air is known, so only
 * the share of it that the patient lets through is learnt. The head gives logarithms: the scatter
 * spans decades, and a clipped linear head collapses on them. */
rfnn_unet_volumes rfnn_unet_joined(const rfnn_unet *u, const rfnn_model_builder *b,
                                   rfnn_unet_body *body) {
    rfnn_graph *g = b->net.graph;
    const rfnn_grid_beam on_grid = rfnn_grid_beam_of(b);
    const rfnn_beam_geometry beam = on_grid.geometry;
    /* Far from the source the beam is too faint beside its peak to tell which way it runs. */
    const rfnn_value beam_coordinates = rfnn_scale(g, RFNN_CONCAT(g, beam.along_m, beam.radius_m),
                                                   4 / rfnn_longest_edge_m(&b->signature->info));
    const rfnn_value volume = RFNN_CONCAT(g, shown(u, b, beam.flux, on_grid.ray), beam_coordinates);
    const rfnn_value head =
        rfnn_clamp(g, body(u, b, volume, u->bins + 2), -LOGIT_LIMIT, LOGIT_LIMIT);

    const rfnn_value shape = rfnn_exp(g, rfnn_element(g, head, u->bins));
    const rfnn_value scatter =
        rfnn_scaled_scatter(g, shape, beam.flux, log_ratio(b, &beam, on_grid.ray.source));
    const rfnn_value passed = transmission(g, &beam, rfnn_element(g, head, u->bins + 1));
    const rfnn_value direct = rfnn_mul(g, beam.flux, passed), flux = rfnn_add(g, scatter, direct);

    /* What has passed through the patient is hardened, so the head gives that part too. */
    const rfnn_tube_features tube = rfnn_tube_features_of(b);
    const rfnn_value spectrum = scattered_spectrum(b, &tube, rfnn_slice(g, head, 0, u->bins));
    const rfnn_value untouched =
        rfnn_detach(g, rfnn_div(g, rfnn_mul(g, direct, passed), rfnn_at_least(g, flux, 1e-20F)));
    const rfnn_value change = rfnn_mul(g, untouched, rfnn_sub(g, tube.direct, spectrum));
    return (rfnn_unet_volumes){flux, rfnn_add(g, spectrum, change)};
}

void rfnn_unet_sample(const rfnn_model_builder *b, rfnn_unet_volumes volumes, rfnn_value *outputs) {
    rfnn_graph *g = b->net.graph;
    outputs[RFNN_OUTPUT_FLUX] = rfnn_binary(g, RFNN_OP_SAMPLE, volumes.flux, b->position);
    outputs[RFNN_OUTPUT_SPECTRUM] = rfnn_binary(g, RFNN_OP_SAMPLE, volumes.spectrum, b->position);
}

static void build(const void *unet, const rfnn_model_builder *b, rfnn_value *outputs) {
    const rfnn_unet_volumes volumes = rfnn_is_imported(b)
                                          ? imported(unet, b)
                                          : rfnn_unet_joined(unet, b, rfnn_field_scatter_body);
    rfnn_unet_sample(b, volumes, outputs);
}

#define AT(kind, member) RFNN_##kind##_AT(rfnn_unet, member)

static const rfnn_setting keys[] = {
    {"d_model", AT(INT, width), .initial = "32", .min = 1, .max = 512,
     .help = "Channels on the finest grid; they double on each coarser one. 1, 2, 4 or a multiple "
             "of 8."},
    {"depth", AT(INT, depth), .initial = "3", .min = 1, .max = RFNN_UNET_MAX_DEPTH,
     .help = "How often the grid is halved."},
    {"in_spectra_dim", AT(INT, spectrum_in_bins), .initial = "32", .min = 1, .max = 1024,
     .help = "Bins that the tube spectrum is first brought to."},
    {"out_spectra_bins", AT(INT, bins), .initial = "32", .min = 1, .max = 1024,
     .help = "Energy bins; it must equal the dataset's."},
    {"cond_dim", AT(INT, condition_width), .initial = "64", .min = 1, .max = 1024,
     .help = "Width of the tube spectrum's encoder."},
    {"normalizer", AT(CHOICE, training.normaliser), RFNN_NAMES_OF(rfnn_normalisers),
     .initial = "linear0_1", .help = "The space of the beam that it is shown, and of the loss."},
    {"flux_clamp_min", AT(REAL, flux_min), .initial = "0", .min = -1, .max = 1,
     .help = "For imported weights with `asinh`: the least that they give."},
    {"flux_clamp_max", AT(REAL, flux_max), .initial = "1", .min = -1, .max = 4,
     .help = "And the most."},
    {"flux_loss", AT(TEXT, training.flux_loss), .initial = "SMAPEBalanced",
     .help = "On the joined flux."},
    {"spectrum_loss", AT(TEXT, training.spectrum_loss), .initial = "HistogramLoss",
     .help = "On the joined spectrum."},
    {"learning_rate", AT(REAL, training.learning_rate), .initial = "1e-3", .above_min = true,
     .help = "Peak learning rate."},
    {"max_lr", AT(REAL, training.max_learning_rate), .initial = "1e-3", .above_min = true,
     .help = "A cap on it."},
    {"use_analytic_direct", .type = RFNN_SETTING_BOOL, .use = RFNN_NO_EFFECT, .initial = "true",
     .help = "It is always shown the analytic beam: a deployed model has no simulated one."},
    {"out_dims", AT(INT3, imported_grid), .initial = "[48, 48, 48]", .min = 1, .max = 256,
     .help = "The grid, for imported weights. In training the dataset decides."},
    {"voxel_size_m", AT(REAL, imported_voxel_m), .above_min = true,
     .help = "Likewise its voxels' edge. Unset: 1 / `out_dims[0]`."},
};
static const rfnn_settings settings = RFNN_SETTINGS(rfnn_unet, keys);

static void complete(void *model) {
    rfnn_unet *u = model;
    if (isnan(u->imported_voxel_m))
        u->imported_voxel_m = 1.0 / u->imported_grid[0];
    const int kind = u->training.normaliser;
    if (kind != RFNN_NORMALISER_ASINH && kind != RFNN_NORMALISER_SAVED_ASINH) {
        u->flux_min = rfnn_normalisers[kind].of(0);
        u->flux_max = 1;
    }
}

static bool check(const void *model, rfnn_error *error) {
    const rfnn_unet *u = model;
    if (u->width % RFNN_UNET_GROUPS && RFNN_UNET_GROUPS % u->width)
        return RFNN_FAIL(
            error, RFNN_ERROR_ARGUMENT,
            "parameters.d_model: %d channels do not fill the group norms' %d groups at "
            "every depth; choose 1, 2, 4 or a multiple of 8",
            u->width, RFNN_UNET_GROUPS);
    if (u->width << u->depth > RFNN_MAX_CHANNELS)
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "parameters: d_model and depth give %d channels on the coarsest grid, "
                         "where 1 to %d are possible",
                         u->width << u->depth, RFNN_MAX_CHANNELS);
    return u->flux_min < u->flux_max ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "parameters.flux_clamp_min must lie below flux_clamp_max");
}

bool rfnn_unet_choose_inputs(const void *model, rfnn_signature *signature, rfnn_error *error) {
    rfnn_model_info *info = &signature->info;
    const rfnn_unet *u = model;
    if (u->bins != info->energy.bins)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "its fields have %d energy bins, but the model's out_spectra_bins is %d",
                         info->energy.bins, u->bins);
    if (!signature->training.tube.bins || !info->collimation)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "its fields state no %s, which a U-Net needs; use BeamNet",
                         signature->training.tube.bins ? "beam shape" : "tube_spectrum");
    info->input_floats[RFNN_INPUT_SCENE] = 0;
    /* It learns where the patient is only from the shadow. */
    if (!signature->training.has_geometry || !signature->training.varies[RFNN_INPUT_TRANSLATION])
        info->input_floats[RFNN_INPUT_TRANSLATION] = 0;
    return true;
}

static void imported_inputs(const void *model, rfnn_model_info *info) {
    info->input_floats[RFNN_INPUT_DIRECTION] = 3;
    info->input_floats[RFNN_INPUT_DISTANCE] = 1;
    info->input_floats[RFNN_INPUT_SPECTRUM] = 150;
    info->input_floats[RFNN_INPUT_OPENING] = 2;
    info->collimation = RFNN_COLLIMATION_RECTANGLE;
    info->output_floats[RFNN_OUTPUT_FLUX] = 1;
    info->output_floats[RFNN_OUTPUT_SPECTRUM] = ((const rfnn_unet *)model)->bins;
}

const rfnn_architecture rfnn_field_scatter_unet = {
    .name = "FieldScatterUNet",
    .settings = &settings,
    .complete = complete,
    .check = check,
    .choose_inputs = rfnn_unet_choose_inputs,
    .build = build,
    .field_wise = true,
    .upstream = &(const rfnn_upstream_hooks){.imported_inputs = imported_inputs}};
