/* Small neural networks for any purpose (docs/guide/modules.md). A module maps a row of `inputs`
 * floats to a row of `outputs` floats, and holds its weights. It never changes, so any number of
 * threads may use one. builder.h makes modules of your own, and network.h runs and trains them. */
#ifndef RFNN_MODULE_H
#define RFNN_MODULE_H

#include "rfnn/base.h"

RFNN_BEGIN_DECLS

#define RFNN_MAX_LOSS_COMPONENTS 128
#define RFNN_MAX_NAME 64 /* bytes in a name that you give to a module or a parameter */

typedef struct rfnn_module rfnn_module;

typedef struct rfnn_module_options {
    const char *name;         /* for messages; by default its kind, such as "mlp" */
    uint64_t seed;            /* with the name, it decides the initial weights */
    rfnn_allocator allocator; /* for the module, and for every network made of it */
    void *reserved[8];
} rfnn_module_options;

/* A matrix has a row for each output. A vector is one row; a table has a row for each entry. */
typedef struct rfnn_parameter_info {
    const char *name;
    int rows, columns;
    size_t offset; /* of its first float, in row-major and in column-major weights */
    bool frozen;
} rfnn_parameter_info;

typedef struct rfnn_module_info {
    const char *name;
    int inputs, outputs;
    /* 0 unless it is a loss. A loss takes a prediction of `inputs` floats and a target of `targets`
     * floats, and its outputs are components, whose sum training makes small. */
    int targets;
    size_t weight_count;
    const rfnn_parameter_info *parameters; /* [parameter_count] */
    size_t parameter_count;
    size_t optimiser_steps; /* of a checkpoint: the updates behind Adam's moments; otherwise 0 */
} rfnn_module_info;

/* The module's shape and parameters, valid until it is closed. */
const rfnn_module_info *rfnn_module_get_info(const rfnn_module *module);

/* Close the module's networks first. Accepts NULL. */
void rfnn_module_close(rfnn_module *module);

typedef enum rfnn_activation {
    RFNN_ACTIVATION_NONE,
    RFNN_ACTIVATION_RELU,
    RFNN_ACTIVATION_LEAKY_RELU, /* of slope 0.01 below zero */
    RFNN_ACTIVATION_SIGMOID,
    RFNN_ACTIVATION_TANH,
    RFNN_ACTIVATION_SILU, /* x * sigmoid(x), or swish */
    RFNN_ACTIVATION_GELU, /* its tanh form */
    RFNN_ACTIVATION_SOFTPLUS,
    RFNN_ACTIVATION_EXP,
    RFNN_ACTIVATION_SINE,
    RFNN_ACTIVATION_COUNT
} rfnn_activation;

typedef struct rfnn_mlp_shape {
    int inputs, outputs;
    int hidden_layers, hidden_width; /* with no hidden layer, it is one dense layer */
    rfnn_activation activation;      /* after each hidden layer, which needs one */
    rfnn_activation output_activation;
} rfnn_mlp_shape;

/* A multilayer perceptron. Its parameters are "0.weight", "0.bias", "1.weight" and so on. */
bool rfnn_module_mlp(const rfnn_mlp_shape *shape, const rfnn_module_options *options,
                     rfnn_module **module, rfnn_error *error);

/* The frequency encoder: for each input x, and for each k below `octaves` (1 to 24), the sine and
 * then the cosine of 2^k * pi * x. It has 2 * inputs * octaves outputs, and no parameters. */
bool rfnn_module_frequency(int inputs, int octaves, const rfnn_module_options *options,
                           rfnn_module **module, rfnn_error *error);

typedef struct rfnn_hash_encoding {
    int inputs;             /* 1 to 3, each from 0 to 1; others are clamped */
    int levels;             /* by default 16; at most 32 */
    int features_per_level; /* by default 2 */
    int base_resolution;    /* cells across the coarsest level; by default 16 */
    float level_scale;      /* from each level's resolution to the next; by default 2 */
    int log2_rows;          /* a level of more cells than this shares its rows; by default 19 */
} rfnn_hash_encoding;

/* The multiresolution hash grid of Müller et al. (2022). It has levels * features_per_level
 * outputs, interpolated in its one parameter, "table". */
bool rfnn_module_hash_grid(const rfnn_hash_encoding *encoding, const rfnn_module_options *options,
                           rfnn_module **module, rfnn_error *error);

/* Feeds each of parts[count] to the next; their widths must meet. The chain copies them, weights
 * and all, and puts "<index>." before the names of their parameters. */
bool rfnn_module_chain(const rfnn_module *const *parts, size_t count,
                       const rfnn_module_options *options, rfnn_module **module, rfnn_error *error);

/* A copy in which training leaves some parameters as they are or, with `frozen` false, moves them
 * again. Gradients still pass through them. `part` is a parameter's name, or what comes before a
 * dot in it, such as "0" for a chain's first part; NULL means all. The copy is no checkpoint. */
bool rfnn_module_freeze(const rfnn_module *module, const char *part, bool frozen,
                        rfnn_module **copy, rfnn_error *error);

/* Of a prediction p and its target t. */
typedef enum rfnn_loss_kind {
    RFNN_LOSS_L2,          /* (p - t)^2 */
    RFNN_LOSS_L1,          /* |p - t| */
    RFNN_LOSS_HUBER,       /* (p - t)^2 / 2 up to |p - t| = 1, then |p - t| - 1/2 */
    RFNN_LOSS_RELATIVE_L2, /* (p - t)^2 / (p^2 + 0.01), with no gradient through the divisor */
    RFNN_LOSS_LOGISTIC,    /* the cross-entropy of sigmoid(p) against a t from 0 to 1 */
    RFNN_LOSS_KIND_COUNT
} rfnn_loss_kind;

/* The mean of that term over `width` outputs. Each output's share of the mean is a component;
 * past RFNN_MAX_LOSS_COMPONENTS outputs, the mean is the only one. */
bool rfnn_module_loss(rfnn_loss_kind kind, int width, const rfnn_module_options *options,
                      rfnn_module **module, rfnn_error *error);

/* Writes the operators, the row-major weights and a checkpoint's moments, in a form that every
 * machine and back end reads. The second stores the size in `*size`, and with `bytes` NULL does no
 * more. */
bool rfnn_module_save(const rfnn_module *module, const char *path, rfnn_error *error);
bool rfnn_module_save_memory(const rfnn_module *module, void *bytes, size_t capacity, size_t *size,
                             rfnn_error *error);

/* Reads a saved module, which can be run, chained and trained further. It refers to neither file
 * nor bytes afterwards. A name in the options replaces the saved one. */
bool rfnn_module_open(const char *path, const rfnn_module_options *options, rfnn_module **module,
                      rfnn_error *error);
bool rfnn_module_open_memory(const void *bytes, size_t size, const rfnn_module_options *options,
                             rfnn_module **module, rfnn_error *error);

/* Writes an ONNX model for other runtimes, from "input" [n, inputs] to "output" [n, outputs]. */
bool rfnn_module_export_onnx(const rfnn_module *module, const char *path, rfnn_error *error);

RFNN_END_DECLS
#endif
