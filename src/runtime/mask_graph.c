/* rfnn_mask_holds as nodes, for devices that never hand their results to the host. */
#include "runtime/mask.h"

#include "nn/vectors.h"

enum { WORD_BITS = 16 }; /* cells along x in one float of a table */

static size_t span_of(const rfnn_mask *mask, int axis) {
    return RFNN_MAX(mask->last[axis] - mask->first[axis] + 1, 0);
}

/* Of the cells from `first` to `last`. 0 if none has the flag. */
static rfnn_tensor_id table_of(rfnn_graph *g, const rfnn_mask *mask, int flag) {
    const size_t nx = span_of(mask, 0), ny = span_of(mask, 1), lines = ny * span_of(mask, 2);
    const size_t words = rfnn_divide_up(nx, WORD_BITS);
    rfnn_tensor_id table = 0;
    for (size_t line = 0; line < lines; line++) {
        const size_t y = mask->first[1] + line % ny, z = mask->first[2] + line / ny;
        const uint8_t *cells =
            mask->cells + (z * mask->counts[1] + y) * mask->counts[0] + mask->first[0];
        for (size_t x = 0; x < nx; x++) {
            if (!(cells[x] & flag))
                continue;
            table = table ? table : rfnn_table_new(g, NULL, (int)(lines * words), 1);
            if (!table)
                return 0;
            g->tensors[table].data[line * words + x / WORD_BITS] += (float)(1 << x % WORD_BITS);
        }
    }
    return table;
}

/* Only by powers of two, which no device rounds. */
static rfnn_value bit_of(rfnn_graph *g, rfnn_value word, rfnn_value bit) {
    const rfnn_tensor_id shifts = rfnn_table_new(g, NULL, WORD_BITS, 1);
    for (int i = 0; shifts && i < WORD_BITS; i++)
        g->tensors[shifts].data[i] = 1 / (float)(1 << i);
    const rfnn_value shifted = rfnn_floor(g, rfnn_mul(g, word, rfnn_lookup(g, shifts, bit)));
    return rfnn_sub(g, shifted, rfnn_scale(g, rfnn_floor(g, rfnn_scale(g, shifted, 0.5F)), 2));
}

static rfnn_value flag_at(rfnn_graph *g, const rfnn_mask *mask, int flag, rfnn_value place) {
    const rfnn_tensor_id table = table_of(g, mask, flag);
    if (!table)
        return rfnn_scalar(g, 0);
    rfnn_value cells[3], within = rfnn_scalar(g, 1);
    for (int axis = 0; axis < 3; axis++) {
        const rfnn_value scaled =
            rfnn_scale(g, rfnn_element(g, place, axis), (float)rfnn_mask_box_cells(mask, axis));
        cells[axis] =
            rfnn_shift(g, rfnn_floor(g, rfnn_shift(g, scaled, (float)mask->margins[axis])),
                       (float)-mask->first[axis]);
        const rfnn_value kept = rfnn_clamp(g, cells[axis], 0, (float)(span_of(mask, axis) - 1));
        within = rfnn_mul(g, within, rfnn_binary(g, RFNN_OP_EQUAL, kept, cells[axis]));
    }
    const rfnn_value word = rfnn_floor(g, rfnn_scale(g, cells[0], 1.0F / WORD_BITS));
    const rfnn_value line = rfnn_add(g, rfnn_scale(g, cells[2], (float)span_of(mask, 1)), cells[1]);
    const float words = (float)rfnn_divide_up(span_of(mask, 0), WORD_BITS);
    const rfnn_value found = rfnn_lookup(g, table, rfnn_add(g, rfnn_scale(g, line, words), word));
    return rfnn_mul(g, within,
                    bit_of(g, found, rfnn_sub(g, cells[0], rfnn_scale(g, word, WORD_BITS))));
}

rfnn_value rfnn_mask_add(rfnn_graph *g, const rfnn_mask *mask, rfnn_value place, rfnn_value shift) {
    if (!mask->cells)
        return rfnn_scalar(g, 0);
    return rfnn_binary(g, RFNN_OP_MAX, flag_at(g, mask, RFNN_MASK_FIXED, place),
                       flag_at(g, mask, RFNN_MASK_MOVING, rfnn_sub(g, place, shift)));
}
