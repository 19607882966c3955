/* The code of matmuls, with the element-wise work that follows them. */
#include "backends/gpu/emitter.h"

enum { MOST_SUMS = RFNN_PANEL_SLACK, INPUTS_PER_TRIP = 4, SPLIT_K = 4, FEWEST_SPLIT = 32 };

/* A lane computes `size` adjacent outputs at a time, so that it reads each input once for all. */
typedef struct block {
    const rfnn_node *node;
    rfnn_panel panel;
    bool packed;
    rfnn_index first;
    int size, inputs_per_trip;
    const char *k_slice; /* if SPLIT_K lanes share the inputs, which of them this is */
} block;

static rfnn_index output_of(rfnn_emitter *c, const block *b, int j) {
    return rfnn_index_at(c, b->first, 1, RFNN_FIXED(j));
}

/* Whether output j of a block at a variable index may lie past the last output. */
static bool may_be_past_end(const block *b, int j) {
    return b->first.text && b->panel.outputs % b->size && j >= (int)(b->panel.outputs % b->size);
}

static rfnn_index clamped_output(rfnn_emitter *c, const block *b, int j) {
    const rfnn_index output = output_of(c, b, j);
    return may_be_past_end(b, j)
               ? (rfnn_index){FORMAT(c, "min(%s, %uu)", output.text, b->panel.outputs - 1), 0}
               : output;
}

static const char *weight_of(rfnn_emitter *c, const block *b, int j, rfnn_index input) {
    const rfnn_panel p = b->panel;
    if (!b->packed) {
        const rfnn_index in_row = rfnn_index_at(c, input, p.in_step, RFNN_FIXED(p.source));
        return rfnn_tensor_element(c, b->node->matrix.tensor,
                                   rfnn_index_at(c, clamped_output(c, b, j), p.out_step, in_row));
    }
    const rfnn_index in_panel =
        rfnn_index_at(c, rfnn_index_quotient(c, b->first, 4), 1, RFNN_FIXED((p.at + j) / 4));
    if (j % 4 == 0)
        EMIT(c, "four = weights4[%s];\n",
             rfnn_index_text(c, rfnn_index_at(c, input, p.pitch / 4, in_panel)));
    return FORMAT(c, "four.%c", "xyzw"[j % 4]);
}

static void add_input(rfnn_emitter *c, const block *b, rfnn_index input) {
    const rfnn_value x = b->node->inputs[0];
    const char *factor = rfnn_value_element(c, x, input);
    if (c->allocation.locations[x].form != RFNN_FORM_REGISTERS) {
        EMIT(c, "level = %s;\n", factor);
        factor = "level";
    }
    for (int j = 0; j < b->size; j++) {
        const char *weight = weight_of(c, b, j, input);
        EMIT(c, "a%d = rfnn_fma(%s, %s, a%d);\n", j, weight, factor, j);
    }
}

static void add_all_inputs(rfnn_emitter *c, const block *b) {
    const size_t inputs = b->panel.inputs;
    rfnn_loop trips = rfnn_loop_of(c, inputs / b->inputs_per_trip, RFNN_BY_EACH);
    trips.unrolled = inputs <= (size_t)c->allocation.narrow || !trips.count;
    EACH_INDEX (trip, c, trips)
        for (int i = 0; i < b->inputs_per_trip; i++)
            add_input(c, b, rfnn_index_at(c, trip.index, b->inputs_per_trip, RFNN_FIXED(i)));
    for (size_t i = trips.count * b->inputs_per_trip; i < inputs; i++)
        add_input(c, b, RFNN_FIXED(i));
}

/* A beam's matmul is bound by the latency of loading weights, so many loads should be in flight. */
static void add_split_inputs(rfnn_emitter *c, const block *b) {
    const size_t inputs = b->panel.inputs;
    EMIT(c, "_Pragma(\"unroll 16\") for (uint k = 0u; k < %zuu; k += %du) {\n",
         inputs / SPLIT_K * SPLIT_K, SPLIT_K);
    add_input(c, b, (rfnn_index){FORMAT(c, "(k + %s)", b->k_slice), 0});
    EMIT(c, "}\n");
    if (inputs % SPLIT_K) {
        EMIT(c, "if (%s < %zuu) {\n", b->k_slice, inputs % SPLIT_K);
        add_input(
            c, b,
            (rfnn_index){FORMAT(c, "(%zuu + %s)", inputs / SPLIT_K * SPLIT_K, b->k_slice), 0});
        EMIT(c, "}\n");
    }
    for (int j = 0; j < b->size; j++)
        EMIT(c, "a%d = sum_over_four(a%d);\n", j, j);
}

static void write_block(rfnn_emitter *c, rfnn_value value, const block *b) {
    const rfnn_node *node = b->node;
    EMIT(c, "{\n");
    for (int j = 0; j < b->size; j++) {
        const char *addend = node->input_count == 2
                                 ? rfnn_value_element(c, node->inputs[1], clamped_output(c, b, j))
                                 : "0.0f";
        EMIT(c, "float a%d = %s;\n", j,
             b->k_slice ? FORMAT(c, "%s ? 0.0f : %s", b->k_slice, addend) : addend);
    }
    (b->k_slice ? add_split_inputs : add_all_inputs)(c, b);
    if (b->k_slice)
        EMIT(c, "if (%s == 0u) {\n", b->k_slice);
    for (int j = 0; j < b->size; j++) {
        const rfnn_index output = output_of(c, b, j);
        c->matmul = FORMAT(c, "a%d", j);
        if (may_be_past_end(b, j))
            EMIT(c, "if (%s < %uu)\n", output.text, b->panel.outputs);
        rfnn_assign(c, value, output,
                    node == &c->graph->nodes[value] ? c->matmul
                                                    : rfnn_expression(c, value, output));
    }
    EMIT(c, "%s}\n", b->k_slice ? "}\n" : "");
}

void rfnn_write_matmul(rfnn_emitter *c, rfnn_value value) {
    const rfnn_node *node = &c->graph->nodes[c->allocation.locations[value].matmul];
    const bool in_memory = c->allocation.locations[value].form == RFNN_FORM_IN_MEMORY;
    const int lanes = in_memory ? c->allocation.code.lanes : 1;
    /* In registers, constant weights are literals and cost no load at all. */
    const bool packed =
        c->job->in_kernel && (in_memory || c->graph->tensors[node->matrix.tensor].name);
    block b = {node,
               packed ? rfnn_weight_table_panel(c->job->weights, node, RFNN_PANEL_OF_FLOATS, 4, 1)
                      : rfnn_panel_of(c->graph, node),
               .packed = packed};
    const bool is_brief =
        in_memory && (size_t)b.panel.inputs * b.panel.outputs <= c->job->limits.brief_work;
    b.inputs_per_trip = is_brief ? 1 : INPUTS_PER_TRIP;
    const size_t rounds = rfnn_divide_up(node->width, (size_t)lanes * (is_brief ? 4 : MOST_SUMS));
    const int size = (int)rfnn_round_up(rfnn_divide_up(node->width, rounds * lanes), 4);
    const bool splits_k = c->job->limits.is_cuda && c->job->stage != RFNN_STAGE_POINTS &&
                          lanes >= SPLIT_K &&
                          b.panel.inputs >= RFNN_MAX(FEWEST_SPLIT, c->allocation.narrow + 1U);
    const int k_slices = splits_k ? SPLIT_K : 1;
    rfnn_loop blocks = rfnn_loop_to_fill(c, value, rfnn_divide_up(node->width, size) * k_slices);
    blocks.unrolled = !in_memory || blocks.count == 1;
    EACH_INDEX (each, c, blocks) {
        b.k_slice = splits_k ? rfnn_index_remainder(c, each.index, SPLIT_K).text : NULL;
        b.first =
            rfnn_index_at(c, splits_k ? rfnn_index_quotient(c, each.index, SPLIT_K) : each.index,
                          size, RFNN_FIXED(0));
        b.size = b.first.text ? size : RFNN_MIN(size, node->width - (int)b.first.value);
        write_block(c, value, &b);
    }
}

/* The input is staged as halves and the result set to the addend, both padded with zeros. */
static void stage(rfnn_emitter *c, rfnn_value value, rfnn_panel panel) {
    const rfnn_node *node = &c->graph->nodes[value];
    rfnn_loop inputs = rfnn_loop_of(c, panel.pitch, RFNN_AMONG_ALL);
    rfnn_loop outputs = rfnn_loop_of(c, 2 * panel.words / panel.pitch, RFNN_AMONG_ALL);
    inputs.unrolled = outputs.unrolled = false;
    rfnn_record_access(c, 0, true, false);
    EACH_INDEX (i, c, inputs)
        EMIT(c, "staged[%s * %du + slot] = rfnn_half(%s < %uu ? %s : 0.0f);\n", i.index.text,
             c->allocation.code.slots, i.index.text, panel.inputs,
             rfnn_value_element(c, node->inputs[0], i.index));
    EACH_INDEX (o, c, outputs)
        rfnn_assign(c, value, o.index,
                    node->input_count == 1
                        ? "0.0f"
                        : FORMAT(c, "%s < %uu ? %s : 0.0f", o.index.text, panel.outputs,
                                 rfnn_value_element(c, node->inputs[1], o.index)));
}

void rfnn_write_fp16_matmul(rfnn_emitter *c, rfnn_value value) {
    const int *matrix = c->job->limits.matrix, slots = c->allocation.code.slots;
    const rfnn_location *location = &c->allocation.locations[value];
    const rfnn_panel panel = rfnn_weight_table_panel(c->job->weights, &c->graph->nodes[value],
                                                     RFNN_PANEL_OF_HALVES, matrix[0], matrix[2]);
    const size_t blocks = rfnn_divide_up(panel.outputs, matrix[0]);
    stage(c, value, panel);
    rfnn_end_step(c, c->job->usage[value].needed_by);
    EMIT(c, "MULTIPLY(%s%zuu, %uu, %zuu, %uu)\n",
         location->spilled ? "workspace, spill + " : "wide, ", location->at * slots, 2 * panel.at,
         blocks, panel.pitch);
    rfnn_record_access(c, 0, false, false);
    rfnn_record_access(c, value, true, false);
    c->iterations += blocks * (panel.pitch / matrix[2] + 3) * (slots / matrix[1] + 2) / 4;
}

/* For an exported shader, where each thread multiplies its own vector. That is scaled to a largest
 * element of 1, so that neither activations nor gradients leave float16's range. */
void rfnn_write_fp16_vector_matmul(rfnn_emitter *c, rfnn_value value) {
    enum { ROW_HALVES = 8 }; /* cooperative vectors need rows that begin at multiples of 16 bytes */
    const rfnn_node *node = &c->graph->nodes[value];
    const rfnn_panel panel =
        rfnn_weight_table_panel(c->job->halves, node, RFNN_PANEL_OF_HALVES, 1, ROW_HALVES);
    EMIT(c, "{\nfloat row[%uu], product[%uu];\nrow[%uu] = 0.0f;\nlevel = 1e-30f;\n",
         panel.inputs + 1, panel.outputs, panel.inputs);
    EACH_INDEX (i, c, rfnn_loop_of(c, panel.inputs, RFNN_BY_EACH)) {
        const char *at = rfnn_index_text(c, i.index);
        EMIT(c, "row[%s] = %s;\nlevel = max(level, abs(row[%s]));\n", at,
             rfnn_value_element(c, node->inputs[0], i.index), at);
    }
    EMIT(c, "sum = 1.0f / level;\n@_MULTIPLY(product, row, sum, %u, %u, %uu, %uu)\n", panel.outputs,
         panel.inputs, panel.at, panel.pitch / 2);
    EACH_INDEX (o, c, rfnn_loop_of(c, panel.outputs, RFNN_BY_EACH)) {
        const char *addend =
            node->input_count == 2 ? rfnn_value_element(c, node->inputs[1], o.index) : "0.0f";
        rfnn_assign(c, value, o.index,
                    FORMAT(c, "product[%s] * level + %s", rfnn_index_text(c, o.index), addend));
    }
    EMIT(c, "}\n");
}
