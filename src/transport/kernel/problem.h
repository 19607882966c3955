/* All that the kernel is told. It is plain data, laid out alike on the CPU and on a GPU, and its
 * pointers are addresses on the processor that runs the kernel. */
#pragma once

#include "scene/flat.h"

typedef unsigned long long rfnn_count; /* a sum in fixed point, so that its order does not matter */

typedef struct rfnn_flat_solid {
    float low_m[3], high_m[3]; /* its bounding box */
    int shape;
    int fills_box;          /* it is that box itself */
    int material;           /* 0 is the world's */
    float from_world[3][4]; /* to the frame of the shape or the mesh */
    const rfnn_bvh_node *nodes;
    const rfnn_bvh_leaf *leaves;
} rfnn_flat_solid;

typedef struct rfnn_flat_world {
    const rfnn_flat_solid *solids; /* [count]; where two overlap, the later one counts */
    int count;
    float low_m[3], high_m[3]; /* a photon that leaves this box is lost */
} rfnn_flat_world;

enum { RFNN_OPENING_RECTANGLE = 1, RFNN_OPENING_CONE, RFNN_OPENING_ELLIPSOID };

typedef struct rfnn_flat_source {
    float position_m[3];
    float axes[3][3]; /* the width, the height, and the direction of the beam */
    int shape;
    /* Rectangle: width and height at a distance of 1. Cone: 1 - cos(half angle). Ellipsoid: the two
     * full angles, in turns. */
    float opening[2];
    /* An alias table of the spectrum's bins: the chance of the row's own bin, the other bin, and
     * the weights that photons of the two get. */
    const rfnn_row *spectrum;
    int bins;
    float first_edge_ev, bin_width_ev;
} rfnn_flat_source;

enum { RFNN_BULK_PARTS = 4 };

/* A rough model of the patient, in which most shadow rays end. The first part is its main solid.
 * The others are its hollows, such as lungs, and have negative shares of its attenuation. */
typedef struct rfnn_flat_bulk {
    int count, solids[RFNN_BULK_PARTS];
    float shares[RFNN_BULK_PARTS];
} rfnn_flat_bulk;

typedef struct rfnn_flat_exposure {
    rfnn_flat_source source;
    rfnn_flat_world world;
    rfnn_flat_bulk bulk;
    int thinnest;    /* the material that attenuates least */
    int first_point; /* of its own points and wearers, if the exposures do not share theirs */
} rfnn_flat_exposure;

/* What a photon has been through: whether it has been in a solid, plus one of the others. */
enum {
    RFNN_PAST_SOLID = 1,
    RFNN_PAST_ONE_COMPTON = 2,
    RFNN_PAST_ONE_RAYLEIGH = 4,
    RFNN_PAST_MORE = 6,
    RFNN_PASTS = 8
};

#define RFNN_UNITS_PER_ENTRY 0x1p16F
#define RFNN_UNITS_PER_VOXEL 0x1p24F /* of track along a voxel's longest edge */
#define RFNN_UNITS_PER_EV 0x1p8F

/* The places of a grid's tallies among its counts. Those that it does not have are at 0. */
typedef struct rfnn_flat_grid {
    int counts[3];
    float low_m[3], voxels_per_m[3], units_per_m;
    int bins, segments[2];
    float bins_per_ev;
    int channels;     /* two bits for each past, with the channel that it is scored in */
    rfnn_count cells; /* the voxels of all channels */
    /* The counts begin with [channel][voxel][2]: the entries and the track length. */
    rfnn_count tracks_by_energy;     /* [bin][channel][voxel] */
    rfnn_count absorbed;             /* [voxel] */
    rfnn_count entries_by_energy;    /* [bin][channel][voxel] */
    rfnn_count entries_by_direction; /* [segment][channel][voxel] */
    /* NULL, or [RFNN_ENERGY_STEPS]: two responses to fluence, each with its rise. The track length
     * times each then takes the place of the entries and the track length. */
    const rfnn_row *responses;
    rfnn_count size;
    rfnn_count *copies; /* [copy_count][size] */
    int copy_count;
    int is_shared; /* several threads add to one copy */
} rfnn_flat_grid;

#define RFNN_KERMA_PER_SCORE 2e-13F /* in Gy cm^2: see score_per_fluence */

enum { RFNN_SCORE_FLUENCE, RFNN_SCORE_KERMA, RFNN_SCORE_AMBIENT, RFNN_POINT_SCORES };

/* A point that faces somewhere scores four doses over its lead, and then four under it. Their
 * coefficients lie at even steps of energy from 0, and of the cosine of incidence from -1 to 1. */
enum {
    RFNN_WORN_EFFECTIVE = 3, /* of the four, the one that goes to the person's chest */
    RFNN_WORN_SCORES = 8,
    RFNN_WORN_STEP_EV = 1000,
    RFNN_WORN_ENERGIES = RFNN_TOP_EV / RFNN_WORN_STEP_EV + 2,
    RFNN_WORN_COSINES = 33
};

typedef struct rfnn_flat_wearer {
    float facing[3];
    int table; /* -1: the point faces nowhere */
    int chest; /* a point */
} rfnn_flat_wearer;

/* A task's scores are [point][RFNN_POINT_SCORES], then [point][RFNN_WORN_SCORES] if any point faces
 * somewhere, then [point][bin][segment] of fluence, then [solid] of absorbed eV. Fluence is in
 * 1/m^2. */
typedef struct rfnn_flat_points {
    /* [count]: the position in metres, and the reciprocal of the least score that is worth a ray.
     * A point with 0 there gets none. */
    const rfnn_row *points;
    int count;
    /* [RFNN_ENERGY_STEPS]: air kerma and H*(10) for each fluence, each with its rise. */
    const rfnn_row *responses;
    const rfnn_flat_wearer *wearers; /* [count]; NULL if no point faces anywhere */
    const float *worn_tables; /* [table][energy][cosine][RFNN_WORN_SCORES], for each air kerma */
    int bins, segments[2];    /* no bins: the fluence is not split */
    float bins_per_ev;
    int first_bin, first_solid, size; /* places among the scores, and their number */
    double *scores;                   /* [tasks][size] */
} rfnn_flat_points;

/* Some histories of one exposure. Their random numbers follow from the seed and these numbers. */
typedef struct rfnn_histories {
    unsigned exposure, round, first, count;
    float worth; /* of one of them, against those of other exposures */
} rfnn_histories;

typedef struct rfnn_problem {
    const rfnn_material *materials;
    const rfnn_flat_exposure *exposures;
    unsigned seed[2];
    int has_meshes;
    int first_shield;    /* the materials from here on are those of heavy elements */
    rfnn_flat_grid grid; /* a kernel scores either this or the points */
    rfnn_flat_points points;
} rfnn_problem;
