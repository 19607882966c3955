/* The code of every operator but the matmul. Each is written once, on loops that may unroll. */
#include "backends/gpu/emitter.h"

#include "graph/operator.h"

static rfnn_loop by_each(const rfnn_emitter *c, size_t count) {
    return rfnn_loop_of(c, count, RFNN_BY_EACH);
}

static void write_expression(rfnn_emitter *c, rfnn_value v, const rfnn_node *node) {
    EACH_INDEX (e, c, rfnn_loop_to_fill(c, v, node->width))
        rfnn_assign(c, v, e.index, rfnn_expression(c, v, e.index));
}

static void write_concat(rfnn_emitter *c, rfnn_value v, const rfnn_node *node) {
    for (int i = 0, first = 0; i < node->input_count; i++) {
        const int width = rfnn_width(c->graph, node->inputs[i]);
        rfnn_loop loop = rfnn_loop_to_fill(c, v, width);
        loop.unrolled = width <= c->allocation.narrow; /* registers want fixed indices */
        EACH_INDEX (e, c, loop)
            rfnn_assign(c, v, rfnn_index_at(c, e.index, 1, RFNN_FIXED(first)),
                        rfnn_value_element(c, node->inputs[i], e.index));
        first += width;
    }
}

static void write_sum(rfnn_emitter *c, rfnn_value v, const rfnn_node *node) {
    EACH_INDEX (g, c, rfnn_loop_to_fill(c, v, node->width)) {
        EMIT(c, "sum = 0.0f;\n");
        EACH_INDEX (i, c, by_each(c, node->group))
            EMIT(c, "sum += %s;\n",
                 rfnn_value_element(c, node->inputs[0],
                                    rfnn_index_at(c, g.index, node->group, i.index)));
        rfnn_assign(c, v, g.index, "sum");
    }
}

/* Several groups are shared among the lanes. With a single group, each lane sums it all. */
static void write_softmax(rfnn_emitter *c, rfnn_value v, const rfnn_node *node) {
    const rfnn_value x = node->inputs[0];
    const int group = node->group, groups = node->width / group;
    const bool in_registers = c->allocation.locations[v].form == RFNN_FORM_REGISTERS;
    EACH_INDEX (g, c, groups > 1 ? rfnn_loop_to_fill(c, v, groups) : by_each(c, 1)) {
        const rfnn_index first = rfnn_index_at(c, g.index, group, RFNN_FIXED(0));
        EMIT(c, "level = %s;\nsum = 0.0f;\n", rfnn_value_element(c, x, first));
        EACH_INDEX (i, c, by_each(c, group))
            EMIT(c, "level = max(level, %s);\n",
                 rfnn_value_element(c, x, rfnn_index_at(c, first, 1, i.index)));
        EACH_INDEX (i, c, by_each(c, group)) {
            const rfnn_index e = rfnn_index_at(c, first, 1, i.index);
            const char *power = FORMAT(c, "exp(%s - level)", rfnn_value_element(c, x, e));
            if (in_registers)
                rfnn_assign(c, v, e, power);
            EMIT(c, "sum += %s;\n", in_registers ? rfnn_value_element(c, v, e) : power);
        }
        EMIT(c, "sum = 1.0f / sum;\n");
        EACH_INDEX (i, c, groups > 1 ? by_each(c, group) : rfnn_loop_to_fill(c, v, group)) {
            const rfnn_index e = rfnn_index_at(c, first, 1, i.index);
            rfnn_assign(c, v, e,
                        FORMAT(c, in_registers ? "%s * sum" : "exp(%s - level) * sum",
                               rfnn_value_element(c, in_registers ? v : x, e)));
        }
    }
}

static void write_normalize(rfnn_emitter *c, rfnn_value v, const rfnn_node *node) {
    const rfnn_value x = node->inputs[0];
    char epsilon[RFNN_LITERAL_BYTES];
    EMIT(c, "level = 0.0f;\nsum = 0.0f;\n");
    EACH_INDEX (e, c, by_each(c, node->width))
        EMIT(c, "level += %s;\n", rfnn_value_element(c, x, e.index));
    EMIT(c, "level /= %d.0f;\n", node->width);
    EACH_INDEX (e, c, by_each(c, node->width))
        EMIT(c, "sum += rfnn_square(%s - level);\n", rfnn_value_element(c, x, e.index));
    EMIT(c, "sum = 1.0f / sqrt(sum / %d.0f + %s);\n", node->width,
         rfnn_literal(node->epsilon, epsilon));
    EACH_INDEX (e, c, rfnn_loop_to_fill(c, v, node->width))
        rfnn_assign(c, v, e.index,
                    FORMAT(c, "(%s - level) * sum", rfnn_value_element(c, x, e.index)));
}

/* Each element gathers its own terms, so no two lanes add to one place. */
static void write_scatter(rfnn_emitter *c, rfnn_value v, const rfnn_node *node) {
    const int count = rfnn_width(c->graph, node->inputs[0]);
    int *starts = RFNN_NEW(c->step.arena, int, node->width + 2 + count);
    c->step.failed |= !starts;
    if (!starts)
        return;
    int *terms = starts + node->width + 2, most = 0;
    for (int i = 0; i < count; i++)
        starts[node->indices[i] + 2]++;
    for (int e = 0; e < node->width; e++) {
        most = RFNN_MAX(most, starts[e + 2]);
        starts[e + 2] += starts[e + 1];
    }
    for (int i = 0; i < count; i++)
        terms[starts[node->indices[i] + 1]++] = i;

    EACH_INDEX (e, c, rfnn_loop_to_fill(c, v, node->width)) {
        EMIT(c, "sum = 0.0f;\n");
        if (e.unrolled) {
            for (int t = starts[e.index.value]; t < starts[e.index.value + 1]; t++)
                EMIT(c, "sum += %s;\n",
                     rfnn_value_element(c, node->inputs[0], RFNN_FIXED(terms[t])));
        } else {
            const size_t starts_at =
                rfnn_weight_table_integers(c->job->weights, starts, node->width + 1);
            const size_t terms_at = rfnn_weight_table_integers(c->job->weights, terms, count);
            const rfnn_index term = rfnn_index_from_table(c, terms_at, (rfnn_index){"t", 0});
            EMIT(c, "for (uint t = %s; t < %s; t++)\nsum += %s;\n",
                 rfnn_index_from_table(c, starts_at, e.index).text,
                 rfnn_index_from_table(c, starts_at + 1, e.index).text,
                 rfnn_value_element(c, node->inputs[0], term));
            c->iterations += c->trips + RFNN_MIN(c->trips * most, (size_t)count);
        }
        rfnn_assign(c, v, e.index, "sum");
    }
}

/* Where element e of a LOOKUP or a DEPOSIT lies in its table. */
static rfnn_index in_table(rfnn_emitter *c, const rfnn_node *node, rfnn_index e) {
    const rfnn_tensor *table = &c->graph->tensors[node->matrix.tensor];
    const char *wanted =
        rfnn_value_element(c, node->inputs[0], rfnn_index_quotient(c, e, table->columns));
    const rfnn_index row = {FORMAT(c, "rfnn_row(%s, %du)", wanted, table->rows), 0};
    return rfnn_index_at(c, row, table->columns, rfnn_index_remainder(c, e, table->columns));
}

static void write_lookup(rfnn_emitter *c, rfnn_value v, const rfnn_node *node) {
    EACH_INDEX (e, c, rfnn_loop_to_fill(c, v, node->width))
        rfnn_assign(c, v, e.index,
                    rfnn_tensor_element(c, node->matrix.tensor, in_table(c, node, e.index)));
}

/* The arguments that say where element e of a SAMPLE or a SPLAT lies. */
static const char *in_volume(rfnn_emitter *c, const rfnn_node *node, rfnn_value volume,
                             rfnn_index e) {
    const int *counts = c->graph->nodes[volume].grid.counts;
    const char *position[3];
    for (int axis = 0; axis < 3; axis++)
        position[axis] = rfnn_value_element(c, node->inputs[1], RFNN_FIXED(axis));
    return FORMAT(c,
                  "%zuu + %s, %du, rfnn_span_of(%s, %du), rfnn_span_of(%s, %du), "
                  "rfnn_span_of(%s, %du)",
                  c->job->addresses[volume].at, rfnn_index_text(c, e), node->width, position[0],
                  counts[0], position[1], counts[1], position[2], counts[2]);
}

static void write_sample(rfnn_emitter *c, rfnn_value v, const rfnn_node *node) {
    EACH_INDEX (e, c, rfnn_loop_to_fill(c, v, node->width))
        rfnn_assign(c, v, e.index,
                    FORMAT(c, "rfnn_sample(%s)", in_volume(c, node, node->inputs[0], e.index)));
}

static void add_to_gradient(rfnn_emitter *c, const rfnn_node *node, rfnn_index index,
                            const char *amount) {
    const size_t first = c->graph->tensors[node->matrix.tensor].offset;
    const rfnn_index at = rfnn_index_at(c, index, 1, RFNN_FIXED(first));
    const bool is_apart = node->op == RFNN_OP_DEPOSIT && c->job->table_gradient.open;
    const rfnn_address sums = is_apart ? c->job->table_gradient : c->job->gradient;
    EMIT(c, "%s%s);\n", rfnn_address_element(c, sums, at), amount);
}

static void add_outer(rfnn_emitter *c, const rfnn_node *node, rfnn_index e) {
    const rfnn_matrix m = node->matrix;
    const rfnn_index row = rfnn_index_quotient(c, e, m.columns);
    const rfnn_index column = rfnn_index_remainder(c, e, m.columns);
    const rfnn_index at = rfnn_index_at(c, row, c->graph->tensors[m.tensor].columns,
                                        rfnn_index_at(c, column, 1, RFNN_FIXED(m.first_column)));
    add_to_gradient(c, node, at,
                    FORMAT(c, "%s * %s", rfnn_value_element(c, node->inputs[0], row),
                           rfnn_value_element(c, node->inputs[1], column)));
}

/* For a sink or a SPLAT, which add to sums that other rows add to as well. */
static void write_atomic_add(rfnn_emitter *c, rfnn_value v, const rfnn_node *node) {
    const rfnn_value x = node->inputs[node->op == RFNN_OP_DEPOSIT];
    const size_t columns = node->op == RFNN_OP_OUTER ? node->matrix.columns : 1;
    EMIT(c, "if (live) {\n");
    EACH_INDEX (e, c, rfnn_loop_of(c, columns * rfnn_width(c->graph, x), RFNN_AMONG_ALL)) {
        if (node->op == RFNN_OP_OUTER)
            add_outer(c, node, e.index);
        else if (node->op == RFNN_OP_SPLAT)
            EMIT(c, "rfnn_splat(%s, %s);\n", in_volume(c, node, v, e.index),
                 rfnn_value_element(c, x, e.index));
        else
            add_to_gradient(c, node,
                            node->op == RFNN_OP_DEPOSIT ? in_table(c, node, e.index) : e.index,
                            rfnn_value_element(c, x, e.index));
    }
    EMIT(c, "}\n");
}

void rfnn_write_step(rfnn_emitter *c, rfnn_value v) {
    static void (*const writers[RFNN_OP_COUNT])(rfnn_emitter *, rfnn_value, const rfnn_node *) = {
        [RFNN_OP_SCATTER] = write_scatter,
        [RFNN_OP_CONCAT] = write_concat,
        [RFNN_OP_SUM] = write_sum,
        [RFNN_OP_SOFTMAX] = write_softmax,
        [RFNN_OP_NORMALIZE] = write_normalize,
        [RFNN_OP_LOOKUP] = write_lookup,
        [RFNN_OP_SAMPLE] = write_sample};
    const rfnn_node *node = &c->graph->nodes[v];
    const rfnn_location *location = &c->allocation.locations[v];
    if (rfnn_fragment_layout_of(c->job->fragments, v) != RFNN_IN_ROWS) {
        rfnn_write_fragment_step(c, v);
        return;
    }
    if (rfnn_is_sink(node->op) || node->op == RFNN_OP_SPLAT) {
        write_atomic_add(c, v, node);
        rfnn_end_guarded_step(c, c->job->usage[v].needed_by);
        return;
    }
    if (location->form == RFNN_FORM_INLINE || location->form == RFNN_FORM_FUSED)
        return;
    if (location->uses_fp16)
        (c->job->in_kernel ? rfnn_write_fp16_matmul : rfnn_write_fp16_vector_matmul)(c, v);
    else if (location->matmul)
        rfnn_write_matmul(c, v);
    else
        (writers[node->op] ? writers[node->op] : write_expression)(c, v, node);
    rfnn_end_step(c, c->job->usage[v].needed_by);
}
