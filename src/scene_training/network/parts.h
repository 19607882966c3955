/* The geometry that SceneNet works out. Lengths are in metres. */
#pragma once

#include "scene_training/network/scene_net.h"

/* The beam is probed with a square of rays. Its scatter is taken to come from a few soft spots:
 * first where each quarter of the beam enters the patient, and then these. */
enum { RFNN_RAYS_ACROSS = 8, RFNN_RAYS = RFNN_RAYS_ACROSS * RFNN_RAYS_ACROSS };
enum {
    RFNN_ENTRY_SPOTS = 4,
    RFNN_EXIT_SPOT = RFNN_ENTRY_SPOTS,
    RFNN_DETECTOR_SPOT,
    RFNN_AIR_SPOT, /* between the collimator and the patient */
    RFNN_TABLE_SPOT,
    RFNN_SPOTS
};

typedef struct rfnn_solid_frame {
    rfnn_vectors axes[3], centre;
} rfnn_solid_frame;

/* From the input RFNN_INPUT_LAYOUT. Solid -1 is the beam. */
rfnn_solid_frame rfnn_solid_frame_of(rfnn_graph *graph, rfnn_value layout, int solid);

typedef struct rfnn_ray_beam {
    rfnn_vectors width, height, direction, source;
    rfnn_value distance;
    rfnn_value slopes; /* [2]: half its width and height at 1 m */
    bool is_round;
} rfnn_ray_beam;

/* What the rays meet. Places along the beam count from the isocentre. */
typedef struct rfnn_beam_probe {
    rfnn_value depths;      /* optical, in the patient, for 4 x 4 patches of the opening */
    rfnn_value table_depth; /* the mean in all other bodies */
    rfnn_value table_along, patient_along;
    rfnn_vectors entries; /* [RFNN_ENTRY_SPOTS] */
    rfnn_value stopped;   /* [RFNN_ENTRY_SPOTS]: the share of each quarter that collides */
    rfnn_vectors entry, exit;
    rfnn_value features;
} rfnn_beam_probe;

/* probe.c */
rfnn_beam_probe rfnn_beam_probe_of(rfnn_graph *graph, const rfnn_cast *cast, rfnn_value layout,
                                   const rfnn_ray_beam *beam);

typedef struct rfnn_direct_beam {
    rfnn_value inside;  /* 1 or 0 */
    rfnn_value fluence; /* in 1/m^2 for one primary photon, if nothing were in its way */
    rfnn_value along;   /* from the isocentre */
    rfnn_value depth;   /* optical, that it has passed by there */
    rfnn_vectors heading;
    rfnn_value features;
} rfnn_direct_beam;

rfnn_direct_beam rfnn_direct_beam_at(rfnn_graph *graph, const rfnn_ray_beam *beam,
                                     const rfnn_beam_probe *probe, rfnn_vectors position);

/* A plate, for one beam. */
typedef struct rfnn_posed_plate {
    rfnn_solid_role role;
    rfnn_vectors axes, centre; /* the first holds three unit vectors; the last is the normal */
    rfnn_value halves;         /* [2]: half its sides */
    rfnn_value thickness;
    rfnn_value is_present;
} rfnn_posed_plate;

/* plates.c */
rfnn_posed_plate rfnn_plate_pose(const rfnn_net *net, const rfnn_plate *plate, rfnn_value layout);

/* For the encoder: the plate's place, and how it looks from `spot`. */
rfnn_value rfnn_plate_features(rfnn_graph *graph, const rfnn_posed_plate *plate, rfnn_vectors spot);

/* How a plate shades the spots. Each value has an element for each spot. */
typedef struct rfnn_shading {
    rfnn_value opacity;       /* 0 for a plate that passes nothing */
    rfnn_value distances;     /* from the point; only an opacity needs them */
    struct rfnn_shadow_side { /* along each of the plate's sides */
        rfnn_value half_plate, half_spot;
        rfnn_value spot; /* from the plate's centre */
    } sides[2];
    rfnn_value height; /* of the spot over the plate */
} rfnn_shading;

/* As the plate and the spots lie, with `radii` for their size, and opaque. */
rfnn_shading rfnn_plate_shading(rfnn_graph *graph, const rfnn_posed_plate *plate,
                                rfnn_vectors spots, rfnn_value radii);

/* The share of each spot's kerma that the plate keeps from `position`. */
rfnn_value rfnn_plate_shadow(rfnn_graph *graph, const rfnn_posed_plate *plate,
                             const rfnn_shading *shading, rfnn_vectors position);

/* [2]: how much of the view from `position` the plate fills, and that with the sign of its side. */
rfnn_value rfnn_plate_view(rfnn_graph *graph, const rfnn_posed_plate *plate, rfnn_vectors position);

static inline rfnn_value rfnn_mean(rfnn_graph *graph, rfnn_value x) {
    return rfnn_scale(graph, rfnn_sum(graph, x), 1 / (float)RFNN_MAX(rfnn_width(graph, x), 1));
}

static inline rfnn_vectors rfnn_way_from(rfnn_graph *graph, rfnn_vectors from, rfnn_vectors to) {
    return rfnn_vectors_apply(graph, RFNN_OP_SUB, to, from);
}
