/* No GPU is taken on trust: drivers and compilers have faults, and some are silent. */
#ifndef RFNN_BACKENDS_CHECKED_H
#define RFNN_BACKENDS_CHECKED_H

#include "backends/backend.h"

/* Compiles, and on a device runs a few points beside the CPU and refuses if they differ. Where half
 * precision was only allowed and is the cause, it is given up. `trial` [the graph's inputs] has a
 * plausible row for each per-beam input; per-point ones are drawn from 0 to 1. */
bool rfnn_compile_checked(const rfnn_graph *graph, rfnn_processor processor,
                          const float *const *trial, rfnn_arena *arena, rfnn_program **program,
                          rfnn_error *error);

#endif
