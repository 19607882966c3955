#include "scene_training/network/builder.h"

rfnn_value rfnn_from_code(const rfnn_scene_builder *b, const char *name, int width) {
    return rfnn_dense(b->net, name, b->code, width, (rfnn_dense_start){.gain = 0.1F});
}

static rfnn_value product(const rfnn_scene_builder *b, const char *name, rfnn_value x, int width,
                          float gain, rfnn_value addend) {
    const rfnn_net *net = b->net;
    const rfnn_tensor_id weights =
        rfnn_weights(net, rfnn_name(net, "%s.weight", name), width, rfnn_width(net->graph, x),
                     (rfnn_dense_start){.gain = gain});
    return rfnn_linear(net->graph, weights, x, addend);
}

static rfnn_value shift_of(const rfnn_scene_builder *b, const char *name, int width) {
    return rfnn_from_code(b, rfnn_name(b->net, "%s.shift", name), width);
}

rfnn_value rfnn_steered_first_layer(const rfnn_scene_builder *b, rfnn_value x, rfnn_vectors heading,
                                    int width) {
    rfnn_graph *g = b->net->graph;
    rfnn_vectors axes;
    for (int a = 0; a < 3; a++)
        axes.axes[a] = rfnn_dense(b->net, rfnn_name(b->net, "hidden.0.axes.%d", a), b->code, width,
                                  (rfnn_dense_start){.gain = 0.3F});
    return rfnn_silu(
        g, rfnn_dot(g, axes, heading,
                    product(b, "hidden.0", x, width, 1.4F, shift_of(b, "hidden.0", width))));
}

rfnn_value rfnn_steered_layer(const rfnn_scene_builder *b, const char *name, rfnn_value x,
                              int width) {
    return rfnn_silu(b->net->graph, product(b, name, x, width, 1.4F, shift_of(b, name, width)));
}

rfnn_value rfnn_steered_head(const rfnn_scene_builder *b, const char *name, rfnn_value x,
                             int width) {
    return product(b, name, x, width, 0.1F, shift_of(b, name, width));
}
