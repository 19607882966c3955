/* The code emitter: where it keeps each value of a row, its state while it writes the row's code,
 * and the expressions and loops that all operators are written with. */
#pragma once

#include "backends/gpu/fragments.h"

typedef enum rfnn_form {
    RFNN_FORM_GIVEN,     /* read from its address or its tensor */
    RFNN_FORM_REGISTERS, /* in registers */
    RFNN_FORM_IN_MEMORY, /* in shared memory, or spilled */
    RFNN_FORM_INLINE,    /* an expression in whatever reads it */
    RFNN_FORM_ABSENT,    /* it lies in fragments, and nothing reads it as a row */
    RFNN_FORM_FUSED      /* a matmul, computed in the step that reads it */
} rfnn_form;

typedef struct rfnn_location {
    rfnn_form form;
    rfnn_value last_use; /* the step that reads it last */
    rfnn_value matmul;   /* the LINEAR that this value's step computes, or 0 */
    bool uses_fp16;      /* it is a matmul in half precision */
    bool floored;        /* it is a quotient that is rounded down */
    bool spilled;        /* it lies in the workspace, not in shared memory */
    size_t at, floats;   /* its offset and size, for each row */
} rfnn_location;

typedef struct rfnn_allocation {
    rfnn_location *locations; /* [node_count] */
    int narrow;               /* the widest value that is held in registers */
    rfnn_row_code code;       /* all but its text */
} rfnn_allocation;

static inline bool rfnn_writes_back_fragments(const rfnn_row_job *job,
                                              const rfnn_writeback *writeback) {
    return writeback->kind != RFNN_TO_ELEMENTS &&
           rfnn_fragment_layout_of(job->fragments, writeback->value) == RFNN_IN_FRAGMENTS;
}

/* allocation.c. Puts at most `most_slots` rows in a workgroup. False when memory runs out. */
bool rfnn_allocate_registers(const rfnn_row_job *job, int most_slots, rfnn_arena *arena,
                             rfnn_allocation *allocation);

/* An access to memory. Those of a row's lanes may conflict, and then need a barrier. */
typedef struct rfnn_access {
    enum { RFNN_IN_SHARED, RFNN_IN_WORKSPACE, RFNN_IN_STAGED } space;
    size_t at, floats;
    bool writes;
    bool own; /* each lane touches only the elements that equal it, modulo the lanes */
} rfnn_access;

typedef struct rfnn_emitter {
    const rfnn_row_job *job;
    const rfnn_graph *graph;
    rfnn_allocation allocation;
    rfnn_string_builder body, step;
    /* The accesses since the last barrier; the current step's come last, from `step_first`. */
    rfnn_access *accesses;
    size_t access_count, access_capacity, step_first;
    /* The index of the open loop that the lanes share, or NULL. */
    const char *own_index;
    /* The results tested by the `if` that is open in the body, or 0. */
    rfnn_results guard;
    rfnn_results still_needed_by;   /* the results that need the current step or a later one */
    int temporaries;                /* how many temporaries have been named */
    rfnn_value unbiased;            /* a matmul on fragments whose bias the next step adds */
    rfnn_weight_tile *weight_tiles; /* [RFNN_MOST_WEIGHT_TILES] */
    int loops;                      /* how many loops are open */
    /* How often the current statement runs, and the iterations of all loops so far. */
    size_t trips, iterations;
    const char *matmul; /* the current element of a fused matmul */
    size_t *index_ends; /* [node_count]: just past a GATHER's table of indices, or 0 */
} rfnn_emitter;

/* An index: the expression `text` or, if that is NULL, the constant `value`. */
typedef struct rfnn_index {
    const char *text;
    size_t value;
} rfnn_index;

#define RFNN_FIXED(number) ((rfnn_index){NULL, (size_t)(number)})

#define EMIT(emitter, ...) rfnn_string_append(&(emitter)->step, __VA_ARGS__)
#define FORMAT(emitter, ...) rfnn_string_format(&(emitter)->step, __VA_ARGS__)

/* emitter.c */

const char *rfnn_index_text(rfnn_emitter *c, rfnn_index index);
/* a * step + b */
rfnn_index rfnn_index_at(rfnn_emitter *c, rfnn_index a, size_t step, rfnn_index b);
rfnn_index rfnn_index_quotient(rfnn_emitter *c, rfnn_index a, size_t divisor);
rfnn_index rfnn_index_remainder(rfnn_emitter *c, rfnn_index a, size_t divisor);
rfnn_index rfnn_index_from_table(rfnn_emitter *c, size_t table_at, rfnn_index index);

const char *rfnn_address_element(rfnn_emitter *c, rfnn_address address, rfnn_index index);
const char *rfnn_tensor_element(rfnn_emitter *c, rfnn_tensor_id id, rfnn_index index);
const char *rfnn_value_element(rfnn_emitter *c, rfnn_value value, rfnn_index index);

/* An element-wise node's function, or its variant with that prefix, called on the given inputs. */
const char *rfnn_call_text(rfnn_emitter *c, rfnn_value value, const char *prefix,
                           const char *const inputs[3]);

/* An element of an element-wise node or a GATHER, from its inputs. */
const char *rfnn_expression(rfnn_emitter *c, rfnn_value value, rfnn_index index);

/* Records that the step reads or writes a value in memory, or, if `value` is 0, the fp16 inputs in
 * `staged`. */
void rfnn_record_access(rfnn_emitter *c, rfnn_value value, bool writes, bool own);

void rfnn_assign(rfnn_emitter *c, rfnn_value value, rfnn_index index, const char *expression);

/* Appends the step to the body, after a SYNC if it needs one. Except on CUDA, the kernel skips the
 * step unless one of `needed_by` is wanted. */
void rfnn_end_step(rfnn_emitter *c, rfnn_results needed_by);

/* The same for a step that writes to a buffer, which is skipped on CUDA too. */
void rfnn_end_guarded_step(rfnn_emitter *c, rfnn_results needed_by);

/* Only the results `still_needed_by` need the remaining steps. On CUDA, emits an early exit for
 * runs that want none of them. */
void rfnn_exit_unless_wanted(rfnn_emitter *c, rfnn_results still_needed_by);

typedef enum rfnn_sharing {
    RFNN_BY_EACH,  /* every lane takes every index */
    RFNN_AMONG_ALL /* one lane takes each */
} rfnn_sharing;

/* A short loop is unrolled: its body is then written once for each index. */
typedef struct rfnn_loop {
    rfnn_index index;
    size_t count, written, outer_trips;
    rfnn_sharing sharing;
    bool unrolled;
} rfnn_loop;

rfnn_loop rfnn_loop_of(const rfnn_emitter *c, size_t count, rfnn_sharing sharing);
bool rfnn_loop_next(rfnn_emitter *c, rfnn_loop *loop);

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define EACH_INDEX(name, emitter, loop)                                                            \
    for (rfnn_loop name = (loop); rfnn_loop_next(emitter, &(name));)

/* A loop over `count` elements that a step assigns to a value. */
static inline rfnn_loop rfnn_loop_to_fill(const rfnn_emitter *c, rfnn_value value, size_t count) {
    const bool in_memory = c->allocation.locations[value].form == RFNN_FORM_IN_MEMORY;
    rfnn_loop loop = rfnn_loop_of(c, count, in_memory ? RFNN_AMONG_ALL : RFNN_BY_EACH);
    loop.unrolled = !in_memory || c->allocation.code.lanes == 1 ? loop.unrolled : count == 1;
    return loop;
}

/* steps.c and matmul.c */
void rfnn_write_step(rfnn_emitter *c, rfnn_value value);
void rfnn_write_matmul(rfnn_emitter *c, rfnn_value value);
void rfnn_write_fp16_matmul(rfnn_emitter *c, rfnn_value value);
void rfnn_write_fp16_vector_matmul(rfnn_emitter *c, rfnn_value value);

/* fragment_steps.c */
void rfnn_write_fragment_step(rfnn_emitter *c, rfnn_value value);
void rfnn_write_back_fragments(rfnn_emitter *c, const rfnn_writeback *writeback);
