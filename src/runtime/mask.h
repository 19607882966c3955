/* Where a dataset had solids. Nothing was scored there, so dose is not available. */
#ifndef RFNN_RUNTIME_MASK_H
#define RFNN_RUNTIME_MASK_H

#include "graph/graph.h"

enum {
    RFNN_MASK_FIXED = 1 << 0, /* solid in every field */
    RFNN_MASK_MOVING = 1 << 1 /* solid in most, once the patient's translation is taken out */
};

/* On the training grid, x fastest, and on `margins` more cells at both ends of each axis, for the
 * parts of the patient that a translation brings into the box. */
typedef struct rfnn_mask {
    const uint8_t *cells;      /* NULL: the dataset had no geometry */
    int counts[3], margins[3]; /* the counts include the margins */
    int first[3], last[3];     /* the cells that are set lie within these */
} rfnn_mask;

rfnn_mask rfnn_mask_make(const uint8_t *cells, const int counts[3], const int margins[3]);

static inline int rfnn_mask_box_cells(const rfnn_mask *mask, int axis) {
    return mask->counts[axis] - 2 * mask->margins[axis];
}

/* Whether a plane may cut a solid. `place` and the patient's `shift` are shares of the box. */
bool rfnn_mask_reaches(const rfnn_mask *mask, int axis, float place, float shift);
bool rfnn_mask_holds(const rfnn_mask *mask, const float place[3], const float shift[3]);

/* The same as a value of 1 or 0, from values of width 3. */
rfnn_value rfnn_mask_add(rfnn_graph *graph, const rfnn_mask *mask, rfnn_value place,
                         rfnn_value shift);

#endif
