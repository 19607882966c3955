/* Operators that treat each element alone, and the epilogue that ends a matmul. */

/* From 2^23 on every float is whole. */
INLINE vec floor_of(vec x) {
    const ivec small = abs_of(x) < 0x1p23F;
    const vec cut =
        __builtin_convertvector(__builtin_convertvector(choose(small, x, splat(0)), ivec), vec);
    return choose(small, cut + __builtin_convertvector(x < cut, vec), x);
}

INLINE ivec bits_of(vec x) {
    return __builtin_convertvector(min_of(choose(x > 0, x, splat(0)), splat(RFNN_MAX_ROWS - 1)),
                                   ivec);
}

/* X(operator, inputs, result from the vectors a, b and c). */
#define ELEMENTWISE(X)                                                                             \
    X(NEG, 1, -a)                                                                                  \
    X(ABS, 1, abs_of(a))                                                                           \
    X(SIGN, 1, __builtin_convertvector((a < 0) - (a > 0), vec))                                    \
    X(FLOOR, 1, floor_of(a))                                                                       \
    X(SQRT, 1, sqrt_of(a))                                                                         \
    X(EXP, 1, exp_of(a))                                                                           \
    X(LOG, 1, log_of(a))                                                                           \
    X(SIN, 1, sine_of(a, false))                                                                   \
    X(COS, 1, sine_of(a, true))                                                                    \
    X(TANH, 1, tanh_of(a))                                                                         \
    X(SIGMOID, 1, 1 / (1 + exp_of(-a)))                                                            \
    X(SILU, 1, silu_of(a))                                                                         \
    X(SILU_SLOPE, 1, silu_slope_of(a))                                                             \
    X(RELU, 1, max_of(a, splat(0)))                                                                \
    X(ADD, 2, a + b)                                                                               \
    X(SUB, 2, a - b)                                                                               \
    X(MUL, 2, (a) * (b))                                                                           \
    X(DIV, 2, a / b)                                                                               \
    X(MIN, 2, min_of(a, b))                                                                        \
    X(MAX, 2, max_of(a, b))                                                                        \
    X(LESS, 2, choose(a < b, splat(1), splat(0)))                                                  \
    X(EQUAL, 2, choose(a == b, splat(1), splat(0)))                                                \
    X(XOR, 2, __builtin_convertvector(bits_of(a) ^ bits_of(b), vec))                               \
    X(SELECT, 3, choose(a != 0, b, c))

/* A beam's geometry takes hundreds of steps of width 1, so the set-up of a step must cost little:
 * each mix of scalar and tile operands, the bits of `scalars`, has a loop of its own. */
INLINE void map(const rfnn_cpu_step *step, const rfnn_tile *tile, const int arity,
                const int scalars, vec (*const function)(vec, vec, vec)) {
    const ptrdiff_t block_floats = (ptrdiff_t)tile->block_floats,
                    end = blocks_in(tile) * block_floats;
    const float *in[3];
    ptrdiff_t strides[3];
    UNROLLED (i, arity) {
        in[i] = tile->places[step->in[i].place] + step->in[i].offset;
        strides[i] = step->in[i].stride;
    }
    float *out = address(step->out, tile, 0);
    for (int left = step->width; left > 0; left--, out += RFNN_BLOCK) {
        vec x[3] = {0};
        UNROLLED (i, arity)
            x[i] = scalars >> i & 1 ? splat(*in[i]) : x[i];
        for (ptrdiff_t block = 0; block < end; block += block_floats)
            EACH_VECTOR (v) {
                UNROLLED (i, arity)
                    x[i] = scalars >> i & 1 ? x[i] : load(in[i] + block + v * LANES);
                store(out + block + v * LANES, function(x[0], x[1], x[2]));
            }
        UNROLLED (i, arity)
            in[i] += strides[i];
    }
}

#define MAP_CASE(scalars, arity, function)                                                         \
    case scalars:                                                                                  \
        if ((scalars) < 1 << (arity))                                                              \
            map(step, tile, arity, scalars, function);                                             \
        break
#define DEFINE_ELEMENTWISE(op, arity, result)                                                      \
    INLINE vec apply_##op(vec a, vec b, vec c) {                                                   \
        (void)b, (void)c;                                                                          \
        return result;                                                                             \
    }                                                                                              \
    static void run_##op(const rfnn_cpu_step *step, const rfnn_tile *tile) {                       \
        switch (step->scalars & ((1 << (arity)) - 1)) {                                            \
            MAP_CASE(0, arity, apply_##op);                                                        \
            MAP_CASE(1, arity, apply_##op);                                                        \
            MAP_CASE(2, arity, apply_##op);                                                        \
            MAP_CASE(3, arity, apply_##op);                                                        \
            MAP_CASE(4, arity, apply_##op);                                                        \
            MAP_CASE(5, arity, apply_##op);                                                        \
            MAP_CASE(6, arity, apply_##op);                                                        \
            MAP_CASE(7, arity, apply_##op);                                                        \
        }                                                                                          \
    }
ELEMENTWISE(DEFINE_ELEMENTWISE)
DEFINE_ELEMENTWISE(COPY, 1, a)
DEFINE_ELEMENTWISE(FMA, 3, fma_of(a, b, c))

/* A step's epilogue within one block. */
typedef struct epilogue {
    source factor, shift;
    bool has_factor, has_shift;
    rfnn_op activation;
    float *out, *slope;
} epilogue;

INLINE epilogue epilogue_of(const rfnn_cpu_step *step, const rfnn_tile *tile, int block) {
    return (epilogue){in_block(source_of(step->factor, tile), block),
                      in_block(source_of(step->shift, tile), block),
                      step->factor.place != RFNN_NOWHERE,
                      step->shift.place != RFNN_NOWHERE,
                      step->activation,
                      address(step->out, tile, block),
                      step->slope.place ? address(step->slope, tile, block) : NULL};
}

/* `slope` may be NULL. */
INLINE vec activate(rfnn_op activation, vec x, vec *slope) {
    if (activation == RFNN_OP_SILU)
        return slope ? silu_and_slope(x, slope) : silu_of(x);
    if (activation == RFNN_OP_SIN && slope)
        *slope = sine_of(x, true);
    if (activation == RFNN_OP_SIN)
        return sine_of(x, false);
    return activation == RFNN_OP_RELU ? max_of(x, splat(0)) : x;
}

INLINE void finish_element(const epilogue *end, int element, vec x[VECTORS]) {
    vec factor[VECTORS], shift[VECTORS];
    if (end->has_factor && end->has_shift) {
        fetch(end->factor, element, factor);
        fetch(end->shift, element, shift);
        EACH_VECTOR (v)
            x[v] = fma_of(x[v], factor[v], shift[v]);
    } else if (end->has_factor) {
        fetch(end->factor, element, factor);
        EACH_VECTOR (v)
            x[v] *= factor[v];
    } else if (end->has_shift) {
        fetch(end->shift, element, shift);
        EACH_VECTOR (v)
            x[v] += shift[v];
    }
    EACH_VECTOR (v) {
        const int at = element * RFNN_BLOCK + v * LANES;
        store(end->out + at,
              activate(end->activation, x[v], end->slope ? (vec *)(end->slope + at) : NULL));
    }
}

/* `end` is a copy, which the stores cannot alias. */
INLINE void finish_each(const epilogue end, source in, int first, int count) {
    for (int e = first; e < first + count; e++) {
        vec x[VECTORS];
        fetch(in, e, x);
        finish_element(&end, e, x);
    }
}

/* Passes on what it is given as constants, so that the loop has no conditions. */
INLINE void finish_known(epilogue end, const rfnn_op activation, const bool is_film,
                         const bool has_slope, source in, int first, int count) {
    end.activation = activation;
    end.has_factor = end.has_shift = is_film;
    end.factor.scalar = end.shift.scalar = true;
    in.scalar = false;
    end.slope = has_slope ? end.slope : NULL;
    finish_each(end, in, first, count);
}

/* The commonest epilogues have no factor or shift, or a scalar for each, as FiLM does. */
INLINE void finish_layer(const epilogue *end, const rfnn_op activation, source in, int first,
                         int count) {
    const bool is_film =
        end->has_factor && end->has_shift && end->factor.scalar && end->shift.scalar;
    if (in.scalar || (!is_film && (end->has_factor || end->has_shift)))
        finish_each(*end, in, first, count);
    else if (is_film && end->slope)
        finish_known(*end, activation, true, true, in, first, count);
    else if (is_film)
        finish_known(*end, activation, true, false, in, first, count);
    else if (end->slope)
        finish_known(*end, activation, false, true, in, first, count);
    else
        finish_known(*end, activation, false, false, in, first, count);
}

static void apply_epilogue(const epilogue *end, source in, int first, int count) {
    if (end->activation == RFNN_OP_SILU)
        finish_layer(end, RFNN_OP_SILU, in, first, count);
    else if (end->activation == RFNN_OP_SIN)
        finish_layer(end, RFNN_OP_SIN, in, first, count);
    else
        finish_each(*end, in, first, count);
}

static void run_epilogue(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    EACH_BLOCK (block, tile) {
        const epilogue end = epilogue_of(step, tile, block);
        apply_epilogue(&end, in_block(source_of(step->in[0], tile), block), 0, step->width);
    }
}
