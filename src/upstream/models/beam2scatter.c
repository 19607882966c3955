/* Beam2ScatterUNet, the U-Net of the paper (Lehner et al.), with its tensor names. It halves the
 * grid down to one voxel, and has no skip connection on the finest.
 *
 *   pad, add coordinates -> down ------------------------------------ up -> crop
 *                             down -------------------- up -> FiLM -^
 *                               ... down -> FiLM -> up -> FiLM -^
 *
 * Trained here, it takes the place of FieldScatterUNet's body (unet.c). */
#include "upstream/models/unet.h"

#include "models/direct_beam.h"

#define LEAK 0.01F

enum { FIRST_WIDTH = 32, MOST_LEVELS = 8 };

static rfnn_value leaky_relu(rfnn_graph *g, rfnn_value x) {
    return rfnn_binary(g, RFNN_OP_MAX, x, rfnn_scale(g, x, LEAK));
}

/* Imported weights bring the statistics of their batch norms. In training a group norm stands in,
 * so that a field does not depend on the others in its batch. */
static rfnn_value norm(const rfnn_model_builder *b, const char *name, rfnn_value x) {
    const rfnn_net *net = &b->net;
    rfnn_graph *g = net->graph;
    const int width = rfnn_width(g, x);
    if (!rfnn_is_imported(b))
        return rfnn_group_norm(net, name, x);
    const rfnn_value mean =
        rfnn_parameter(net, rfnn_name(net, "%s.running_mean", name), NULL, width);
    const rfnn_value variance =
        rfnn_parameter(net, rfnn_name(net, "%s.running_var", name), NULL, width);
    const rfnn_value factor =
        rfnn_div(g, rfnn_scalar(g, 1), rfnn_sqrt(g, rfnn_shift(g, variance, 1e-5F)));
    return rfnn_elementwise_affine(net, name, rfnn_mul(g, rfnn_sub(g, x, mean), factor));
}

/* The voxels whose indices are all even. After a convolution, that gives it steps of two. It is a
 * constant filter, so every back end and the package have it already. */
static rfnn_value even_voxels(rfnn_graph *g, rfnn_value x) {
    const size_t width = rfnn_width(g, x), taps = 8;
    const rfnn_tensor_id filter = rfnn_filter_new(g, NULL, (int)width, (int)width, 2);
    for (size_t channel = 0; filter && channel < width; channel++)
        g->tensors[filter].data[(channel * width + channel) * taps] = 1;
    return rfnn_convolve(g, filter, 2, false, x);
}

/* A block's layers are numbered: convolution, norm, activation, and the same again. */
static const char *layer(const rfnn_net *net, const char *side, int block, int index) {
    return rfnn_name(net, "%s_sampler.%d.block.%d", side, block, index);
}

/* Without its last activation. */
static rfnn_value down(const rfnn_model_builder *b, int block, rfnn_value x, int width,
                       bool normed) {
    const rfnn_net *net = &b->net;
    x = rfnn_convolution_layer(net, layer(net, "down", block, 0), x, width, 3, false);
    x = leaky_relu(net->graph, normed ? norm(b, layer(net, "down", block, 1), x) : x);
    x = rfnn_convolution_layer(net, layer(net, "down", block, 3), x, width, 3, false);
    x = even_voxels(net->graph, x);
    return normed ? norm(b, layer(net, "down", block, 4), x) : x;
}

static rfnn_value up(const rfnn_model_builder *b, int block, rfnn_value x, int width) {
    const rfnn_net *net = &b->net;
    x = rfnn_convolution_layer(net, layer(net, "up", block, 0), x, width, 3, true);
    x = leaky_relu(net->graph, block > 0 ? norm(b, layer(net, "up", block, 1), x) : x);
    return rfnn_convolution_layer(net, layer(net, "up", block, 3), x, width, 2, true);
}

/* The last block is linear, with its batch norms too. So training does without them. */
static rfnn_value head(const rfnn_model_builder *b, int block, rfnn_value x, int width) {
    const rfnn_net *net = &b->net;
    for (int index = 0, side = 3; side >= 2; index += 3, side--) {
        x = rfnn_convolution_layer(net, layer(net, "up", block, index), x, width, side, true);
        if (rfnn_is_imported(b))
            x = norm(b, layer(net, "up", block, index + 1), x);
    }
    return x;
}

static rfnn_value film(const rfnn_model_builder *b, const char *name, rfnn_value x,
                       rfnn_value condition) {
    const rfnn_net *net = &b->net;
    x = norm(b, rfnn_name(net, "%s.norm_x", name), x);
    return leaky_relu(net->graph, rfnn_film(net, rfnn_name(net, "%s.gamma_beta", name), x,
                                            condition, RFNN_FILM_START));
}

/* Until the shortest axis has one voxel. */
static int levels_of(rfnn_grid grid) {
    const int shortest = RFNN_MIN(grid.counts[0], RFNN_MIN(grid.counts[1], grid.counts[2]));
    int levels = 1;
    while (levels < MOST_LEVELS && 1 << levels < shortest)
        levels++;
    return levels;
}

static int width_at(const rfnn_unet *u, int level) {
    return RFNN_MIN(FIRST_WIDTH << level, u->width);
}

static rfnn_value body(const rfnn_unet *u, const rfnn_model_builder *b, rfnn_value volume,
                       int outputs) {
    rfnn_graph *g = b->net.graph;
    const rfnn_grid grid = rfnn_grid_of(g, volume);
    const int last = levels_of(grid) - 1;
    const rfnn_value condition =
        u->uses_spectrum ? rfnn_simple_spectrum_encoder(b, u->spectrum_in_bins, width_at(u, last))
                         : 0;
    int margins[3];
    rfnn_value skips[MOST_LEVELS];
    rfnn_value x = rfnn_unet_pad(g, volume, last + 1, margins);
    for (int level = 0; level <= last; level++) {
        x = down(b, level, x, width_at(u, level), level < last);
        if (level < last || !condition) /* else FiLM follows, with its own activation */
            x = leaky_relu(g, x);
        skips[level] = x;
    }
    if (condition)
        x = film(b, "mid_spectra_film", x, condition);
    for (int block = 0, level = last; level > 0; block++, level--) {
        x = up(b, block, RFNN_CONCAT(g, x, skips[level]), width_at(u, level - 1));
        if (condition)
            x = film(b, rfnn_name(&b->net, "skip_films.%d", block), x, condition);
    }
    return rfnn_window(g, head(b, last, RFNN_CONCAT(g, x, skips[0]), outputs), margins, grid);
}

/* It was trained on the simulated direct beam, which ends at the patient's surface. */
static rfnn_unet_volumes imported(const rfnn_unet *u, const rfnn_model_builder *b) {
    rfnn_graph *g = b->net.graph;
    const rfnn_grid_beam beam = rfnn_grid_beam_of(b);
    const rfnn_value direct = rfnn_shadowed(g, &b->signature->training.mask,
                                            rfnn_direct_flux(g, &beam.geometry), beam.ray, 1);
    const int normaliser = u->training.normaliser;
    const rfnn_value logits =
        body(u, b, rfnn_normalise_as_upstream(g, normaliser, direct), u->bins + 1);
    const rfnn_value logit = rfnn_element(g, logits, u->bins);
    const rfnn_value flux = rfnn_normalisers[normaliser].is_signed ? rfnn_clamp(g, logit, -1, 1)
                                                                   : rfnn_sigmoid(g, logit);
    return (rfnn_unet_volumes){flux,
                               rfnn_spectrum_activation(b, rfnn_slice(g, logits, 0, u->bins))};
}

static void build(const void *unet, const rfnn_model_builder *b, rfnn_value *outputs) {
    rfnn_unet_sample(b, rfnn_is_imported(b) ? imported(unet, b) : rfnn_unet_joined(unet, b, body),
                     outputs);
}

#define AT(kind, member) RFNN_##kind##_AT(rfnn_unet, member)

static const rfnn_setting keys[] = {
    {"d_model", AT(INT, width), .initial = "256", .min = 1, .max = 1024,
     .help = "The most channels. They start at 32, and double on each coarser grid."},
    {"use_spectra", AT(BOOL, uses_spectrum), .initial = "true",
     .help = "Steer the way up by the tube spectrum."},
    {"in_spectra_bins", AT(INT, spectrum_in_bins), .alias = "spectra_bins", .initial = "32",
     .min = 1, .max = 1024, .help = "Bins that the tube spectrum is first brought to."},
    {"out_spectra_bins", AT(INT, bins), .initial = "32", .min = 1, .max = 1024,
     .help = "Energy bins; it must equal the dataset's."},
    {"normalizer", AT(CHOICE, training.normaliser), RFNN_NAMES_OF(rfnn_normalisers),
     .alias = "normalization_type", .initial = "linear0_1",
     .help = "The space of the beam that it is shown, and of the loss."},
    {"flux_loss", AT(TEXT, training.flux_loss), .initial = "SMAPEBalanced",
     .help = "On the joined flux."},
    {"spectrum_loss", AT(TEXT, training.spectrum_loss), .initial = "HistogramLoss",
     .help = "On the joined spectrum."},
    {"learning_rate", AT(REAL, training.learning_rate), .initial = "1e-3", .above_min = true,
     .help = "Peak learning rate."},
    {"out_dims", AT(INT3, imported_grid), .initial = "[50, 50, 50]", .min = 1, .max = 256,
     .help = "The grid, for imported weights. In training the dataset decides."},
};
static const rfnn_settings settings = RFNN_SETTINGS(rfnn_unet, keys);

static bool prepare_keys(const rfnn_settings *table, json_t *parameters, char *skipped,
                         rfnn_error *error) {
    (void)table, (void)error;
    rfnn_skip_key(parameters, "parameters.", "", "training_seed", skipped);
    return true;
}

/* The weights do not tell the beam's shape, so they take what their dataset has. */
static bool choose_imported_inputs(const void *model, rfnn_signature *signature,
                                   rfnn_error *error) {
    const rfnn_unet *u = model;
    const int *own = u->imported_grid, *counts = signature->training.counts;
    if (memcmp(own, counts, sizeof u->imported_grid) != 0)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "its fields have %d x %d x %d voxels, but the model's out_dims is %d x %d "
                         "x %d; give the dataset that it was trained on",
                         counts[0], counts[1], counts[2], own[0], own[1], own[2]);
    signature->scaled_apart = true;
    if (!u->uses_spectrum)
        signature->info.input_floats[RFNN_INPUT_SPECTRUM] = 0;
    return rfnn_unet_choose_inputs(model, signature, error);
}

const rfnn_architecture rfnn_beam2scatter_unet = {
    .name = "Beam2ScatterUNet",
    .settings = &settings,
    .choose_inputs = rfnn_unet_choose_inputs,
    .build = build,
    .field_wise = true,
    .upstream = &(const rfnn_upstream_hooks){.choose_imported_inputs = choose_imported_inputs,
                                             .prepare_keys = prepare_keys}};
