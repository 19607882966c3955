/* The part of SceneNet that runs once for each set-up. */
#include "scene_training/network/builder.h"

#include "dose/air.h"

enum { ENCODER_WIDTH = 96, ENCODER_BLOCKS = 3 };

static void add_inputs(rfnn_scene_builder *b) {
    rfnn_graph *g = b->net->graph;
    const rfnn_model_info *info = &b->signature->info;
    const rfnn_value in_box = rfnn_shift(g, rfnn_input(g, "position", 3, RFNN_RATE_POINT), -0.5F);
    b->position = rfnn_vectors_of(g, rfnn_mul(g, in_box, rfnn_constant(g, info->box_m, 3)));
    for (int input = 0; input < RFNN_INPUT_COUNT; input++)
        if (info->input_floats[input])
            b->inputs[input] = rfnn_input(g, rfnn_input_port_name(input), info->input_floats[input],
                                          RFNN_RATE_BEAM);
}

static rfnn_value metric_input(const rfnn_scene_builder *b, rfnn_input_kind input) {
    return rfnn_signature_metric(b->signature, b->net->graph, input, b->inputs[input]);
}

/* The hardness is what passes a row of filters, each thicker than the last. */
static void read_tube(rfnn_scene_builder *b) {
    static const double filters_ev[] = {20e3, 30e3, 45e3, 65e3, 90e3}; /* that each passes 1/e of */
    rfnn_graph *g = b->net->graph;
    const rfnn_model_info *info = &b->signature->info;
    const rfnn_spectrum *axis = &info->tube_binning;
    const rfnn_air_table air = rfnn_air_table_nist();
    const int filters = RFNN_COUNT(filters_ev), bins = info->energy.bins;
    const rfnn_tensor_id matrix = rfnn_tensor_new(g, NULL, bins + filters, axis->bins);
    for (int in = 0; matrix && in < axis->bins; in++) {
        const double energy_ev = axis->first_edge_ev + (in + 0.5) * axis->bin_width_ev;
        const double kerma = rfnn_air_kerma_gy_cm2(&air, energy_ev) * 1e-4 / RFNN_KERMA_UNIT_GY;
        float *column = g->tensors[matrix].data + in;
        column[(size_t)fmin(energy_ev / info->energy.bin_width_ev, bins - 1) * axis->bins] =
            (float)kerma;
        for (int f = 0; f < filters; f++)
            column[(size_t)(bins + f) * axis->bins] =
                (float)(kerma * exp(-fmin(pow(filters_ev[f] / energy_ev, 3), 40)));
    }
    const rfnn_value photons = rfnn_share_of_sum(g, b->inputs[RFNN_INPUT_SPECTRUM], 1e-30F);
    const rfnn_value sums = rfnn_linear(g, matrix, photons, 0);
    b->tube_kerma = rfnn_shift(g, rfnn_sum(g, rfnn_slice(g, sums, 0, bins)), 1e-10F);
    const rfnn_value shares = rfnn_div(g, sums, b->tube_kerma);
    b->tube_shares = rfnn_slice(g, shares, 0, bins);
    const rfnn_value passed =
        rfnn_log(g, rfnn_shift(g, rfnn_slice(g, shares, bins, filters), 1e-3F));
    const rfnn_value typical =
        rfnn_constant(g, (float[]){-0.1F, -0.3F, -0.8F, -1.7F, -3.2F}, filters);
    b->hardness =
        RFNN_CONCAT(g, rfnn_div(g, rfnn_sub(g, typical, passed), rfnn_scale(g, typical, 0.5F)),
                    rfnn_scale(g, rfnn_log(g, rfnn_scale(g, b->tube_kerma, 2.5F)), 4));
}

static void read_beam(rfnn_scene_builder *b) {
    rfnn_graph *g = b->net->graph;
    const rfnn_solid_frame frame = rfnn_solid_frame_of(g, b->inputs[RFNN_INPUT_LAYOUT], -1);
    rfnn_ray_beam *beam = &b->beam;
    *beam = (rfnn_ray_beam){.width = frame.axes[0],
                            .height = frame.axes[1],
                            .direction = frame.axes[2],
                            .source = frame.centre,
                            .distance = metric_input(b, RFNN_INPUT_DISTANCE),
                            .is_round = b->signature->info.collimation == RFNN_COLLIMATION_CONE};
    const rfnn_value opening = metric_input(b, RFNN_INPUT_OPENING);
    const rfnn_value radians = rfnn_scale(g, opening, (float)RFNN_RADIANS_PER_DEGREE);
    beam->slopes = beam->is_round ? rfnn_repeat(g,
                                                rfnn_div(g, rfnn_unary(g, RFNN_OP_SIN, radians),
                                                         rfnn_unary(g, RFNN_OP_COS, radians)),
                                                2)
                                  : rfnn_div(g, opening, rfnn_scale(g, beam->distance, 2));
}

static void pose_plates(rfnn_scene_builder *b) {
    rfnn_graph *g = b->net->graph;
    b->detector_along = rfnn_scalar(g, 0.5F);
    for (int i = 0; i < b->cast->plate_count; i++) {
        b->plates[i] = rfnn_plate_pose(b->net, &b->cast->plates[i], b->inputs[RFNN_INPUT_LAYOUT]);
        if (b->plates[i].role == RFNN_SOLID_DETECTOR) {
            b->has_detector = true;
            b->detector_along = rfnn_dot(g, b->plates[i].centre, b->beam.direction, 0);
        }
    }
}

static rfnn_value encode(const rfnn_scene_builder *b) {
    const rfnn_net *net = b->net;
    rfnn_graph *g = net->graph;
    const rfnn_value half_sizes = rfnn_mul(g, b->beam.slopes, b->beam.distance);
    rfnn_value x =
        RFNN_CONCAT(g, b->hardness, rfnn_scale(g, b->inputs[RFNN_INPUT_DIRECTION], 1.5F),
                    rfnn_vectors_value(g, b->beam.width), rfnn_vectors_value(g, b->beam.height),
                    rfnn_shift(g, rfnn_scale(g, half_sizes, 25), -2),
                    rfnn_shift(g, rfnn_scale(g, b->beam.distance, 10), -7.5F),
                    rfnn_scale(g, rfnn_vectors_value(g, b->probe.entry), 8), b->probe.features);
    if (b->inputs[RFNN_INPUT_SCENE]) { /* the root tells thin shields apart */
        const rfnn_value scene = b->inputs[RFNN_INPUT_SCENE];
        x = RFNN_CONCAT(
            g, x, rfnn_scale(g, rfnn_shift(g, scene, -0.5F), 3),
            rfnn_div(g, rfnn_scalar(g, 0.1F), rfnn_shift(g, rfnn_relu(g, scene), 0.1F)));
    }
    if (b->inputs[RFNN_INPUT_TRANSLATION])
        x = RFNN_CONCAT(g, x, rfnn_to_signed(g, b->inputs[RFNN_INPUT_TRANSLATION]));
    for (int i = 0; i < b->cast->plate_count; i++)
        x = RFNN_CONCAT(g, x, rfnn_plate_features(g, &b->plates[i], b->probe.entry));
    x = rfnn_dense(net, "encoder.in", x, ENCODER_WIDTH, (rfnn_dense_start){.gain = 1});
    for (int block = 0; block < ENCODER_BLOCKS; block++) {
        const rfnn_value inner =
            rfnn_silu(g, rfnn_dense(net, rfnn_name(net, "encoder.%d.in", block), x, ENCODER_WIDTH,
                                    (rfnn_dense_start){.gain = 2}));
        x = rfnn_add(g, x,
                     rfnn_dense(net, rfnn_name(net, "encoder.%d.out", block), inner, ENCODER_WIDTH,
                                (rfnn_dense_start){.gain = 0.5F}));
    }
    return rfnn_scale(g, x, 0.1F);
}

rfnn_scene_builder rfnn_scene_encode_setup(const rfnn_net *net, const rfnn_signature *signature,
                                           const rfnn_cast *cast) {
    rfnn_scene_builder b = {.net = net, .signature = signature, .cast = cast};
    add_inputs(&b);
    read_tube(&b);
    read_beam(&b);
    pose_plates(&b);
    b.probe = rfnn_beam_probe_of(net->graph, cast, b.inputs[RFNN_INPUT_LAYOUT], &b.beam);
    b.code = encode(&b);
    return b;
}
