/* Where a dataset's solids are, and what they move with, as far as its voxels tell. */
#pragma once

#include "data/for_each_field.h"
#include "data/sample.h"

/* A bit for each voxel of each field, such as whether it is solid. */
typedef struct rfnn_occupancy {
    const rfnn_dataset *dataset;
    uint8_t *bits; /* [fields][bytes_per_field], so threads may set different fields at once */
    size_t bytes_per_field;
} rfnn_occupancy;

static inline uint8_t *rfnn_occupancy_of(const rfnn_occupancy *occupancy, size_t field) {
    return occupancy->bits + field * occupancy->bytes_per_field;
}

static inline bool rfnn_has_bit(const uint8_t *bits, size_t voxel) {
    return bits[voxel / 8] >> voxel % 8 & 1;
}

/* The bits that every field has. NULL when memory runs out. */
static inline const uint8_t *rfnn_occupancy_in_all(const rfnn_occupancy *o, rfnn_arena *arena) {
    uint8_t *always = rfnn_arena_copy(arena, o->bits, o->bytes_per_field, 1);
    for (size_t f = 1; always && f < o->dataset->count; f++)
        for (size_t byte = 0; byte < o->bytes_per_field; byte++)
            always[byte] &= rfnn_occupancy_of(o, f)[byte];
    return always;
}

/* Evidence of solids in each field. A member has no bits if the fields cannot give it. */
typedef struct rfnn_solid_evidence {
    rfnn_occupancy solid; /* by the geometry channel */
    rfnn_occupancy dark;  /* without direct photons, in fields of the RadField3D generator */
} rfnn_solid_evidence;

bool rfnn_solid_evidence_begin(const rfnn_dataset *dataset, rfnn_arena *arena,
                               rfnn_solid_evidence *evidence, rfnn_error *error);
void rfnn_solid_evidence_add(const rfnn_solid_evidence *evidence, size_t field,
                             const rfnn_sample *sample);

typedef struct rfnn_solids {
    rfnn_mask mask; /* by the geometry channel */
    rfnn_mask dark; /* what the generator's direct photons never reach */
    rfnn_zones zones;
    const char *variation; /* as `scene_variation` in rfnn_model_info */
} rfnn_solids;

/* Joins the evidence of all fields with what the dataset states of its scene. */
bool rfnn_solids_find(const rfnn_solid_evidence *evidence, const rfnn_cancel_check *watch,
                      rfnn_arena *arena, rfnn_solids *solids, rfnn_error *error);

typedef struct rfnn_followers {
    const char *variation; /* NULL, or a phrase for a solid that follows neither */
    rfnn_zone tube;
} rfnn_followers;

/* followers.c. Tells whether what differs between fields is a rigid solid that follows the patient
 * or the tube. `may_follow` tells for each of those frames whether a solid can move with it. */
bool rfnn_followers_find(const rfnn_occupancy *occupancy, const bool may_follow[RFNN_FRAME_COUNT],
                         const rfnn_cancel_check *watch, rfnn_arena *arena, rfnn_followers *found,
                         rfnn_error *error);
