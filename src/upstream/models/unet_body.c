/*   pad, add coordinates -> stem ----------------- gate -> block -> FiLM -> crop -> head
 *                            down -> block -- gate -> block -> FiLM -> up
 *                                     down -> block -> block -> FiLM -> up
 */
#include "upstream/models/unet.h"

#include <math.h>

rfnn_value rfnn_convolution_layer(const rfnn_net *net, const char *name, rfnn_value x, int width,
                                  int side, bool transposed) {
    rfnn_graph *g = net->graph;
    const int widths[] = {rfnn_width(g, x), width};
    const rfnn_tensor_id filter = rfnn_filter_new(g, rfnn_name(net, "%s.weight", name),
                                                  widths[!transposed], widths[transposed], side);
    const rfnn_tensor_id biases = rfnn_tensor_new(g, rfnn_name(net, "%s.bias", name), 0, width);
    const double bound = 1 / sqrt(widths[transposed] * side * side * side);
    rfnn_randomise(net, filter, bound, 0);
    const rfnn_value bias = rfnn_tensor_row(g, rfnn_randomise(net, biases, bound, 0));
    return side == 1 ? rfnn_linear(g, filter, x, bias)
                     : rfnn_add(g, rfnn_convolve(g, filter, side, transposed, x), bias);
}

static rfnn_value convolution(const rfnn_net *net, const char *name, rfnn_value x, int width,
                              int side) {
    return rfnn_convolution_layer(net, name, x, width, side, false);
}

rfnn_value rfnn_group_norm(const rfnn_net *net, const char *name, rfnn_value x) {
    int groups = RFNN_UNET_GROUPS;
    while (rfnn_width(net->graph, x) % groups)
        groups /= 2;
    return rfnn_elementwise_affine(net, name, rfnn_standardise(net->graph, x, groups, 1e-5F));
}

static rfnn_value normed_convolution(const rfnn_net *net, const char *name, int index, rfnn_value x,
                                     int width) {
    x = convolution(net, rfnn_name(net, "%s.conv%d", name, index), x, width, 3);
    return rfnn_group_norm(net, rfnn_name(net, "%s.n%d", name, index), x);
}

static rfnn_value block(const rfnn_net *net, const char *name, rfnn_value x, int width) {
    rfnn_graph *g = net->graph;
    rfnn_value y = rfnn_silu(g, normed_convolution(net, name, 1, x, width));
    y = normed_convolution(net, name, 2, y, width);
    if (rfnn_width(g, x) != width)
        x = convolution(net, rfnn_name(net, "%s.skip", name), x, width, 1);
    return rfnn_silu(g, rfnn_add(g, y, x));
}

static rfnn_value film(const rfnn_net *net, const char *name, rfnn_value x, rfnn_value condition) {
    return rfnn_film(net, rfnn_name(net, "%s.to_gb", name), x, condition, (rfnn_dense_start){0});
}

/* Lets through as much of `skip` as the coarser `x` asks for. */
static rfnn_value gate(const rfnn_net *net, int index, rfnn_value skip, rfnn_value x) {
    rfnn_graph *g = net->graph;
    const int width = rfnn_width(g, skip);
    const rfnn_value own =
        convolution(net, rfnn_name(net, "gates.%d.theta_x", index), skip, width, 1);
    const rfnn_value asked = convolution(net, rfnn_name(net, "gates.%d.phi_g", index), x, width, 1);
    const rfnn_value logit = convolution(net, rfnn_name(net, "gates.%d.psi", index),
                                         rfnn_silu(g, rfnn_add(g, own, asked)), 1, 1);
    return rfnn_mul(g, skip, rfnn_sigmoid(g, logit));
}

rfnn_value rfnn_unet_pad(rfnn_graph *g, rfnn_value volume, int depth, int margins[3]) {
    const rfnn_grid own = rfnn_grid_of(g, volume);
    rfnn_grid padded;
    int offset[3];
    float steps[3];
    for (int axis = 0; axis < 3; axis++) {
        int *count = &padded.counts[axis];
        for (*count = 1 << depth; *count < own.counts[axis];)
            *count *= 2;
        margins[axis] = (*count - own.counts[axis]) / 2;
        offset[axis] = -margins[axis];
        steps[axis] = 2 / (float)(*count - 1);
    }
    const rfnn_value indices = rfnn_voxel_indices(g, padded);
    const rfnn_value coordinates =
        rfnn_shift(g, rfnn_mul(g, indices, rfnn_constant(g, steps, 3)), -1);
    return RFNN_CONCAT(g, rfnn_window(g, volume, offset, padded), coordinates);
}

rfnn_value rfnn_field_scatter_body(const rfnn_unet *unet, const rfnn_model_builder *b,
                                   rfnn_value volume, int outputs) {
    const rfnn_net *net = &b->net;
    rfnn_graph *g = net->graph;
    const rfnn_value condition =
        rfnn_simple_spectrum_encoder(b, unet->spectrum_in_bins, unet->condition_width);
    const int width = unet->width, depth = unet->depth;
    int margins[3];
    rfnn_value skips[RFNN_UNET_MAX_DEPTH] = {0};
    rfnn_value x = block(net, "stem", rfnn_unet_pad(g, volume, depth, margins), width);
    for (int level = 0; level < depth; level++) {
        skips[level] = x;
        x = convolution(net, rfnn_name(net, "downs.%d", level), x, width << level, 2);
        x = block(net, rfnn_name(net, "enc.%d", level), x, 2 * width << level);
    }
    x = film(net, "bott_film", block(net, "bott", x, width << depth), condition);
    for (int up = 0, level = depth - 1; level >= 0; up++, level--) {
        x = rfnn_convolution_layer(net, rfnn_name(net, "ups.%d", up), x, width << level, 2, true);
        x = RFNN_CONCAT(g, x, gate(net, up, skips[level], x));
        x = block(net, rfnn_name(net, "dec.%d", up), x, width << level);
        x = film(net, rfnn_name(net, "dec_films.%d", up), x, condition);
    }
    return convolution(net, "head", rfnn_window(g, x, margins, rfnn_grid_of(g, volume)), outputs,
                       1);
}

#define FAINTEST_MEAN 1e-9F /* of a shape that should peak near 1; it bounds the gradient */

rfnn_value rfnn_scatter_log_ratio(const rfnn_net *net, const rfnn_scatter_scale *of) {
    rfnn_graph *g = net->graph;
    float factors[RFNN_SCALE_FEATURES];
    for (int i = 0; i < RFNN_SCALE_FEATURES; i++)
        factors[i] = 1 / sqrtf(of->variances[i] + 1e-5F);
    const rfnn_value reach = rfnn_length(g, rfnn_vectors_of(g, of->origin), 0);
    rfnn_value x = RFNN_CONCAT(g, of->direction, of->origin, reach, of->size_m, of->spectrum);
    x = rfnn_sub(g, x, rfnn_constant(g, of->means, RFNN_SCALE_FEATURES));
    x = rfnn_elementwise_affine(net, "scale.in_norm",
                                rfnn_mul(g, x, rfnn_constant(g, factors, RFNN_SCALE_FEATURES)));
    const rfnn_dense_start start = {.by_fan_in = true};
    x = rfnn_silu(g, rfnn_dense(net, "scale.net.0", x, of->width, start));
    x = rfnn_silu(g, rfnn_dense(net, "scale.net.2", x, of->width, start));
    return rfnn_dense(net, "scale.net.4", x, 1, (rfnn_dense_start){0});
}

rfnn_value rfnn_scaled_scatter(rfnn_graph *g, rfnn_value shape, rfnn_value direct,
                               rfnn_value log_ratio) {
    const rfnn_value ratio = rfnn_exp(g, rfnn_scale(g, log_ratio, (float)M_LN10));
    const rfnn_value wanted = rfnn_mul(g, ratio, rfnn_voxel_mean(g, rfnn_relu(g, direct)));
    const rfnn_value own = rfnn_at_least(g, rfnn_voxel_mean(g, rfnn_relu(g, shape)), FAINTEST_MEAN);
    return rfnn_mul(g, shape, rfnn_div(g, wanted, own));
}
