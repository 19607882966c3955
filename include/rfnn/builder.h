/* Modules and losses of your own, composed from operators (docs/guide/modules.md). You write only
 * the forward pass of one sample; its gradient and its kernels follow from that.
 *
 * No operator needs a check. After a mistake they all give an empty term, and rfnn_module_build
 * reports the first one. */
#ifndef RFNN_BUILDER_H
#define RFNN_BUILDER_H

#include "rfnn/module.h"

RFNN_BEGIN_DECLS

/* Both are valid only during the call of `forward` that they are for. */
typedef struct rfnn_builder rfnn_builder;
typedef struct rfnn_term {
    int id;
} rfnn_term; /* a row of floats */

typedef struct rfnn_module_recipe {
    int inputs, outputs, targets; /* as in rfnn_module_info */
    /* Called once. It returns a term of width `outputs`. `target` is empty but for a loss. */
    rfnn_term (*forward)(rfnn_builder *builder, rfnn_term input, rfnn_term target, void *user);
    void *user;
} rfnn_module_recipe;

/* Makes the module that the recipe describes, and checks the stated widths. */
bool rfnn_module_build(const rfnn_module_recipe *recipe, const rfnn_module_options *options,
                       rfnn_module **module, rfnn_error *error);

/* 0 for an empty term. */
int rfnn_term_width(const rfnn_builder *builder, rfnn_term x);

/* Fixed numbers; values[width] are copied. */
rfnn_term rfnn_term_scalar(rfnn_builder *builder, float value);
rfnn_term rfnn_term_constant(rfnn_builder *builder, const float *values, int width);

/* Numbers that training moves. They start as initial[width], or as zeros if that is NULL. Here and
 * below, no two parameters may get the same name. */
rfnn_term rfnn_term_parameter(rfnn_builder *builder, const char *name, const float *initial,
                              int width);

/* activation(W x + b), with the parameters "<name>.weight" and "<name>.bias". W starts at random,
 * in a range that suits the activation, and b at zero. */
rfnn_term rfnn_term_dense(rfnn_builder *builder, const char *name, rfnn_term x, int width,
                          rfnn_activation activation);

/* x at zero mean and unit variance, times "<name>.weight", plus "<name>.bias". */
rfnn_term rfnn_term_layer_norm(rfnn_builder *builder, const char *name, rfnn_term x);

/* A copy of `module` on x, with "<name>." before the names of its parameters. */
rfnn_term rfnn_term_module(rfnn_builder *builder, const char *name, const rfnn_module *module,
                           rfnn_term x);

/* Shares weights: gives what `y` would be with `other` in place of `x`, a term that y is made from.
 * The layers and modules between the two are applied again, with the same parameters. */
rfnn_term rfnn_term_reuse(rfnn_builder *builder, rfnn_term y, rfnn_term x, rfnn_term other);

typedef enum rfnn_unary_op {
    RFNN_UNARY_NEGATE,
    RFNN_UNARY_ABS,
    RFNN_UNARY_SIGN,
    RFNN_UNARY_SQRT,
    RFNN_UNARY_EXP,
    RFNN_UNARY_LOG,
    RFNN_UNARY_SIN,
    RFNN_UNARY_COS,
    RFNN_UNARY_COUNT
} rfnn_unary_op;

typedef enum rfnn_binary_op {
    RFNN_BINARY_ADD,
    RFNN_BINARY_SUBTRACT,
    RFNN_BINARY_MULTIPLY,
    RFNN_BINARY_DIVIDE,
    RFNN_BINARY_MIN,
    RFNN_BINARY_MAX,
    RFNN_BINARY_LESS, /* comparisons give 1 or 0 */
    RFNN_BINARY_EQUAL,
    RFNN_BINARY_COUNT
} rfnn_binary_op;

/* Element by element. Operands have one width, except that one of width 1 serves every element. */
rfnn_term rfnn_term_unary(rfnn_builder *builder, rfnn_unary_op op, rfnn_term x);
rfnn_term rfnn_term_binary(rfnn_builder *builder, rfnn_binary_op op, rfnn_term a, rfnn_term b);
rfnn_term rfnn_term_activate(rfnn_builder *builder, rfnn_activation activation, rfnn_term x);

/* `yes` where the condition is not 0, else `no`. */
rfnn_term rfnn_term_select(rfnn_builder *builder, rfnn_term condition, rfnn_term yes, rfnn_term no);

/* x, through which no gradient passes. A parameter that no gradient reaches does not decay. */
rfnn_term rfnn_term_detach(rfnn_builder *builder, rfnn_term x);

/* `width` elements of x: those from `first` on, or those at indices[width]. */
rfnn_term rfnn_term_slice(rfnn_builder *builder, rfnn_term x, int first, int width);
rfnn_term rfnn_term_gather(rfnn_builder *builder, rfnn_term x, const int *indices, int width);

/* parts[count], one after the other. */
rfnn_term rfnn_term_concat(rfnn_builder *builder, const rfnn_term *parts, int count);

/* The sum of, or the softmax over, each `group` adjacent elements; 0 means all of them. */
rfnn_term rfnn_term_sum(rfnn_builder *builder, rfnn_term x, int group);
rfnn_term rfnn_term_softmax(rfnn_builder *builder, rfnn_term x, int group);

RFNN_END_DECLS
#endif
