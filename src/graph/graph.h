/* The one description of a network that training, export and every back end share.
 *
 * A value is a row of `width` floats, and its rate says what that row varies with. There is no
 * batch axis and no other shape: a back end decides how many rows it holds at a time. Only a value
 * that varies by voxel has a fixed number of rows, those of its grid (volumes.h).
 *
 * Builders return 0 once anything has failed and accept 0 as an input, so a model is written
 * without checks, and rfnn_graph_check reports the first failure at the end. */
#pragma once

#include "base/arena.h"

#define RFNN_MAX_NODES 20000
#define RFNN_MAX_WIDTH 16384
#define RFNN_MAX_TOTAL_WIDTH 2000000 /* of all nodes together; it bounds working memory */
#define RFNN_MAX_ROWS (1 << 24)    /* of a table or a grid: the most that a float counts exactly */
#define RFNN_MAX_WEIGHTS (1 << 28) /* floats in all parameters */
#define RFNN_MAX_PORTS 30          /* inputs, and again outputs */

typedef int rfnn_value;     /* index of the node that makes it; nodes follow their inputs */
typedef int rfnn_tensor_id; /* index into the graph's tensors; 0 is none */

/* What a value varies with, as a set of bits. */
typedef unsigned rfnn_rate;
enum {
    RFNN_RATE_CONSTANT = 0,
    RFNN_RATE_WEIGHTS = 1 << 0,
    RFNN_RATE_GRID = 1 << 1,
    RFNN_RATE_BEAM = 1 << 2,
    RFNN_RATE_POINT = 1 << 3,
    RFNN_RATE_TOTAL = 1 << 4, /* known only after all of a beam's points */
    RFNN_RATE_VOXEL = 1 << 5, /* of a grid that is the network's own, whatever the points are */
    RFNN_RATE_ROWS = RFNN_RATE_POINT | RFNN_RATE_VOXEL
};

typedef enum rfnn_op {
    RFNN_OP_NONE,
    RFNN_OP_INPUT,
    RFNN_OP_TENSOR, /* a constant or a parameter, as one row */

    /* Element by element. An input of width 1 serves every element. */
    RFNN_OP_NEG,
    RFNN_OP_ABS,
    RFNN_OP_SIGN,
    RFNN_OP_FLOOR,
    RFNN_OP_SQRT,
    RFNN_OP_EXP,
    RFNN_OP_LOG,
    RFNN_OP_SIN,
    RFNN_OP_COS,
    RFNN_OP_TANH,
    RFNN_OP_SIGMOID,
    RFNN_OP_SILU,
    RFNN_OP_SILU_SLOPE, /* the derivative of SILU */
    RFNN_OP_RELU,
    RFNN_OP_ADD,
    RFNN_OP_SUB,
    RFNN_OP_MUL,
    RFNN_OP_DIV,
    RFNN_OP_MIN, /* MIN, MAX and RELU pass on a NaN in their first input */
    RFNN_OP_MAX,
    RFNN_OP_LESS, /* comparisons give 1 or 0 */
    RFNN_OP_EQUAL,
    RFNN_OP_XOR,       /* of the bits of whole numbers from 0 to below 2^24 */
    RFNN_OP_SURROGATE, /* the value of a, with the gradient sent to b */
    RFNN_OP_SELECT,    /* b where a is not 0, else c */

    /* Within a row. */
    RFNN_OP_GATHER,    /* y[i] = x[indices[i]] */
    RFNN_OP_SCATTER,   /* y[indices[i]] += x[i], from zeros */
    RFNN_OP_CONCAT,    /* any number of inputs */
    RFNN_OP_SUM,       /* of each `group` adjacent elements */
    RFNN_OP_SOFTMAX,   /* over each `group` adjacent elements */
    RFNN_OP_NORMALIZE, /* (x - mean) / sqrt(variance + epsilon) */
    RFNN_OP_LINEAR,    /* matrix * x, plus the second input if there is one */

    /* Across rows. The last two make no value: they add to the gradient of `matrix.tensor`. */
    RFNN_OP_TOTAL,      /* the sum over a beam's points */
    RFNN_OP_ACCUMULATE, /* the sum of x over all rows */
    RFNN_OP_OUTER,      /* the sum of a * transpose(b) over all rows */

    /* Tables. An index is kept within the table. */
    RFNN_OP_LOOKUP,  /* for each element of x, that row of `matrix.tensor` */
    RFNN_OP_DEPOSIT, /* makes no value: adds b to the gradient of the rows that a looks up */

    /* Grids. */
    RFNN_OP_VOXEL,  /* each voxel's indices */
    RFNN_OP_WINDOW, /* y[voxel] = x[voxel + offset], and 0 where that is off its grid */
    /* With the filter `matrix.tensor` [outputs, inputs * group^3], z fastest. A `group` of 3 keeps
     * the grid, with zeros around it; 2 takes steps of two voxels. Transposed, it goes the other
     * way, from the filter's outputs to its inputs. */
    RFNN_OP_CONVOLVE,
    RFNN_OP_CORRELATE, /* makes no value: adds the filter's gradient for input a and gradient b */
    RFNN_OP_POOL,      /* the sum over the voxels; for gradients only */
    RFNN_OP_MOMENTS,   /* each element's mean over the voxels, then each one's variance */
    RFNN_OP_PEAK,      /* each element's largest value; it has no gradient */
    /* a, interpolated between its voxels' centres at each point's position b, from 0 to 1. Only
     * a has a gradient. */
    RFNN_OP_SAMPLE,
    RFNN_OP_SPLAT, /* each point's a, shared among the voxels around its position b */
    RFNN_OP_COUNT
} rfnn_op;

/* Its rows run z fastest, as in ONNX. All counts are 0 for a value that has no grid. */
typedef struct rfnn_grid {
    int counts[3];
} rfnn_grid;

static inline size_t rfnn_grid_voxels(rfnn_grid grid) {
    return (size_t)grid.counts[0] * grid.counts[1] * grid.counts[2];
}

static inline bool rfnn_same_grid(rfnn_grid a, rfnn_grid b) {
    return a.counts[0] == b.counts[0] && a.counts[1] == b.counts[1] && a.counts[2] == b.counts[2];
}

/* Numbers that do not vary while a graph runs: constants, and parameters that training changes. */
typedef struct rfnn_tensor {
    const char *name; /* a parameter's name in checkpoints; NULL for a constant */
    int rank;         /* 1: [columns], with one row. 2: [rows, columns], row-major */
    int rows, columns;
    float *data;    /* a constant's values, or a parameter's initial ones */
    size_t offset;  /* of a parameter in the flat array of all weights, and of all gradients */
    bool is_table;  /* its rows are looked up, not multiplied, so most have no gradient in a step */
    bool is_frozen; /* a parameter that gets no gradient, and that no optimiser moves */
} rfnn_tensor;

/* Whether a tensor holds the weights of a dense layer or a filter. */
static inline bool rfnn_is_matrix(const rfnn_tensor *tensor) {
    return tensor->rank == 2 && !tensor->is_table;
}

/* Adjacent columns of a tensor. A layer on concatenated inputs splits into several of these. */
typedef struct rfnn_matrix {
    rfnn_tensor_id tensor;
    int first_column, columns;
    bool transposed;
} rfnn_matrix;

typedef struct rfnn_node {
    rfnn_op op;
    int width;
    rfnn_rate rate;
    int input_count;
    const rfnn_value *inputs;
    rfnn_matrix matrix; /* of the operators that read a tensor or add to its gradient */
    const int *indices; /* GATHER: [width]. SCATTER: [the input's width] */
    int group;          /* SUM, SOFTMAX, CONVOLVE, CORRELATE */
    float epsilon;      /* NORMALIZE */
    int port;           /* INPUT: its place among the graph's inputs */
    rfnn_grid grid;     /* stated for INPUT, VOXEL, WINDOW and SPLAT; otherwise it follows */
    int offset[3];      /* WINDOW */
} rfnn_node;

/* Whether `indices` are first, first + 1, and so on. */
static inline bool rfnn_are_consecutive(const int *indices, int count, int first) {
    for (int i = 0; i < count; i++)
        if (indices[i] != first + i)
            return false;
    return true;
}

/* The size for one beam of a value that does not vary by point. */
static inline size_t rfnn_stored_floats(const rfnn_node *node) {
    return RFNN_MAX(rfnn_grid_voxels(node->grid), 1) * node->width;
}

typedef struct rfnn_port {
    const char *name;
    rfnn_value value;
    bool per_point; /* its buffer has a row for each point, rather than for each beam */
} rfnn_port;

typedef struct rfnn_graph {
    rfnn_arena *arena;
    rfnn_error error; /* the first failure */
    rfnn_node *nodes; /* [node_count]; node 0 stands for "no value". Moves as nodes are added */
    int node_count;
    rfnn_tensor *tensors; /* [tensor_count]; tensor 0 is unused */
    int tensor_count;
    size_t weight_count; /* floats in all parameters */
    rfnn_port inputs[RFNN_MAX_PORTS], outputs[RFNN_MAX_PORTS];
    int input_count, output_count;
    size_t node_capacity, tensor_capacity, total_width;
} rfnn_graph;

/* The graph and all that is added to it live in `arena`. NULL when memory runs out. */
rfnn_graph *rfnn_graph_new(rfnn_arena *arena);
bool rfnn_graph_check(const rfnn_graph *graph, rfnn_error *error);

/* Records a failure unless there is one already, and returns 0. */
rfnn_value rfnn_graph_fail(rfnn_graph *graph, rfnn_status status, const char *format, ...)
    RFNN_PRINTF(3);

/* Memory in the graph's arena; NULL, with the failure recorded, when there is none. */
void *rfnn_graph_allocate(rfnn_graph *graph, size_t count, size_t item_bytes);

static inline int rfnn_width(const rfnn_graph *graph, rfnn_value value) {
    return graph->nodes[value].width;
}

/* Ports. Names are copied. */
rfnn_value rfnn_input(rfnn_graph *graph, const char *name, int width, rfnn_rate rate);
rfnn_value rfnn_graph_add_input(rfnn_graph *graph, const char *name, rfnn_node like);
void rfnn_output(rfnn_graph *graph, const char *name, rfnn_value value, bool per_point);
int rfnn_find_port(const rfnn_port *ports, int count, const char *name); /* -1 if absent */

/* Adds a tensor of zeros for the caller to fill: a parameter if it has a name, else a constant.
 * With `rows` 0 it has rank 1. */
rfnn_tensor_id rfnn_tensor_new(rfnn_graph *graph, const char *name, int rows, int columns);

/* The same for a tensor to look up in, which may have up to RFNN_MAX_ROWS. */
rfnn_tensor_id rfnn_table_new(rfnn_graph *graph, const char *name, int rows, int columns);

/* The current values of a tensor. `weights` is the flat array, or NULL for the initial values. */
const float *rfnn_tensor_values(const rfnn_tensor *tensor, const float *weights);

/* Fills `weights` [weight_count] with the initial values of all parameters. */
void rfnn_graph_initial_weights(const rfnn_graph *graph, float *weights);

/* Whether an operator gives one result for all of a beam's points. */
static inline bool rfnn_sums_points(rfnn_op op) {
    return op == RFNN_OP_TOTAL || op == RFNN_OP_SPLAT;
}

/* Adds any node: checks it, and sets its rate and, but for GATHER and SCATTER, its width. The
 * arrays it points to are copied. The functions below are shorthands for it. */
rfnn_value rfnn_graph_add(rfnn_graph *graph, rfnn_node node);

rfnn_value rfnn_tensor_row(rfnn_graph *graph, rfnn_tensor_id tensor);
rfnn_value rfnn_constant(rfnn_graph *graph, const float *values, int width);
rfnn_value rfnn_scalar(rfnn_graph *graph, float value);
rfnn_value rfnn_unary(rfnn_graph *graph, rfnn_op op, rfnn_value x);
rfnn_value rfnn_binary(rfnn_graph *graph, rfnn_op op, rfnn_value a, rfnn_value b);
rfnn_value rfnn_add(rfnn_graph *graph, rfnn_value a, rfnn_value b);
rfnn_value rfnn_sub(rfnn_graph *graph, rfnn_value a, rfnn_value b);
rfnn_value rfnn_mul(rfnn_graph *graph, rfnn_value a, rfnn_value b);
rfnn_value rfnn_div(rfnn_graph *graph, rfnn_value a, rfnn_value b);
rfnn_value rfnn_scale(rfnn_graph *graph, rfnn_value x, float factor);
rfnn_value rfnn_shift(rfnn_graph *graph, rfnn_value x, float offset);
rfnn_value rfnn_at_least(rfnn_graph *graph, rfnn_value x, float floor);
rfnn_value rfnn_clamp(rfnn_graph *graph, rfnn_value x, float low, float high);
rfnn_value rfnn_detach(rfnn_graph *graph, rfnn_value x); /* x, with no gradient */
rfnn_value rfnn_select(rfnn_graph *graph, rfnn_value condition, rfnn_value yes, rfnn_value no);
rfnn_value rfnn_gather(rfnn_graph *graph, rfnn_value x, const int *indices, int width);
rfnn_value rfnn_slice(rfnn_graph *graph, rfnn_value x, int first, int width);
rfnn_value rfnn_repeat(rfnn_graph *graph, rfnn_value x, int times); /* a, a, b, b, ... */
rfnn_value rfnn_concat(rfnn_graph *graph, const rfnn_value *parts, int count);
rfnn_value rfnn_sum_groups(rfnn_graph *graph, rfnn_value x, int group);
rfnn_value rfnn_sum(rfnn_graph *graph, rfnn_value x);
rfnn_value rfnn_softmax(rfnn_graph *graph, rfnn_value x, int group);
rfnn_value rfnn_normalize(rfnn_graph *graph, rfnn_value x, float epsilon);
rfnn_value rfnn_lookup(rfnn_graph *graph, rfnn_tensor_id table, rfnn_value rows);

/* weight [out, in] times x, plus `addend` [out] unless that is 0. */
rfnn_value rfnn_linear(rfnn_graph *graph, rfnn_tensor_id weight, rfnn_value x, rfnn_value addend);
rfnn_value rfnn_matmul(rfnn_graph *graph, rfnn_matrix matrix, rfnn_value x, rfnn_value addend);

#define RFNN_CONCAT(graph, ...)                                                                    \
    rfnn_concat(graph, (rfnn_value[]){__VA_ARGS__},                                                \
                (int)(sizeof((rfnn_value[]){__VA_ARGS__}) / sizeof(rfnn_value)))
