/* SceneNet: the model that is learnt from a scene (docs/reference/models.md#scenenet).
 *
 *   solids, beam -> rays through the patient -+-> encoder -> spots, and the layers' biases
 *   tube spectrum -> hardness ----------------+                |
 *                                                              v
 *   position -> shadows of the plates from each spot -> hidden layers -> brightness of each spot,
 *                              |                                 |       and the room's glow
 *                              v                                 v
 *        air kerma = direct beam + sum over the spots of brightness * shadow / distance^2 + glow
 *                                                                |
 *                                                 side layer -> spectrum, lobes; error
 */
#pragma once

#include "layers/layers.h"
#include "signature/signature.h"
#include "transport/world.h"

/* Inside the network air kerma has this unit, in gray for one primary photon. Its square is then
 * still a float. */
#define RFNN_KERMA_UNIT_GY 1e-16F

enum { RFNN_MAX_PLATES = 16, RFNN_MAX_BODIES = 64 };

/* A solid that casts a sharp shadow, taken for a rectangle. */
typedef struct rfnn_plate {
    int solid;
    rfnn_solid_role role;
    int normal; /* the solid's own axis that it lies across */
    float side; /* where along that axis, from -1 to 1 */
} rfnn_plate;

/* A solid that the beam may pass through. */
typedef struct rfnn_body {
    int solid, shape;
    bool is_patient;
    float attenuation_per_m; /* over that of what it displaces */
} rfnn_body;

/* The solids that the network knows by their shape. It learns what a room's walls add. */
typedef struct rfnn_cast {
    rfnn_plate plates[RFNN_MAX_PLATES];
    rfnn_body bodies[RFNN_MAX_BODIES];
    int plate_count, body_count;
    float world_attenuation_per_m;
} rfnn_cast;

/* cast.c. `layout` is the input RFNN_INPUT_LAYOUT for that world, which has every solid. More
 * plates or bodies than the network traces are refused. */
bool rfnn_cast_choose(const rfnn_world_volume *world, const float *layout, rfnn_cast *cast,
                      rfnn_error *error);

/* Values for each point. */
typedef struct rfnn_scene_net {
    rfnn_value kerma;        /* in RFNN_KERMA_UNIT_GY */
    rfnn_value open_kerma;   /* what it would be without the shields' shadows */
    rfnn_value in_beam;      /* 1 or 0 */
    rfnn_value kerma_shares; /* of the energy bins */
    rfnn_value lobes;        /* an rfnn_lobes */
    rfnn_value log_error;    /* it has parameters of its own, and sends no gradient to others */
} rfnn_scene_net;

/* The bias of the error's logarithm, to which calibration adds. */
#define RFNN_ERROR_BIAS "error.bias"

/* Adds the position and the signature's inputs as ports, in that order, and the network. */
rfnn_scene_net rfnn_scene_net_build(const rfnn_net *net, const rfnn_signature *signature,
                                    const rfnn_cast *cast);

/* Adds the output ports of a package. */
void rfnn_scene_net_add_outputs(rfnn_graph *graph, const rfnn_signature *signature,
                                const rfnn_scene_net *model);
