/* A kernel for each stage of a graph without grids, and the sums over its points.
 *
 * What is to be summed is written to the tape, [element][row], and two kernels of their own add it
 * up. So a weight's gradient costs one atomic addition for hundreds of rows. */
#include "backends/gpu/planner.h"

#include "graph/operator.h"

/* As in the two kernels. */
enum { TOTAL_POINTS = 2048, OUTER_ROWS = 256, OUTER_EDGE = 32, SQUARE_WORDS = 6 };

/* A driver's time to compile grows with the square of a kernel's length, so the beams' stages are
 * cut into pieces of this many wide steps. */
enum { PIECE_STEPS = 64 };

typedef struct delivery_list {
    rfnn_delivery *items;
    size_t count;
} delivery_list;

typedef struct staging {
    rfnn_planner *p;
    const rfnn_moored_graph *part;
    const rfnn_graph *graph;
    rfnn_usage *usage; /* in terms of the whole graph's results */
    rfnn_site *sites;
    int *pieces;       /* [node_count]: within its stage */
    size_t *tape_ends; /* just past a value's place on the tape, or 0 */
    delivery_list deliveries[RFNN_STAGE_COUNT];
    size_t tape_floats, multiply_adds; /* of a row */
    /* The totals lead the tape, and lie in that order for each beam. Those that only the gradient
     * needs come second. */
    size_t totals_at, total_floats[2];
    rfnn_results totals_needed_by[2];
} staging;

static rfnn_site site_of(const staging *s, const char *buffer, rfnn_mooring mooring, size_t width) {
    static const char *const rows[] = {"beam", "row", "voxel"};
    const int *n = s->part->grid.counts;
    if (mooring.kind == RFNN_MOORED_NOWHERE)
        return (rfnn_site){rfnn_phrase(&s->p->phrases, "rfnn_voxel(voxel, %du, %du, ", n[1], n[2]),
                           ")", 0};
    return (rfnn_site){rfnn_phrase(&s->p->phrases, "%s[%zuu + %s * %zuu + ", buffer, mooring.at,
                                   rows[mooring.kind], width),
                       "]", mooring.at};
}

static void deliver(staging *s, rfnn_stage stage, rfnn_delivery delivery) {
    delivery_list *list = &s->deliveries[stage];
    list->items[list->count++] = delivery;
}

static void find_needs(const staging *s) {
    for (rfnn_usage *u = s->usage; u < s->usage + s->graph->node_count; u++) {
        rfnn_results outer = u->needed_by & RFNN_RESULT_GRADIENT;
        for (int port = 0; port < s->graph->output_count; port++)
            outer |= u->needed_by >> port & 1 ? s->part->outputs[port].needed_by : 0;
        u->needed_by = outer;
    }
}

static void join_ports(staging *s) {
    const rfnn_graph *graph = s->graph;
    for (int port = 0; port < graph->input_count; port++) {
        const rfnn_value v = graph->inputs[port].value;
        s->sites[v] = site_of(s, "given", s->part->inputs[port], rfnn_width(graph, v));
    }
    for (int port = 0; port < graph->output_count; port++) {
        const rfnn_value v = graph->outputs[port].value;
        const rfnn_node *node = &graph->nodes[v];
        const rfnn_mooring mooring = s->part->outputs[port];
        const rfnn_site site = site_of(s, "store", mooring, node->width);
        const rfnn_stage stage = graph->outputs[port].per_point ? RFNN_STAGE_POINTS
                                 : node->rate & RFNN_RATE_TOTAL ? RFNN_STAGE_AFTER
                                                                : RFNN_STAGE_BEFORE;
        if (node->op != RFNN_OP_SPLAT) {
            deliver(s, stage, (rfnn_delivery){site, v, mooring.needed_by});
            continue;
        }
        s->sites[v] = site;
        rfnn_planner_add(s->p,
                         (rfnn_gpu_command){RFNN_GPU_CLEAR, .needed_by = mooring.needed_by,
                                            .arguments = {mooring.at, rfnn_stored_floats(node)}});
    }
}

static void cut_pieces(const staging *s) {
    int steps[RFNN_STAGE_COUNT] = {0};
    for (rfnn_value v = 1; v < s->graph->node_count; v++) {
        const rfnn_node *node = &s->graph->nodes[v];
        const rfnn_stage stage = rfnn_stage_of(node);
        s->pieces[v] = stage == RFNN_STAGE_POINTS ? 0 : steps[stage] / PIECE_STEPS;
        if (node->input_count && node->op != RFNN_OP_GATHER && s->usage[v].needed_by)
            steps[stage] += node->op == RFNN_OP_LINEAR || rfnn_is_sink(node->op) ||
                            node->width > s->p->limits->narrow;
    }
}

/* Stores a value of the beam's, if another kernel is to read it. */
static void hand_on(staging *s, rfnn_value v, rfnn_stage reader, int piece) {
    const rfnn_node *node = &s->graph->nodes[v];
    const rfnn_stage stage = rfnn_stage_of(node);
    if ((reader == stage && piece == s->pieces[v]) || node->op == RFNN_OP_TENSOR ||
        s->sites[v].open)
        return;
    const rfnn_mooring place = {RFNN_MOORED_BY_BEAM,
                                .at = rfnn_planner_reserve(s->p, s->p->plan->beams * node->width)};
    s->sites[v] = site_of(s, "given", place, node->width);
    deliver(s, stage,
            (rfnn_delivery){site_of(s, "store", place, node->width), v, s->usage[v].needed_by});
}

static void put_on_tape(staging *s, rfnn_value v, rfnn_results needed_by) {
    const rfnn_site site = {rfnn_phrase(&s->p->phrases, "tape[(%zuu + ", s->tape_floats),
                            ") * args.pitch + row]", 0};
    deliver(s, RFNN_STAGE_POINTS, (rfnn_delivery){site, v, needed_by});
    s->tape_floats += rfnn_width(s->graph, v);
    if (needed_by & RFNN_RESULT_GRADIENT)
        s->tape_ends[v] = s->tape_floats;
}

static bool is_living(const staging *s, rfnn_value v, rfnn_op op) {
    const rfnn_node *node = &s->graph->nodes[v];
    return node->op == op && s->usage[v].needed_by && rfnn_stage_of(node) == RFNN_STAGE_POINTS;
}

static void tape_totals(staging *s) {
    size_t floats = 0;
    for (rfnn_value v = 1; v < s->graph->node_count; v++)
        floats += is_living(s, v, RFNN_OP_TOTAL) ? rfnn_width(s->graph, v) : 0;
    s->totals_at = rfnn_planner_reserve(s->p, s->p->plan->beams * floats);
    for (int second = 0; second < 2; second++)
        for (rfnn_value v = 1; v < s->graph->node_count; v++) {
            const rfnn_results needed_by = s->usage[v].needed_by;
            if (!is_living(s, v, RFNN_OP_TOTAL) || second != (needed_by == RFNN_RESULT_GRADIENT))
                continue;
            const rfnn_mooring place = {RFNN_MOORED_BY_BEAM, .at = s->totals_at + s->tape_floats};
            s->sites[v] = site_of(s, "given", place, floats);
            s->total_floats[second] += rfnn_width(s->graph, v);
            s->totals_needed_by[second] |= needed_by;
            put_on_tape(s, s->graph->nodes[v].inputs[0], needed_by);
        }
}

static void list_deliveries(staging *s) {
    const rfnn_graph *graph = s->graph;
    find_needs(s);
    cut_pieces(s);
    join_ports(s);
    for (int port = 0; port < graph->output_count; port++)
        if (graph->outputs[port].per_point)
            hand_on(s, graph->outputs[port].value, RFNN_STAGE_POINTS, 0);
    tape_totals(s);
    for (rfnn_value v = 1; v < graph->node_count; v++) {
        const rfnn_node *node = &graph->nodes[v];
        for (int i = 0; s->usage[v].needed_by && i < node->input_count; i++) {
            hand_on(s, node->inputs[i], rfnn_stage_of(node), s->pieces[v]);
            if (is_living(s, v, RFNN_OP_OUTER) && !s->tape_ends[node->inputs[i]])
                put_on_tape(s, node->inputs[i], RFNN_RESULT_GRADIENT);
        }
        if (is_living(s, v, RFNN_OP_LINEAR))
            s->multiply_adds += (size_t)node->width * rfnn_width(graph, node->inputs[0]);
    }
    for (delivery_list *list = s->deliveries; list < s->deliveries + RFNN_STAGE_COUNT; list++)
        rfnn_deliveries_sort(list->items, list->count);
}

static int add_source(const staging *s, const rfnn_row_code *code) {
    rfnn_planner *p = s->p;
    rfnn_gpu_plan *plan = p->plan;
    const int *matrix = p->limits->matrix;
    const char *text = rfnn_phrase(
        &p->phrases,
        "#define SLOTS %du\n#define LANES %d\n#define TILE_FLOATS %zu\n#define SPILL_FLOATS %zu\n"
        "#define STAGED_HALVES %zu\n#define MATRIX_ROWS %d\n#define MATRIX_COLUMNS %d\n"
        "#define MATRIX_DEPTH %d\n%s%s}\n",
        code->slots, code->lanes, code->tile_floats * code->slots, code->spill_floats * code->slots,
        code->staged_halves * code->slots, matrix[0], matrix[1], matrix[2],
        rfnn_kernel_text("rows.inc"), code->text);
    rfnn_gpu_source *sources = rfnn_arena_grow(p->arena, plan->sources, plan->source_count,
                                               &p->source_capacity, sizeof *sources);
    p->phrases.failed |= !sources;
    if (!sources)
        return 0;
    plan->sources = sources;
    plan->uses_matrices |= code->staged_halves > 0;
    sources[plan->source_count] =
        (rfnn_gpu_source){text, code->slots * code->lanes, code->staged_halves > 0};
    return (int)plan->source_count++;
}

/* For the stage's nodes from `first` to before `end`. */
static bool write_stage(const staging *s, rfnn_stage stage, rfnn_value first, rfnn_value end,
                        rfnn_row_code *code, rfnn_error *error) {
    const rfnn_site weights = {"weights[", "]", 0};
    delivery_list own = s->deliveries[stage];
    for (; own.count && own.items[0].value < first; own.count--)
        own.items++;
    while (own.count && own.items[own.count - 1].value >= end)
        own.count--;
    const rfnn_row_job job = {s->graph,
                              s->usage,
                              stage,
                              s->sites,
                              own.items,
                              own.count,
                              &s->p->plan->weights,
                              weights,
                              weights,
                              {"add_to_gradient(", ", ", 0},
                              true,
                              *s->p->limits,
                              first,
                              end};
    return rfnn_rows_write(&job, s->p->arena, code, error);
}

/* Its rows are the beams, each of one point. */
static bool plan_beams(const staging *s, rfnn_stage stage, rfnn_error *error) {
    const rfnn_graph *graph = s->graph;
    for (rfnn_value first = 1, end = 1, piece = 0; first < graph->node_count;
         first = end, piece++) {
        while (end < graph->node_count &&
               (rfnn_stage_of(&graph->nodes[end]) != stage || s->pieces[end] == piece))
            end++;
        rfnn_row_code code;
        if (!write_stage(s, stage, first, end, &code, error))
            return false;
        rfnn_planner_need_tape(s->p, code.spill_floats * s->p->plan->beams);
        if (code.needed_by)
            rfnn_planner_add(s->p, (rfnn_gpu_command){RFNN_GPU_GENERATED, add_source(s, &code),
                                                      code.needed_by, .points_per_group = 1});
    }
    return true;
}

/* Lists the squares of the weights' gradients that the kernel `outer` adds to; returns how many. */
static size_t list_squares(const staging *s, size_t pitch, size_t *first_at) {
    size_t count = 0;
    for (rfnn_value v = 1; v < s->graph->node_count; v++) {
        if (!is_living(s, v, RFNN_OP_OUTER))
            continue;
        const rfnn_node *node = &s->graph->nodes[v];
        const rfnn_tensor *tensor = &s->graph->tensors[node->matrix.tensor];
        const size_t rows = tensor->rows, columns = node->matrix.columns;
        const size_t a = s->tape_ends[node->inputs[0]] - rows;
        const size_t b = s->tape_ends[node->inputs[1]] - columns;
        for (size_t i = 0; i < rows; i += OUTER_EDGE)
            for (size_t j = 0; j < columns; j += OUTER_EDGE) {
                const uint32_t square[SQUARE_WORDS] = {(a + i) * pitch,
                                                       rows - i,
                                                       (b + j) * pitch,
                                                       columns - j,
                                                       tensor->offset + i * tensor->columns +
                                                           node->matrix.first_column + j,
                                                       tensor->columns};
                const size_t at =
                    rfnn_weight_table_words(&s->p->plan->weights, square, SQUARE_WORDS);
                *first_at = count++ ? *first_at : at;
            }
    }
    return count;
}

/* For the rows of the command `like`. */
static void add_sums(const staging *s, const rfnn_gpu_command *like, size_t squares,
                     size_t squares_at) {
    const size_t pitch = like->arguments[0], all = s->total_floats[0] + s->total_floats[1];
    for (size_t second = 0, first = 0; second < 2; first += s->total_floats[second++])
        for (size_t done = 0; done < s->total_floats[second]; done += UINT16_MAX)
            rfnn_planner_add(s->p,
                             (rfnn_gpu_command){
                                 RFNN_GPU_FIXED,
                                 RFNN_GPU_TOTAL,
                                 s->totals_needed_by[second],
                                 .groups[2] = RFNN_MIN(s->total_floats[second] - done, UINT16_MAX),
                                 TOTAL_POINTS,
                                 0,
                                 like->own_first,
                                 like->own_points,
                                 {pitch, first + done, s->totals_at, all}});
    for (size_t done = 0; done < squares; done += UINT16_MAX)
        rfnn_planner_add(s->p, (rfnn_gpu_command){RFNN_GPU_FIXED,
                                                  RFNN_GPU_OUTER,
                                                  RFNN_RESULT_GRADIENT,
                                                  .groups[1] = RFNN_MIN(squares - done, UINT16_MAX),
                                                  .rows_per_group = OUTER_ROWS,
                                                  like->own_first,
                                                  like->own_points,
                                                  {pitch, squares_at + done * SQUARE_WORDS}});
}

static bool plan_points(const staging *s, rfnn_error *error) {
    rfnn_gpu_plan *plan = s->p->plan;
    rfnn_row_code code;
    if (!write_stage(s, RFNN_STAGE_POINTS, 1, s->graph->node_count, &code, error))
        return false;
    if (!code.needed_by)
        return true;
    const size_t voxels = rfnn_grid_voxels(s->part->grid), slots = code.slots;
    const size_t row_floats = s->tape_floats + code.spill_floats;
    const size_t wanted = s->part->on_points ? plan->rows : rfnn_round_up(voxels, slots);
    const size_t most = RFNN_MIN(s->p->limits->chunk_floats / (row_floats + 1),
                                 (size_t)(RFNN_GPU_BOUT / (double)(s->multiply_adds + 8)));
    const size_t groups = RFNN_MIN(wanted, most) / slots;
    const size_t pitch = RFNN_MAX(RFNN_MIN(groups, UINT16_MAX), 1) * slots;
    rfnn_planner_need_tape(s->p, pitch * row_floats);
    rfnn_gpu_command rows = {RFNN_GPU_GENERATED,
                             add_source(s, &code),
                             code.needed_by,
                             .points_per_group = slots,
                             .arguments = {pitch, pitch * s->tape_floats},
                             (double)s->multiply_adds};
    plan->multiply_adds += s->multiply_adds * RFNN_MAX(voxels, 1);
    if (s->part->on_points) {
        plan->rows = pitch;
        plan->slots = slots;
    }
    size_t squares_at = 0;
    const size_t squares = list_squares(s, pitch, &squares_at);
    for (size_t first = 0; first < RFNN_MAX(voxels, 1); first += pitch) {
        rows.own_first = first;
        rows.own_points = RFNN_MIN(pitch, voxels - first);
        rfnn_planner_add(s->p, rows);
        add_sums(s, &rows, squares, squares_at);
    }
    return true;
}

static void end_stage(const staging *s, rfnn_stage stage) {
    if (s->part->on_points)
        s->p->plan->stage_ends[stage] = s->p->plan->command_count;
}

bool rfnn_plan_rows(rfnn_planner *p, const rfnn_moored_graph *part, rfnn_error *error) {
    const size_t nodes = part->graph->node_count;
    staging s = {p,
                 part,
                 part->graph,
                 rfnn_graph_usage(part->graph, p->arena),
                 RFNN_NEW(p->arena, rfnn_site, nodes),
                 RFNN_NEW(p->arena, int, nodes),
                 .tape_ends = RFNN_NEW(p->arena, size_t, nodes)};
    bool ready = s.usage && s.sites && s.pieces && s.tape_ends;
    for (int stage = 0; stage < RFNN_STAGE_COUNT; stage++) {
        s.deliveries[stage].items = RFNN_NEW(p->arena, rfnn_delivery, 2 * nodes + RFNN_MAX_PORTS);
        ready = ready && s.deliveries[stage].items;
    }
    if (!ready)
        return RFNN_FAIL_MEMORY(error);
    list_deliveries(&s);
    const size_t totals = p->plan->beams * (s.total_floats[0] + s.total_floats[1]);
    if (totals)
        rfnn_planner_add(
            p, (rfnn_gpu_command){RFNN_GPU_CLEAR,
                                  .needed_by = s.totals_needed_by[0] | s.totals_needed_by[1],
                                  .arguments = {s.totals_at, totals}});
    if (!plan_beams(&s, RFNN_STAGE_BEFORE, error))
        return false;
    end_stage(&s, RFNN_STAGE_BEFORE);
    if (!plan_points(&s, error))
        return false;
    end_stage(&s, RFNN_STAGE_POINTS);
    return plan_beams(&s, RFNN_STAGE_AFTER, error);
}
