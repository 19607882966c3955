/* Reverse-mode differentiation, from graph to graph: a back end sees only more nodes.
 *
 * A value with a row for each point or voxel has such a gradient too. Any other value's gradient
 * has one row for each beam, so the terms that come from a reader with more rows are summed. */
#include "graph/copy.h"
#include "graph/operator.h"

/* `term` comes from the node `reader`, and is for its input `value`. */
static rfnn_value sum_to_rate(rfnn_graph *graph, rfnn_value term, const rfnn_node *reader,
                              rfnn_value value) {
    if (graph->nodes[value].rate & RFNN_RATE_ROWS)
        return term;
    if (rfnn_stage_of(reader) == RFNN_STAGE_POINTS)
        return rfnn_unary(graph, RFNN_OP_TOTAL, term);
    return reader->rate & RFNN_RATE_VOXEL ? rfnn_unary(graph, RFNN_OP_POOL, term) : term;
}

static void add_parameter_gradient(rfnn_graph *graph, const rfnn_node *node, rfnn_value dy) {
    const rfnn_value x = node->input_count ? node->inputs[0] : 0;
    rfnn_node sink = {.matrix = node->matrix, .group = node->group, .input_count = x ? 2 : 1};
    sink.matrix.transposed = false;
    bool gradient_first = node->matrix.transposed;
    switch (node->op) {
    case RFNN_OP_LINEAR:
        sink.op = RFNN_OP_OUTER;
        gradient_first = !gradient_first;
        break;
    case RFNN_OP_LOOKUP: sink.op = RFNN_OP_DEPOSIT; break;
    case RFNN_OP_CONVOLVE: sink.op = RFNN_OP_CORRELATE; break;
    default: sink.op = RFNN_OP_ACCUMULATE; gradient_first = true;
    }
    dy = sum_to_rate(graph, dy, node, x);
    const rfnn_value inputs[] = {gradient_first ? dy : x, gradient_first ? x : dy};
    sink.inputs = inputs;
    rfnn_graph_add(graph, sink);
}

static void propagate(rfnn_graph *graph, rfnn_value y, rfnn_value *gradients) {
    rfnn_backward backward = {.graph = graph, .node = graph->nodes[y], .y = y, .dy = gradients[y]};
    const rfnn_node *node = &backward.node;
    const rfnn_tensor *tensor = &graph->tensors[node->matrix.tensor];
    if (tensor->name && !tensor->is_frozen)
        add_parameter_gradient(graph, node, backward.dy);

    const rfnn_operator *op = rfnn_operator_of(node->op);
    for (int i = 0; op->gradient && i < node->input_count; i++) {
        const rfnn_value input = node->inputs[i];
        if (!(graph->nodes[input].rate & RFNN_RATE_WEIGHTS))
            continue;
        backward.input = i;
        rfnn_value term = op->gradient(&backward);
        if (!term)
            continue;
        if (rfnn_width(graph, term) != rfnn_width(graph, input))
            term = rfnn_sum(graph, term);
        term = sum_to_rate(graph, term, node, input);
        gradients[input] = gradients[input] ? rfnn_add(graph, gradients[input], term) : term;
    }
}

static void add_input_gradients(rfnn_graph *graph, const rfnn_value *gradients, rfnn_value last) {
    for (int p = 0; p < graph->input_count; p++) {
        const rfnn_port input = graph->inputs[p];
        if (!(graph->nodes[input.value].rate & RFNN_RATE_WEIGHTS))
            continue;
        rfnn_value found = input.value <= last ? gradients[input.value] : 0;
        if (!found)
            found = rfnn_repeat(graph, rfnn_scalar(graph, 0), rfnn_width(graph, input.value));
        rfnn_output(graph, input.name, found, input.per_point);
    }
}

rfnn_graph *rfnn_graph_differentiate(const rfnn_graph *source, int objective) {
    /* Hoisting first makes the backward pass of per-beam work per-beam as well. */
    rfnn_graph *graph = rfnn_graph_rewrite(source, true);
    if (!rfnn_graph_check(graph, NULL))
        return graph;
    const rfnn_value last = graph->outputs[objective].value;
    if (graph->outputs[objective].per_point || rfnn_width(graph, last) != 1)
        rfnn_graph_fail(graph, RFNN_ERROR_ARGUMENT, "an objective is one number for each beam");
    rfnn_value *gradients = rfnn_graph_allocate(graph, last + 1, sizeof *gradients);
    if (!gradients)
        return graph;
    gradients[last] = rfnn_scalar(graph, 1);
    for (rfnn_value y = last; y > 0; y--)
        if (gradients[y])
            propagate(graph, y, gradients);
    add_input_gradients(graph, gradients, last);
    return rfnn_graph_optimise(graph);
}
