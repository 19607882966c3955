/* The parts of radfield3d-nn's networks. Each kind is a table, from which a model's keys choose. */
#pragma once

#include "layers/encoders.h"
#include "upstream/models/upstream_models.h"

/* SiLU of the layer norm "<name>.<index + 1>" of the dense layer "<name>.<index>". */
static inline rfnn_value rfnn_normed_hidden(const rfnn_net *net, const char *name, int index,
                                            rfnn_value x, int width) {
    x = rfnn_dense(net, rfnn_name(net, "%s.%d", name, index), x, width, RFNN_SILU_START);
    return rfnn_silu(net->graph, rfnn_layer_norm(net, rfnn_name(net, "%s.%d", name, index + 1), x));
}

/* x kept within bounds, with the gradient of x itself, so that training can bring it back. */
static inline rfnn_value rfnn_leaky_clamp(rfnn_graph *graph, rfnn_value x, float low, float high) {
    return rfnn_binary(graph, RFNN_OP_SURROGATE, rfnn_clamp(graph, x, low, high), x);
}

/* point_encoders.c: encoders of a position or of a direction. Any of them serves for either. */

/* The keys of all types; each reads its own. */
typedef struct rfnn_point_encoding {
    int type; /* of rfnn_point_encoders */
    bool append_input;
    int octaves;
    double region_width; /* NAN: unset */
    bool follows_grid;
    int feature_count, seed;
    double sigma;
    int degree;
    int levels, features_per_level, base_resolution, log2_rows;
    double level_scale;
} rfnn_point_encoding;

/* What is to be encoded. */
typedef struct rfnn_network_point {
    const rfnn_model_builder *builder;
    const char *name; /* that the encoder's parameters begin with */
    rfnn_value x;
    rfnn_value x_unit; /* the same, from 0 to 1 */
    float box_span;    /* by how much a position's x changes across the box; 0 for the rest */
} rfnn_network_point;

typedef struct rfnn_point_encoder {
    const char *name;
    const rfnn_settings *settings; /* of an rfnn_point_encoding */
    rfnn_value (*features)(const rfnn_point_encoding *encoding, const rfnn_network_point *point);
} rfnn_point_encoder;

enum { RFNN_ENCODER_SINUSOIDAL, RFNN_POINT_ENCODER_COUNT = 6 };
enum { RFNN_MAX_OCTAVES = 20 }; /* up to here the kernels' sines are accurate */

extern const rfnn_point_encoder rfnn_point_encoders[RFNN_POINT_ENCODER_COUNT];

/* The features, and then x itself if that is asked for. */
rfnn_value rfnn_encode_point(const rfnn_point_encoding *encoding, const rfnn_network_point *point);

/* spectrum_encoders.c: encoders of the tube spectrum, with parameters "spectra_encoder.*". */

typedef struct rfnn_spectrum_encoding {
    int type;          /* of rfnn_spectrum_encoders */
    int bins, width;   /* the spectrum is first brought to `bins` */
    int imported_bins; /* of the input, when there is no dataset to tell */
} rfnn_spectrum_encoding;

typedef struct rfnn_spectrum_encoder {
    const char *name;
    const rfnn_settings *settings; /* of an rfnn_spectrum_encoding */
    rfnn_value (*encode)(const rfnn_model_builder *builder, int bins, int width);
} rfnn_spectrum_encoder;

extern const rfnn_spectrum_encoder rfnn_spectrum_encoders[3];

/* x interpolated at `count` evenly spaced places from its first element to its last. It skips
 * most of a finer histogram, but radfield3d-nn's weights were trained on it. */
rfnn_value rfnn_resample(rfnn_graph *graph, rfnn_value x, int count);

rfnn_value rfnn_simple_spectrum_encoder(const rfnn_model_builder *builder, int bins, int width);

/* fusions.c: the ways in which a condition, such as the beam, enters a stream of features. */

enum { RFNN_MAX_CONDITION_PARTS = 5, RFNN_ATTENTION_HEADS = 4, RFNN_FUSION_COUNT = 7 };

typedef struct rfnn_condition {
    rfnn_value parts[RFNN_MAX_CONDITION_PARTS]; /* each of its inputs, encoded */
    int part_count;
    rfnn_value latent; /* all of them in one */
} rfnn_condition;

typedef struct rfnn_fusion {
    const char *name;
    /* Keeps the width of x. NULL: the model is to join the latent to its own input. */
    rfnn_value (*apply)(const rfnn_net *net, const char *name, rfnn_value x,
                        const rfnn_condition *condition);
    bool has_heads;   /* the width of x must be a multiple of RFNN_ATTENTION_HEADS */
    bool takes_parts; /* it takes the condition's parts, and not the latent */
    bool as_in_paper; /* the paper's code has it under this name, and computes the same */
} rfnn_fusion;

extern const rfnn_fusion rfnn_fusions[RFNN_FUSION_COUNT];

#define RFNN_FILM_START ((rfnn_dense_start){.deviation = 1e-3F})

/* x * (1 + tanh(gain)) + bias, where the dense layer `name` gives those two from the condition. */
rfnn_value rfnn_film(const rfnn_net *net, const char *name, rfnn_value x, rfnn_value condition,
                     rfnn_dense_start start);

/* heads.c: from a network's last layer to its flux and its spectrum. */

/* Shares of the bins, in proportion to the positive logits. */
rfnn_value rfnn_spectrum_activation(const rfnn_model_builder *builder, rfnn_value logits);

typedef struct rfnn_flux_activation {
    const char *name;
    rfnn_value (*squash)(rfnn_graph *graph, rfnn_value logit); /* to [0, 1]; may be NULL */
    double (*logit_of)(double y);                              /* its inverse */
    bool clamps;                                               /* to the normaliser's range */
} rfnn_flux_activation;

extern const rfnn_flux_activation rfnn_flux_activations[5];

/* The layer `name` on x and its activation give flux in the normaliser's space, which is the result
 * for imported weights. Otherwise it is mapped back, and a scale that `latent` gives makes it flux
 * per primary photon. */
rfnn_value rfnn_flux_output(const rfnn_model_builder *builder, const char *name, rfnn_value x,
                            rfnn_value latent, const rfnn_flux_activation *activation,
                            int normaliser);
