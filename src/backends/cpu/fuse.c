/* Finds each chain of matmul, factor, shift and activation, which one kernel runs in one pass. */
#include "backends/cpu/program.h"

typedef struct chains {
    const rfnn_graph *graph;
    const rfnn_usage *usage;
    rfnn_value (*readers)[2]; /* the first two of each value */
    bool *covered;
    rfnn_cpu_fusion *fusions;
} chains;

/* The `which`-th reader of `value`, if it is an `op` that can share its step. */
static rfnn_value reader(const chains *c, rfnn_value value, int which, rfnn_op op) {
    const rfnn_value next = c->readers[value][which];
    const rfnn_node *from = &c->graph->nodes[value], *to = &c->graph->nodes[next];
    const bool fits = to->op == op && to->width == from->width && !c->covered[next] &&
                      rfnn_stage_of(to) == rfnn_stage_of(from);
    return fits ? next : 0;
}

/* Extends the chain that ends at `*last` by its only reader. Returns the reader's other operand. */
static rfnn_value extend(const chains *c, rfnn_value *last, rfnn_op op) {
    const rfnn_value next = c->usage[*last].readers == 1 ? reader(c, *last, 0, op) : 0;
    if (!next)
        return 0;
    const rfnn_node *node = &c->graph->nodes[next];
    const rfnn_value other = node->inputs[node->input_count == 2 && node->inputs[0] == *last];
    c->covered[next] = true;
    *last = next;
    return other;
}

/* Extends a layer's chain by each `+ column * input` that follows it. */
static void extend_by_beam_columns(const chains *c, rfnn_value *last, rfnn_cpu_fusion *fusion) {
    const rfnn_node *nodes = c->graph->nodes;
    for (int count = 0; count < RFNN_MAX_BEAM_COLUMNS; count++) {
        const rfnn_value sum = c->usage[*last].readers == 1 ? reader(c, *last, 0, RFNN_OP_ADD) : 0;
        const rfnn_value term = sum ? nodes[sum].inputs[nodes[sum].inputs[0] == *last] : 0;
        if (nodes[term].op != RFNN_OP_MUL || c->usage[term].readers != 1 || c->covered[term])
            return;
        const bool input_first = nodes[nodes[term].inputs[0]].width == 1;
        const rfnn_value column = nodes[term].inputs[input_first];
        const rfnn_value input = nodes[term].inputs[!input_first];
        if (nodes[column].width != nodes[sum].width || nodes[input].width != 1 ||
            (nodes[column].rate & (RFNN_RATE_BEAM | RFNN_RATE_POINT)) != RFNN_RATE_BEAM ||
            !(nodes[input].rate & RFNN_RATE_POINT))
            return;
        fusion->beam_columns[count].column = column;
        fusion->beam_columns[count].input = input;
        c->covered[term] = c->covered[sum] = true;
        c->fusions[term] = (rfnn_cpu_fusion){0};
        *last = sum;
    }
}

static void extend_by_activation(const chains *c, rfnn_value *last, rfnn_cpu_fusion *fusion) {
    static const struct {
        rfnn_op op, slope;
    } activations[] = {{RFNN_OP_SILU, RFNN_OP_SILU_SLOPE},
                       {RFNN_OP_SIN, RFNN_OP_COS},
                       {RFNN_OP_RELU, RFNN_OP_NONE}};
    for (size_t i = 0; i < RFNN_COUNT(activations) && !fusion->activation; i++) {
        const rfnn_value active = reader(c, *last, 0, activations[i].op);
        const rfnn_value slope = reader(c, *last, 1, activations[i].slope);
        if (!active || c->usage[*last].readers != (slope ? 2 : 1))
            continue;
        /* A lone beam's kernels give no slopes, and an encoding of it has both sine and cosine. */
        if (slope && activations[i].op == RFNN_OP_SIN &&
            rfnn_stage_of(&c->graph->nodes[slope]) != RFNN_STAGE_POINTS)
            continue;
        c->covered[active] = true;
        c->covered[slope] = slope;
        fusion->activation = activations[i].op;
        fusion->slope = slope;
        *last = active;
    }
}

/* Lets a sum over the points, or within one, take over the product that only it reads. */
static bool fuse_into_sum(const chains *c, rfnn_value product) {
    const rfnn_node *nodes = c->graph->nodes, *node = &nodes[product];
    const rfnn_value sum = c->readers[product][0];
    const rfnn_op op = nodes[sum].op;
    if (node->op != RFNN_OP_MUL || c->usage[product].readers != 1 ||
        (op != RFNN_OP_SUM && op != RFNN_OP_TOTAL && op != RFNN_OP_ACCUMULATE))
        return false;
    for (int i = 0; i < 2; i++) {
        const rfnn_value a = node->inputs[i], b = node->inputs[1 - i];
        if (nodes[a].width == node->width && nodes[a].rate & RFNN_RATE_POINT &&
            (op == RFNN_OP_SUM || nodes[b].rate & RFNN_RATE_POINT)) {
            c->fusions[sum] = (rfnn_cpu_fusion){.head = sum, .product = {a, b}};
            c->covered[sum] = true;
            return true;
        }
    }
    return false;
}

rfnn_cpu_fusion *rfnn_cpu_fuse(const rfnn_graph *graph, const rfnn_usage *usage,
                               rfnn_arena *arena) {
    rfnn_cpu_fusion *fusions = RFNN_NEW(arena, rfnn_cpu_fusion, graph->node_count);
    const chains c = {graph, usage,
                      rfnn_arena_allocate(arena, graph->node_count, sizeof *c.readers),
                      RFNN_NEW(arena, bool, graph->node_count), fusions};
    if (!fusions || !c.readers || !c.covered)
        return NULL;
    for (rfnn_value v = 1; v < graph->node_count; v++)
        for (int i = 0; usage[v].needed_by && i < graph->nodes[v].input_count; i++) {
            rfnn_value *readers = c.readers[graph->nodes[v].inputs[i]];
            if (!readers[1])
                readers[readers[0] != 0] = v;
        }

    for (rfnn_value v = 1; v < graph->node_count; v++) {
        if (!usage[v].needed_by || c.covered[v] || fuse_into_sum(&c, v))
            continue;
        const rfnn_node *node = &graph->nodes[v];
        rfnn_cpu_fusion fusion = {.head = v};
        rfnn_value last = v;
        if (node->op == RFNN_OP_LINEAR)
            extend_by_beam_columns(&c, &last, &fusion);
        if (node->op == RFNN_OP_LINEAR || node->op == RFNN_OP_MUL) {
            fusion.factor =
                node->op == RFNN_OP_MUL ? node->inputs[1] : extend(&c, &last, RFNN_OP_MUL);
            fusion.shift = extend(&c, &last, RFNN_OP_ADD);
            extend_by_activation(&c, &last, &fusion);
        }
        fusions[last] = fusion;
    }
    return fusions;
}
