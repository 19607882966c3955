/* What a real room would not allow. */
#pragma once

#include "pose/pose.h"

#define RFNN_COLLISION_DEPTH_M 5e-3 /* solids that overlap by less only touch */

enum { RFNN_COLLISION_KINDS = RFNN_COLLISION_C_ARM + 1 };

/* Tells whether a collision of hulls is real. */
typedef bool rfnn_collision_test(void *user, const rfnn_collision *collision);

/* Finds the first collision of each kind, in the order of the kinds, and gives their number. They
 * have no texts. If `confirm` is NULL, a mesh counts as its box, a round beam as the pyramid around
 * it, and a shield as having no holes. */
size_t rfnn_collisions_find(const rfnn_scene *scene, const rfnn_beam *beam,
                            const rfnn_placed_solid *placed, rfnn_collision_test *confirm,
                            void *user, rfnn_collision found[RFNN_COLLISION_KINDS]);

/* Fails with a phrase that names the solids. */
bool rfnn_collision_refuse(const rfnn_scene *scene, const rfnn_collision *collision,
                           rfnn_error *error);

/* Whether the solid's box holds both the source and the isocentre, as a room's walls do. */
bool rfnn_solid_is_room(const rfnn_placed_solid *solid, const double source_m[3]);
