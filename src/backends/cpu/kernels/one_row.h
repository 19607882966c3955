/* A stage for a single row, as a prediction's beam is. A block would use one lane in 32, so here
 * the lanes are a value's elements, which lie side by side. Each element gets the same operations
 * in the same order as in a block, and so the same bits. */

typedef struct elements {
    float *at;
    bool repeats; /* one element serves for all */
} elements;

INLINE elements elements_of(rfnn_operand operand, const rfnn_tile *tile) {
    const int offset = operand.place == RFNN_IN_TILE ? operand.one_row_offset : operand.offset;
    return (elements){(float *)tile->places[operand.place] + offset, !operand.stride};
}

INLINE vec read_from(elements x, int first) {
    return x.repeats ? splat(*x.at) : load(x.at + first);
}

/* What follows the last element stays, since it may be another part of a concatenation. */
INLINE void write_some(float *to, vec x, int count) {
    store(to, count >= LANES ? x : choose(lane_numbers() < (float)count, x, load(to)));
}

INLINE void map_elements(const rfnn_cpu_step *step, const rfnn_tile *tile, const int arity,
                         vec (*const function)(vec, vec, vec)) {
    elements in[3];
    UNROLLED (i, arity)
        in[i] = elements_of(step->in[i], tile);
    float *out = elements_of(step->out, tile).at;
    for (int first = 0; first < step->width; first += LANES) {
        vec x[3] = {0};
        UNROLLED (i, arity)
            x[i] = read_from(in[i], first);
        write_some(out + first, function(x[0], x[1], x[2]), step->width - first);
    }
}

static void finish_elements(const rfnn_cpu_step *step, const rfnn_tile *tile, elements in) {
    const elements factor = elements_of(step->factor, tile), shift = elements_of(step->shift, tile);
    float *out = elements_of(step->out, tile).at;
    for (int first = 0; first < step->width; first += LANES) {
        vec x = read_from(in, first);
        if (step->factor.place && step->shift.place)
            x = fma_of(x, read_from(factor, first), read_from(shift, first));
        else if (step->factor.place)
            x *= read_from(factor, first);
        else if (step->shift.place)
            x += read_from(shift, first);
        write_some(out + first, activate(step->activation, x, NULL), step->width - first);
    }
}

/* It takes several panels at a time, to hide the FMA's latency. */
static void multiply_elements(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    enum { PANELS = 4, PARTS = (PANEL_ROWS + LANES - 1) / LANES };
    const int depth = step->in_width;
    const elements addend = elements_of(step->in[1], tile), out = elements_of(step->out, tile);
    const float *x = elements_of(step->in[0], tile).at;
    for (int next = 0; next < step->width;) {
        int firsts[PANELS], rows[PANELS];
        vec sums[PANELS][PARTS];
        UNROLLED (p, PANELS) {
            rows[p] = next < step->width ? rfnn_next_panel(step->width - next, PANEL_ROWS) : 0;
            firsts[p] = rows[p] ? next : 0;
            next += rows[p];
            UNROLLED (v, PARTS)
                sums[p][v] =
                    step->in[1].place ? read_from(addend, firsts[p] + v * LANES) : splat(0);
        }
        for (int k = 0; k < depth; k++)
            UNROLLED (p, PANELS) {
                const float *column = step->packed + (size_t)firsts[p] * depth + k * rows[p];
                UNROLLED (v, PARTS)
                    sums[p][v] = fma_of(load(column + v * LANES), splat(x[k]), sums[p][v]);
            }
        UNROLLED (p, PANELS)
            UNROLLED (v, PARTS)
                write_some(out.at + firsts[p] + v * LANES, sums[p][v], rows[p] - v * LANES);
    }
    if (step->factor.place || step->shift.place || step->activation)
        finish_elements(step, tile, (elements){out.at, false});
}

static void sum_groups(const float *x, int group, int count, float *sums) {
    for (int e = 0; e < count; e++, x += group) {
        float sum = x[0];
        for (int i = 1; i < group; i++)
            sum += x[i];
        sums[e] = sum;
    }
}

#define ONE_ROW_CASE(op, arity, result)                                                            \
    case RFNN_OP_##op: map_elements(step, tile, arity, apply_##op); break;

/* The kinds of step are those that runs_on_one_row in lower.c accepts. */
INLINE void run_on_elements(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    const elements in = elements_of(step->in[0], tile);
    float *out = elements_of(step->out, tile).at;
    switch (step->kind) {
        ELEMENTWISE(ONE_ROW_CASE)
    case RFNN_STEP_COPY: map_elements(step, tile, 1, apply_COPY); break;
    case RFNN_STEP_FMA: map_elements(step, tile, 3, apply_FMA); break;
    case RFNN_STEP_EPILOGUE: finish_elements(step, tile, in); break;
    case RFNN_OP_LINEAR: multiply_elements(step, tile); break;
    case RFNN_OP_SUM: sum_groups(in.at, step->group, step->width, out); break;
    case RFNN_OP_GATHER:
        for (int e = 0; e < step->width; e++)
            out[e] = in.at[step->indices[e]];
        break;
    case RFNN_STEP_LOAD:
        memcpy(out, tile->inputs[step->port] + step->at, sizeof(float) * step->width);
        break;
    default: memcpy(tile->outputs[step->port] + step->at, in.at, sizeof(float) * step->in_width);
    }
}

static void run_one_row(const rfnn_cpu_step *steps, size_t count, rfnn_results wanted,
                        const rfnn_tile *tile) {
    const unsigned host_mode = enter_float_mode();
    for (size_t s = 0; s < count; s++)
        if (steps[s].needed_by & wanted)
            run_on_elements(&steps[s], tile);
    leave_float_mode(host_mode);
}
