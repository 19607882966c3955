/* SRBFNet, SPERFNet, PBRFNet and TPBRFNet (Lehner et al.): one network, told more and more about
 * the beam. Keys and tensor names are radfield3d-nn's. */
#pragma once

#include "upstream/models/parts.h"

typedef struct rfnn_voxel_net {
    rfnn_model_training training;
    bool takes[RFNN_INPUT_COUNT];
    int width, bins, trunk_depth, flux_hidden_layers, scalar_width;
    int fusion;          /* of rfnn_fusions */
    int flux_activation; /* of rfnn_flux_activations */
    bool centred;        /* positions run from -1 to 1 */
    bool paper_layout;
    rfnn_point_encoding position, direction;
    rfnn_spectrum_encoding spectrum;
    int imported_opening_floats;
    int translation_encoder;         /* of translation_encoders */
    rfnn_point_encoding translation; /* its sinusoids */
} rfnn_voxel_net;

/* paper_keys.c. If `parameters` have the keys of the paper's JSONs, replaces them by those of
 * `table`. Keys without an effect are added to `skipped`. */
bool rfnn_translate_paper_keys(const rfnn_settings *table, json_t *parameters, char *skipped,
                               rfnn_error *error);
