/* A graph lowered to steps for the CPU. */
#pragma once

#include "backends/cpu/step.h"
#include "graph/operator.h"

/* Beams and points each have tiles of their own. The beams' tiles outlive the point stage. */
typedef enum rfnn_tile_kind { RFNN_BEAM_TILES, RFNN_POINT_TILES, RFNN_TILE_KINDS } rfnn_tile_kind;

static inline rfnn_tile_kind rfnn_tile_kind_of(rfnn_stage stage) {
    return stage == RFNN_STAGE_POINTS ? RFNN_POINT_TILES : RFNN_BEAM_TILES;
}

static inline bool rfnn_cpu_is_elementwise(int kind) {
    return kind == RFNN_STEP_COPY || kind == RFNN_STEP_FMA || kind == RFNN_STEP_EPILOGUE ||
           (kind < RFNN_OP_COUNT && rfnn_is_elementwise((rfnn_op)kind));
}

/* Some columns of a tensor, and where the program keeps its own copy of them or their gradient. */
typedef struct rfnn_cpu_view {
    enum {
        RFNN_VIEW_ROW,
        RFNN_VIEW_PANELS,
        RFNN_VIEW_TABLE,
        RFNN_VIEW_ROW_GRADIENT, /* this and the rest are gradients */
        RFNN_VIEW_OUTER,
        RFNN_VIEW_TABLE_GRADIENT
    } kind;
    rfnn_matrix matrix;
    bool is_parameter;
    size_t first; /* the view's first element, in the flat weights or in a constant's data */
    int rows, columns, stride;
    rfnn_tile_kind tile_kind; /* gradients only */
    size_t at;                /* in the constants, in those tiles' gradient or in the tables' */
    float *packed;            /* [floats]: the program's copy, unless it is a gradient */
    size_t floats;
} rfnn_cpu_view;

struct rfnn_program {
    const rfnn_kernel_set *kernels;
    struct rfnn_sequence *sequence; /* for a graph with grids, in place of the steps and views */
    rfnn_cpu_step *steps[RFNN_STAGE_COUNT];
    size_t step_counts[RFNN_STAGE_COUNT];
    size_t block_floats[RFNN_TILE_KINDS], gradient_floats[RFNN_TILE_KINDS];
    int beam_floats, total_floats;        /* row lengths of the two inner ports */
    size_t deferred_floats, table_floats; /* of a block's saved operands; of all tables' gradient */
    float *constants;
    size_t constant_floats;
    rfnn_cpu_view *views;
    size_t view_count;
    size_t weight_count, multiply_adds;
    int output_count;
    rfnn_results need_blocks; /* those for which even one beam cannot take `run_one_row` */
};

/* fuse.c: which nodes one step computes. All are 0 for a node that another's step covers. */
typedef struct rfnn_cpu_fusion {
    rfnn_value head; /* the node whose kernel runs; the step stands where its last node does */
    rfnn_value factor, shift, slope;
    rfnn_op activation;
    /* A layer in the points' stage also takes in added products of a per-beam value with a
     * point's scalar, since each is one more column of its matrix. */
    struct {
        rfnn_value column, input;
    } beam_columns[RFNN_MAX_BEAM_COLUMNS];
    rfnn_value product[2]; /* for a sum that multiplies its terms itself: their two factors */
} rfnn_cpu_fusion;

rfnn_cpu_fusion *rfnn_cpu_fuse(const rfnn_graph *graph, const rfnn_usage *usage, rfnn_arena *arena);

/* lower.c: for a graph without grids, or a part of one with them. The program has its kernels
 * already, and `scratch` is for what it does not keep. */
bool rfnn_cpu_lower(const rfnn_graph *graph, rfnn_program *program, rfnn_arena *arena,
                    rfnn_arena *scratch, rfnn_error *error);

/* layout.c: gives each buffer a place, reusing those that are no longer needed. */
bool rfnn_cpu_lay_out(rfnn_program *program, const int *buffer_floats, size_t buffer_count,
                      rfnn_arena *scratch);

/* weights.c: conversion between row-major tensors and the program's layouts. */
void rfnn_cpu_fill_view(const rfnn_program *program, const rfnn_cpu_view *view,
                        const float *values);
void rfnn_cpu_set_weights(rfnn_program *program, const float *weights, const rfnn_threads *threads);
bool rfnn_cpu_get_weights(const rfnn_program *program, float *weights, rfnn_error *error);
bool rfnn_cpu_get_packed(const rfnn_program *program, void *packed, rfnn_error *error);
bool rfnn_cpu_set_packed(rfnn_program *program, const void *packed, rfnn_error *error);
rfnn_program_info rfnn_cpu_describe(const rfnn_program *program);
/* Adds the view's gradient in `own` to the flat gradient, and zeroes it. */
void rfnn_cpu_move_gradient(const rfnn_cpu_view *view, float *own, float *flat);

/* scatter_add.c: applies the scatter-adds that a tile deferred, to one of `parts` shares of their
 * targets. */
void rfnn_cpu_apply_deferred(const rfnn_program *program, rfnn_stage stage, rfnn_results wanted,
                             const rfnn_tile *tile, float *tables, size_t part, size_t parts);

/* session.c: as in rfnn_backend, but rfnn_tiles_move_gradient adds to `gradient`. */
typedef struct rfnn_tile_session rfnn_tile_session;
bool rfnn_tiles_open(const rfnn_program *program, size_t max_beams, const rfnn_threads *threads,
                     rfnn_arena *arena, rfnn_tile_session **session, rfnn_error *error);
bool rfnn_tiles_run(rfnn_tile_session *session, const rfnn_work *work, rfnn_error *error);
void rfnn_tiles_move_gradient(rfnn_tile_session *session, float *gradient);
