/* Turns nodes into steps, and decides where each value lives. */
#include "backends/cpu/program.h"
#include "graph/operator.h"

enum { MAX_LIVE_VALUES = 1 << 17 }; /* 64 MiB for each thread */

typedef struct lowering {
    const rfnn_graph *graph;
    rfnn_program *program;
    rfnn_arena *arena, *scratch;
    const rfnn_usage *usage;
    rfnn_operand *locations;  /* [node_count]: in the tiles of its own stage, or in the constants */
    rfnn_operand *broadcasts; /* [node_count]: of a per-beam value, as its points see it */
    int *buffer_floats;
    size_t buffer_count, buffer_capacity, view_capacity, step_capacities[RFNN_STAGE_COUNT];
    rfnn_stage stage; /* of the current node */
    rfnn_results needed_by;
    bool out_of_memory; /* lowering then runs on, and its result is dropped */
} lowering;

static void emit(lowering *l, rfnn_stage stage, rfnn_cpu_step step) {
    rfnn_program *p = l->program;
    step.needed_by = step.needed_by ? step.needed_by : l->needed_by;
    for (int i = 0; i < 3; i++)
        step.scalars |= (step.in[i].place != RFNN_IN_TILE) << i;
    l->out_of_memory |= !RFNN_APPEND(l->arena, p->steps[stage], p->step_counts[stage],
                                     l->step_capacities[stage], step);
}

static rfnn_operand new_buffer(lowering *l, int width) {
    const rfnn_operand buffer = {RFNN_IN_TILE, .stride = RFNN_BLOCK,
                                 .buffer = (int)l->buffer_count};
    l->out_of_memory |= !RFNN_APPEND(l->scratch, l->buffer_floats, l->buffer_count,
                                     l->buffer_capacity, width * RFNN_BLOCK);
    return buffer;
}

static rfnn_operand from_element(rfnn_operand operand, int first) {
    operand.offset += first * operand.stride;
    return operand;
}

/* Where a step writes `value`. */
static rfnn_operand location_of(lowering *l, rfnn_value value) {
    if (l->locations[value].place == RFNN_NOWHERE)
        l->locations[value] = new_buffer(l, rfnn_width(l->graph, value));
    return l->locations[value];
}

/* Where a step of the current stage reads `value`. */
static rfnn_operand operand(lowering *l, rfnn_value value) {
    const rfnn_node *node = &l->graph->nodes[value];
    rfnn_operand found = l->locations[value];
    if (found.place == RFNN_IN_TILE && l->stage == RFNN_STAGE_POINTS &&
        !(node->rate & RFNN_RATE_POINT)) {
        if (l->broadcasts[value].place == RFNN_NOWHERE) {
            l->broadcasts[value] =
                (rfnn_operand){RFNN_IN_BEAM, .offset = l->program->beam_floats, .stride = 1};
            emit(l, RFNN_STAGE_BEFORE,
                 (rfnn_cpu_step){.kind = RFNN_STEP_STORE,
                                 .needed_by = l->usage[value].needed_by,
                                 .in_width = node->width,
                                 .in = {found},
                                 .port = RFNN_INNER_PORT,
                                 .at = l->program->beam_floats});
            l->program->beam_floats += node->width;
        }
        found = l->broadcasts[value];
    }
    if (node->width == 1)
        found.stride = 0;
    return found;
}

static void copy(lowering *l, rfnn_operand from, rfnn_operand to, int width) {
    emit(l, l->stage,
         (rfnn_cpu_step){.kind = RFNN_STEP_COPY, .width = width, .out = to, .in = {from}});
}

/* For kernels that need their operand in the tile. */
static rfnn_operand in_tile(lowering *l, rfnn_value value) {
    const rfnn_operand found = operand(l, value);
    if (found.place == RFNN_IN_TILE)
        return found;
    const rfnn_operand spread = new_buffer(l, rfnn_width(l->graph, value));
    copy(l, found, spread, rfnn_width(l->graph, value));
    return spread;
}

static bool same_matrix(rfnn_matrix a, rfnn_matrix b) {
    return a.tensor == b.tensor && a.first_column == b.first_column && a.columns == b.columns &&
           a.transposed == b.transposed;
}

/* The view of this kind of the node's matrix, made if there is none yet. */
static rfnn_cpu_view add_view(lowering *l, rfnn_cpu_view view) {
    rfnn_program *p = l->program;
    const bool is_summed = view.kind == RFNN_VIEW_ROW_GRADIENT || view.kind == RFNN_VIEW_OUTER;
    view.tile_kind = is_summed ? rfnn_tile_kind_of(l->stage) : RFNN_BEAM_TILES;
    for (size_t i = 0; i < p->view_count; i++)
        if (p->views[i].kind == view.kind && p->views[i].tile_kind == view.tile_kind &&
            same_matrix(p->views[i].matrix, view.matrix))
            return p->views[i];

    const rfnn_tensor *tensor = &l->graph->tensors[view.matrix.tensor];
    view.is_parameter = tensor->name;
    view.first = tensor->offset + view.matrix.first_column;
    view.rows = tensor->rows;
    view.columns = view.matrix.columns ? view.matrix.columns : tensor->columns;
    view.stride = tensor->columns;
    const size_t padding = view.kind == RFNN_VIEW_OUTER ? -(size_t)view.columns % RFNN_BLOCK : 0;
    view.floats = view.rows * (view.columns + padding);
    if (view.kind == RFNN_VIEW_PANELS || view.kind == RFNN_VIEW_TABLE) {
        view.packed = RFNN_NEW(l->arena, float, view.floats + RFNN_PADDING);
        l->out_of_memory |= !view.packed;
    } else {
        size_t *used = is_summed                    ? &p->gradient_floats[view.tile_kind]
                       : view.kind == RFNN_VIEW_ROW ? &p->constant_floats
                                                    : &p->table_floats;
        view.at = *used;
        *used += view.floats + (is_summed ? -view.floats % RFNN_BLOCK : 0);
    }
    l->out_of_memory |= !RFNN_APPEND(l->arena, p->views, p->view_count, l->view_capacity, view);
    return view;
}

static bool is_slice(const rfnn_node *node) {
    return node->op == RFNN_OP_GATHER &&
           rfnn_are_consecutive(node->indices, node->width, node->indices[0]);
}

/* Lets the inputs of each CONCAT be computed straight into its buffer. */
static void place_concat_inputs(lowering *l) {
    const rfnn_graph *graph = l->graph;
    for (rfnn_value v = graph->node_count - 1; v > 0; v--) {
        const rfnn_node *concat = &graph->nodes[v];
        if (concat->op != RFNN_OP_CONCAT || !l->usage[v].needed_by)
            continue;
        for (int i = 0, first = 0; i < concat->input_count; i++) {
            const rfnn_node *part = &graph->nodes[concat->inputs[i]];
            const bool same_tiles = !((part->rate ^ concat->rate) & RFNN_RATE_POINT);
            if (same_tiles && part->op != RFNN_OP_TENSOR && !is_slice(part) &&
                l->locations[concat->inputs[i]].place == RFNN_NOWHERE)
                l->locations[concat->inputs[i]] = from_element(location_of(l, v), first);
            first += part->width;
        }
    }
}

static void lower_concat(lowering *l, rfnn_value value, const rfnn_node *concat) {
    for (int i = 0, first = 0; i < concat->input_count; i++) {
        const rfnn_operand from = operand(l, concat->inputs[i]);
        const rfnn_operand to = from_element(location_of(l, value), first);
        const int width = rfnn_width(l->graph, concat->inputs[i]);
        if (from.place != to.place || from.buffer != to.buffer || from.offset != to.offset)
            copy(l, from, to, width);
        first += width;
    }
}

static void lower_total(lowering *l, rfnn_value value, rfnn_cpu_step step) {
    step.at = l->program->total_floats;
    l->program->total_floats += step.width;
    emit(l, RFNN_STAGE_POINTS, step);
    emit(l, RFNN_STAGE_AFTER,
         (rfnn_cpu_step){.kind = RFNN_STEP_LOAD,
                         .width = step.width,
                         .out = location_of(l, value),
                         .port = RFNN_INNER_PORT,
                         .at = step.at});
}

static void defer_scatter_add(lowering *l, const rfnn_node *node, rfnn_cpu_step *step) {
    step->second_width = rfnn_width(l->graph, node->inputs[1]);
    step->deferred_at = (int)l->program->deferred_floats;
    l->program->deferred_floats += (size_t)(step->in_width + step->second_width) * RFNN_BLOCK;
}

static void add_table_view(lowering *l, const rfnn_node *node, rfnn_cpu_step *step) {
    const bool reads = node->op == RFNN_OP_LOOKUP;
    const rfnn_cpu_view view =
        add_view(l, (rfnn_cpu_view){reads ? RFNN_VIEW_TABLE : RFNN_VIEW_TABLE_GRADIENT,
                                    .matrix = node->matrix});
    step->packed = view.packed;
    step->at = view.at;
    step->table_rows = view.rows;
    step->group = view.columns;
    if (!reads)
        defer_scatter_add(l, node, step);
}

/* Its volume is an input port, and a SPLAT's an output port (graph/partition.h). */
static void lower_sample(lowering *l, rfnn_value value, const rfnn_node *node) {
    const rfnn_node *volume = &l->graph->nodes[node->inputs[0]];
    const rfnn_operand position = in_tile(l, node->inputs[1]);
    emit(l, l->stage,
         (rfnn_cpu_step){.kind = RFNN_OP_SAMPLE,
                         .width = node->width,
                         .in = {position},
                         .out = location_of(l, value),
                         .port = volume->port,
                         .grid = volume->grid});
}

static rfnn_cpu_step step_for(lowering *l, const rfnn_node *node) {
    rfnn_cpu_step step = {.kind = (int)node->op,
                          .width = node->width,
                          .group = node->group,
                          .epsilon = node->epsilon};
    for (int i = 0; i < node->input_count; i++) {
        const bool may_be_scalar =
            rfnn_is_elementwise(node->op) ||
            (i == 1 && (node->op == RFNN_OP_LINEAR || node->op == RFNN_OP_SUM));
        step.in[i] = may_be_scalar ? operand(l, node->inputs[i]) : in_tile(l, node->inputs[i]);
    }
    step.in_width = node->input_count ? rfnn_width(l->graph, node->inputs[0]) : 0;
    if (node->indices) {
        step.indices =
            rfnn_arena_copy(l->arena, node->indices, rfnn_index_count(l->graph, node), sizeof(int));
        l->out_of_memory |= !step.indices;
    }
    switch (node->op) {
    case RFNN_OP_INPUT:
        step.kind = RFNN_STEP_LOAD;
        step.port = node->port;
        step.port_width = node->width;
        break;
    case RFNN_OP_SURROGATE: step.kind = RFNN_STEP_COPY; break;
    case RFNN_OP_LINEAR:
        step.packed = add_view(l, (rfnn_cpu_view){RFNN_VIEW_PANELS, .matrix = node->matrix}).packed;
        break;
    case RFNN_OP_ACCUMULATE:
        step.at = add_view(l, (rfnn_cpu_view){RFNN_VIEW_ROW_GRADIENT, .matrix = node->matrix}).at;
        break;
    case RFNN_OP_OUTER:
        step.at = add_view(l, (rfnn_cpu_view){RFNN_VIEW_OUTER, .matrix = node->matrix}).at;
        step.width = node->matrix.columns;
        break;
    case RFNN_OP_LOOKUP:
    case RFNN_OP_DEPOSIT: add_table_view(l, node, &step); break;
    default: break;
    }
    return step;
}

static void lower_splat(lowering *l, rfnn_value value, const rfnn_node *node) {
    rfnn_cpu_step step = step_for(l, node);
    defer_scatter_add(l, node, &step);
    step.grid = node->grid;
    while (l->graph->outputs[step.port].value != value)
        step.port++;
    emit(l, l->stage, step);
}

static void add_beam_columns(lowering *l, const rfnn_cpu_fusion *fusion, rfnn_cpu_step *step) {
    for (int i = 0; i < RFNN_MAX_BEAM_COLUMNS && fusion->beam_columns[i].column; i++) {
        if (!step->beam_column_count++)
            step->in[2] = new_buffer(l, RFNN_MAX_BEAM_COLUMNS);
        step->beam_columns[i] = operand(l, fusion->beam_columns[i].column).offset;
        copy(l, operand(l, fusion->beam_columns[i].input), from_element(step->in[2], i), 1);
    }
}

static void lower_node(lowering *l, rfnn_value value, const rfnn_cpu_fusion *fusion) {
    rfnn_node head = l->graph->nodes[fusion->head], *node = &head;
    if (fusion->product[0]) {
        head.inputs = fusion->product;
        head.input_count = 2;
    }
    l->stage = rfnn_stage_of(node);
    l->needed_by = l->usage[fusion->head].needed_by;
    if (node->op == RFNN_OP_TENSOR) {
        const size_t at = add_view(l, (rfnn_cpu_view){RFNN_VIEW_ROW, .matrix = node->matrix}).at;
        l->locations[value] = (rfnn_operand){RFNN_IN_CONSTANTS, .offset = (int)at, .stride = 1};
    } else if (is_slice(node)) {
        l->locations[value] = from_element(l->locations[node->inputs[0]], node->indices[0]);
    } else if (node->op == RFNN_OP_CONCAT) {
        lower_concat(l, value, node);
    } else if (node->op == RFNN_OP_TOTAL) {
        lower_total(l, value, step_for(l, node));
    } else if (node->op == RFNN_OP_SAMPLE) {
        lower_sample(l, value, node);
    } else if (node->op == RFNN_OP_SPLAT) {
        lower_splat(l, value, node);
    } else if (!(node->rate & RFNN_RATE_VOXEL)) {
        rfnn_cpu_step step = step_for(l, node);
        add_beam_columns(l, fusion, &step);
        step.factor = operand(l, fusion->factor);
        step.shift = operand(l, fusion->shift);
        step.activation = fusion->activation;
        if (node->op == RFNN_OP_MUL && (fusion->activation || fusion->shift)) {
            step.kind = fusion->activation ? RFNN_STEP_EPILOGUE : RFNN_STEP_FMA;
            step.in[2] = step.shift;
        }
        step.slope = fusion->slope ? location_of(l, fusion->slope) : step.slope;
        step.out = rfnn_is_sink(node->op) ? step.out : location_of(l, value);
        emit(l, l->stage, step);
    }
}

/* Stores a value as soon as it is computed, so that its buffer is soon free again. */
static void lower_outputs(lowering *l, rfnn_value value) {
    const rfnn_node *node = &l->graph->nodes[value];
    for (int p = 0; p < l->graph->output_count; p++) {
        if (l->graph->outputs[p].value != value || node->op == RFNN_OP_SPLAT)
            continue;
        l->stage = l->graph->outputs[p].per_point ? RFNN_STAGE_POINTS : RFNN_STAGE_AFTER;
        l->needed_by = (rfnn_results)1 << p;
        emit(l, l->stage,
             (rfnn_cpu_step){.kind = RFNN_STEP_STORE,
                             .in_width = node->width,
                             .in = {in_tile(l, value)},
                             .port = p,
                             .port_width = node->width});
    }
}

static bool fill_views(const rfnn_graph *graph, rfnn_program *program, rfnn_arena *arena) {
    program->constants = RFNN_NEW(arena, float, program->constant_floats + RFNN_PADDING);
    for (size_t i = 0; program->constants && i < program->view_count; i++) {
        rfnn_cpu_view *view = &program->views[i];
        if (view->kind == RFNN_VIEW_ROW)
            view->packed = program->constants + view->at;
        const float *values = graph->tensors[view->matrix.tensor].data;
        rfnn_cpu_fill_view(program, view, values + view->matrix.first_column);
    }
    return program->constants;
}

/* Whether kernels/one_row.h has the step. */
static bool runs_on_one_row(const rfnn_cpu_step *step) {
    const int kind = step->kind;
    return !step->slope.place &&
           (kind >= RFNN_STEP_COPY || rfnn_is_elementwise((rfnn_op)kind) ||
            kind == RFNN_OP_LINEAR || kind == RFNN_OP_GATHER || kind == RFNN_OP_SUM);
}

bool rfnn_cpu_lower(const rfnn_graph *graph, rfnn_program *program, rfnn_arena *arena,
                    rfnn_arena *scratch, rfnn_error *error) {
    lowering l = {graph,
                  program,
                  arena,
                  scratch,
                  .usage = rfnn_graph_usage(graph, scratch),
                  .locations = RFNN_NEW(scratch, rfnn_operand, graph->node_count),
                  .broadcasts = RFNN_NEW(scratch, rfnn_operand, graph->node_count)};
    const rfnn_cpu_fusion *fusions = l.usage ? rfnn_cpu_fuse(graph, l.usage, scratch) : NULL;
    if (!fusions || !l.locations || !l.broadcasts)
        return RFNN_FAIL_MEMORY(error);
    place_concat_inputs(&l);
    for (rfnn_value v = 1; v < graph->node_count; v++) {
        if (fusions[v].head)
            lower_node(&l, v, &fusions[v]);
        lower_outputs(&l, v);
    }
    for (int stage = 0; stage < RFNN_STAGE_COUNT; stage++)
        for (size_t s = 0; s < program->step_counts[stage]; s++) {
            rfnn_cpu_step *step = &program->steps[stage][s];
            if (step->port == RFNN_INNER_PORT)
                step->port_width =
                    step->kind == RFNN_STEP_LOAD ? program->total_floats : program->beam_floats;
            if (stage != RFNN_STAGE_POINTS && !runs_on_one_row(step))
                program->need_blocks |= step->needed_by;
            if (stage == RFNN_STAGE_POINTS &&
                (step->kind == RFNN_OP_LINEAR || step->kind == RFNN_OP_OUTER))
                program->multiply_adds += (size_t)step->width * step->in_width;
        }
    program->output_count = graph->output_count;
    if (l.out_of_memory || !rfnn_cpu_lay_out(program, l.buffer_floats, l.buffer_count, scratch) ||
        !fill_views(graph, program, arena))
        return RFNN_FAIL_MEMORY(error);
    return program->block_floats[RFNN_POINT_TILES] <= (size_t)MAX_LIVE_VALUES * RFNN_BLOCK ||
           RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                     "the network holds more than the limit of %d values a point at one time",
                     MAX_LIVE_VALUES);
}
