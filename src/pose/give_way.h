/* Solids that make room for one beam, as machines and people do in a real room. */
#pragma once

#include "pose/pose.h"

/* A pyramid that holds the beam, from the focal spot to the detector. */
rfnn_convex rfnn_convex_of_beam(const rfnn_scene *scene, const rfnn_beam *beam,
                                const rfnn_placed_solid *placed);

/* Widens the placed solids that fit the beam, and moves or takes away those that give way. They
 * move by whole steps. */
void rfnn_solids_give_way(const rfnn_scene *scene, const rfnn_beam *beam, double step_m,
                          rfnn_placed_solid *placed);
