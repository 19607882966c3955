/* Register allocation: decides for each value of a row whether it is held in registers, in shared
 * memory or in an expression, and which values spill. */
#include "backends/gpu/emitter.h"

#include "graph/live_ranges.h"
#include "graph/operator.h"

#include <stdlib.h>

enum {
    MOST_NESTED = 8, /* inline operators in one expression */
    WORK_PER_ACCESS = 4,
    FEWEST_SLOTS = 8, /* with fewer rows, reloading the weights costs more than spilling */
    SPILLING_SLOTS = 16,
    LEAST_FP16_WIDTH = 16, /* inputs and outputs; positions and heads stay in float32 */
    ELEMENTS_PER_LANE = 8,
    VECTOR_FLOATS = 4 /* in the widest load from shared memory */
};

bool rfnn_row_job_runs(const rfnn_row_job *job, rfnn_value value) {
    const rfnn_node *node = &job->graph->nodes[value];
    const bool summed_later =
        node->op == RFNN_OP_TOTAL ||
        (node->op == RFNN_OP_OUTER && job->in_kernel && job->stage == RFNN_STAGE_POINTS);
    return job->usage[value].needed_by && rfnn_stage_of(node) == job->stage && !summed_later &&
           value >= job->first && (!job->end || value < job->end) && node->op != RFNN_OP_INPUT &&
           node->op != RFNN_OP_TENSOR;
}

/* Counts a node's reads from memory. Four weights of a matmul count as two. */
static size_t count_loads(const rfnn_row_job *job, const bool *in_memory, const rfnn_node *node) {
    const rfnn_graph *graph = job->graph;
    const size_t in = rfnn_width(graph, node->inputs[0]);
    size_t loads = 0;
    for (int i = 0; i < node->input_count; i++)
        loads += in_memory[node->inputs[i]] ? rfnn_width(graph, node->inputs[i]) : 0;
    switch (node->op) {
    case RFNN_OP_LINEAR:
        return loads + (graph->tensors[node->matrix.tensor].name ? in * node->width / 2 : 0);
    case RFNN_OP_OUTER: return loads + in * node->matrix.columns;
    case RFNN_OP_SAMPLE:
    case RFNN_OP_SPLAT: return 8 * in;
    default: return loads + (node->matrix.tensor ? RFNN_MAX(in, (size_t)node->width) : 0);
    }
}

/* Unrolling pays where arithmetic outweighs the accesses to memory. `in_memory` is zeroed. */
static bool is_small(const rfnn_row_job *job, bool *in_memory) {
    const rfnn_graph *graph = job->graph;
    size_t work = 0, accesses = 0;
    for (rfnn_value v = 1; v < graph->node_count; v++) {
        const rfnn_node *node = &graph->nodes[v];
        if (!rfnn_row_job_runs(job, v)) {
            in_memory[v] = node->op != RFNN_OP_TENSOR || graph->tensors[node->matrix.tensor].name;
        } else if (node->op == RFNN_OP_GATHER) {
            in_memory[v] = in_memory[node->inputs[0]];
        } else {
            const size_t in = rfnn_width(graph, node->inputs[0]);
            work += node->op == RFNN_OP_LINEAR  ? in * node->width
                    : node->op == RFNN_OP_OUTER ? in * node->matrix.columns
                                                : RFNN_MAX(in, (size_t)node->width);
            accesses += count_loads(job, in_memory, node);
        }
    }
    for (size_t d = 0; d < job->writeback_count; d++)
        accesses += rfnn_width(graph, job->writebacks[d].value);
    /* A beam has a workgroup to itself, which one long thread would leave idle. */
    const bool alone = job->in_kernel && job->stage != RFNN_STAGE_POINTS;
    return work + accesses <= job->limits.small_work / (alone ? 16 : 1) &&
           (!job->in_kernel || accesses <= job->limits.small_accesses + work / WORK_PER_ACCESS);
}

static bool suits_halves(const rfnn_row_job *job, const rfnn_node *node) {
    const rfnn_panel panel = rfnn_panel_of(job->graph, node);
    const size_t staged_floats =
        rfnn_round_up(panel.inputs, RFNN_MAX(job->limits.matrix[2], 1)) / 2;
    const bool is_offered = job->in_kernel ? job->stage == RFNN_STAGE_POINTS
                                           : job->graph->tensors[node->matrix.tensor].name != NULL;
    return job->limits.matrix[0] && is_offered &&
           RFNN_MIN(panel.inputs, panel.outputs) >= LEAST_FP16_WIDTH &&
           staged_floats * RFNN_MAX(job->limits.matrix[1], SPILLING_SLOTS) <=
               job->limits.shared_floats / 2 &&
           rfnn_weights_suit_halves(job->graph, node);
}

/* How a value is read. */
typedef struct use {
    int count;
    bool repeatedly; /* some element may be read twice, or by every lane */
    int depth;       /* of the deepest expression that it is part of */
    rfnn_value root; /* the value in memory whose element i needs just this one's element i */
} use;

/* Whether a step or an inline node reads each element of this input once. */
static bool reads_once(const rfnn_graph *graph, const rfnn_node *node, rfnn_location location,
                       int input) {
    if (location.form == RFNN_FORM_REGISTERS)
        return false;
    switch (node->op) {
    case RFNN_OP_LINEAR: return input == 1 || location.uses_fp16;
    case RFNN_OP_CONCAT:
    case RFNN_OP_SUM:
    case RFNN_OP_SCATTER:
    case RFNN_OP_ACCUMULATE: return true;
    case RFNN_OP_DEPOSIT: return input == 1;
    default:
        return rfnn_is_elementwise(node->op) &&
               rfnn_width(graph, node->inputs[input]) == node->width;
    }
}

static bool is_narrow(const rfnn_graph *graph, const rfnn_node *node, int narrow) {
    return node->width <= narrow && rfnn_width(graph, node->inputs[0]) <= narrow;
}

static rfnn_form form_of(const rfnn_graph *graph, const rfnn_allocation *s, rfnn_value v, use u) {
    const rfnn_node *node = &graph->nodes[v];
    const bool nests = u.depth < MOST_NESTED, alone = u.count == 1 && !u.repeatedly;
    if (node->op == RFNN_OP_GATHER && nests)
        return RFNN_FORM_INLINE;
    if (rfnn_is_sink(node->op) || node->op == RFNN_OP_SPLAT)
        return RFNN_FORM_INLINE; /* they have no value */
    if (is_narrow(graph, node, s->narrow))
        return RFNN_FORM_REGISTERS;
    if (rfnn_is_elementwise(node->op) && alone && nests)
        return RFNN_FORM_INLINE;
    const bool fuses = node->op == RFNN_OP_LINEAR && !s->locations[v].uses_fp16 && alone &&
                       u.root && !s->locations[u.root].matmul;
    return fuses ? RFNN_FORM_FUSED : RFNN_FORM_IN_MEMORY;
}

/* A step on fragments reads its rows an element at a time, each at a fixed index. */
static void allocate_fragment(const rfnn_row_job *job, rfnn_value v, use *uses,
                              rfnn_allocation *s) {
    const rfnn_node *node = &job->graph->nodes[v];
    const rfnn_fragment *fragment = &job->fragments->of[v];
    s->locations[v].form = fragment->layout == RFNN_IN_FRAGMENTS && !uses[v].count
                               ? RFNN_FORM_ABSENT
                           : node->width <= s->narrow ? RFNN_FORM_REGISTERS
                                                      : RFNN_FORM_IN_MEMORY;
    for (int i = 0; i < node->input_count; i++) {
        const rfnn_value x = node->inputs[i];
        if (rfnn_fragment_layout_of(job->fragments, x) == RFNN_IN_FRAGMENTS)
            continue;
        uses[x].count++;
        uses[x].repeatedly = true;
        s->locations[x].last_use = RFNN_MAX(s->locations[x].last_use, fragment->step);
    }
}

/* Visits the nodes from last to first, so that all readers of a value come before it. */
static void choose_forms(const rfnn_row_job *job, use *uses, rfnn_allocation *s) {
    const rfnn_graph *graph = job->graph;
    for (size_t d = 0; d < job->writeback_count; d++) {
        const rfnn_value v = job->writebacks[d].value;
        uses[v].count += !rfnn_writes_back_fragments(job, &job->writebacks[d]);
        s->locations[v].last_use = v;
        s->code.needed_by |= job->writebacks[d].needed_by;
    }
    for (rfnn_value v = graph->node_count - 1; v > 0; v--) {
        if (!rfnn_row_job_runs(job, v))
            continue;
        const rfnn_node *node = &graph->nodes[v];
        rfnn_location *location = &s->locations[v];
        s->code.needed_by |= job->usage[v].needed_by;
        location->last_use = RFNN_MAX(location->last_use, v);
        if (node->op == RFNN_OP_FLOOR && graph->nodes[node->inputs[0]].op == RFNN_OP_DIV)
            s->locations[node->inputs[0]].floored = true;
        if (rfnn_fragment_layout_of(job->fragments, v) != RFNN_IN_ROWS) {
            allocate_fragment(job, v, uses, s);
            continue;
        }
        location->uses_fp16 = node->op == RFNN_OP_LINEAR && !is_narrow(graph, node, s->narrow) &&
                              suits_halves(job, node);
        location->form = form_of(graph, s, v, uses[v]);
        const bool in_memory = location->form == RFNN_FORM_IN_MEMORY;
        const bool later = location->form == RFNN_FORM_INLINE || location->form == RFNN_FORM_FUSED;
        if (node->op == RFNN_OP_LINEAR && !location->uses_fp16)
            s->locations[later ? uses[v].root : v].matmul = v;
        for (int i = 0; i < node->input_count; i++) {
            use *u = &uses[node->inputs[i]];
            rfnn_location *read = &s->locations[node->inputs[i]];
            u->count++;
            u->repeatedly |= !reads_once(graph, node, *location, i);
            u->depth = RFNN_MAX(u->depth, later ? uses[v].depth + 1 : 0);
            u->root = !rfnn_is_elementwise(node->op) ? 0 : in_memory ? v : uses[v].root;
            read->last_use = RFNN_MAX(read->last_use, later ? location->last_use : v);
        }
    }
}

static int by_length(const void *left, const void *right) {
    const rfnn_live_range *a = left, *b = right;
    const int longer = (a->last - a->first) - (b->last - b->first);
    return longer ? longer : a->first - b->first;
}

/* `ranges` has room for three lists of `count`. The shortest live ranges are the last to spill. */
static void place_all(const rfnn_row_job *job, rfnn_live_range *ranges, size_t count, int slots,
                      rfnn_allocation *s) {
    const size_t room = job->fragments ? 0 : job->limits.shared_floats / slots;
    const size_t staged = s->code.staged_halves / 2;
    rfnn_memory_pool shared = {.ranges = ranges + count},
                     workspace = {.ranges = ranges + 2 * count};
    for (rfnn_live_range *range = ranges; range < ranges + count; range++) {
        rfnn_location *location = &s->locations[range->first];
        location->spilled = !rfnn_pool_place(&shared, range, room > staged ? room - staged : 0);
        if (location->spilled)
            rfnn_pool_place(&workspace, range, SIZE_MAX);
        location->at = range->at;
        location->floats = range->floats;
    }
    s->code.slots = slots;
    s->code.shared_floats = shared.floats;
    s->code.spill_floats = workspace.floats;
}

/* Reusing memory needs a barrier, so if there is room every value gets memory of its own. */
static void spread_out(const rfnn_row_job *job, const rfnn_live_range *ranges, size_t count,
                       rfnn_allocation *s) {
    size_t floats = 0;
    for (size_t i = 0; i < count; i++)
        floats += ranges[i].floats;
    if (floats * s->code.slots > job->limits.shared_floats)
        return;
    s->code.shared_floats = floats;
    for (size_t i = 0; i < count; i++)
        s->locations[ranges[i].first].at = floats -= ranges[i].floats;
}

/* No two values share a vector. A compiler may load a whole vector for some of its floats, and so
 * race with the lanes that write the others. With enough slots, an element fills whole vectors. */
static size_t list_live_ranges(const rfnn_row_job *job, int most_slots, rfnn_allocation *s,
                               rfnn_live_range *ranges) {
    const int *matrix = job->limits.matrix;
    const int alignment = job->in_kernel && most_slots < VECTOR_FLOATS ? VECTOR_FLOATS : 1;
    size_t count = 0;
    for (rfnn_value v = 1; v < job->graph->node_count; v++) {
        const rfnn_node *node = &job->graph->nodes[v];
        const rfnn_location *location = &s->locations[v];
        if (location->form == RFNN_FORM_IN_MEMORY)
            ranges[count++] = (rfnn_live_range){
                v, location->last_use, 0,
                rfnn_round_up(node->width, location->uses_fp16 ? matrix[0] : alignment)};
        if (location->uses_fp16)
            s->code.staged_halves =
                RFNN_MAX(s->code.staged_halves,
                         rfnn_round_up(rfnn_width(job->graph, node->inputs[0]), matrix[2]));
    }
    qsort(ranges, count, sizeof *ranges, by_length);
    return count;
}

/* Chooses enough lanes for the widest value that the row works on. */
static int count_lanes(const rfnn_row_job *job, const rfnn_allocation *s) {
    int widest = 0, lanes = 1;
    for (rfnn_value v = 1; v < job->graph->node_count; v++) {
        const rfnn_node *node = &job->graph->nodes[v];
        if (rfnn_row_job_runs(job, v) && !is_narrow(job->graph, node, s->narrow))
            widest =
                RFNN_MAX(widest, RFNN_MAX(node->width, rfnn_width(job->graph, node->inputs[0])));
    }
    const int share = job->stage == RFNN_STAGE_POINTS ? ELEMENTS_PER_LANE : 1;
    while (lanes * s->code.slots < job->limits.threads &&
           (lanes * share < widest || s->code.staged_halves))
        lanes *= 2;
    return lanes;
}

bool rfnn_allocate_registers(const rfnn_row_job *job, int most_slots, rfnn_arena *arena,
                             rfnn_allocation *s) {
    const int nodes = job->graph->node_count;
    *s = (rfnn_allocation){.locations = RFNN_NEW(arena, rfnn_location, nodes)};
    bool *in_memory = RFNN_NEW(arena, bool, nodes);
    use *uses = RFNN_NEW(arena, use, nodes);
    rfnn_live_range *ranges = RFNN_NEW(arena, rfnn_live_range, 3 * (size_t)nodes);
    if (!s->locations || !uses || !ranges || !in_memory)
        return false;
    s->narrow = job->fragments             ? job->limits.tensor_cores.narrow
                : is_small(job, in_memory) ? RFNN_MAX_WIDTH
                                           : job->limits.narrow;
    choose_forms(job, uses, s);
    const size_t count = list_live_ranges(job, most_slots, s, ranges);
    if (job->fragments) {
        place_all(job, ranges, count, RFNN_FRAGMENT_SLOTS, s);
        s->code.lanes = 2;
        return true;
    }
    const int columns = s->code.staged_halves ? job->limits.matrix[1] : 1;
    const int most = RFNN_MAX(most_slots, columns);
    const int fewest = RFNN_MAX(RFNN_MIN(most, FEWEST_SLOTS), columns);
    bool fits = false;
    for (int slots = most; !fits && slots >= fewest; slots /= 2) {
        place_all(job, ranges, count, slots, s);
        fits = !s->code.spill_floats;
    }
    if (!fits)
        place_all(job, ranges, count, RFNN_MAX(RFNN_MIN(most, SPILLING_SLOTS), columns), s);
    if (job->stage != RFNN_STAGE_POINTS)
        spread_out(job, ranges, count, s);
    s->code.lanes = count_lanes(job, s);
    return true;
}
