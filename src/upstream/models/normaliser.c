#include "upstream/models/normaliser.h"

#include "layers/vectors.h"

#include <math.h>

#define ASINH_KNEE 3e-3

static rfnn_value same(rfnn_graph *g, rfnn_value x) {
    (void)g;
    return x;
}

static double same_of(double share) {
    return share;
}

static double signed_of(double share) {
    return 2 * share - 1;
}

static rfnn_value to_asinh(rfnn_graph *g, rfnn_value share) {
    const rfnn_value x = rfnn_scale(g, share, (float)(1 / ASINH_KNEE));
    return rfnn_scale(g, rfnn_log(g, rfnn_add(g, x, rfnn_soft_abs(g, x, 1))),
                      (float)(1 / asinh(1 / ASINH_KNEE)));
}

static rfnn_value from_asinh(rfnn_graph *g, rfnn_value y) {
    const float top = (float)asinh(1 / ASINH_KNEE);
    return rfnn_scale(
        g, rfnn_sub(g, rfnn_exp(g, rfnn_scale(g, y, top)), rfnn_exp(g, rfnn_scale(g, y, -top))),
        (float)(ASINH_KNEE / 2));
}

static double asinh_of(double share) {
    return asinh(share / ASINH_KNEE) / asinh(1 / ASINH_KNEE);
}

static rfnn_value logarithm(rfnn_graph *g, rfnn_value x, double gain) {
    return rfnn_log(g, rfnn_shift(g, rfnn_scale(g, x, (float)gain), 1));
}

/* log(1 + gain * share), scaled to run from 0 to 1. */
#define LOGARITHMIC(name, gain)                                                                    \
    static rfnn_value to_##name(rfnn_graph *g, rfnn_value share) {                                 \
        return rfnn_scale(g, logarithm(g, share, gain), (float)(1 / log1p(gain)));                 \
    }                                                                                              \
    static rfnn_value from_##name(rfnn_graph *g, rfnn_value y) {                                   \
        const rfnn_value power = rfnn_exp(g, rfnn_scale(g, y, (float)log1p(gain)));                \
        return rfnn_scale(g, rfnn_shift(g, power, -1), (float)(1 / (gain)));                       \
    }                                                                                              \
    static double name##_of(double share) {                                                        \
        return log1p(share * (gain)) / log1p(gain);                                                \
    }

LOGARITHMIC(log_1e3, 1e3)
LOGARITHMIC(log_1e5, 1e5)

static rfnn_value to_signed_log(rfnn_graph *g, rfnn_value share) {
    return rfnn_to_signed(g, to_log_1e3(g, share));
}

static rfnn_value from_signed_log(rfnn_graph *g, rfnn_value y) {
    return from_log_1e3(g, rfnn_from_signed(g, y));
}

static double signed_log_of(double share) {
    return signed_of(log_1e3_of(share));
}

const rfnn_normaliser rfnn_normalisers[RFNN_NORMALISER_COUNT] = {
    {"linear0_1", false, same, same, same_of, 0},
    {"linear-1_1", true, rfnn_to_signed, rfnn_from_signed, signed_of, 0},
    {"asinh", false, to_asinh, from_asinh, asinh_of, 0},
    {"log_scale", true, to_signed_log, from_signed_log, signed_log_of, 1e3},
    {"asinh_3e-03", false, to_asinh, from_asinh, asinh_of, 0},
    {"log_1e+3", false, to_log_1e3, from_log_1e3, log_1e3_of, 1e3},
    {"log_1e+5", false, to_log_1e5, from_log_1e5, log_1e5_of, 1e5}};

rfnn_value rfnn_share_of_peak(rfnn_graph *g, rfnn_value volume) {
    return rfnn_div(g, volume, rfnn_at_least(g, rfnn_unary(g, RFNN_OP_PEAK, volume), 1e-12F));
}

rfnn_value rfnn_normalise_as_upstream(rfnn_graph *g, int normaliser, rfnn_value volume) {
    const rfnn_normaliser *space = &rfnn_normalisers[normaliser];
    if (space->forward == to_asinh)
        return rfnn_clamp(g, to_asinh(g, volume), 0, 1);
    if (space->log_gain > 0)
        volume = logarithm(g, volume, space->log_gain);
    volume = rfnn_share_of_peak(g, volume);
    return space->is_signed ? rfnn_to_signed(g, volume) : volume;
}
