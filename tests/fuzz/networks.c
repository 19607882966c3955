#include "fuzz/networks.h"

#include "config/document.h"
#include "data/beam_statistics.h"
#include "fuzz/harness.h"
#include "runtime/header.h"

enum { GRID = 4, BINS = 4, TUBE_BINS = 6 };

#define SMALL "'d_model': 4, 'trunk_depth': 2, 'out_spectra_dim': 4, "
#define PLAIN_DIRECTION                                                                            \
    "'direction_encoding_params': {'type': 'spherical_harmonics', 'degree': 2}, "

const char *const fuzz_models[] = {
    "{'model_name': 'SRBFNet', 'parameters': {" SMALL PLAIN_DIRECTION
    "'location_encoding_params': {'type': 'sinusoidal', 'pos_enc_dim': 1, 'append_input': true}}}",
    "{'model_name': 'SPERFNet', 'parameters': {" SMALL PLAIN_DIRECTION "'normalizer': 'log_scale', "
    "'precision': 'fp16', 'conditioning_params': {'type': 'FiLM'}, 'location_encoding_params': "
    "{'type': 'ipe', 'pos_enc_dim': 2, 'auto_region_width': true}, 'spectra_encoding_params': "
    "{'type': 'projector', 'in_spectra_dim': 6, 'out_spectra_dim': 3}}}",
    "{'model_name': 'PBRFNet', 'parameters': {" SMALL "'flux_activation': 'sigmoid', "
    "'scalar_encoding_dims': 2, 'conditioning_params': {'type': 'Attention', 'use_beam_shape': "
    "true}, 'direction_encoding_params': {'type': 'rff', 'num_features': 2}, "
    "'location_encoding_params': {'type': 'hash', 'n_levels': 1, 'base_resolution': 4, "
    "'log2_hashmap_size': 3}, 'spectra_encoding_params': {'type': 'simple', 'in_spectra_dim': 4, "
    "'encoded_spectra_dims': 2}}}",
    "{'model_name': 'TPBRFNet', 'parameters': {" SMALL PLAIN_DIRECTION
    "'flux_activation': 'softclip', "
    "'scalar_encoding_dims': 2, 'normalizer': 'asinh', 'conditioning_params': {'type': 'Gated', "
    "'translation_encoding': {'type': 'relative', 'n_frequencies': 1}}, "
    "'location_encoding_params': {'type': "
    "'sinusoidal', 'pos_enc_dim': 1, 'append_input': false}, 'spectra_encoding_params': {'type': "
    "'conv', 'in_spectra_dim': 4, 'encoded_spectra_dims': 2}}}",
    "{'model_name': 'BeamNet', 'parameters': {'preset': 'tiny', 'width': 2, 'depth': 1, "
    "'place_features': 1}}",
    "{'model_name': 'FieldScatterUNet', 'parameters': {'d_model': 1, 'depth': 1, 'cond_dim': 2, "
    "'in_spectra_dim': 3, 'out_spectra_bins': 4, 'out_dims': [4, 4, 4]}}",
    "{'model_name': 'Beam2ScatterUNet', 'parameters': {'d_model': 1, 'spectra_bins': 3, "
    "'out_spectra_bins': 4, 'out_dims': [4, 4, 4], 'normalization_type': 'log_1e+5'}}",
    "{'model_name': 'PBRFNet', 'parameters': {'d_model': 4, 'out_spectra_dim': 4, "
    "'location_encoding_dims': 1, 'direction_encoding_dims': 1, 'conditioning': 'FiLM', "
    "'in_spectra_dim': 4, 'scalar_encoding_dims': 2, 'fluence_loss': 'FluenceLoss'}}",
    NULL};

const char *fuzz_json(const char *text, rfnn_arena *arena) {
    char *json = rfnn_arena_format(arena, "%s", text);
    for (char *quote = json; quote && (quote = strchr(quote, '\''));)
        *quote = '"';
    return json;
}

bool fuzz_model_config(const char *model, rfnn_arena *arena, rfnn_model_config *config,
                       rfnn_error *error) {
    const char *text = fuzz_json(model, arena);
    json_t *tree = NULL;
    const bool read =
        (text || RFNN_FAIL_MEMORY(error)) &&
        rfnn_document_parse_json((rfnn_bytes){(const uint8_t *)text, strlen(text)}, &tree, error) &&
        rfnn_model_config_from_tree(tree, arena, config, error);
    json_decref(tree);
    return read;
}

rfnn_beam fuzz_beam(void) {
    static const float photons[TUBE_BINS] = {0, 3, 4, 2, 1, 0};
    return (rfnn_beam){.direction = {0, 0, -1},
                       .distance_m = 0.7F,
                       .spectrum = {photons, TUBE_BINS, 0, 25e3F},
                       .collimation = RFNN_COLLIMATION_CONE,
                       .opening = {8},
                       .has_translation = true};
}

bool fuzz_network(const rfnn_model_config *config, rfnn_arena *arena, rfnn_signature *signature,
                  rfnn_graph **graph, rfnn_error *error) {
    static const float mean_spectrum[BINS] = {0.25F, 0.5F, 0.25F, 0};
    static const uint8_t cells[GRID * GRID * GRID] = {
        [21] = RFNN_MASK_FIXED, [22] = RFNN_MASK_MOVING};
    const rfnn_field_grid grid = {{GRID, GRID, GRID}, {0.25F, 0.25F, 0.25F}};
    rfnn_dataset_field fields[] = {{.name = "0", .beam = fuzz_beam(), .primaries = 1000},
                                   {.name = "1", .beam = fuzz_beam(), .primaries = 1000}};
    fields[1].beam.direction[0] = 0.6F, fields[1].beam.direction[2] = -0.8F;
    const rfnn_dataset dataset = {
        .path = "fuzz",
        .name = "fuzz",
        .count = RFNN_COUNT(fields),
        .fields = fields,
        .stored_grid = grid,
        .grid = grid,
        .voxels = sizeof cells,
        .energy = {BINS, 150e3F / BINS},
        .collimation = RFNN_COLLIMATION_CONE,
        .ranges = {.of = {{0.6F, 0.8F},
                          {6, 9},
                          {0},
                          {-0.1F, 0.1F},
                          {0},
                          {0},
                          {50e3F, 80e3F},
                          {15e3F, 30e3F},
                          {-10, 10},
                          {0.4F, 0.6F}}},
        .scene_inputs = &(rfnn_named_input){"width", "m", {0, 1}, 0.5F},
        .scene_input_count = 1,
        .scene.follows_tube = true,
        .tube_binning = {NULL, TUBE_BINS, 0, 25e3F},
        .has_spectrum = true,
        .has_translation = true,
        .has_geometry = true,
        .texts = {.geometry = "ball", .physics_list = "none", .software_version = "0"}};
    const rfnn_voxel_statistics statistics = {.peak_flux = 1e-3F,
                                              .mean_spectrum = mean_spectrum,
                                              .solids.mask = {cells, {GRID, GRID, GRID}}};
    const rfnn_split split = {.training = {(size_t[]){0, 1}, 2}};
    if (!rfnn_dataset_signature(&dataset, &dataset.ranges, &split, arena, signature, error) ||
        !config->architecture->choose_inputs(config->parameters, signature, error))
        return false;
    signature->training.mask = statistics.solids.mask;
    if (!rfnn_zones_from_mask(&signature->training.mask, grid.voxel_m, 0.5, arena,
                              &signature->zones, error))
        return false;
    signature->zones.in[RFNN_FRAME_TUBE] = signature->zones.in[RFNN_FRAME_ROOM];
    static rfnn_pose_step steps[] = {{RFNN_STEP_SHIFT, 0, 0.3, 1, 0.5, "width"},
                                     {RFNN_STEP_TURN, 2, 0.2, 0, 0, ""},
                                     {RFNN_STEP_SCALE, 1, 0.1, 0.1, 0.5, "width"}};
    static rfnn_moving_zone screen = {.steps = steps,
                                      .step_count = RFNN_COUNT(steps),
                                      .half_m = {1, 1, 1},
                                      .plate_half = {1, 1, 1}};
    screen.grid = signature->zones.in[RFNN_FRAME_ROOM];
    signature->zones.moving = &screen;
    signature->zones.moving_count = 1;
    signature->half_weights =
        ((const rfnn_model_training *)config->parameters)->precision == RFNN_PRECISION_HALF;
    *graph = rfnn_graph_new(arena);
    return rfnn_model_build(config, (rfnn_model_builder){{*graph, 1}, signature, &statistics},
                            error);
}

rfnn_bytes fuzz_package(size_t index, rfnn_arena *arena) {
    rfnn_error error;
    rfnn_model_config config;
    rfnn_signature signature;
    rfnn_graph *graph;
    rfnn_bytes bytes = {0};
    REQUIRE(fuzz_model_config(fuzz_models[index], arena, &config, &error) &&
            fuzz_network(&config, arena, &signature, &graph, &error) &&
            rfnn_package_export(graph, NULL, &signature, arena, &bytes, &error));
    return bytes;
}
