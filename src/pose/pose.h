/* Where a scene's solids lie for one beam. Nothing here allocates. */
#pragma once

#include "pose/scene.h"
#include "signature/zones.h"

#define RFNN_BOX_MARGIN_M 1e-3

rfnn_transform rfnn_frame_to_room(const rfnn_beam *beam, rfnn_frame frame);

/* The steps of a pose, from the parent inwards, three at a time: to the origin of the frame that it
 * follows, the shift, the turn and the scale, which its children share; then its own size, between
 * two shifts by its centre. */
enum { RFNN_FIRST_SHIFT_STEP = 3, RFNN_SHARED_STEPS = 12, RFNN_SOLID_STEPS = 21 };

typedef struct rfnn_placed_solid {
    rfnn_pose_step steps[RFNN_SOLID_STEPS]; /* for this beam */
    rfnn_transform to_world, to_mesh;       /* from the mesh, and back */
    rfnn_transform for_children;            /* to the world, without the solid's own size */
    rfnn_convex hull;                       /* in the room */
    double low_m[3], high_m[3];             /* its box, with RFNN_BOX_MARGIN_M */
    rfnn_way_given way;                     /* which the steps include */
    bool is_present; /* false if it or an ancestor has a size of 0, or was taken away */
} rfnn_placed_solid;

/* Fills placed[scene->count], and lets solids give way. The beam must have been checked. It fails
 * only for numbers that make no solid. */
bool rfnn_solids_pose(const rfnn_scene *scene, const rfnn_beam *beam, rfnn_placed_solid *placed,
                      rfnn_error *error);

/* The same, with solids that give way by another step than the usual one. */
#define RFNN_WAY_STEP_M 1e-3
bool rfnn_solids_pose_in_steps(const rfnn_scene *scene, const rfnn_beam *beam, double step_m,
                               rfnn_placed_solid *placed, rfnn_error *error);

/* The solid that holds a point; -1 in the world's material. A mesh counts as its box. */
int rfnn_solids_find_holder(const rfnn_scene *scene, const rfnn_placed_solid *placed,
                            const double point_m[3]);

enum { RFNN_LAYOUT_FLOATS = 12 };

/* Fills layout[1 + scene->count][RFNN_LAYOUT_FLOATS], in metres. The beam has the unit vectors of
 * its width, its height and its travel, and then the source's position. Each solid has its hull's
 * three half axes and then its centre, or zeros if it is absent. */
void rfnn_solids_write_layout(const rfnn_scene *scene, const rfnn_beam *beam,
                              const rfnn_placed_solid *placed, float *layout);

/* Sets the transforms and the hull from the steps. `outer` leads from the solid's frame, or its
 * parent's, to the room. */
void rfnn_solid_follow_steps(const rfnn_solid *solid, const rfnn_transform *outer,
                             rfnn_placed_solid *placed);

/* Changes the steps by the solid's `way`. */
void rfnn_solid_add_way(const rfnn_solid *solid, rfnn_placed_solid *placed);

/* Whether the solid is there, and is matter of that role. */
static inline bool rfnn_solid_acts_as(const rfnn_solid *solid, const rfnn_placed_solid *placed,
                                      rfnn_solid_role role) {
    return solid->role == role && placed->is_present && !solid->is_hollow;
}
