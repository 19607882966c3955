/* The contract between the compiler and the kernels.
 *
 * Rows (points, or beams) are taken a tile at a time, and a tile is a few blocks of RFNN_BLOCK
 * rows. Within a block a value is stored element by element, [width][RFNN_BLOCK], so the lanes of
 * a vector are different rows. Every operator is then plain vertical arithmetic whatever the
 * width, slices and concatenations cost nothing, and a per-beam value is a broadcast scalar. */
#pragma once

#include "backends/backend.h"
#include "graph/stages.h"

#define RFNN_BLOCK 32
#define RFNN_TILE_BLOCKS 4
#define RFNN_PADDING                                                                               \
    16 /* floats past a matrix's panels or the constants, which vectors may read                   \
        */
#define RFNN_MAX_BEAM_COLUMNS 4
#define RFNN_TILE (RFNN_BLOCK * RFNN_TILE_BLOCKS)

/* Beyond the graph's own ports: the input that holds each beam's totals, and the output that
 * holds what its points read of it. */
#define RFNN_INNER_PORT RFNN_MAX_PORTS

typedef enum rfnn_place {
    RFNN_NOWHERE,
    RFNN_IN_TILE,
    RFNN_IN_BEAM,      /* a scalar for each element, of the tile's beam */
    RFNN_IN_CONSTANTS, /* a scalar for each element, in the program */
    RFNN_PLACE_COUNT
} rfnn_place;

typedef struct rfnn_operand {
    int16_t place;  /* an rfnn_place */
    int16_t stride; /* floats between elements; 0 repeats one */
    int offset;     /* floats from the start of a block, or of the place */
    union {
        int buffer;         /* which stretch of the tile, until layout.c has placed it */
        int one_row_offset; /* from then on: where its buffer's elements lie side by side */
    };
} rfnn_operand;

/* A step is one of the graph's operators, or one of these. */
enum {
    RFNN_STEP_COPY = RFNN_OP_COUNT,
    RFNN_STEP_FMA,      /* in[0] * in[1] + in[2] */
    RFNN_STEP_EPILOGUE, /* in[0] through the epilogue */
    RFNN_STEP_LOAD,     /* from a row-major input */
    RFNN_STEP_STORE     /* to a row-major output */
};

/* A tile goes through thousands of steps, so all that an element-wise one needs is in its first
 * cache line. */
typedef struct rfnn_cpu_step {
    int kind;
    rfnn_results needed_by;
    int width;               /* of `out` */
    unsigned scalars;        /* bit i: in[i] does not lie in the tile */
    rfnn_operand out, in[3]; /* SUM, TOTAL and ACCUMULATE add up in[0], times in[1] if it is set */
    int in_width;            /* of in[0] */
    /* The epilogue of LINEAR and EPILOGUE: out = activation(x * factor + shift), each part
     * optional. With SILU or SIN, `slope` may take its derivative. */
    rfnn_operand factor, shift, slope;
    rfnn_op activation;
    const float *packed; /* LINEAR: panels of [in_width][panel rows] */
    /* LINEAR: further columns of the matrix, which are the beam's and lie at these offsets in its
     * row. Their inputs are in[2]. */
    int beam_column_count, beam_columns[RFNN_MAX_BEAM_COLUMNS];
    const int *indices;
    int group;
    float epsilon;
    /* LOAD and STORE use columns from `at` of a port whose rows are `port_width` long. TOTAL adds
     * at `at` in the totals, ACCUMULATE and OUTER in the gradient. OUTER's layout there is
     * [columns / RFNN_BLOCK][rows][RFNN_BLOCK], with `width` columns and `in_width` rows. */
    int port, port_width;
    size_t at;
    /* LOOKUP reads `packed`, and DEPOSIT adds at `at` in the tables' gradient; their table is
     * [table_rows][group]. SAMPLE reads the volume at `port`, and SPLAT adds to the one there. */
    int table_rows;
    rfnn_grid grid;
    /* DEPOSIT and SPLAT would race between threads, so a tile defers them. Each block saves in[0]
     * at `deferred_at`, and after it in[1], which is `second_width` wide. */
    int deferred_at, second_width;
} rfnn_cpu_step;

typedef struct rfnn_tile {
    float *scratch; /* [blocks][block_floats] */
    size_t block_floats;
    int rows;
    size_t first_row;                      /* in the ports' buffers */
    size_t first_point;                    /* within its beam */
    const float *places[RFNN_PLACE_COUNT]; /* where each starts; the tile's is `scratch` */
    const float *const *inputs;
    float *const *outputs;
    const rfnn_lattice *lattice;
    const int32_t *voxels;
    rfnn_results planar;
    size_t plane; /* see rfnn_work_plane */
    float *totals, *gradient;
    float *deferred; /* [blocks][deferred_floats] */
    size_t deferred_floats;
    bool streams; /* the outputs are too large to stay in the caches */
    bool last;    /* it is the last tile of its shard */
} rfnn_tile;

/* c[rows][stride] = a[rows][depth] * b[depth][stride], with `stride` a multiple of RFNN_BLOCK. */
typedef struct rfnn_cpu_matmul {
    const float *a;
    int a_row_step, a_depth_step;
    const float *b;
    float *c;
    int rows, depth, stride;
} rfnn_cpu_matmul;

struct rfnn_convolution;
struct rfnn_convolution_task;

typedef struct rfnn_kernel_set {
    const char *name;
    int panel_rows; /* the most outputs that one pass of a matmul keeps in registers */
    void (*run)(const rfnn_cpu_step *steps, size_t count, rfnn_results wanted,
                const rfnn_tile *tile);
    /* The same for a tile of one beam, and steps that lower.c finds fit for it. The two keep
     * values in different layouts. */
    void (*run_one_row)(const rfnn_cpu_step *steps, size_t count, rfnn_results wanted,
                        const rfnn_tile *tile);
    /* to[c][r] = from[r][c] */
    void (*transpose)(const float *from, size_t from_stride, int rows, int columns, float *to,
                      size_t to_stride);
    /* These three are for the optimiser, whose matrices' rows are padded to whole blocks. */
    void (*multiply)(const rfnn_cpu_matmul *matmul);
    /* covariance = keep * covariance + transpose(samples) * samples, which are [count][side]. */
    void (*add_covariance)(const float *samples, int count, int side, float keep,
                           float *covariance);
    void (*orthonormalise)(float *matrix, int side); /* its rows, from the first on */
    /* Runs about that many multiply-adds on registers alone, to time the core's peak. */
    float (*saturate)(size_t multiply_adds);
    void (*convolve)(const struct rfnn_convolution_task *task);
    /* Packs one block of a filter's outputs. For a gradient it goes the other way: it adds
     * that block to `tensor`, and zeroes it. */
    void (*repack)(const struct rfnn_convolution *filter, int block, float *tensor, float *packed);
} rfnn_kernel_set;

static inline void rfnn_add_and_clear(float *restrict to, float *restrict from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] += from[i];
        from[i] = 0;
    }
}

/* Panels are made as even as they can be, since a thin one cannot hide the FMA's latency. */
static inline int rfnn_next_panel(int rows_left, int panel_rows) {
    const int panels = (rows_left + panel_rows - 1) / panel_rows;
    return (rows_left + panels - 1) / panels;
}

/* The sets that this build and this processor can run, best first; NULL past the last. */
const rfnn_kernel_set *rfnn_kernel_set_at(int index);

/* One of those by name, or with NULL the best. */
bool rfnn_kernel_set_find(const char *name, const rfnn_kernel_set **chosen, rfnn_error *error);
