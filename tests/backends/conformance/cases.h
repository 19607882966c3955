/* The one list of cases that checks every back end against the reference operators, and every
 * gradient rule against finite differences. It needs no library, so it also runs cross-compiled. */
#pragma once

#include "base/random.h"
#include "graph/graph.h"

/* Per-point and per-beam operands are cut from two inputs of this width, filled from [-1, 1]. */
#define CASE_INPUT_WIDTH 80

typedef struct builder {
    rfnn_graph *graph;
    rfnn_random random;
    rfnn_value point_input, beam_input;
} builder;

typedef struct test_case {
    const char *name;
    rfnn_value (*build)(builder *b, int variant);
    int variants;
    bool bends_gradient; /* on purpose, so finite differences do not apply */
    bool is_wide;        /* enough for products in half precision */
} test_case;

extern const test_case test_cases[];
extern const size_t test_case_count;

/* For what only the CPU back end fuses or overwrites. */
extern const test_case cpu_cases[];
extern const size_t cpu_case_count;
