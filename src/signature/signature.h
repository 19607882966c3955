/* A model's signature: what it takes and gives, where it is valid, and how a metric beam becomes
 * its network's numbers. Training makes it from the dataset, and the package stores it. */
#pragma once

#include "exposure/domain.h"
#include "exposure/inputs.h"
#include "graph/graph.h"
#include "signature/zones.h"

/* What building a network needs to know of its dataset. A package does not store it. */
typedef struct rfnn_training_data {
    int counts[3];                 /* of the grid */
    bool varies[RFNN_INPUT_COUNT]; /* between the fields, by more than rounding and noise */
    rfnn_spectrum tube;            /* of one field; no bins unless all have one */
    bool has_geometry;             /* the fields have that channel */
    bool has_fixtures;             /* their scene has a table, a screen or the like */
    rfnn_mask mask;
} rfnn_training_data;

typedef struct rfnn_signature {
    rfnn_model_info info;
    rfnn_ranges limits; /* the domain; rfnn_signature_publish shows it in `info` */
    /* The ranges that map to [0, 1]. One of a single value maps to 0, and one that the package
     * lacks is RFNN_NO_RANGE. The roll, rectangles and ellipsoids have fixed ones instead. */
    rfnn_ranges scales;
    bool clamps_rectangle; /* to the box, as radfield3d-nn does in training */
    bool scaled_apart;     /* its relative flux has scatter and beam each scaled to its own peak */
    bool half_weights;     /* the package stores its parameters as float16 */
    /* [seen_count]: fingerprints of the fields that training and validation looked at. */
    const uint64_t *seen_fields;
    size_t seen_count;
    rfnn_zones zones;
    const struct rfnn_scene *scene; /* of a scene model; otherwise NULL */
    rfnn_training_data training;
} rfnn_signature;

/* A network's outputs are the first three; dose follows from them. */
enum { RFNN_NETWORK_OUTPUTS = RFNN_OUTPUT_FLUENCE + 1 };

/* A scene model's network also has outputs named as RFNN_OUTPUT_AIR_KERMA and RFNN_OUTPUT_ERROR
 * are, and this one, with the directions in which photons fly. */
#define RFNN_LOBES_PORT "lobes"

static inline float rfnn_longest_edge_m(const rfnn_model_info *info) {
    return RFNN_MAX(info->box_m[0], RFNN_MAX(info->box_m[1], info->box_m[2]));
}

/* The mean area of a voxel's faces. */
static inline double rfnn_face_area(const float edges[3]) {
    return ((double)edges[0] * edges[1] + (double)edges[1] * edges[2] +
            (double)edges[2] * edges[0]) /
           3;
}

/* Fills in `domain` and `inputs` of the info, from the limits. Its `scene_inputs` must have their
 * names, units and defaults. */
bool rfnn_signature_publish(rfnn_signature *signature, rfnn_arena *arena, rfnn_error *error);

/* Fills indices[RFNN_MAX_SCENE_INPUTS] with those of the beam's numbers that make up an input, and
 * counts them. The direction and the spectrum have none. */
int rfnn_signature_numbers(const rfnn_signature *signature, rfnn_input_kind input, int *indices);

/* The floats that an input has, if the model takes it. */
int rfnn_signature_width(const rfnn_signature *signature, rfnn_input_kind input);

/* The checks of rfnn_model_check_beam, for one input. The layout is left to the runtime. */
bool rfnn_signature_check(const rfnn_signature *signature, const rfnn_beam *beam,
                          rfnn_input_kind input, bool extrapolate, rfnn_error *error);
bool rfnn_signature_check_beam(const rfnn_signature *signature, const rfnn_beam *beam,
                               bool extrapolate, rfnn_error *error);

/* Fills values[info.input_floats[input]] from a checked beam. */
void rfnn_signature_normalise(const rfnn_signature *signature, const rfnn_beam *beam,
                              rfnn_input_kind input, float *values);

/* The beam of normalised inputs[RFNN_INPUT_COUNT], without its spectrum. An input that is NULL is
 * in the middle of its domain, or at its default. The beam refers to values[RFNN_MAX_SCENE_INPUTS].
 */
rfnn_beam rfnn_signature_denormalise(const rfnn_signature *signature, const float *const *inputs,
                                     rfnn_named_value *values);

/* Turns an input's value back into the units of rfnn_beam, with a float for each of its
 * numbers. With no `value`, the model does not take the input, and gets the middle of its domain.
 */
rfnn_value rfnn_signature_metric(const rfnn_signature *signature, rfnn_graph *graph,
                                 rfnn_input_kind input, rfnn_value value);

/* The name of each input in the graphs that we export. */
const char *rfnn_input_port_name(rfnn_input_kind input);
