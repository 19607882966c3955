#include "cases.h"

#include "graph/volumes.h"

#include <math.h>

typedef enum kind { POINT, BEAM, PARAMETER, CONSTANT, KIND_COUNT } kind;

static int below(builder *b, int limit) {
    return (int)rfnn_random_below(&b->random, limit);
}

static rfnn_tensor_id tensor(builder *b, bool trained, int rows, int columns) {
    const rfnn_tensor_id id = rfnn_tensor_new(b->graph, trained ? "w" : NULL, rows, columns);
    for (int i = 0; id && i < RFNN_MAX(rows, 1) * columns; i++)
        b->graph->tensors[id].data[i] =
            (float)((2 * rfnn_random_uniform(&b->random) - 1) / (rows ? sqrt(columns) : 1));
    return id;
}

/* A value within [-2, 2]. All but constants hold a parameter, so that gradients reach them. */
static rfnn_value operand(builder *b, kind k, int width) {
    const rfnn_value own = rfnn_tensor_row(b->graph, tensor(b, k != CONSTANT, 0, width));
    if (k == PARAMETER || k == CONSTANT)
        return own;
    const rfnn_value input = k == POINT ? b->point_input : b->beam_input;
    const int first = below(b, CASE_INPUT_WIDTH - width + 1);
    return rfnn_add(b->graph, rfnn_slice(b->graph, input, first, width), own);
}

static rfnn_value positive(builder *b, rfnn_value x) {
    return rfnn_shift(b->graph, rfnn_mul(b->graph, x, x), 0.5F);
}

static rfnn_value layer(builder *b, rfnn_value x, int width, rfnn_value addend) {
    return rfnn_linear(b->graph, tensor(b, true, width, rfnn_width(b->graph, x)), x, addend);
}

static rfnn_value biased_layer(builder *b, rfnn_value x, int width) {
    return layer(b, x, width, operand(b, PARAMETER, width));
}

static const rfnn_op unary_ops[] = {RFNN_OP_NEG,  RFNN_OP_ABS,     RFNN_OP_SIGN, RFNN_OP_SQRT,
                                    RFNN_OP_EXP,  RFNN_OP_LOG,     RFNN_OP_SIN,  RFNN_OP_COS,
                                    RFNN_OP_TANH, RFNN_OP_SIGMOID, RFNN_OP_SILU, RFNN_OP_RELU,
                                    RFNN_OP_FLOOR};
static const rfnn_op binary_ops[] = {RFNN_OP_ADD, RFNN_OP_SUB, RFNN_OP_MUL,  RFNN_OP_DIV,
                                     RFNN_OP_MIN, RFNN_OP_MAX, RFNN_OP_LESS, RFNN_OP_EQUAL};

static rfnn_value unary(builder *b, int variant) {
    const rfnn_op op = unary_ops[variant / KIND_COUNT];
    const rfnn_value x = operand(b, variant % KIND_COUNT, 5);
    return rfnn_unary(b->graph, op, op == RFNN_OP_SQRT || op == RFNN_OP_LOG ? positive(b, x) : x);
}

/* Every pair of rates, with neither, the first or the second operand broadcast. */
static rfnn_value binary(builder *b, int variant) {
    const rfnn_op op = binary_ops[variant / 48];
    const int narrow = variant / 16 % 3;
    const rfnn_value x = operand(b, variant % 4, narrow == 1 ? 1 : 3);
    const rfnn_value y = operand(b, variant / 4 % 4, narrow == 2 ? 1 : 3);
    return rfnn_binary(b->graph, op, x, op == RFNN_OP_DIV ? positive(b, y) : y);
}

static rfnn_value selection(builder *b, int variant) {
    const rfnn_value sign =
        rfnn_unary(b->graph, RFNN_OP_SIGN, operand(b, variant % 2, variant / 2 % 2 ? 1 : 4));
    const rfnn_value condition =
        rfnn_binary(b->graph, RFNN_OP_EQUAL, sign, rfnn_scalar(b->graph, 1));
    const rfnn_value yes = operand(b, variant / 4 % KIND_COUNT, 4);
    return rfnn_select(b->graph, condition, yes, operand(b, POINT, 1));
}

static rfnn_value surrogate(builder *b, int variant) {
    const rfnn_value x = operand(b, variant % 2, 4);
    if (variant >= 2)
        return rfnn_mul(b->graph, x, rfnn_detach(b->graph, x));
    return rfnn_binary(b->graph, RFNN_OP_SURROGATE, rfnn_clamp(b->graph, x, -0.5F, 0.5F), x);
}

static rfnn_value shuffled(builder *b, rfnn_value x, int width) {
    int *indices = RFNN_NEW(b->graph->arena, int, width);
    for (int i = 0; i < width; i++)
        indices[i] = below(b, rfnn_width(b->graph, x));
    return rfnn_gather(b->graph, x, indices, width);
}

static rfnn_value within_row(builder *b, int variant) {
    rfnn_graph *g = b->graph;
    const rfnn_value x = operand(b, variant % KIND_COUNT, 12);
    switch (variant / KIND_COUNT) {
    case 0: return shuffled(b, shuffled(b, x, 19), 33);
    case 1: return rfnn_sum(g, x);
    case 2: return rfnn_sum_groups(g, x, 3);
    case 3: return rfnn_softmax(g, rfnn_scale(g, x, 4), 12);
    case 4: return rfnn_softmax(g, x, 4);
    case 5: return rfnn_normalize(g, x, 1e-5F);
    default: {
        const int indices[] = {0, 6, 6, 2, 3, 3, 3, 1, 0, 6, 2, 2};
        return rfnn_graph_add(g, (rfnn_node){.op = RFNN_OP_SCATTER,
                                             .width = 7,
                                             .indices = indices,
                                             .inputs = &x,
                                             .input_count = 1});
    }
    }
}

static rfnn_value joins(builder *b, int variant) {
    const rfnn_value x = operand(b, variant % KIND_COUNT, 3);
    const rfnn_value y = operand(b, variant / KIND_COUNT, 17);
    const rfnn_value inner = RFNN_CONCAT(b->graph, x, y, x);
    const rfnn_value outer = RFNN_CONCAT(b->graph, y, inner, rfnn_slice(b->graph, inner, 4, 5));
    return RFNN_CONCAT(b->graph, outer, biased_layer(b, outer, 6));
}

/* Sizes on both sides of every panel, vector and block. */
static rfnn_value linear_sizes(builder *b, int variant) {
    static const int ins[] = {1, 2, 31, 32, 33, 70, 16};
    return biased_layer(b, operand(b, POINT, ins[variant % RFNN_COUNT(ins)]), 1 + variant);
}

static rfnn_value linear_rates(builder *b, int variant) {
    const rfnn_value x = operand(b, variant % KIND_COUNT, 9);
    const rfnn_value addend = variant < 16 ? operand(b, variant / KIND_COUNT, 14) : 0;
    return layer(b, x, 14, addend);
}

static rfnn_value shared_matrix(builder *b, int variant) {
    const rfnn_tensor_id w = tensor(b, variant % 2, 7, 7);
    rfnn_value x = rfnn_linear(b->graph, w, operand(b, BEAM, 7), 0);
    x = rfnn_linear(b->graph, w, rfnn_mul(b->graph, x, operand(b, POINT, 7)), 0);
    x = rfnn_linear(b->graph, w, rfnn_unary(b->graph, RFNN_OP_TANH, x), 0);
    return rfnn_matmul(b->graph, (rfnn_matrix){w, 2, 4, true}, x, 0);
}

static rfnn_value silu_spelt_out(builder *b, rfnn_value x) {
    return rfnn_mul(b->graph, x, rfnn_unary(b->graph, RFNN_OP_SIGMOID, x));
}

/* Around the blocks of cooperative matrices, with a skip that outlives a layer. */
static rfnn_value wide_layers(builder *b, int variant) {
    static const int widths[] = {16, 17, 31, 48, 70, 130};
    const int width = widths[variant % RFNN_COUNT(widths)];
    rfnn_graph *g = b->graph;
    const rfnn_value x = biased_layer(b, operand(b, POINT, 16 + 5 * variant), width);
    const rfnn_value addend = variant % 3 ? operand(b, variant % 3 - 1, 40) : 0;
    const rfnn_value y = layer(b, silu_spelt_out(b, x), 40, addend);
    return rfnn_add(g, x, biased_layer(b, rfnn_normalize(g, y, 0.1F), width));
}

/* Every epilogue, after a product and after a layer norm. */
static rfnn_value epilogues(builder *b, int variant) {
    rfnn_graph *g = b->graph;
    rfnn_value x = biased_layer(b, operand(b, POINT, 6), 15);
    if (variant / 27) {
        x = rfnn_mul(g, rfnn_normalize(g, x, 1e-5F), operand(b, PARAMETER, 15));
        x = rfnn_add(g, x, operand(b, PARAMETER, 15));
    }
    const int factor = variant % 3, shift = variant / 3 % 3, activation = variant / 9 % 3;
    x = factor < 2 ? rfnn_mul(g, x, operand(b, factor, 15)) : x;
    x = shift < 2 ? rfnn_add(g, operand(b, shift, 15), x) : x;
    x = activation == 0 ? silu_spelt_out(b, x) : x;
    return biased_layer(b, activation == 1 ? rfnn_unary(g, RFNN_OP_RELU, x) : x, 4);
}

static rfnn_value after_totals(builder *b, int variant) {
    rfnn_graph *g = b->graph;
    const rfnn_value x = rfnn_scale(g, operand(b, variant, 18), 0.01F);
    const rfnn_value total = rfnn_unary(g, RFNN_OP_TOTAL, x);
    return rfnn_detach(g, biased_layer(b, RFNN_CONCAT(g, total, operand(b, BEAM, 2)), 3));
}

/* Indices on both sides of the table, some by way of XOR. */
static rfnn_value lookups(builder *b, int variant) {
    rfnn_graph *g = b->graph;
    const int rows = 11, columns = 1 + variant / 8;
    const rfnn_tensor_id table = tensor(b, variant / 4 % 2, rows, columns);
    const rfnn_value x = operand(b, variant % KIND_COUNT, 3);
    const rfnn_value index = rfnn_unary(g, RFNN_OP_FLOOR, rfnn_shift(g, rfnn_scale(g, x, 4), 5));
    const rfnn_value mixed = rfnn_binary(g, RFNN_OP_XOR, index, rfnn_scalar(g, 6));
    const rfnn_value found = rfnn_lookup(g, table, RFNN_CONCAT(g, index, mixed));
    const rfnn_value weighed = rfnn_mul(g, found, operand(b, POINT, 1));
    return RFNN_CONCAT(g, weighed, rfnn_lookup(g, table, rfnn_scalar(g, 3)));
}

/* It differs from voxel to voxel, and from beam to beam. */
static rfnn_value volume(builder *b, rfnn_grid grid, int width) {
    rfnn_graph *g = b->graph;
    const rfnn_value phases = layer(b, rfnn_voxel_indices(g, grid), width, operand(b, BEAM, width));
    return rfnn_unary(g, RFNN_OP_SIN, phases);
}

/* Some points lie beyond the outer centres. */
static rfnn_value sampled(builder *b, rfnn_value x) {
    rfnn_graph *g = b->graph;
    const rfnn_value place = rfnn_slice(g, b->point_input, 0, 3);
    return rfnn_binary(g, RFNN_OP_SAMPLE, x, rfnn_shift(g, rfnn_scale(g, place, 0.5F), 0.5F));
}

static rfnn_value convolved(builder *b, rfnn_value x, int width, int side, bool transposed) {
    const int in = rfnn_width(b->graph, x), taps = side * side * side;
    const rfnn_tensor_id filter =
        transposed ? tensor(b, true, in, width * taps) : tensor(b, true, width, in * taps);
    const rfnn_value y = rfnn_convolve(b->graph, filter, side, transposed, x);
    return rfnn_scale(b->graph, y, 0.25F);
}

/* Widths on both sides of a vector, a block and a task; grids of odd sizes, and of many chunks. */
static rfnn_value convolutions(builder *b, int variant) {
    static const int shapes[][5] = {{1, 1, 1, 1, 1},  {3, 5, 3, 2, 5}, {33, 17, 2, 3, 1},
                                    {4, 70, 1, 1, 2}, {2, 3, 5, 6, 9}, {1, 2, 24, 20, 18}};
    const int *shape = shapes[variant % 6], side = 2 + variant / 6 % 2;
    const bool transposed = variant / 12;
    const int factor = side == 2 && !transposed ? 2 : 1;
    const rfnn_grid grid = {{factor * shape[2], factor * shape[3], factor * shape[4]}};
    return sampled(b, convolved(b, volume(b, grid, shape[0]), shape[1], side, transposed));
}

static rfnn_value across_voxels(builder *b, int variant) {
    rfnn_graph *g = b->graph;
    const rfnn_grid grid = {{5, 4, 7}};
    const rfnn_value x = volume(b, grid, variant % 2 ? 36 : 6);
    const rfnn_value biased = rfnn_add(g, x, operand(b, PARAMETER, rfnn_width(g, x)));
    switch (variant / 2) {
    case 0: return sampled(b, rfnn_window(g, x, (int[]){-1, 1, -2}, (rfnn_grid){{7, 2, 8}}));
    case 1: return rfnn_unary(g, RFNN_OP_MOMENTS, biased);
    case 2: return sampled(b, rfnn_standardise(g, biased, 3, 0.1F));
    case 3: return sampled(b, biased_layer(b, RFNN_CONCAT(g, x, rfnn_voxel_mean(g, x)), 4));
    case 4: { /* one value for all voxels is still a volume */
        const rfnn_value level = rfnn_slice(g, RFNN_CONCAT(g, operand(b, BEAM, 2), x), 0, 2);
        return sampled(b, convolved(b, level, 3, 3, false));
    }
    default: {
        const rfnn_value rows = rfnn_voxel_row(g, rfnn_voxel_indices(g, grid), grid);
        const rfnn_value found = rfnn_lookup(g, tensor(b, true, 140, 1), rows);
        const rfnn_value peak = rfnn_unary(g, RFNN_OP_PEAK, rfnn_shift(g, rows, 1));
        return sampled(b, rfnn_div(g, rfnn_mul(g, x, found), peak));
    }
    }
}

/* Down and up again, with what was set aside on the way. */
static rfnn_value skip_connection(builder *b, int variant) {
    rfnn_graph *g = b->graph;
    const rfnn_value x = volume(b, (rfnn_grid){{4, 2, 6}}, 2 + variant);
    rfnn_value y = rfnn_standardise(g, convolved(b, x, 4, 2, false), 2, 0.1F);
    y = convolved(b, silu_spelt_out(b, rfnn_mul(g, y, operand(b, BEAM, 4))), 3, 2, true);
    const rfnn_value gate = rfnn_unary(g, RFNN_OP_SIGMOID, biased_layer(b, y, 1));
    y = convolved(b, RFNN_CONCAT(g, y, rfnn_mul(g, x, gate)), 2 + variant, 3, false);
    return rfnn_mul(g, sampled(b, rfnn_add(g, y, x)), operand(b, POINT, 1));
}

/* Smooth, bounded operators in a random mesh: the compiler's rules meet in ways not foreseen. */
static rfnn_value random_mesh(builder *b, int variant) {
    (void)variant;
    enum { WIDTH = 6, STEPS = 24 };
    rfnn_graph *g = b->graph;
    rfnn_value made[KIND_COUNT + STEPS];
    int count = 0;
    for (; count < KIND_COUNT; count++)
        made[count] = operand(b, count, WIDTH);
    for (; count < KIND_COUNT + STEPS; count++) {
        const rfnn_value x = made[count - 1 - below(b, 2)], y = made[below(b, count)];
        const rfnn_value both = RFNN_CONCAT(g, x, y);
        switch (below(b, 9)) {
        case 0: made[count] = rfnn_add(g, x, y); break;
        case 1: made[count] = rfnn_mul(g, x, rfnn_unary(g, RFNN_OP_TANH, y)); break;
        case 2: made[count] = silu_spelt_out(b, x); break;
        case 3: made[count] = biased_layer(b, both, WIDTH); break;
        case 4: made[count] = layer(b, x, WIDTH, below(b, 2) ? y : 0); break;
        case 5: made[count] = shuffled(b, both, WIDTH); break;
        case 6: made[count] = rfnn_slice(g, both, below(b, WIDTH + 1), WIDTH); break;
        case 7: made[count] = rfnn_normalize(g, x, 0.1F); break;
        default: made[count] = rfnn_sub(g, x, rfnn_slice(g, y, below(b, WIDTH), 1)); break;
        }
    }
    return RFNN_CONCAT(g, made[count - 1], made[below(b, count)]);
}

static rfnn_value wide_step(builder *b, rfnn_value x, rfnn_value y) {
    rfnn_graph *g = b->graph;
    const int width = rfnn_width(g, x);
    const rfnn_value squashed = rfnn_unary(g, RFNN_OP_TANH, y);
    switch (below(b, 9)) {
    case 0: return rfnn_mul(g, x, squashed);
    case 1: return layer(b, x, width, y);
    case 2: return rfnn_normalize(g, x, 0.1F);
    case 3:
        return rfnn_mul(g, x, rfnn_unary(g, RFNN_OP_SIN, layer(b, operand(b, BEAM, 4), width, 0)));
    case 4: return layer(b, biased_layer(b, y, 1 + below(b, 3)), width, x);
    case 5: return rfnn_sub(g, x, rfnn_scale(g, rfnn_sum(g, squashed), 1 / (float)width));
    case 6: return rfnn_add(g, x, shuffled(b, y, width));
    case 7: return biased_layer(b, RFNN_CONCAT(g, x, rfnn_slice(g, y, 3, 5)), width);
    default: return rfnn_add(g, squashed, silu_spelt_out(b, biased_layer(b, x, width)));
    }
}

/* Layers whose values are needed again, sooner or later, in every way that they can be read. */
static rfnn_value wide_mesh(builder *b, int variant) {
    enum { STEPS = 7 };
    static const int widths[] = {19, 36, 64, 192, 100, 210};
    const int width = widths[variant % RFNN_COUNT(widths)];
    rfnn_value made[STEPS] = {biased_layer(b, operand(b, POINT, variant % 5 ? 20 : 3), width)};
    for (int count = 1; count < STEPS; count++)
        made[count] = wide_step(b, made[count - 1], made[below(b, count)]);
    return rfnn_add(b->graph, made[STEPS - 1], made[0]);
}

/* So deep that the backward pass must keep much of the forward one. */
static rfnn_value deep_layers(builder *b, int variant) {
    const int width = variant % 2 ? 200 : 100;
    const rfnn_value first = silu_spelt_out(b, biased_layer(b, operand(b, POINT, 18), width));
    rfnn_value x = first;
    for (int depth = 0; depth < 2 + variant / 2; depth++)
        x = silu_spelt_out(b, biased_layer(b, rfnn_scale(b->graph, x, 3), width));
    return biased_layer(b, rfnn_add(b->graph, x, first), 2);
}

/* Scatter is a millionth of the beam or less, so each column here is ten times fainter than the
 * last. */
static rfnn_value faint_values(builder *b, int variant) {
    enum { WIDTH = 12 };
    rfnn_graph *g = b->graph;
    float decades[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        decades[i] = -(float)i * logf(10);
    const rfnn_value fall = rfnn_constant(g, decades, WIDTH);
    const rfnn_value x = rfnn_add(g, biased_layer(b, operand(b, POINT, 8), WIDTH), fall);
    switch (variant / 4) {
    case 0: return rfnn_unary(g, RFNN_OP_EXP, x);
    case 1: return rfnn_unary(g, RFNN_OP_SIGMOID, x);
    default: return rfnn_softmax(g, x, WIDTH);
    }
}

/* A layer plus products of a beam's vector with a point's scalar, of which it can take in four. */
static rfnn_value steered_layer(builder *b, int variant) {
    rfnn_graph *g = b->graph;
    const int width = variant % 5 ? 13 + variant : 1;
    rfnn_value x = layer(b, operand(b, POINT, 9), width, operand(b, BEAM, width));
    for (int term = 0; term < variant % 6; term++) {
        const rfnn_value column = operand(b, variant % 7 == term ? PARAMETER : BEAM, width);
        const rfnn_value input = operand(b, POINT, 1);
        x = rfnn_add(g, term % 2 ? rfnn_mul(g, column, input) : rfnn_mul(g, input, column), x);
    }
    if (variant / 6 % 2)
        x = rfnn_add(g, rfnn_mul(g, x, operand(b, BEAM, width)), operand(b, BEAM, width));
    return biased_layer(b, variant / 12 ? rfnn_unary(g, RFNN_OP_SIN, x) : silu_spelt_out(b, x), 3);
}

/* The result may overwrite a spent input, but not one whose element serves all the others. */
static rfnn_value own_element(builder *b, int variant) {
    rfnn_graph *g = b->graph;
    const rfnn_value x = rfnn_unary(g, RFNN_OP_TANH, operand(b, variant % 2, 20));
    const rfnn_value y = rfnn_mul(g, x, rfnn_slice(g, x, 1, 1));
    return variant / 2 ? rfnn_unary(g, RFNN_OP_SIN, y) : y;
}

const test_case cpu_cases[] = {
    {"steered layer", steered_layer, 24, false, false},
    {"own element", own_element, 4, false, false},
};
const size_t cpu_case_count = RFNN_COUNT(cpu_cases);

const test_case test_cases[] = {
    {"unary", unary, RFNN_COUNT(unary_ops) * KIND_COUNT, false, false},
    {"binary", binary, RFNN_COUNT(binary_ops) * 48, false, false},
    {"selection", selection, 4 * KIND_COUNT, false, false},
    {"surrogate", surrogate, 4, true, false},
    {"within a row", within_row, 7 * KIND_COUNT, false, false},
    {"joins", joins, 16, false, false},
    {"linear sizes", linear_sizes, 40, false, false},
    {"linear rates", linear_rates, 20, false, false},
    {"wide layers", wide_layers, 12, false, true},
    {"wide mesh", wide_mesh, 24, false, true},
    {"deep layers", deep_layers, 4, false, true},
    {"shared matrix", shared_matrix, 2, false, false},
    {"epilogues", epilogues, 54, false, false},
    {"after totals", after_totals, KIND_COUNT, true, false},
    {"lookups", lookups, 24, false, false},
    {"convolutions", convolutions, 24, false, false},
    {"across voxels", across_voxels, 12, false, false},
    {"skip connection", skip_connection, 6, false, false},
    {"random mesh", random_mesh, 150, false, false},
    {"faint values", faint_values, 12, false, false},
};
const size_t test_case_count = RFNN_COUNT(test_cases);
