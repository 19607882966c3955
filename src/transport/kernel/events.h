/* What a history tells the tallies. */
#pragma once

#include "transport/kernel/interactions.h"
#include "transport/kernel/path.h"

/* What stays the same for all photons of a task. */
typedef struct context {
    const rfnn_problem *problem;
    const rfnn_flat_exposure *exposure;
    unsigned key[4]; /* of the random numbers */
    int first_history;
} context;

typedef struct photon {
    triple position_m, direction;
    real energy_ev, weight;
    whole history, flight; /* their numbers */
    whole past;            /* a sum of RFNN_PAST_ values */
} photon;

/* A step of a photon's flight, in one material. */
typedef struct flight_step {
    struct photon
        photon; /* at the start of the flight, but with the weight and past that it has here */
    real from_m, to_m;
    real before_m; /* where the step before it began, if that was in a solid; otherwise from_m */
    whole material;
} flight_step;

typedef struct collision {
    struct photon photon; /* as it arrives */
    whole solid, material;
    real absorbed_ev; /* times the weight */
} collision;

INLINE int energy_bin(float energy_ev, float bins_per_ev, int bins) {
    const int bin = (int)(energy_ev * bins_per_ev);
    return bin < bins ? bin : bins - 1;
}

/* The segment of a direction, of segments[0] in azimuth by segments[1] in the angle from +z. */
INLINE int direction_segment(const int segments[2], float x, float y, float z) {
    if (segments[0] * segments[1] == 1)
        return 0;
    const float turns = atan2f(y, x) / (2 * HALF_TURN);
    const int azimuth = (int)((float)segments[0] * (turns < 0 ? turns + 1 : turns));
    const int polar = (int)((float)segments[1] * atan2f(sqrtf(x * x + y * y), z) / HALF_TURN);
    return (polar < segments[1] ? polar : segments[1] - 1) * segments[0] +
           (azimuth < segments[0] ? azimuth : segments[0] - 1);
}
