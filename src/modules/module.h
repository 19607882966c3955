/* A module is a graph with per-point ports, whose parameters' initial values are its weights. */
#pragma once

#include "layers/layers.h"
#include "rfnn/builder.h"

struct rfnn_module {
    rfnn_arena arena;
    rfnn_graph *graph; /* inputs: "input", and for a loss "target". Output: "output" */
    rfnn_module_info info;
    const float *moments; /* of a checkpoint: Adam's first and second, [2][weight_count] */
};

struct rfnn_builder {
    rfnn_net net;
    rfnn_value input, target;
    rfnn_module *module; /* the one that is being made */
};

typedef struct rfnn_module_plan {
    const char *kind; /* the default name */
    int inputs, targets;
    /* Adds the module's nodes, and returns its output. */
    rfnn_value (*compose)(rfnn_builder *builder, const void *context);
    const void *context;
} rfnn_module_plan;

/* Records a caller's mistake in the graph, and gives 0. */
#define RFNN_MISTAKE(graph, ...) rfnn_graph_fail(graph, RFNN_ERROR_ARGUMENT, __VA_ARGS__)

/* module.c: every module is made by this. Messages begin with its name. */
bool rfnn_module_make(rfnn_module_plan plan, const rfnn_module_options *options,
                      rfnn_module **module, rfnn_error *error);

/* Adds a copy of the module to `graph`, on `inputs` of its ports' widths. Its parameters keep their
 * order and get `prefix` before their names; with NULL they become constants. */
rfnn_value rfnn_module_splice(const rfnn_module *module, const char *prefix,
                              const rfnn_value *inputs, rfnn_graph *graph);

/* What training has made of a module, as arrays of [weight_count]. The moments count only if there
 * are steps. */
typedef struct rfnn_module_state {
    const float *weights, *first_moment, *second_moment;
    size_t steps;
} rfnn_module_state;

/* A copy of the module with that state, or with its own weights if the state has none. */
bool rfnn_module_copy(const rfnn_module *module, rfnn_module_state state, rfnn_module **copy,
                      rfnn_error *error);

/* A copy with all that the module has, a checkpoint's moments too. */
bool rfnn_module_clone(const rfnn_module *module, rfnn_allocator allocator, rfnn_module **copy,
                       rfnn_error *error);

/* The module's tensors, with those frozen too that `differentiated` gives no gradient. That graph's
 * first tensors are the module's. NULL when memory runs out. */
const rfnn_graph *rfnn_module_trained_tensors(const rfnn_module *module,
                                              const rfnn_graph *differentiated, rfnn_arena *arena);

/* Checks that `loss` is one, and takes the module's outputs. */
bool rfnn_module_check_loss(const rfnn_module *module, const rfnn_module *loss, rfnn_error *error);

/* activations.c */
rfnn_value rfnn_activate(rfnn_graph *graph, rfnn_activation activation, rfnn_value x);
rfnn_value rfnn_activated_dense(const rfnn_net *net, const char *name, rfnn_value x, int width,
                                rfnn_activation activation);
