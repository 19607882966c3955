/* The public builder. It checks what a caller can get wrong, and then calls the graph's own. */
#include "modules/module.h"

#include <string.h>

#define MISTAKE(builder, ...) RFNN_MISTAKE((builder)->net.graph, __VA_ARGS__)

static rfnn_term term(rfnn_value value) {
    return (rfnn_term){value};
}

int rfnn_term_width(const rfnn_builder *builder, rfnn_term x) {
    const rfnn_graph *graph = builder->net.graph;
    return x.id > 0 && x.id < graph->node_count ? rfnn_width(graph, x.id) : 0;
}

static rfnn_value value_of(rfnn_builder *builder, rfnn_term x) {
    return rfnn_term_width(builder, x) ? x.id
                                       : MISTAKE(builder, "a term is empty or of another module");
}

static const char *name_of(rfnn_builder *builder, const char *name) {
    if (name && *name && strlen(name) <= RFNN_MAX_NAME)
        return name;
    MISTAKE(builder, "a name has 1 to %d bytes", RFNN_MAX_NAME);
    return "";
}

static bool is_width(rfnn_builder *builder, int width) {
    return (width >= 1 && width <= RFNN_MAX_WIDTH) ||
           MISTAKE(builder, "a width must be from 1 to %d, not %d", RFNN_MAX_WIDTH, width);
}

static bool is_array(rfnn_builder *builder, const void *items, int count) {
    return is_width(builder, count) && (items || MISTAKE(builder, "an array is NULL"));
}

static bool widths_agree(rfnn_builder *builder, rfnn_term a, rfnn_term b) {
    const int first = rfnn_term_width(builder, a), second = rfnn_term_width(builder, b);
    return value_of(builder, a) && value_of(builder, b) &&
           (first == second || first == 1 || second == 1 ||
            MISTAKE(builder, "operands of widths %d and %d cannot be combined element by element",
                    first, second));
}

static const char *repeated_name(const rfnn_graph *graph) {
    for (int t = 1; t < graph->tensor_count; t++)
        for (int before = 1; graph->tensors[t].name && before < t; before++)
            if (graph->tensors[before].name &&
                strcmp(graph->tensors[before].name, graph->tensors[t].name) == 0)
                return graph->tensors[t].name;
    return NULL;
}

static rfnn_value compose_recipe(rfnn_builder *builder, const void *context) {
    const rfnn_module_recipe *recipe = context;
    if (!recipe->forward)
        return MISTAKE(builder, "the recipe has no `forward`");
    const rfnn_term output =
        recipe->forward(builder, term(builder->input), term(builder->target), recipe->user);
    const char *repeated = repeated_name(builder->net.graph);
    if (repeated)
        return MISTAKE(builder,
                       "two parameters are named \"%s\"; to share one, use rfnn_term_reuse",
                       repeated);
    if (value_of(builder, output) && rfnn_term_width(builder, output) != recipe->outputs)
        return MISTAKE(builder, "the recipe states %d outputs, but `forward` gives %d",
                       recipe->outputs, rfnn_term_width(builder, output));
    return value_of(builder, output);
}

bool rfnn_module_build(const rfnn_module_recipe *recipe, const rfnn_module_options *options,
                       rfnn_module **module, rfnn_error *error) {
    const rfnn_module_plan plan = {"custom", recipe->inputs, recipe->targets, compose_recipe,
                                   recipe};
    return rfnn_module_make(plan, options, module, error);
}

rfnn_term rfnn_term_scalar(rfnn_builder *builder, float value) {
    return term(rfnn_scalar(builder->net.graph, value));
}

rfnn_term rfnn_term_constant(rfnn_builder *builder, const float *values, int width) {
    return term(is_array(builder, values, width) ? rfnn_constant(builder->net.graph, values, width)
                                                 : 0);
}

rfnn_term rfnn_term_parameter(rfnn_builder *builder, const char *name, const float *initial,
                              int width) {
    name = name_of(builder, name);
    return term(is_width(builder, width) ? rfnn_parameter(&builder->net, name, initial, width) : 0);
}

rfnn_term rfnn_term_dense(rfnn_builder *builder, const char *name, rfnn_term x, int width,
                          rfnn_activation activation) {
    name = name_of(builder, name);
    return term(rfnn_activated_dense(&builder->net, name, value_of(builder, x), width, activation));
}

rfnn_term rfnn_term_layer_norm(rfnn_builder *builder, const char *name, rfnn_term x) {
    name = name_of(builder, name);
    return term(rfnn_layer_norm(&builder->net, name, value_of(builder, x)));
}

rfnn_term rfnn_term_module(rfnn_builder *builder, const char *name, const rfnn_module *module,
                           rfnn_term x) {
    if (!*name_of(builder, name) || !value_of(builder, x))
        return term(0);
    if (!module || module->info.targets)
        return term(MISTAKE(builder, "the module for \"%s\" is NULL or a loss", name));
    if (module->info.inputs != rfnn_term_width(builder, x))
        return term(MISTAKE(builder, "\"%s\" has %d inputs, but the term for it has width %d", name,
                            module->info.inputs, rfnn_term_width(builder, x)));
    const char *prefix = rfnn_name(&builder->net, "%s.", name);
    return term(rfnn_module_splice(module, prefix, &x.id, builder->net.graph));
}

/* Adds the node again, on its inputs' replacements. Gives 0 if none of them has one. */
static rfnn_value with_replacements(rfnn_graph *graph, rfnn_node node,
                                    const rfnn_value *replacements) {
    rfnn_value *operands = NULL;
    for (int i = 0; i < node.input_count; i++) {
        if (!replacements[node.inputs[i]])
            continue;
        if (!operands && !(operands = rfnn_arena_copy(graph->arena, node.inputs, node.input_count,
                                                      sizeof *operands)))
            return rfnn_graph_fail(graph, RFNN_ERROR_MEMORY, "out of memory");
        operands[i] = replacements[node.inputs[i]];
    }
    node.inputs = operands;
    return operands ? rfnn_graph_add(graph, node) : 0;
}

rfnn_term rfnn_term_reuse(rfnn_builder *builder, rfnn_term y, rfnn_term x, rfnn_term other) {
    rfnn_graph *graph = builder->net.graph;
    if (!value_of(builder, y) || !value_of(builder, x) || !value_of(builder, other))
        return term(0);
    if (rfnn_width(graph, x.id) != rfnn_width(graph, other.id))
        return term(MISTAKE(builder, "a term of width %d cannot stand in for one of width %d",
                            rfnn_width(graph, other.id), rfnn_width(graph, x.id)));
    rfnn_arena scratch = {.allocator = graph->arena->allocator};
    bool *leads_to_y = RFNN_NEW(&scratch, bool, graph->node_count);
    rfnn_value *replacements = RFNN_NEW(&scratch, rfnn_value, graph->node_count), result = 0;
    if (leads_to_y && replacements) {
        leads_to_y[y.id] = true;
        for (rfnn_value v = y.id; v > x.id; v--)
            for (int i = 0; leads_to_y[v] && i < graph->nodes[v].input_count; i++)
                leads_to_y[graph->nodes[v].inputs[i]] = true;
        replacements[x.id] = other.id;
        for (rfnn_value v = x.id + 1; v <= y.id; v++)
            if (leads_to_y[v])
                replacements[v] = with_replacements(graph, graph->nodes[v], replacements);
        result = replacements[y.id];
    } else {
        rfnn_graph_fail(graph, RFNN_ERROR_MEMORY, "out of memory");
    }
    rfnn_arena_release(&scratch);
    return term(result ? result : MISTAKE(builder, "the term to reuse is not made from `x`"));
}

rfnn_term rfnn_term_unary(rfnn_builder *builder, rfnn_unary_op op, rfnn_term x) {
    static const rfnn_op ops[RFNN_UNARY_COUNT] = {RFNN_OP_NEG,  RFNN_OP_ABS, RFNN_OP_SIGN,
                                                  RFNN_OP_SQRT, RFNN_OP_EXP, RFNN_OP_LOG,
                                                  RFNN_OP_SIN,  RFNN_OP_COS};
    if ((unsigned)op >= RFNN_UNARY_COUNT)
        return term(MISTAKE(builder, "there is no unary operator %d", (int)op));
    return term(rfnn_unary(builder->net.graph, ops[op], value_of(builder, x)));
}

rfnn_term rfnn_term_binary(rfnn_builder *builder, rfnn_binary_op op, rfnn_term a, rfnn_term b) {
    static const rfnn_op ops[RFNN_BINARY_COUNT] = {RFNN_OP_ADD,  RFNN_OP_SUB,  RFNN_OP_MUL,
                                                   RFNN_OP_DIV,  RFNN_OP_MIN,  RFNN_OP_MAX,
                                                   RFNN_OP_LESS, RFNN_OP_EQUAL};
    if ((unsigned)op >= RFNN_BINARY_COUNT)
        return term(MISTAKE(builder, "there is no binary operator %d", (int)op));
    return term(widths_agree(builder, a, b) ? rfnn_binary(builder->net.graph, ops[op], a.id, b.id)
                                            : 0);
}

rfnn_term rfnn_term_activate(rfnn_builder *builder, rfnn_activation activation, rfnn_term x) {
    return term(rfnn_activate(builder->net.graph, activation, value_of(builder, x)));
}

rfnn_term rfnn_term_select(rfnn_builder *builder, rfnn_term condition, rfnn_term yes,
                           rfnn_term no) {
    if (!widths_agree(builder, yes, no) || !widths_agree(builder, condition, yes) ||
        !widths_agree(builder, condition, no))
        return term(0);
    return term(rfnn_select(builder->net.graph, condition.id, yes.id, no.id));
}

rfnn_term rfnn_term_detach(rfnn_builder *builder, rfnn_term x) {
    return term(rfnn_detach(builder->net.graph, value_of(builder, x)));
}

rfnn_term rfnn_term_slice(rfnn_builder *builder, rfnn_term x, int first, int width) {
    if (!value_of(builder, x) || !is_width(builder, width))
        return term(0);
    if (first < 0 || first > rfnn_term_width(builder, x) - width)
        return term(MISTAKE(builder, "%d elements from %d do not lie in a term of width %d", width,
                            first, rfnn_term_width(builder, x)));
    return term(rfnn_slice(builder->net.graph, x.id, first, width));
}

rfnn_term rfnn_term_gather(rfnn_builder *builder, rfnn_term x, const int *indices, int width) {
    if (!value_of(builder, x) || !is_array(builder, indices, width))
        return term(0);
    for (int i = 0; i < width; i++)
        if (indices[i] < 0 || indices[i] >= rfnn_term_width(builder, x))
            return term(MISTAKE(builder, "index %d does not lie in a term of width %d", indices[i],
                                rfnn_term_width(builder, x)));
    return term(rfnn_gather(builder->net.graph, x.id, indices, width));
}

rfnn_term rfnn_term_concat(rfnn_builder *builder, const rfnn_term *parts, int count) {
    if (!is_array(builder, parts, count))
        return term(0);
    rfnn_value *values = rfnn_graph_allocate(builder->net.graph, count, sizeof *values);
    for (int i = 0; values && i < count; i++)
        values[i] = value_of(builder, parts[i]);
    return term(rfnn_concat(builder->net.graph, values, count));
}

static rfnn_term in_groups(rfnn_builder *builder, rfnn_op op, rfnn_term x, int group) {
    const int width = rfnn_term_width(builder, x);
    if (!value_of(builder, x))
        return term(0);
    if (group < 0 || (group && width % group))
        return term(MISTAKE(builder, "a term of width %d has no whole groups of %d", width, group));
    const rfnn_node node = {
        .op = op, .inputs = &x.id, .input_count = 1, .group = group ? group : width};
    return term(rfnn_graph_add(builder->net.graph, node));
}

rfnn_term rfnn_term_sum(rfnn_builder *builder, rfnn_term x, int group) {
    return in_groups(builder, RFNN_OP_SUM, x, group);
}

rfnn_term rfnn_term_softmax(rfnn_builder *builder, rfnn_term x, int group) {
    return in_groups(builder, RFNN_OP_SOFTMAX, x, group);
}
