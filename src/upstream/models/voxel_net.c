/*   direction, distance, spectrum,
 *   opening, translation -> encoders -> latent -+-----------------+---------------> scale
 *                                               v                 v                   v
 *   position -> encoder -> block1 -+--------> fusion -> block2 -> fusion -> (+) -+-> flux
 *                                  +-----------------------------------------^   +-> spectrum
 *
 * Without a fusion, the latent joins the position's features, and both enter each block. */
#include "upstream/models/voxel_net.h"

#include <math.h>

static rfnn_value two_layers(const rfnn_voxel_net *m, const rfnn_net *net, const char *name,
                             int first, rfnn_value x) {
    x = rfnn_hidden(net, rfnn_name(net, "%s.%d", name, first), x, m->scalar_width);
    return rfnn_hidden(net, rfnn_name(net, "%s.%d", name, first + 2), x, m->scalar_width);
}

static rfnn_network_point position_of(const rfnn_voxel_net *m, const rfnn_model_builder *b) {
    const rfnn_value x = m->centred ? rfnn_to_signed(b->net.graph, b->position) : b->position;
    return (rfnn_network_point){b, "positional_location_encoding", x, b->position,
                                m->centred ? 2 : 1};
}

static rfnn_value plain_translation(const rfnn_voxel_net *m, const rfnn_model_builder *b,
                                    rfnn_value xy) {
    return two_layers(m, &b->net, "translation_encoder", 0, xy);
}

static rfnn_value fourier_translation(const rfnn_voxel_net *m, const rfnn_model_builder *b,
                                      rfnn_value xy) {
    const rfnn_value features =
        rfnn_encode_point(&m->translation, &(rfnn_network_point){b, .x = xy});
    return two_layers(m, &b->net, "translation_encoder", 1, features);
}

/* The point as the patient sees it. How a translation maps to the position's frame is learnt. */
static rfnn_value relative_translation(const rfnn_voxel_net *m, const rfnn_model_builder *b,
                                       rfnn_value xy) {
    const rfnn_net *net = &b->net;
    rfnn_graph *g = net->graph;
    const rfnn_value scale = rfnn_parameter(net, "translation_frame_scale", (float[]){1, 1}, 2);
    const rfnn_value shift =
        rfnn_parameter(net, "translation_frame_shift", (float[]){-0.5F, -0.5F}, 2);
    const rfnn_value patient = rfnn_add(g, rfnn_mul(g, xy, scale), shift);
    rfnn_network_point point = position_of(m, b);
    point.x = rfnn_sub(g, rfnn_slice(g, point.x, 0, 2), patient);
    return rfnn_encode_point(&m->translation, &point);
}

/* The translation's x and y become a part of the beam's condition, or features of the position. */
static const struct translation_encoder {
    const char *name;
    rfnn_value (*encode)(const rfnn_voxel_net *m, const rfnn_model_builder *b, rfnn_value xy);
    bool per_point;
} translation_encoders[] = {{"fourier", fourier_translation, false},
                            {"mlp", plain_translation, false},
                            {"relative", relative_translation, true}};

/* 0 unless the model has a translation encoder of this kind. */
static rfnn_value encode_translation(const rfnn_voxel_net *m, const rfnn_model_builder *b,
                                     bool per_point) {
    const struct translation_encoder *encoder = &translation_encoders[m->translation_encoder];
    if (!m->takes[RFNN_INPUT_TRANSLATION] || encoder->per_point != per_point)
        return 0;
    return encoder->encode(m, b, rfnn_slice(b->net.graph, b->inputs[RFNN_INPUT_TRANSLATION], 0, 2));
}

/* A rectangle also gives its area and its aspect. */
static rfnn_value opening_features(rfnn_graph *g, rfnn_value opening) {
    if (rfnn_width(g, opening) == 1)
        return opening;
    const rfnn_value w = rfnn_element(g, opening, 0), h = rfnn_element(g, opening, 1);
    const rfnn_value aspect =
        rfnn_div(g, rfnn_sub(g, w, h), rfnn_shift(g, rfnn_add(g, w, h), 1e-6F));
    return RFNN_CONCAT(g, opening, rfnn_mul(g, w, h), aspect);
}

static rfnn_condition encode_beam(const rfnn_voxel_net *m, const rfnn_model_builder *b) {
    const rfnn_net *net = &b->net;
    const rfnn_value x = b->inputs[RFNN_INPUT_DIRECTION];
    const rfnn_value x_unit = rfnn_from_signed(net->graph, rfnn_unit_vector(net->graph, x));
    const rfnn_network_point direction = {b, "positional_direction_encoding", x, .x_unit = x_unit};
    rfnn_condition c = {{rfnn_encode_point(&m->direction, &direction)}, .part_count = 1};
    const rfnn_value distance =
        m->takes[RFNN_INPUT_DISTANCE]
            ? two_layers(m, net, "distance_encoder", 0, b->inputs[RFNN_INPUT_DISTANCE])
            : 0;
    if (distance && !m->paper_layout)
        c.parts[c.part_count++] = distance;
    if (m->takes[RFNN_INPUT_SPECTRUM])
        c.parts[c.part_count++] =
            rfnn_spectrum_encoders[m->spectrum.type].encode(b, m->spectrum.bins, m->spectrum.width);
    if (m->takes[RFNN_INPUT_OPENING])
        c.parts[c.part_count++] =
            two_layers(m, net, "opening_angle_encoder", 0,
                       opening_features(net->graph, b->inputs[RFNN_INPUT_OPENING]));
    if (distance && m->paper_layout)
        c.parts[c.part_count++] = distance;
    const rfnn_value translation = encode_translation(m, b, false);
    if (translation)
        c.parts[c.part_count++] = translation;
    c.latent = rfnn_concat(net->graph, c.parts, c.part_count);
    if (rfnn_fusions[m->fusion].takes_parts)
        return c;
    c.latent = rfnn_normed_hidden(net, "beam_encoder", 1, c.latent, m->width);
    c.latent = rfnn_dense(net, "beam_encoder.4", c.latent, m->width, RFNN_SILU_START);
    return c;
}

static rfnn_value encode_position(const rfnn_voxel_net *m, const rfnn_model_builder *b) {
    const rfnn_network_point position = position_of(m, b);
    const rfnn_value features = rfnn_encode_point(&m->position, &position);
    const rfnn_value relative = encode_translation(m, b, true);
    return relative ? RFNN_CONCAT(b->net.graph, features, relative) : features;
}

/* The first layer of a block. Without a fusion it has a layer norm. */
static rfnn_value enter(const rfnn_voxel_net *m, const rfnn_net *net, const char *block,
                        rfnn_value x, int width) {
    return rfnn_fusions[m->fusion].apply ? rfnn_hidden(net, rfnn_name(net, "%s.0", block), x, width)
                                         : rfnn_normed_hidden(net, block, 0, x, width);
}

static rfnn_value block(const rfnn_voxel_net *m, const rfnn_net *net, const char *name, int depth,
                        rfnn_value x) {
    x = enter(m, net, name, x, m->width);
    for (int layer = 1; layer < depth; layer++)
        x = rfnn_hidden(net, rfnn_name(net, "%s.%d", name, 2 * layer + 1), x, m->width);
    return x;
}

static rfnn_value trunk(const rfnn_voxel_net *m, const rfnn_net *net, rfnn_value features,
                        const rfnn_condition *beam) {
    rfnn_graph *g = net->graph;
    const rfnn_fusion *fusion = &rfnn_fusions[m->fusion];
    const rfnn_value input = fusion->apply ? features : RFNN_CONCAT(g, features, beam->latent);
    const rfnn_value skip = block(m, net, "block1", 2, input);
    rfnn_value x = fusion->apply ? fusion->apply(net, "beam_conditioner1", skip, beam)
                                 : RFNN_CONCAT(g, skip, input);
    x = block(m, net, "block2", m->trunk_depth, x);
    if (fusion->apply)
        x = fusion->apply(net, "beam_conditioner2", x, beam);
    return rfnn_add(g, x, skip);
}

static void build(const void *model, const rfnn_model_builder *b, rfnn_value *outputs) {
    const rfnn_voxel_net *m = model;
    const rfnn_net *net = &b->net;
    const rfnn_condition beam = encode_beam(m, b);
    rfnn_value x = trunk(m, net, encode_position(m, b), &beam);

    rfnn_value logits = enter(m, net, "spectra_decoder", x, m->width / 2);
    logits = rfnn_dense(net, "spectra_decoder.3", logits, m->bins, (rfnn_dense_start){.gain = 1});
    outputs[RFNN_OUTPUT_SPECTRUM] = rfnn_spectrum_activation(b, logits);

    for (int layer = 0; layer < m->flux_hidden_layers; layer++)
        x = rfnn_hidden(net, rfnn_name(net, "flux_decoder.%d", 2 * layer), x, m->width);
    const char *last = m->paper_layout
                           ? "fluence_decoder"
                           : rfnn_name(net, "flux_decoder.%d", 2 * m->flux_hidden_layers);
    outputs[RFNN_OUTPUT_FLUX] =
        rfnn_flux_output(b, last, x, beam.latent, &rfnn_flux_activations[m->flux_activation],
                         m->training.normaliser);
}

#define AT(kind, member) RFNN_##kind##_AT(rfnn_voxel_net, member)

static const char *const precisions[] = {
    [RFNN_PRECISION_FLOAT] = "fp32", [RFNN_PRECISION_HALF] = "fp16"};

/* Each model has the keys of the one before it, and these many more. */
enum { SPERF_KEYS = 1, PBRF_KEYS = 3, TPBRF_KEYS = 3 };

static const rfnn_setting keys[] = {
    {"d_model", AT(INT, width), .initial = "256", .min = 2, .max = 2048,
     .help = "Width of the trunk and of the latent."},
    {"trunk_depth", AT(INT, trunk_depth), .initial = "4", .min = 2, .max = 32,
     .help = "Layers of `block2`."},
    {"flux_head_hidden", AT(INT, flux_hidden_layers), .initial = "1", .max = 32,
     .help = "Hidden layers of the flux head."},
    {"out_spectra_dim", AT(INT, bins), .initial = "32", .min = 1, .max = 4096,
     .help = "Energy bins; it must equal the dataset's."},
    {"normalizer", AT(CHOICE, training.normaliser), RFNN_NAMES_OF(rfnn_normalisers),
     .initial = "linear0_1", .help = "The space of the [flux](#flux)."},
    {"flux_activation", AT(CHOICE, flux_activation), RFNN_NAMES_OF(rfnn_flux_activations),
     .initial = "clamp", .help = "Last step of the flux head."},
    {"flux_loss", AT(TEXT, training.flux_loss), .initial = "SMAPEBalanced",
     .help = "See [losses](losses.md)."},
    {"spectrum_loss", AT(TEXT, training.spectrum_loss), .initial = "HistogramLoss",
     .help = "Likewise."},
    {"precision", AT(CHOICE, training.precision), RFNN_NAMES(precisions), .initial = "fp32",
     .help = "Of the weights. Positions and angles are always float32."},
    {"location_encoding_params", AT(TYPED, position), RFNN_TYPES_OF(rfnn_point_encoders),
     .initial = "{\"type\": \"sinusoidal\", \"pos_enc_dim\": 10, \"append_input\": true}",
     .help = "The position's [encoder](#position-and-direction)."},
    {"direction_encoding_params", AT(TYPED, direction), RFNN_TYPES_OF(rfnn_point_encoders),
     .initial = "{\"type\": \"spherical_harmonics\"}", .help = "The direction's."},
    {"conditioning_params.type", AT(CHOICE, fusion), RFNN_NAMES_OF(rfnn_fusions), .initial = "None",
     .help = "The [fusion](#fusions)."},
    {"training_params.learning_rate", AT(REAL, training.learning_rate), .initial = "1e-3",
     .above_min = true, .help = "Peak learning rate."},
    {"training_params.max_lr", AT(REAL, training.max_learning_rate), .initial = "5e-4",
     .above_min = true, .help = "A cap on it."},
    {"training_params.voxel_supersampling", AT(INT, training.supersampling), .initial = "1",
     .min = -INFINITY, .max = 1024,
     .help = "Above 1, training fits the mean of so many random points in each voxel."},
    {"training_params.voxels_centered_around_origin", AT(BOOL, centred), .initial = "true",
     .help = "Positions run from -1 to 1, not from 0 to 1."},
    {"paper_layout", AT(BOOL, paper_layout), .initial = "false",
     .help = "The tensors are named and ordered as in [the paper's "
             "checkpoints](../migration/converting.md#the-papers-models), whose JSONs imply it."},

    {"spectra_encoding_params", AT(TYPED, spectrum), RFNN_TYPES_OF(rfnn_spectrum_encoders),
     .initial = "{\"type\": \"projector\", \"in_spectra_dim\": 150, \"out_spectra_dim\": 150}",
     .help = "Not SRBFNet. The tube spectrum's [encoder](#tube-spectrum)."},

    {"scalar_encoding_dims", AT(INT, scalar_width), .initial = "16", .min = 1, .max = 1024,
     .help = "PBRFNet and TPBRFNet. Width of the distance, opening and translation encoders."},
    {"conditioning_params.use_beam_shape", AT(BOOL, takes[RFNN_INPUT_OPENING]), .initial = "false",
     .help = "Likewise. Take the cone's angle or the rectangle's size."},
    {"conditioning_params.beam_shape_param_dims", AT(INT, imported_opening_floats), .initial = "1",
     .min = 1, .max = 2,
     .help = "Likewise. For imported weights: 1 is a cone, 2 a rectangle. In training the dataset "
             "decides."},

    {"conditioning_params.translation_encoding.type", AT(CHOICE, translation_encoder),
     RFNN_NAMES_OF(translation_encoders), .initial = "fourier",
     .help = "TPBRFNet. The [translation](#translation)'s encoder."},
    {"conditioning_params.translation_encoding.n_frequencies", AT(INT, translation.octaves),
     .initial = "6", .min = 1, .max = RFNN_MAX_OCTAVES, .help = "Its octaves, but for `mlp`."},
    {"conditioning_params.translation_encoding.append_input", AT(BOOL, translation.append_input),
     .initial = "true", .help = "Pass on their input too."},
};

static bool prepare_keys(const rfnn_settings *table, json_t *parameters, char *skipped,
                         rfnn_error *error) {
    static const char retired[] = "randomize_voxel_location_in_training";
    static const char *const open_sections[] = {"conditioning_params", "training_params"};
    static const char *const encoders[] = {"location_encoding_params", "direction_encoding_params"};
    static const char *const leftovers[] = {"d_input", "in_dim", "dim", "use_tcnn"};
    if (!rfnn_translate_paper_keys(table, parameters, skipped, error))
        return false;
    for (size_t s = 0; s < RFNN_COUNT(open_sections); s++) {
        json_t *section = json_object_get(parameters, open_sections[s]);
        if (json_object_get(section, retired))
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                             "parameters.%s.%s: this key is retired; remove it, and set "
                             "voxel_supersampling above 1 to train on random points",
                             open_sections[s], retired);
        rfnn_skip_unknown_keys(table, section, "parameters.", open_sections[s], skipped);
    }
    for (size_t e = 0; e < RFNN_COUNT(encoders); e++)
        for (size_t k = 0; k < RFNN_COUNT(leftovers); k++)
            rfnn_skip_key(json_object_get(parameters, encoders[e]), "parameters.", encoders[e],
                          leftovers[k], skipped);
    return true;
}

/* A model has the keys of an input's encoder only if it takes that input. */
static void complete(void *model) {
    rfnn_voxel_net *m = model;
    m->training.supersampling = RFNN_MAX(m->training.supersampling, 1);
    m->takes[RFNN_INPUT_DIRECTION] = true;
    m->takes[RFNN_INPUT_SPECTRUM] = m->spectrum.bins > 0;
    m->takes[RFNN_INPUT_DISTANCE] = m->scalar_width > 0;
    m->takes[RFNN_INPUT_TRANSLATION] = m->translation.octaves > 0;
    m->translation.type = RFNN_ENCODER_SINUSOIDAL;
}

static bool check(const void *model, rfnn_error *error) {
    const rfnn_voxel_net *m = model;
    const rfnn_flux_activation *activation = &rfnn_flux_activations[m->flux_activation];
    const rfnn_normaliser *normaliser = &rfnn_normalisers[m->training.normaliser];
    if (activation->squash && normaliser->is_signed)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "parameters.flux_activation: %s never goes below 0, but the normalizer %s "
                         "starts at -1; use clamp or none, or the normalizer linear0_1 or asinh",
                         activation->name, normaliser->name);
    if (m->paper_layout && !rfnn_fusions[m->fusion].as_in_paper)
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "parameters: of the paper's kinds of conditioning, there are None, FiLM "
                         "and ResFiLM, but not %s",
                         rfnn_fusions[m->fusion].name);
    if (rfnn_fusions[m->fusion].has_heads && m->width % RFNN_ATTENTION_HEADS)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "parameters.d_model: must be a multiple of %d for %s, but is %d",
                         RFNN_ATTENTION_HEADS, rfnn_fusions[m->fusion].name, m->width);
    return true;
}

static void drop_unused_inputs(const rfnn_voxel_net *m, rfnn_model_info *info) {
    for (int input = 0; input < RFNN_INPUT_COUNT; input++)
        if (!m->takes[input])
            info->input_floats[input] = 0;
}

static bool choose_inputs(const void *model, rfnn_signature *signature, rfnn_error *error) {
    rfnn_model_info *info = &signature->info;
    const rfnn_voxel_net *m = model;
    if (m->bins != info->energy.bins)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "its fields have %d energy bins, but the model's out_spectra_dim is %d",
                         info->energy.bins, m->bins);
    if (m->takes[RFNN_INPUT_SPECTRUM] && !signature->training.tube.bins)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "its fields state no tube_spectrum, which the model takes; use SRBFNet");
    if (m->takes[RFNN_INPUT_OPENING] && !info->collimation)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "its fields state no beam shape, so set use_beam_shape to false");
    if (m->takes[RFNN_INPUT_TRANSLATION] && !info->input_floats[RFNN_INPUT_TRANSLATION])
        return RFNN_FAIL(
            error, RFNN_ERROR_ARGUMENT,
            "its fields state no patient_translation, which TPBRFNet needs; use PBRFNet");
    drop_unused_inputs(m, info);
    return true;
}

static void imported_inputs(const void *model, rfnn_model_info *info) {
    const rfnn_voxel_net *m = model;
    info->input_floats[RFNN_INPUT_DIRECTION] = info->input_floats[RFNN_INPUT_TRANSLATION] = 3;
    info->input_floats[RFNN_INPUT_DISTANCE] = 1;
    info->input_floats[RFNN_INPUT_SPECTRUM] = m->spectrum.imported_bins;
    info->input_floats[RFNN_INPUT_OPENING] = m->imported_opening_floats;
    drop_unused_inputs(m, info);
    static const rfnn_collimation by_floats[] = {RFNN_COLLIMATION_NONE, RFNN_COLLIMATION_CONE,
                                                 RFNN_COLLIMATION_RECTANGLE};
    info->collimation = by_floats[info->input_floats[RFNN_INPUT_OPENING]];
    info->output_floats[RFNN_OUTPUT_FLUX] = 1;
    info->output_floats[RFNN_OUTPUT_SPECTRUM] = m->bins;
}

static const char *const heads[] = {"flux_decoder.", "fluence_decoder.", "flux_scale.",
                                    "fluence.",      "spectra_decoder.", NULL};

static const rfnn_upstream_hooks hooks = {.imported_inputs = imported_inputs,
                                          .prepare_keys = prepare_keys};

#define MODEL(title, keys_left_out)                                                                \
    {                                                                                              \
        .name = (title),                                                                           \
        .settings = &(const rfnn_settings){keys, RFNN_COUNT(keys) - (keys_left_out),               \
                                           sizeof(rfnn_voxel_net), false},                         \
        .complete = complete, .check = check, .choose_inputs = choose_inputs, .build = build,      \
        .heads = heads, .upstream = &hooks                                                         \
    }

const rfnn_architecture rfnn_srbfnet = MODEL("SRBFNet", SPERF_KEYS + PBRF_KEYS + TPBRF_KEYS);
const rfnn_architecture rfnn_sperfnet = MODEL("SPERFNet", PBRF_KEYS + TPBRF_KEYS);
const rfnn_architecture rfnn_pbrfnet = MODEL("PBRFNet", TPBRF_KEYS);
const rfnn_architecture rfnn_tpbrfnet = MODEL("TPBRFNet", 0);
