/* What a scene model needs beyond any other: its scene in the header, posed for each beam, and the
 * places that are not in its air (docs/reference/packages.md). */
#pragma once

#include "formats/rf3m/rf3m.h"
#include "pose/pose.h"
#include "signature/signature.h"

/* scene_header.c: the range entry "scene_model". */
bool rfnn_scene_header_write(const rfnn_signature *signature, rfnn_arena *arena,
                             rfnn_rf3m_range *entry, rfnn_error *error);
bool rfnn_scene_header_read(rfnn_rf3m_ranges entries, rfnn_arena *arena, rfnn_signature *signature,
                            rfnn_error *error);

/* A hash of an opened scene's inputs, solids and materials. Its name and staff do not count. */
bool rfnn_scene_identify(const rfnn_scene *scene, rfnn_arena *arena, uint64_t *fingerprint,
                         rfnn_error *error);

/* posing.c. Poses the scene in placed[scene->count] for a beam whose parts have been checked, and
 * fills the layout unless that is NULL. A collision fails with RFNN_ERROR_UNSUPPORTED, and leaves
 * the layout alone. */
bool rfnn_model_pose(const rfnn_signature *signature, const rfnn_beam *beam, double way_step_m,
                     rfnn_placed_solid *placed, float *layout, rfnn_error *error);

/* The same for normalised inputs[RFNN_INPUT_COUNT]. */
bool rfnn_model_pose_normalised(const rfnn_signature *signature, const float *const *inputs,
                                rfnn_placed_solid *placed, float *layout, rfnn_error *error);

/* The layout in the middle of the model's ranges, whether or not solids collide there. */
bool rfnn_model_pose_trial(const rfnn_signature *signature, rfnn_arena *arena, float *layout,
                           rfnn_error *error);

/* scene_solids.c. Both tell where a layout has no dose: inside a solid, or outside the region. */

/* 1 there, else 0, for a place from 0 to 1 across the box. */
rfnn_value rfnn_scene_solids_hold(rfnn_graph *graph, const rfnn_signature *signature,
                                  rfnn_value layout, rfnn_value place);

typedef struct rfnn_solid_frame {
    float rows[3][4]; /* from metres to where the shape reaches from -1 to 1 */
    float low_m[3], high_m[3];
    rfnn_convex_shape shape;
    bool is_hollow;
} rfnn_solid_frame;

typedef struct rfnn_scene_solids {
    const rfnn_interval *region_m;
    rfnn_solid_frame frames[RFNN_SCENE_MAX_SOLIDS];
    int count; /* of those that are present */
} rfnn_scene_solids;

void rfnn_scene_solids_read(const rfnn_signature *signature, const float *layout,
                            rfnn_scene_solids *solids);

/* Fills held[count] for the places that begin at `start_m`, and lie `step_m` apart along an axis.
 * The step is above 0. */
void rfnn_scene_solids_mark(const rfnn_scene_solids *solids, const float start_m[3], int axis,
                            float step_m, int count, bool *held);
