#include "data/solids.h"

#include "data/beam_statistics.h"

#include <math.h>

/* The generator counts photons that only the air has scattered as direct ones. They light nearly
 * every voxel, but none that lies wholly in a solid. That shows the solids if there are enough. */
#define LEAST_LIT_SHARE 0.5
enum { LEAST_LIT_FIELDS = 20 };
#define REACH_FROM_DARK_VOXELS 2.5 /* the next voxel may be all but filled too */

/* A cell moves with the patient if it is set in more than `share` of at least `fields`. */
typedef struct majority {
    double share;
    uint32_t fields;
} majority;

/* Numbers of fields, for one cell of the mask, with the translation taken out. */
typedef struct votes {
    uint32_t seen, set;
} votes;

static bool allocate_bits(const rfnn_dataset *dataset, rfnn_arena *arena, rfnn_occupancy *o) {
    o->bytes_per_field = rfnn_divide_up(dataset->voxels, 8);
    o->bits = rfnn_arena_allocate(arena, dataset->count, o->bytes_per_field);
    return o->bits;
}

bool rfnn_solid_evidence_begin(const rfnn_dataset *dataset, rfnn_arena *arena,
                               rfnn_solid_evidence *e, rfnn_error *error) {
    *e = (rfnn_solid_evidence){.solid.dataset = dataset, .dark.dataset = dataset};
    return ((!dataset->has_geometry || allocate_bits(dataset, arena, &e->solid)) &&
            (!dataset->scene.from_generator || dataset->joined ||
             allocate_bits(dataset, arena, &e->dark))) ||
           RFNN_FAIL_MEMORY(error);
}

void rfnn_solid_evidence_add(const rfnn_solid_evidence *e, size_t field,
                             const rfnn_sample *sample) {
    for (size_t v = 0; e->solid.bits && sample->density && v < sample->voxels; v++)
        rfnn_occupancy_of(&e->solid, field)[v / 8] |= (uint8_t)((sample->density[v] > 0) << v % 8);
    for (size_t v = 0; e->dark.bits && sample->direct_flux && v < sample->voxels; v++)
        rfnn_occupancy_of(&e->dark, field)[v / 8] |=
            (uint8_t)((sample->direct_flux[v] == 0) << v % 8);
}

static double cells_moved(const rfnn_dataset *dataset, size_t field, int axis) {
    return round((double)dataset->fields[field].beam.translation_m[axis] /
                 dataset->grid.voxel_m[axis]);
}

static size_t cell_at(const rfnn_mask *mask, int x, int y, int z) {
    return ((size_t)z * mask->counts[1] + y) * mask->counts[0] + x;
}

/* A wall or a table must not seem to move, so voxels that are solid in all fields do not count. */
static void vote(const rfnn_occupancy *o, size_t field, const uint8_t *always,
                 const rfnn_mask *mask, votes *tally) {
    const int *n = o->dataset->grid.counts;
    int offsets[3], first[3], end[3]; /* of the voxels that were on the mask before they moved */
    for (int axis = 0; axis < 3; axis++) {
        const double offset = mask->margins[axis] - cells_moved(o->dataset, field, axis);
        offsets[axis] = (int)fmax(-n[axis], fmin(offset, mask->counts[axis]));
        first[axis] = RFNN_MAX(-offsets[axis], 0);
        end[axis] = RFNN_MIN(mask->counts[axis] - offsets[axis], n[axis]);
    }
    const uint8_t *bits = rfnn_occupancy_of(o, field);
    for (int z = first[2]; z < end[2]; z++)
        for (int y = first[1]; y < end[1]; y++)
            for (int x = first[0]; x < end[0]; x++) {
                const size_t voxel = ((size_t)z * n[1] + y) * n[0] + x;
                votes *home = tally + cell_at(mask, x + offsets[0], y + offsets[1], z + offsets[2]);
                const bool counts = !rfnn_has_bit(always, voxel);
                home->seen += counts;
                home->set += counts && rfnn_has_bit(bits, voxel);
            }
}

static rfnn_mask lay_out(const rfnn_dataset *dataset, bool moves) {
    rfnn_mask mask = {0};
    for (int axis = 0; axis < 3; axis++) {
        double farthest = 0;
        for (size_t f = 0; moves && f < dataset->count; f++)
            farthest = fmax(farthest, fabs(cells_moved(dataset, f, axis)));
        mask.margins[axis] = (int)fmin(farthest, dataset->grid.counts[axis]);
        mask.counts[axis] = dataset->grid.counts[axis] + 2 * mask.margins[axis];
    }
    return mask;
}

static bool make_mask(const rfnn_occupancy *o, majority needed, rfnn_arena *arena, rfnn_mask *mask,
                      rfnn_error *error) {
    const rfnn_dataset *dataset = o->dataset;
    const bool moves = rfnn_dataset_varies(dataset, RFNN_INPUT_TRANSLATION);
    *mask = lay_out(dataset, moves);
    const size_t count = cell_at(mask, 0, 0, mask->counts[2]);
    rfnn_arena scratch = {0};
    uint8_t *cells = RFNN_NEW(arena, uint8_t, count);
    votes *tally = RFNN_NEW(&scratch, votes, moves ? count : 0);
    const uint8_t *always = rfnn_occupancy_in_all(o, &scratch);
    const bool made = cells && tally && always;
    const int *margins = mask->margins;
    for (size_t v = 0; made && v < dataset->voxels; v++) {
        if (!rfnn_has_bit(always, v))
            continue;
        int at[3];
        rfnn_voxel_xyz(&dataset->grid, v, at);
        cells[cell_at(mask, at[0] + margins[0], at[1] + margins[1], at[2] + margins[2])] =
            RFNN_MASK_FIXED;
    }
    for (size_t f = 0; made && moves && f < dataset->count; f++)
        vote(o, f, always, mask, tally);
    for (size_t c = 0; made && moves && c < count; c++)
        if (tally[c].seen >= needed.fields && tally[c].set > needed.share * tally[c].seen)
            cells[c] |= RFNN_MASK_MOVING;
    mask->cells = cells;
    rfnn_arena_release(&scratch);
    return made || RFNN_FAIL_MEMORY(error);
}

static bool is_well_lit(const rfnn_occupancy *dark) {
    const rfnn_dataset *dataset = dark->dataset;
    size_t lit = 0;
    for (size_t f = 0; f < dataset->count; f++)
        for (size_t v = 0; v < dataset->voxels; v++)
            lit += !rfnn_has_bit(rfnn_occupancy_of(dark, f), v);
    const double lit_fields = (double)lit / (double)dataset->voxels;
    return lit_fields >= fmax(LEAST_LIT_FIELDS, LEAST_LIT_SHARE * (double)dataset->count);
}

static bool find_dark_zones(const rfnn_dataset *dataset, rfnn_arena *arena, rfnn_solids *solids,
                            rfnn_error *error) {
    if (!solids->dark.cells)
        return true;
    /* Putting the patient back by whole voxels costs up to half of one. */
    const double reach_voxels =
        REACH_FROM_DARK_VOXELS + 0.5 * rfnn_dataset_varies(dataset, RFNN_INPUT_TRANSLATION);
    rfnn_zones *zones = &solids->zones;
    const bool found = rfnn_zones_from_mask(&solids->dark, dataset->grid.voxel_m, reach_voxels,
                                            arena, zones, error);
    zones->known = zones->in[RFNN_FRAME_ROOM].words || zones->in[RFNN_FRAME_PATIENT].words;
    return found;
}

/* Two voxels deep, since the generator's channel also has those that a surface only touches. */
static bool is_deep(const uint8_t *solid, const int counts[3], size_t voxel) {
    size_t stride = 1;
    for (int axis = 0; axis < 3; stride *= counts[axis++]) {
        const int at = (int)(voxel / stride % counts[axis]);
        if (at < 2 || at + 2 >= counts[axis] || !rfnn_has_bit(solid, voxel - 2 * stride) ||
            !rfnn_has_bit(solid, voxel + 2 * stride))
            return false;
    }
    return true;
}

/* Whether direct photons lie deep in the channel's solids. The generator misplaces a turned solid,
 * and no file beside the fields need mention the turn. */
static bool is_misplaced(const rfnn_solid_evidence *e) {
    const rfnn_dataset *dataset = e->solid.dataset;
    size_t deep = 0, lit = 0;
    for (size_t f = 0; e->dark.bits && f < dataset->count; f++) {
        const uint8_t *solid = rfnn_occupancy_of(&e->solid, f);
        for (size_t v = 0; v < dataset->voxels; v++)
            if (rfnn_has_bit(solid, v) && is_deep(solid, dataset->grid.counts, v)) {
                deep++;
                lit += !rfnn_has_bit(rfnn_occupancy_of(&e->dark, f), v);
            }
    }
    return 10 * lit > deep;
}

/* Where solids are recorded to move, the record is exact and the channel has nothing to add. */
static bool find_followers(const rfnn_occupancy *solid, const rfnn_cancel_check *watch,
                           rfnn_arena *arena, rfnn_solids *solids, rfnn_error *error) {
    const rfnn_dataset *dataset = solid->dataset;
    const rfnn_dataset_scene *scene = &dataset->scene;
    const bool may_follow[RFNN_FRAME_COUNT] = {
        [RFNN_FRAME_PATIENT] = rfnn_dataset_varies(dataset, RFNN_INPUT_TRANSLATION),
        [RFNN_FRAME_TUBE] = rfnn_dataset_varies(dataset, RFNN_INPUT_DIRECTION) &&
                            (scene->follows_tube || !scene->recorded)};
    const bool moves = may_follow[RFNN_FRAME_PATIENT] || may_follow[RFNN_FRAME_TUBE] ||
                       (scene->follows_tube && rfnn_dataset_varies(dataset, RFNN_INPUT_DISTANCE)) ||
                       rfnn_dataset_varies(dataset, RFNN_INPUT_SCENE);
    const bool needs_variation = !solids->variation && !(scene->recorded && moves);
    const bool needs_tube_zone = !scene->zones.known && may_follow[RFNN_FRAME_TUBE];
    rfnn_followers found;
    if (!needs_variation && !needs_tube_zone)
        return true;
    if (!rfnn_followers_find(solid, may_follow, watch, arena, &found, error))
        return false;
    if (needs_variation)
        solids->variation = found.variation;
    if (needs_tube_zone)
        solids->zones.in[RFNN_FRAME_TUBE] = found.tube;
    return true;
}

static bool has_source_in_box(const rfnn_dataset *dataset, const rfnn_beam *beam) {
    bool inside = true;
    for (int axis = 0; axis < 3; axis++)
        inside = inside && fabsf(beam->direction[axis]) * beam->distance_m <
                               dataset->grid.voxel_m[axis] * (dataset->grid.counts[axis] / 2.0 + 1);
    return inside;
}

/* A photon does not enter the voxel that it starts in, so the flux at the source says nothing of
 * the dose there. That place is within the tube, and is marked as its solids are. */
static bool mark_source(const rfnn_dataset *dataset, rfnn_arena *arena, rfnn_zones *zones,
                        rfnn_error *error) {
    bool needed = false;
    for (size_t f = 0; zones->known && f < dataset->count; f++)
        needed = needed || has_source_in_box(dataset, &dataset->fields[f].beam);
    const float *voxel_m = dataset->grid.voxel_m;
    const float edge_m = fmaxf(voxel_m[0], fmaxf(voxel_m[1], voxel_m[2]));
    const rfnn_interval distance_m = rfnn_range_widen(dataset->ranges.distance_m, 0);
    const rfnn_extent around = {.low_m = {-edge_m, -edge_m, distance_m.min - edge_m},
                                .high_m = {edge_m, edge_m, distance_m.max + edge_m}};
    return !needed || rfnn_zone_grow(&zones->in[RFNN_FRAME_TUBE], around, voxel_m, arena, error);
}

static bool find_in_voxels(const rfnn_solid_evidence *e, const rfnn_cancel_check *watch,
                           rfnn_arena *arena, rfnn_solids *solids, rfnn_error *error) {
    const rfnn_dataset *dataset = e->solid.dataset;
    *solids = (rfnn_solids){.zones = dataset->scene.zones, .variation = dataset->scene.variation};
    if (e->solid.bits &&
        !make_mask(&e->solid, (majority){.share = 0.5}, arena, &solids->mask, error))
        return false;
    if (e->dark.bits && is_well_lit(&e->dark) &&
        !make_mask(&e->dark, (majority){.share = 0.9, .fields = LEAST_LIT_FIELDS}, arena,
                   &solids->dark, error))
        return false;
    if (!e->solid.bits || is_misplaced(e))
        return solids->zones.known || find_dark_zones(dataset, arena, solids, error);
    return (solids->zones.known ||
            rfnn_zones_from_mask(&solids->mask, dataset->grid.voxel_m,
                                 RFNN_REACH_FROM_CENTRE_VOXELS, arena, &solids->zones, error)) &&
           find_followers(&e->solid, watch, arena, solids, error);
}

bool rfnn_solids_find(const rfnn_solid_evidence *e, const rfnn_cancel_check *watch,
                      rfnn_arena *arena, rfnn_solids *solids, rfnn_error *error) {
    return find_in_voxels(e, watch, arena, solids, error) &&
           mark_source(e->solid.dataset, arena, &solids->zones, error);
}
