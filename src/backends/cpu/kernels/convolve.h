/* Convolutions and their filters' gradients, a chunk of cells at a time (convolution.h). */

typedef struct chunk {
    const rfnn_convolution_task *task;
    channels x, y;
    terms in, out;
    size_t first_cell;
    int cells;
} chunk;

typedef enum cell_move { SPREAD_X, SPREAD_Y, COLLECT_Y } cell_move;

/* Takes the chunk's cells line by line. */
static void move_cells(const chunk *k, cell_move move, int plane) {
    const rfnn_convolution *c = k->task->of;
    const int *counts = c->cells.counts;
    const channels *v = move == SPREAD_X ? &k->x : &k->y;
    terms t = move == SPREAD_X ? k->in : k->out;
    for (int done = 0, count; done < k->cells; done += count, t.at += count * RFNN_BLOCK) {
        const int cell = (int)k->first_cell + done, line = cell / counts[2];
        const int place[] = {line / counts[1], line % counts[1], cell % counts[2]};
        count = RFNN_MIN(counts[2] - place[2], k->cells - done);
        if (c->side == 2)
            copy_cells(*v, (move == SPREAD_X) == c->transposed ? 1 : 2, move == COLLECT_Y, place,
                       count, t);
        else if (move == COLLECT_Y)
            collect_outputs(*v, place, count, t);
        else
            (move == SPREAD_X ? spread_inputs : spread_gradients)(*v, plane, place, count, t);
    }
}

/* The sum of `count` terms, each times its part of the filter. */
INLINE void filter_panel(const int rows, terms in, int count, const float *filter, int depth,
                         float *out) {
    vec sums[PANEL_ROWS][VECTORS] = {0};
    for (int term = 0; term < count; term++, filter += (size_t)depth * RFNN_BLOCK)
        for (int first = 0; first < depth; first += RFNN_BLOCK)
            multiply(rows, VECTORS, sums, term_at(in, 0, first) + term * in.term_step, RFNN_BLOCK,
                     1, filter + first * RFNN_BLOCK, RFNN_BLOCK,
                     RFNN_MIN(RFNN_BLOCK, depth - first));
    store_sums(rows, sums, out);
}

static float *packed_term(const chunk *k, int block, int term) {
    const rfnn_convolution *c = k->task->of;
    return k->task->packed + block * rfnn_convolution_block_floats(c) +
           (size_t)term * c->in_width * RFNN_BLOCK;
}

static void apply_filter(const chunk *k, int in_term, int count, int term) {
    for (int block = k->task->first_block; block < k->task->end_block; block++) {
        terms in = k->in;
        in.at += in_term * in.term_step;
        float *out = term_at(k->out, 0, block * RFNN_BLOCK - k->y.first) + term * k->out.term_step;
        for (int first = 0, rows; first < k->cells; first += rows, in.at += rows * RFNN_BLOCK) {
            rows = rfnn_next_panel(k->cells - first, PANEL_ROWS);
            WITH_ROWS(rows, filter_panel, in, count, packed_term(k, block, term), k->x.width,
                      out + first * RFNN_BLOCK)
        }
    }
}

static void convolve_chunk(const chunk *k) {
    const rfnn_convolution *c = k->task->of;
    for (int plane = 0; c->side == 3 && plane < RFNN_PLANES; plane++) {
        move_cells(k, SPREAD_X, plane);
        for (int term = 0; term < RFNN_PLANE_TERMS; term++)
            apply_filter(k, term, 1, plane * RFNN_PLANE_TERMS + term);
    }
    if (c->side == 2)
        move_cells(k, SPREAD_X, 0);
    for (int term = 0; c->side == 2 && term < (c->transposed ? 8 : 1); term++)
        apply_filter(k, 0, c->transposed ? 1 : 8, term);
    move_cells(k, COLLECT_Y, 0);
}

INLINE void gradient_panel(const int rows, const float *x, const float *dy, int cells, float *sum) {
    vec sums[PANEL_ROWS][VECTORS] = {0};
    UNROLLED (r, rows)
        EACH_VECTOR (v)
            __builtin_prefetch(sum + r * RFNN_BLOCK + v * LANES, 1);
    multiply(rows, VECTORS, sums, x, 1, RFNN_BLOCK, dy, RFNN_BLOCK, cells);
    UNROLLED (r, rows)
        EACH_VECTOR (v)
            sums[r][v] += load(sum + r * RFNN_BLOCK + v * LANES);
    store_sums(rows, sums, sum);
}

static void add_gradient(const chunk *k, int in_term, int out_term, int term) {
    for (int first = 0, rows; first < k->x.width; first += rows) {
        const int block_end = RFNN_MIN(first / RFNN_BLOCK * RFNN_BLOCK + RFNN_BLOCK, k->x.width);
        rows = rfnn_next_panel(block_end - first, PANEL_ROWS);
        const float *x = term_at(k->in, 0, first) + in_term * k->in.term_step;
        for (int block = k->task->first_block; block < k->task->end_block; block++) {
            const float *dy = term_at(k->out, 0, block * RFNN_BLOCK - k->y.first);
            WITH_ROWS(rows, gradient_panel, x, dy + out_term * k->out.term_step, k->cells,
                      packed_term(k, block, term) + first * RFNN_BLOCK)
        }
    }
}

static void correlate_chunk(const chunk *k) {
    const bool plain = k->task->of->side == 2;
    for (int plane = k->task->first_plane; plane < (plain ? 1 : k->task->end_plane); plane++) {
        move_cells(k, SPREAD_X, plane);
        move_cells(k, SPREAD_Y, plane);
        for (int term = 0; term < (plain ? 8 : RFNN_PLANE_TERMS); term++)
            add_gradient(k, term, plain ? 0 : term, plane * RFNN_PLANE_TERMS + term);
    }
}

static void convolve(const rfnn_convolution_task *task) {
    const unsigned host_mode = enter_float_mode();
    const rfnn_convolution *c = task->of;
    const rfnn_grid coarse = c->side == 2 ? c->cells : c->fine;
    const size_t step = rfnn_convolution_term_floats(c), in_step = RFNN_PLANE_TERMS * step;
    chunk k = {task,
               {(float *)task->x, task->zeros, c->transposed ? coarse : c->fine, c->in_width, 0,
                c->in_width},
               {task->y, task->zeros, c->transposed ? c->fine : coarse, c->out_width,
                task->first_block * RFNN_BLOCK,
                RFNN_MIN(task->end_block * RFNN_BLOCK, c->out_width)},
               {task->scratch, step, in_step},
               {task->scratch + in_step * rfnn_blocks_of(c->in_width), step,
                c->of_gradient ? in_step : rfnn_convolution_terms(c) * step},
               .first_cell = task->first_cell};
    for (; k.first_cell < task->end_cell; k.first_cell += c->chunk) {
        k.cells = (int)RFNN_MIN((size_t)c->chunk, task->end_cell - k.first_cell);
        (c->of_gradient ? correlate_chunk : convolve_chunk)(&k);
    }
    leave_float_mode(host_mode);
}
