/* Operators that combine the elements of a row, or add rows up. Their operands lie in the tile.
 * Lanes are rows, so only the sums over rows add across a vector. */

INLINE vec *vectors_of(rfnn_operand operand, const rfnn_tile *tile, int block) {
    return (vec *)address(operand, tile, block);
}

static void run_gather(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    EACH_BLOCK (block, tile) {
        const vec *x = vectors_of(step->in[0], tile, block);
        vec *y = vectors_of(step->out, tile, block);
        for (int e = 0; e < step->width; e++)
            EACH_VECTOR (v)
                y[e * VECTORS + v] = x[step->indices[e] * VECTORS + v];
    }
}

static void run_scatter(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    EACH_BLOCK (block, tile) {
        const vec *x = vectors_of(step->in[0], tile, block);
        vec *y = vectors_of(step->out, tile, block);
        memset(y, 0, sizeof(vec) * VECTORS * step->width);
        for (int e = 0; e < step->in_width; e++)
            EACH_VECTOR (v)
                y[step->indices[e] * VECTORS + v] += x[e * VECTORS + v];
    }
}

INLINE void sum_elements(const vec *x, int count, vec sum[VECTORS]) {
    EACH_VECTOR (v)
        sum[v] = x[v];
    for (int e = 1; e < count; e++)
        EACH_VECTOR (v)
            sum[v] += x[e * VECTORS + v];
}

static void sum_products(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    EACH_BLOCK (block, tile) {
        const vec *x = vectors_of(step->in[0], tile, block);
        const source factors = in_block(source_of(step->in[1], tile), block);
        vec *y = vectors_of(step->out, tile, block);
        for (int e = 0, i = 0; e < step->width; e++) {
            vec sum[VECTORS] = {0}, factor[VECTORS];
            for (const int end = i + step->group; i < end; i++) {
                fetch(factors, i, factor);
                EACH_VECTOR (v)
                    sum[v] += x[i * VECTORS + v] * factor[v];
            }
            EACH_VECTOR (v)
                y[e * VECTORS + v] = sum[v];
        }
    }
}

static void run_sum(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    if (step->in[1].place) {
        sum_products(step, tile);
        return;
    }
    EACH_BLOCK (block, tile) {
        const vec *x = vectors_of(step->in[0], tile, block);
        vec *y = vectors_of(step->out, tile, block);
        for (int e = 0; e < step->width; e++) {
            vec sum[VECTORS];
            sum_elements(x + e * step->group * VECTORS, step->group, sum);
            EACH_VECTOR (v)
                y[e * VECTORS + v] = sum[v];
        }
    }
}

INLINE void softmax_group(const vec *x, vec *y, int count) {
    vec top[VECTORS], sum[VECTORS];
    EACH_VECTOR (v) {
        top[v] = x[v];
        sum[v] = splat(0);
    }
    for (int e = 1; e < count; e++)
        EACH_VECTOR (v)
            top[v] = max_of(top[v], x[e * VECTORS + v]);
    for (int e = 0; e < count; e++)
        EACH_VECTOR (v)
            sum[v] += y[e * VECTORS + v] = exp_of(x[e * VECTORS + v] - top[v]);
    EACH_VECTOR (v)
        sum[v] = 1 / sum[v];
    for (int e = 0; e < count; e++)
        EACH_VECTOR (v)
            y[e * VECTORS + v] *= sum[v];
}

static void run_softmax(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    EACH_BLOCK (block, tile)
        for (int first = 0; first < step->width; first += step->group)
            softmax_group(vectors_of(step->in[0], tile, block) + first * VECTORS,
                          vectors_of(step->out, tile, block) + first * VECTORS, step->group);
}

static void run_normalize(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    const int width = step->width;
    EACH_BLOCK (block, tile) {
        const vec *x = vectors_of(step->in[0], tile, block);
        vec *y = vectors_of(step->out, tile, block);
        vec mean[VECTORS], spread[VECTORS];
        sum_elements(x, width, mean);
        EACH_VECTOR (v) {
            mean[v] /= (float)width;
            spread[v] = splat(0);
        }
        for (int e = 0; e < width; e++)
            EACH_VECTOR (v) {
                const vec centred = x[e * VECTORS + v] - mean[v];
                spread[v] = fma_of(centred, centred, spread[v]);
            }
        EACH_VECTOR (v)
            spread[v] = 1 / sqrt_of(spread[v] / (float)width + step->epsilon);
        for (int e = 0; e < width; e++)
            EACH_VECTOR (v)
                y[e * VECTORS + v] = (x[e * VECTORS + v] - mean[v]) * spread[v];
    }
}

/* Sums the lanes of each of `count` vectors, a power of two. That of parts[e] is in lane
 * e * LANES / count. */
INLINE vec sum_lanes(vec *parts, const int count) {
    UNROLLED (round, __builtin_ctz(LANES)) {
        const int half = count >> (round + 1), pairs = RFNN_MAX(half, 1);
        UNROLLED (e, pairs) {
            vec low, high;
            interleave(parts[e], parts[e + half], &low, &high);
            parts[e] = low + high;
        }
    }
    return parts[0];
}

/* For `count` elements from `first` on. Lanes past the last row hold anything. */
INLINE void add_elements(const rfnn_cpu_step *step, const rfnn_tile *tile, const bool is_product,
                         int first, const int count, float *sums) {
    const ptrdiff_t stride = step->in[1].stride;
    const float *x = address(step->in[0], tile, 0) + first * RFNN_BLOCK;
    const float *y = is_product ? address(step->in[1], tile, 0) + first * stride : x;
    vec parts[LANES];
    UNROLLED (e, count)
        parts[e] = splat(0);
    for (unsigned row = 0; row < (unsigned)tile->rows; row += LANES) {
        const size_t at = row / RFNN_BLOCK * tile->block_floats + row % RFNN_BLOCK;
        const ivec is_row = lane_numbers() < (float)(tile->rows - (int)row);
        UNROLLED (e, count) {
            const vec term = load(x + at + e * RFNN_BLOCK);
            parts[e] +=
                (vec)(is_row & (ivec)(is_product ? term * load(y + at + e * stride) : term));
        }
    }
    const vec total = sum_lanes(parts, count);
    if (count == LANES)
        store(sums + first, load(sums + first) + total);
    else
        UNROLLED (e, count)
            sums[first + e] += total[e * LANES / count];
}

INLINE void add_terms(const rfnn_cpu_step *step, const rfnn_tile *tile, const bool is_product,
                      float *sums) {
    int first = 0;
    UNROLLED (halvings, __builtin_ctz(LANES) + 1)
        for (const int count = LANES >> halvings; first + count <= step->in_width; first += count)
            add_elements(step, tile, is_product, first, count, sums);
}

/* Adds each element's sum over the rows to `sums`. */
static void add_rows(const rfnn_cpu_step *step, const rfnn_tile *tile, float *sums) {
    if (step->in[1].place)
        add_terms(step, tile, true, sums);
    else
        add_terms(step, tile, false, sums);
}
