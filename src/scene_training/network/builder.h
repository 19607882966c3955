/* What the stages of SceneNet share while its graph is built. */
#pragma once

#include "scene_training/network/parts.h"

#define RFNN_NEAREST_M 0.05F /* softens the distance to a spot */

typedef struct rfnn_scene_builder {
    const rfnn_net *net;
    const rfnn_signature *signature;
    const rfnn_cast *cast;
    rfnn_vectors position;
    rfnn_value inputs[RFNN_INPUT_COUNT];
    rfnn_value tube_kerma;  /* for each fluence, in RFNN_KERMA_UNIT_GY m^2 */
    rfnn_value tube_shares; /* of that, in the model's energy bins */
    rfnn_value hardness;
    rfnn_ray_beam beam;
    rfnn_beam_probe probe;
    rfnn_posed_plate plates[RFNN_MAX_PLATES];
    bool has_detector;
    rfnn_value detector_along; /* from the isocentre; without one, only a spot lies there */
    rfnn_value code;           /* what the encoder makes of the set-up */
} rfnn_scene_builder;

/* encoder.c. Adds the ports and all that depends on the set-up alone, which fills the builder. */
rfnn_scene_builder rfnn_scene_encode_setup(const rfnn_net *net, const rfnn_signature *signature,
                                           const rfnn_cast *cast);

/* steering.c. Numbers for each beam, which start near 0. */
rfnn_value rfnn_from_code(const rfnn_scene_builder *builder, const char *name, int width);

/* Layers for each point, whose biases the code gives at no cost for each point. In the first,
 * the code gives each unit a direction of its own to compare with `heading`. A head is linear. */
rfnn_value rfnn_steered_first_layer(const rfnn_scene_builder *builder, rfnn_value x,
                                    rfnn_vectors heading, int width);
rfnn_value rfnn_steered_layer(const rfnn_scene_builder *builder, const char *name, rfnn_value x,
                              int width);
rfnn_value rfnn_steered_head(const rfnn_scene_builder *builder, const char *name, rfnn_value x,
                             int width);

/* The sources of scatter, as a point sees them. Each value has an element for each spot. */
typedef struct rfnn_spots {
    rfnn_vectors places, headings; /* the latter are unit vectors towards the point */
    rfnn_value distances;
    rfnn_value usual_brightness;    /* air kerma at 1 m, over that of the primaries on 1 m^2 */
    rfnn_value past_shields, shown; /* shares that get past the shields, and past all else */
    rfnn_value features;
} rfnn_spots;

/* spots.c */
rfnn_spots rfnn_spots_at(const rfnn_scene_builder *builder);

/* The parts of the air kerma at a point, over that of the primary photons on 1 m^2. */
typedef struct rfnn_kerma_parts {
    rfnn_value spots, open_spots; /* [RFNN_SPOTS], with and without the shields */
    rfnn_value glow;              /* the scatter from walls and air, which casts no shadow */
    rfnn_value direct, all;
    rfnn_vectors from_spots, from_source; /* unit vectors */
    rfnn_value in_beam;
    rfnn_value features, hidden; /* what the hidden layers take, and give */
} rfnn_kerma_parts;

/* kerma.c */
rfnn_kerma_parts rfnn_kerma_parts_at(const rfnn_scene_builder *builder);
