#include "graph/stages.h"

#include "graph/operator.h"

rfnn_usage *rfnn_graph_usage(const rfnn_graph *graph, rfnn_arena *arena) {
    rfnn_usage *usage = RFNN_NEW(arena, rfnn_usage, graph->node_count);
    if (!usage)
        return NULL;
    for (int p = 0; p < graph->output_count; p++) {
        usage[graph->outputs[p].value].needed_by |= (rfnn_results)1 << p;
        usage[graph->outputs[p].value].readers++;
    }
    for (rfnn_value v = graph->node_count - 1; v > 0; v--) {
        const rfnn_node *node = &graph->nodes[v];
        if (rfnn_is_sink(node->op))
            usage[v].needed_by = RFNN_RESULT_GRADIENT;
        for (int i = 0; usage[v].needed_by && i < node->input_count; i++) {
            usage[node->inputs[i]].needed_by |= usage[v].needed_by;
            usage[node->inputs[i]].readers++;
        }
    }
    return usage;
}

bool rfnn_graph_has_gradient(const rfnn_graph *graph) {
    for (rfnn_value v = 1; v < graph->node_count; v++)
        if (rfnn_is_sink(graph->nodes[v].op))
            return true;
    return false;
}
