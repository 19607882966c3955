/* The places at which a set-up is simulated. */
#pragma once

#include "scene_training/network/scene_net.h"
#include "scene_training/setups.h"

/* A place in the region that lies in no solid. Most lie where a person could stand, if the floor's
 * z is not NaN. Others lie near the patient, around shadows, or in the beam. False if none is
 * found. */
bool rfnn_place_draw(const rfnn_setup *setup, const rfnn_cast *cast,
                     const rfnn_interval region_m[3], double floor_m, rfnn_random *random,
                     float place_m[3]);

/* The unit vector that a badge there faces along. Most are nearly level, as a person's are. */
void rfnn_facing_draw(rfnn_random *random, float facing[3]);
