/* Places buffers within a block. They reuse each other's memory, so a tile stays in the cache. */
#include "backends/cpu/program.h"
#include "graph/live_ranges.h"

enum { FIRST_INPUT = 2, OPERAND_COUNT = 7 };

/* The step's `index`-th operand, if that lies in the tile. */
static rfnn_operand *tile_operand(rfnn_cpu_step *step, int index) {
    rfnn_operand *operands[OPERAND_COUNT] = {&step->out,   &step->slope, &step->in[0],
                                             &step->in[1], &step->in[2], &step->factor,
                                             &step->shift};
    return operands[index]->place == RFNN_IN_TILE ? operands[index] : NULL;
}

/* The range of an input that an element-wise step can overwrite with its result, or NULL. */
static const rfnn_live_range *spent_input(rfnn_cpu_step *step, int time, const int *buffer_floats,
                                          const rfnn_live_range *ranges) {
    const int floats = step->width * RFNN_BLOCK;
    if (!rfnn_cpu_is_elementwise(step->kind) || buffer_floats[step->out.buffer] != floats)
        return NULL;
    for (int i = 0; i < 3; i++) {
        const rfnn_operand in = step->in[i];
        bool is_spent = in.place == RFNN_IN_TILE && ranges[in.buffer].last == time &&
                        buffer_floats[in.buffer] == floats;
        /* An element that serves all would be overwritten before its last use. */
        for (int k = FIRST_INPUT; is_spent && k < OPERAND_COUNT; k++) {
            const rfnn_operand *other = tile_operand(step, k);
            is_spent = !other || other->buffer != in.buffer || other->stride || step->width == 1;
        }
        if (is_spent)
            return &ranges[in.buffer];
    }
    return NULL;
}

/* Hands a range's place on to one that begins where it ends. */
static size_t take_over(rfnn_memory_pool *pool, const rfnn_live_range *spent, int last) {
    for (size_t i = 0; i < pool->count; i++)
        if (pool->ranges[i].at == spent->at && pool->ranges[i].last == spent->last)
            pool->ranges[i].last = last;
    return spent->at;
}

bool rfnn_cpu_lay_out(rfnn_program *program, const int *buffer_floats, size_t buffer_count,
                      rfnn_arena *scratch) {
    rfnn_live_range *ranges = RFNN_NEW(scratch, rfnn_live_range, 3 * buffer_count);
    if (!ranges)
        return false;
    rfnn_memory_pool pools[RFNN_TILE_KINDS] = {{.ranges = ranges + buffer_count},
                                               {.ranges = ranges + 2 * buffer_count}};
    for (int stage = 0, time = 1; stage < RFNN_STAGE_COUNT; stage++)
        for (size_t s = 0; s < program->step_counts[stage]; s++, time++)
            for (int i = 0; i < OPERAND_COUNT; i++) {
                const rfnn_operand *operand = tile_operand(&program->steps[stage][s], i);
                if (operand)
                    ranges[operand->buffer].last = time;
            }
    for (int stage = 0, time = 1; stage < RFNN_STAGE_COUNT; stage++) {
        const rfnn_tile_kind tile_kind = rfnn_tile_kind_of(stage);
        for (size_t s = 0; s < program->step_counts[stage]; s++, time++) {
            rfnn_cpu_step *step = &program->steps[stage][s];
            const rfnn_live_range *spent = spent_input(step, time, buffer_floats, ranges);
            for (int i = 0; i < OPERAND_COUNT; i++) {
                rfnn_operand *operand = tile_operand(step, i);
                if (!operand)
                    continue;
                rfnn_live_range *range = &ranges[operand->buffer];
                if (!range->first) {
                    range->first = time;
                    range->floats = buffer_floats[operand->buffer];
                    range->at = spent && operand == &step->out
                                    ? take_over(&pools[tile_kind], spent, range->last)
                                    : rfnn_pool_place_next(&pools[tile_kind], *range);
                }
                operand->one_row_offset = (int)range->at + operand->offset / RFNN_BLOCK;
                operand->offset += (int)range->at;
            }
        }
        program->block_floats[tile_kind] = pools[tile_kind].floats;
    }
    return true;
}
