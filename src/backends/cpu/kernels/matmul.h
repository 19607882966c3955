/* Matmuls. One loop serves the forward pass, the backward pass and the weights' gradient:
 * it holds `rows` x RFNN_BLOCK sums, and adds to them a broadcast scalar times a line
 * of RFNN_BLOCK floats. */

/* sums[r] += scalars[r * row_step + k * depth_step] * lines[k * line_step], for each k below
 * `depth`. It goes along the lines' first `vectors` two at a time, so that those sums fit in
 * registers. */
INLINE void multiply(const int rows, const int vectors, vec sums[PANEL_ROWS][VECTORS],
                     const float *scalars, const int row_step, const int depth_step,
                     const float *lines, const int line_step, int depth) {
    const int together = RFNN_MIN(vectors, 2);
    const int passes = vectors / together;
    UNROLLED (pair, passes)
        _Pragma("GCC unroll 2") for (int k = 0; k < depth; k++) {
            const float *line = lines + (ptrdiff_t)k * line_step + 2 * pair * LANES;
            const float *column = scalars + (ptrdiff_t)k * depth_step;
            const vec x[2] = {load(line), load(line + (together - 1) * LANES)};
            UNROLLED (r, rows) {
                const vec scalar = splat(column[r * row_step]);
                UNROLLED (v, together)
                    sums[r][2 * pair + v] = fma_of(scalar, x[v], sums[r][2 * pair + v]);
            }
        }
}

INLINE void store_sums(const int rows, vec sums[PANEL_ROWS][VECTORS], float *out) {
    UNROLLED (r, rows)
        EACH_VECTOR (v)
            store(out + r * RFNN_BLOCK + v * LANES, sums[r][v]);
}

/* The layer's outputs from `first` on, before the epilogue. */
INLINE void linear_panel(const int rows, const rfnn_cpu_step *step, const rfnn_tile *tile,
                         int block, int first, source addend) {
    vec sums[PANEL_ROWS][VECTORS];
    UNROLLED (r, rows)
        fetch(addend, first + r, sums[r]);
    multiply(rows, VECTORS, sums, step->packed + (size_t)first * step->in_width, 1, rows,
             address(step->in[0], tile, block), RFNN_BLOCK, step->in_width);
    for (int i = 0; i < step->beam_column_count; i++)
        multiply(rows, VECTORS, sums, tile->places[RFNN_IN_BEAM] + step->beam_columns[i] + first, 1,
                 0, address(step->in[2], tile, block) + i * RFNN_BLOCK, 0, 1);
    store_sums(rows, sums, address(step->out, tile, block) + first * RFNN_BLOCK);
}

/* `dy` is in the tile's first block, and `lines` is [the tile's rows][RFNN_BLOCK]. */
INLINE void outer_panel(const int rows, const int vectors, const float *dy, const float *lines,
                        const rfnn_tile *tile, float *gradient) {
    vec sums[PANEL_ROWS][VECTORS];
    UNROLLED (r, rows)
        EACH_VECTOR (v) {
            __builtin_prefetch(gradient + r * RFNN_BLOCK + v * LANES, 1);
            sums[r][v] = splat(0);
        }
    EACH_BLOCK (block, tile)
        multiply(rows, vectors, sums, dy + block * tile->block_floats, RFNN_BLOCK, 1,
                 lines + block * RFNN_BLOCK * RFNN_BLOCK, RFNN_BLOCK, rows_in(tile, block));
    UNROLLED (r, rows)
        EACH_VECTOR (v)
            sums[r][v] += load(gradient + r * RFNN_BLOCK + v * LANES);
    store_sums(rows, sums, gradient);
}

/* Calls `panel` with the number of rows as a constant, so that its sums are registers. */
#define PANEL_CASE(n, panel, ...)                                                                  \
    case n:                                                                                        \
        if ((n) <= PANEL_ROWS)                                                                     \
            panel(((n)-1) % PANEL_ROWS + 1, __VA_ARGS__);                                          \
        break
#define WITH_ROWS(rows, ...)                                                                       \
    switch (rows) {                                                                                \
        PANEL_CASE(1, __VA_ARGS__);                                                                \
        PANEL_CASE(2, __VA_ARGS__);                                                                \
        PANEL_CASE(3, __VA_ARGS__);                                                                \
        PANEL_CASE(4, __VA_ARGS__);                                                                \
        PANEL_CASE(5, __VA_ARGS__);                                                                \
        PANEL_CASE(6, __VA_ARGS__);                                                                \
        PANEL_CASE(7, __VA_ARGS__);                                                                \
        PANEL_CASE(8, __VA_ARGS__);                                                                \
        PANEL_CASE(9, __VA_ARGS__);                                                                \
        PANEL_CASE(10, __VA_ARGS__);                                                               \
        PANEL_CASE(11, __VA_ARGS__);                                                               \
        PANEL_CASE(12, __VA_ARGS__);                                                               \
    }

static void run_linear(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    static const float zero = 0;
    EACH_BLOCK (block, tile) {
        const epilogue end = epilogue_of(step, tile, block);
        const source addend = step->in[1].place ? in_block(source_of(step->in[1], tile), block)
                                                : (source){&zero, 0, 0, true};
        for (int first = 0, rows; first < step->width; first += rows) {
            rows = rfnn_next_panel(step->width - first, PANEL_ROWS);
            WITH_ROWS(rows, linear_panel, step, tile, block, first, addend)
            if (end.has_factor || end.has_shift || end.activation)
                apply_epilogue(&end, (source){end.out, RFNN_BLOCK, 0, false}, first, rows);
        }
    }
}

/* lines[row][c] = x[c][row] for a block's rows, in whole vectors, with zeros past `columns`. */
static void fill_lines(const float *x, int columns, int padded_columns, float *lines) {
    for (int first = 0; first < padded_columns; first += LANES)
        for (int row = 0; row < RFNN_BLOCK; row += LANES) {
            vec square[LANES];
            UNROLLED (i, LANES)
                square[i] =
                    first + i < columns ? load(x + (first + i) * RFNN_BLOCK + row) : splat(0);
            transpose_square(square);
            UNROLLED (i, LANES)
                store(lines + (row + i) * RFNN_BLOCK + first, square[i]);
        }
}

/* The sum runs over rows, which are the lanes, so the layer's input is transposed first,
 * RFNN_BLOCK of its elements at a time. */
static void run_outer(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    _Alignas(RFNN_ALIGNMENT) float lines[RFNN_TILE * RFNN_BLOCK];
    float *gradient = tile->gradient + step->at;
    for (int column = 0; column < step->width; column += RFNN_BLOCK) {
        const int columns = RFNN_MIN(RFNN_BLOCK, step->width - column);
        const bool is_half = columns <= RFNN_BLOCK / 2;
        EACH_BLOCK (block, tile)
            fill_lines(address(step->in[1], tile, block) + column * RFNN_BLOCK, columns,
                       RFNN_BLOCK >> is_half, lines + block * RFNN_BLOCK * RFNN_BLOCK);
        for (int first = 0, rows; first < step->in_width; first += rows) {
            rows = rfnn_next_panel(step->in_width - first, PANEL_ROWS);
            const float *dy = address(step->in[0], tile, 0) + first * RFNN_BLOCK;
            if (!is_half)
                WITH_ROWS(rows, outer_panel, VECTORS, dy, lines, tile, gradient)
            else
                WITH_ROWS(rows, outer_panel, VECTORS / 2, dy, lines, tile, gradient)
            gradient += rows * RFNN_BLOCK;
        }
    }
}

static float saturate(size_t multiply_adds) {
    enum { CHAINS = 2 * PANEL_ROWS };
    volatile float opaque = 0.5F;
    const vec half = splat(opaque);
    vec sums[PANEL_ROWS][2], total = half;
    UNROLLED (r, PANEL_ROWS)
        UNROLLED (v, 2)
            sums[r][v] = splat(opaque);
    for (size_t round = 0; round < multiply_adds / CHAINS / LANES; round++)
        UNROLLED (r, PANEL_ROWS)
            UNROLLED (v, 2)
                sums[r][v] = fma_of(half, half, sums[r][v]);
    UNROLLED (r, PANEL_ROWS)
        total += sums[r][0] + sums[r][1];
    return total[0];
}
