/* Where the values that parts hand to each other lie. */
#include "graph/partition.h"

typedef struct layout {
    rfnn_slot *slots;
    size_t alignment;
    rfnn_value *live; /* ordered by place */
    int live_count;
} layout;

static size_t end_of(const layout *l, rfnn_value value) {
    const rfnn_slot slot = l->slots[value];
    return slot.at + rfnn_round_up(slot.floats, l->alignment);
}

/* Into the lowest gap that holds it. */
static void place(layout *l, rfnn_value value) {
    int before = 0;
    for (; before < l->live_count && l->slots[l->live[before]].at < end_of(l, value); before++)
        l->slots[value].at = end_of(l, l->live[before]);
    for (int i = l->live_count++; i > before; i--)
        l->live[i] = l->live[i - 1];
    l->live[before] = value;
}

bool rfnn_partition_lay_out(const rfnn_graph *source, const rfnn_partition *partition,
                            size_t alignment, rfnn_arena *scratch, rfnn_slot *slots,
                            size_t *store_floats) {
    layout l = {slots, alignment, RFNN_NEW(scratch, rfnn_value, source->node_count), 0};
    *store_floats = 0;
    for (int part = -1; l.live && part < partition->part_count; part++) {
        int kept = 0;
        for (int i = 0; i < l.live_count; i++)
            if (partition->last_use[l.live[i]] >= part)
                l.live[kept++] = l.live[i];
        l.live_count = kept;
        for (rfnn_value v = 1; v < source->node_count; v++)
            if (partition->first_use[v] == part && partition->last_use[v] >= 0) {
                slots[v].floats = rfnn_stored_floats(&source->nodes[v]);
                place(&l, v);
                *store_floats = RFNN_MAX(*store_floats, end_of(&l, v));
            }
    }
    return l.live;
}
