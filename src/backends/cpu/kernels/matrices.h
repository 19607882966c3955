/* Whole matrices, for the optimiser. Their rows are padded by zeros to whole blocks. */

INLINE void matrix_panel(const int rows, const rfnn_cpu_matmul *m, int first, int column) {
    vec sums[PANEL_ROWS][VECTORS] = {0};
    multiply(rows, VECTORS, sums, m->a + first * m->a_row_step, m->a_row_step, m->a_depth_step,
             m->b + column, m->stride, m->depth);
    UNROLLED (r, rows)
        EACH_VECTOR (v)
            store(m->c + (first + r) * m->stride + column + v * LANES, sums[r][v]);
}

static void multiply_matrices(const rfnn_cpu_matmul *m) {
    for (int column = 0; column < m->stride; column += RFNN_BLOCK)
        for (int first = 0, rows; first < m->rows; first += rows) {
            rows = rfnn_next_panel(m->rows - first, PANEL_ROWS);
            WITH_ROWS(rows, matrix_panel, m, first, column)
        }
}

INLINE void covariance_panel(const int rows, const float *left, const float *right, int count,
                             int stride, float keep, float *covariance) {
    vec sums[PANEL_ROWS][VECTORS];
    UNROLLED (r, rows)
        EACH_VECTOR (v) {
            __builtin_prefetch(covariance + r * stride + v * LANES, 1);
            sums[r][v] = splat(0);
        }
    multiply(rows, VECTORS, sums, left, 1, stride, right, stride, count);
    UNROLLED (r, rows)
        EACH_VECTOR (v) {
            float *at = covariance + r * stride + v * LANES;
            /* The constant keeps the entries of idle weights from turning subnormal and slow. */
            store(at, keep * load(at) + sums[r][v] + 1e-25F - 1e-25F);
        }
}

/* The blocks below the diagonal are copies of those above it. */
static void add_covariance(const float *samples, int count, int side, float keep,
                           float *covariance) {
    const int stride = (int)rfnn_round_up(side, RFNN_BLOCK);
    for (int column = 0; column < side; column += RFNN_BLOCK) {
        const int end = RFNN_MIN(column + RFNN_BLOCK, side);
        for (int first = 0, rows; first < end; first += rows) {
            rows = rfnn_next_panel(end - first, PANEL_ROWS);
            WITH_ROWS(rows, covariance_panel, samples + first, samples + column, count, stride,
                      keep, covariance + first * stride + column)
        }
        transpose(covariance + column, stride, column, end - column, covariance + column * stride,
                  stride);
    }
}

INLINE float dot(const float *a, const float *b, int stride) {
    vec sum = splat(0);
    for (int i = 0; i < stride; i += LANES)
        sum = fma_of(load(a + i), load(b + i), sum);
    return sum_lanes(&sum, 1)[0];
}

/* Gram-Schmidt. A finished row is taken out of all later ones, which do not wait for each other. */
static void orthonormalise(float *matrix, int side) {
    const int stride = (int)rfnn_round_up(side, RFNN_BLOCK);
    const float *end = matrix + side * stride;
    for (float *done = matrix; done < end; done += stride) {
        const float factor = 1 / sqrtf(dot(done, done, stride));
        for (int i = 0; i < stride; i += LANES)
            store(done + i, load(done + i) * factor);
        for (float *row = done + stride; row < end; row += stride) {
            const vec overlap = splat(-dot(row, done, stride));
            for (int i = 0; i < stride; i += LANES)
                store(row + i, fma_of(overlap, load(done + i), load(row + i)));
        }
    }
}
