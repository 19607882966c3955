/* Writes one stage of a graph as fused code for one row: a beam, a point or a voxel.
 *
 * The code is in the C that GLSL, HLSL and CUDA have in common, on the functions of
 * kernels/functions.inc. Each row has `lanes` threads, and each workgroup has `slots` rows. Narrow
 * values are registers, which every lane computes for itself. Wide ones are shared among the lanes,
 * and lie in the shared array `wide`, or where that is full in the buffer `workspace`. A small
 * network is all registers, in one lane, and has no loop.
 *
 * The kernel or shader around the code defines `live`, false for a row past the end; with several
 * slots, `slot`; with several lanes, `lane` and SYNC(); with guards, `args.wanted`, and for CUDA
 * LEAVE; and if it spills, `spill`. An exported shader defines @_LOOP, and for halves @_MULTIPLY,
 * and puts its name in place of the @. */
#pragma once

#include "backends/gpu/string_builder.h"
#include "backends/gpu/weights.h"
#include "graph/stages.h"

/* How generated code reaches a value: element i is the text `open`, then i, then `close`. For a
 * value that is added to, the emitter appends the amount and a closing bracket. If `close` is NULL,
 * the value has one element, which is `open`. */
typedef struct rfnn_address {
    const char *open, *close;
    size_t at; /* its offset in its buffer or record, for steps that need that as a number */
} rfnn_address;

/* A value that the code is to write out. */
typedef struct rfnn_writeback {
    rfnn_address address;
    rfnn_value value;
    rfnn_results needed_by;
    enum {
        RFNN_TO_ELEMENTS,
        RFNN_TO_POINTER, /* CUDA's: the elements are adjacent, and a pointer reaches them */
        RFNN_TO_HALVES   /* as fragments, in the workspace at `address.at` for each row */
    } kind;
} rfnn_writeback;

void rfnn_writebacks_sort(rfnn_writeback *writebacks, size_t count);

typedef struct rfnn_fragments rfnn_fragments;

/* Work is counted in multiply-adds for each point. */
typedef struct rfnn_tensor_cores {
    size_t least_work; /* the least work worth the tensor cores; 0: never */
    /* With `wgmma`: the size of a weight tile, and the least work that it is used for. */
    size_t weight_tile_bytes, least_streamed_work;
    int narrow; /* the widest row in registers, beside their fragments */
    int multiprocessors;
} rfnn_tensor_cores;

/* What a device can do, and where one form of code gives way to another. */
typedef struct rfnn_gpu_limits {
    int threads;          /* threads of a workgroup; a power of two */
    size_t shared_floats; /* a workgroup's shared memory */
    size_t iterations;    /* the most loop iterations of one thread; 0 for no limit */
    int matrix[3];        /* cooperative matrices' rows, columns and depth; zeros for none */
    int narrow;           /* the widest value in registers, in a network that is not small */
    size_t small_work;    /* the most operations in a row of a small network */
    /* Memory accesses that a small network may make, however little it computes. */
    size_t small_accesses;
    size_t brief_work;    /* a matmul of at most this work is a short loop, not a fast one */
    size_t buffer_floats; /* the size of the largest buffer */
    /* How much of the ports or the workspace the rows of one dispatch should take. */
    size_t chunk_floats;
    double chunk_work; /* how many multiply-adds one dispatch should make */
    /* CUDA's code reaches the points' ports through pointers. It guards only the steps that write
     * to a buffer, and exits once all wanted results are done, since a value that is computed under
     * a condition would hold its register from the start. */
    bool is_cuda;
    rfnn_tensor_cores tensor_cores;
} rfnn_gpu_limits;

/* The limits for one thread and no device, as in an exported shader. */
static inline rfnn_gpu_limits rfnn_gpu_usual_limits(void) {
    return (rfnn_gpu_limits){.threads = 1,
                             .shared_floats = SIZE_MAX,
                             .narrow = 12,
                             .small_work = 16384,
                             .small_accesses = 32};
}

typedef struct rfnn_row_job {
    const rfnn_graph *graph;
    const rfnn_usage *usage;
    rfnn_stage stage;
    /* [node_count], for the values that it reads but does not compute, and for each SPLAT. */
    const rfnn_address *addresses;
    const rfnn_writeback *writebacks; /* [writeback_count], ordered by value */
    size_t writeback_count;
    rfnn_weight_table *weights;
    rfnn_address parameters, constants, gradient;
    /* Only an exported shader may have these two. */
    rfnn_address table_gradient; /* for the rows of tables, which differ between threads */
    rfnn_weight_table *halves;   /* gets the panels of matmuls in half precision */
    /* False for an exported shader. In a kernel, matmuls read panels, work that is not wanted is
     * skipped, and the points' OUTERs are left to the caller, as TOTALs always are. */
    bool in_kernel;
    rfnn_gpu_limits limits;
    /* Unless `end` is 0, only the stage's nodes in this range are run. */
    rfnn_value first, end;
    const rfnn_fragments *fragments; /* if the tensor cores are used */
} rfnn_row_job;

/* Weights that are copied to shared memory together. */
typedef struct rfnn_weight_tile {
    uint32_t at, bytes, needed_by;
} rfnn_weight_tile;

typedef struct rfnn_row_code {
    const char *text; /* statements */
    int slots, lanes;
    /* For each row: floats in `wide` and `workspace`, and halves in `staged`. */
    size_t shared_floats, spill_floats, staged_halves;
    size_t weight_tiles_at, weight_tile_count; /* a list of rfnn_weight_tile, among the weights */
    rfnn_results needed_by;                    /* 0: there is nothing to do */
} rfnn_row_code;

/* Whether the job's code has a step for this node. */
bool rfnn_row_job_runs(const rfnn_row_job *job, rfnn_value value);

bool rfnn_rows_write(const rfnn_row_job *job, rfnn_arena *arena, rfnn_row_code *code,
                     rfnn_error *error);
