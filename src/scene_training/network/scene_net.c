/* Joins SceneNet's stages, and adds the spectrum, the lobes and the error to its air kerma. */
#include "scene_training/network/builder.h"

#include "dose/air.h"
#include "dose/lobes.h"

enum { SIDE_WIDTH = 64 };

/* No photon is harder than the tube's. */
static rfnn_value kerma_shares(const rfnn_scene_builder *b, rfnn_value side,
                               rfnn_value direct_share) {
    rfnn_graph *g = b->net->graph;
    const int bins = b->signature->info.energy.bins;
    const rfnn_tensor_id sum_above = rfnn_tensor_new(g, NULL, bins, bins);
    for (int i = 0; sum_above && i < bins * bins; i++)
        g->tensors[sum_above].data[i] = i % bins >= i / bins;
    const rfnn_value above =
        rfnn_log(g, rfnn_shift(g, rfnn_linear(g, sum_above, b->tube_shares, 0), 1e-7F));
    const rfnn_value own = rfnn_log(g, rfnn_shift(g, b->tube_shares, 1e-7F));
    const rfnn_value guess = rfnn_add(g, rfnn_mul(g, direct_share, rfnn_sub(g, own, above)), above);
    return rfnn_softmax(g, rfnn_add(g, rfnn_steered_head(b, "spectrum", side, bins), guess), bins);
}

/* The first lobe starts as the scatter from the spots, and the others as the glow. */
static rfnn_value lobes_of(const rfnn_scene_builder *b, rfnn_value side, rfnn_value flow,
                           rfnn_value glow_share) {
    rfnn_graph *g = b->net->graph;
    enum { LOBES = RFNN_LOBE_COUNT };
    const rfnn_value out = rfnn_steered_head(b, "lobes", side, 5 * LOBES);
    const rfnn_value shares = rfnn_log(
        g, rfnn_shift(g,
                      RFNN_CONCAT(g, rfnn_reverse_sub(g, 1, glow_share),
                                  rfnn_repeat(g, rfnn_scale(g, glow_share, 0.5F), LOBES - 1)),
                      0.01F));
    const rfnn_value weights =
        rfnn_softmax(g, rfnn_add(g, rfnn_slice(g, out, 0, LOBES), shares), LOBES);
    const rfnn_value gains = rfnn_mul(g, rfnn_exp(g, rfnn_slice(g, out, LOBES, LOBES)),
                                      rfnn_constant(g, (float[LOBES]){4, 0.5F, -0.5F}, LOBES));
    const rfnn_vectors pulls =
        rfnn_vectors_step(g, rfnn_vectors_of(g, rfnn_slice(g, out, 2 * LOBES, 3 * LOBES)),
                          rfnn_vectors_of(g, flow), gains);
    const rfnn_value shortening = rfnn_div(g, rfnn_scalar(g, 1), rfnn_length(g, pulls, 1));
    return RFNN_CONCAT(g, weights, rfnn_vectors_value(g, rfnn_vectors_scale(g, pulls, shortening)));
}

/* The mean direction of what comes straight from the spots and the source. */
static rfnn_value flow_of(rfnn_graph *g, const rfnn_kerma_parts *parts) {
    rfnn_vectors flow;
    for (int a = 0; a < 3; a++)
        flow.axes[a] =
            rfnn_add(g, rfnn_sum(g, rfnn_mul(g, parts->spots, parts->from_spots.axes[a])),
                     rfnn_mul(g, parts->direct, parts->from_source.axes[a]));
    return rfnn_div(g, rfnn_vectors_value(g, flow),
                    rfnn_sub(g, parts->all, rfnn_scale(g, parts->glow, 0.99F)));
}

rfnn_scene_net rfnn_scene_net_build(const rfnn_net *net, const rfnn_signature *signature,
                                    const rfnn_cast *cast) {
    rfnn_graph *g = net->graph;
    const rfnn_scene_builder b = rfnn_scene_encode_setup(net, signature, cast);
    const rfnn_kerma_parts parts = rfnn_kerma_parts_at(&b);
    const rfnn_value open =
        rfnn_add(g, rfnn_add(g, rfnn_sum(g, parts.open_spots), parts.glow), parts.direct);

    /* The rest is worked out only when it is asked for, and takes nothing from the air kerma. */
    enum { GLOW, DIRECT, OPEN }; /* each over the whole air kerma */
    const rfnn_value shares =
        rfnn_detach(g, rfnn_div(g, RFNN_CONCAT(g, parts.glow, parts.direct, open), parts.all));
    const rfnn_value flow = rfnn_detach(g, flow_of(g, &parts));
    const rfnn_value summary =
        RFNN_CONCAT(g, rfnn_slice(g, shares, 0, OPEN), rfnn_log(g, rfnn_element(g, shares, OPEN)));
    const rfnn_value evidence =
        RFNN_CONCAT(g, rfnn_detach(g, parts.hidden), rfnn_detach(g, parts.features), summary);
    const rfnn_value side =
        rfnn_steered_layer(&b, "side.0", RFNN_CONCAT(g, evidence, flow), SIDE_WIDTH);
    return (rfnn_scene_net){
        .kerma = rfnn_mul(g, parts.all, b.tube_kerma),
        .open_kerma = rfnn_mul(g, open, b.tube_kerma),
        .in_beam = parts.in_beam,
        .kerma_shares = kerma_shares(&b, side, rfnn_element(g, shares, DIRECT)),
        .lobes = lobes_of(&b, side, flow, rfnn_element(g, shares, GLOW)),
        .log_error = rfnn_dense(net, "error", evidence, 1, (rfnn_dense_start){.bias = -2})};
}

void rfnn_scene_net_add_outputs(rfnn_graph *g, const rfnn_signature *signature,
                                const rfnn_scene_net *model) {
    const rfnn_model_info *info = &signature->info;
    float *weights = rfnn_graph_allocate(g, info->energy.bins, sizeof *weights);
    if (!weights || !rfnn_air_kerma_weights(NULL, info->energy, weights, &g->error))
        return;
    for (int bin = 0; bin < info->energy.bins; bin++)
        weights[bin] = RFNN_KERMA_UNIT_GY / weights[bin];
    const rfnn_value by_bin =
        rfnn_mul(g, model->kerma_shares, rfnn_constant(g, weights, info->energy.bins));
    const rfnn_value per_kerma = rfnn_sum(g, by_bin),
                     fluence = rfnn_mul(g, per_kerma, model->kerma);
    /* From all around, photons enter a voxel through one and a half times the area of a face. */
    rfnn_output(g, "flux",
                rfnn_scale(g, fluence, 1.5e4F * (float)rfnn_face_area(info->training_voxel_m)),
                true);
    rfnn_output(g, "spectrum", rfnn_div(g, by_bin, per_kerma), true);
    rfnn_output(g, "fluence", fluence, true);
    rfnn_output(g, "air_kerma", rfnn_scale(g, model->kerma, RFNN_KERMA_UNIT_GY), true);
    rfnn_output(g, "error", rfnn_exp(g, model->log_error), true);
    rfnn_output(g, "lobes", model->lobes, true);
}
