/* A label may come from a few photons, or none. So each dose's loss is linear in the labels, and
 * its weights depend on the prediction alone: the mean gradient is then that of the exact dose. */
#include "scene_training/objective.h"

#include "dose/lobes.h"

#define BEAM_WEIGHT 0.25F /* in the direct beam, where nobody stands and errors are large */
#define SPECTRUM_WEIGHT 0.3F
#define MISS_WEIGHT 0.01F
#define MISS_POWER 1.5F
#define USUAL_MISS 0.1F
#define LEAST_MISS 0.02F
#define STUDENT_DEGREES 4.0F /* of freedom, in the distribution of the model's errors */

#define LABEL_PART(member, count)                                                                  \
    rfnn_slice(g, label, offsetof(rfnn_label, member) / sizeof(float), count)

/* As rfnn_lobe_moments. */
static rfnn_value lobe_moments(rfnn_graph *g, rfnn_value lobes, rfnn_value facing) {
    const rfnn_vectors means =
        rfnn_vectors_of(g, rfnn_slice(g, lobes, RFNN_LOBE_COUNT, 3 * RFNN_LOBE_COUNT));
    const rfnn_value product = rfnn_dot(g, means, rfnn_vectors_of(g, rfnn_scale(g, facing, -1)), 0);
    const rfnn_value squared_length = rfnn_dot(g, means, means, 0);
    rfnn_value terms[RFNN_LOBE_ORDERS] = {rfnn_slice(g, lobes, 0, RFNN_LOBE_COUNT)};
    terms[1] = rfnn_mul(g, product, terms[0]);
    for (int l = 1; l + 1 < RFNN_LOBE_ORDERS; l++) {
        const float share = (float)l / (float)(l + 1);
        terms[l + 1] = rfnn_sub(g, rfnn_scale(g, rfnn_mul(g, product, terms[l]), 1 + share),
                                rfnn_scale(g, rfnn_mul(g, squared_length, terms[l - 1]), share));
    }
    return rfnn_sum_groups(g, rfnn_concat(g, terms, RFNN_LOBE_ORDERS), RFNN_LOBE_COUNT);
}

/* Hp(10) over and under the apron, for each air kerma: [2]. */
static rfnn_value personal_ratios(rfnn_graph *g, rfnn_energy_axis energy,
                                  const rfnn_scene_net *model, rfnn_value facing) {
    const rfnn_tensor_id series = rfnn_tensor_new(g, NULL, 2 * RFNN_LOBE_ORDERS, energy.bins);
    for (int bin = 0; series && bin < energy.bins; bin++) {
        rfnn_personal_doses orders[RFNN_LOBE_ORDERS];
        rfnn_lobe_coefficients(&RFNN_TAUGHT_WEARER, (bin + 0.5) * energy.bin_width_ev, orders);
        for (int l = 0; l < RFNN_LOBE_ORDERS; l++) {
            g->tensors[series].data[l * energy.bins + bin] = orders[l].over_lead[RFNN_HP10];
            g->tensors[series].data[(RFNN_LOBE_ORDERS + l) * energy.bins + bin] =
                orders[l].under_lead[RFNN_HP10];
        }
    }
    const rfnn_value terms = rfnn_mul(g, rfnn_linear(g, series, model->kerma_shares, 0),
                                      rfnn_cycle(g, lobe_moments(g, model->lobes, facing), 2));
    return rfnn_sum_groups(g, terms, RFNN_LOBE_ORDERS);
}

/* The same deviance as the air kerma's for the ratios, in which most of the labels' noise cancels,
 * and the spectrum's cross entropy. */
static rfnn_value side_loss(rfnn_graph *g, const rfnn_scene_net *model, rfnn_value ratios,
                            rfnn_value label, rfnn_value by_energy) {
    const rfnn_value doses = LABEL_PART(doses, RFNN_LABEL_DOSES),
                     kerma = rfnn_element(g, doses, RFNN_LABEL_KERMA);
    const rfnn_value positive =
        rfnn_add(g, rfnn_soft_relu(g, ratios, 1e-4F), rfnn_constant(g, (float[]){1e-3F, 1e-5F}, 2));
    const rfnn_value of_ratios =
        rfnn_add(g, rfnn_div(g, rfnn_slice(g, doses, RFNN_LABEL_HP10, 2), positive),
                 rfnn_mul(g, kerma, rfnn_log(g, positive)));
    /* A ratio is low where few of the photons count, and its label is then noisy. */
    const rfnn_value trust = rfnn_sqrt(
        g, rfnn_mul(g, rfnn_detach(g, positive), rfnn_constant(g, (float[]){1, 0.1F}, 2)));
    const rfnn_value of_spectrum =
        rfnn_sum(g, rfnn_mul(g, by_energy, rfnn_log(g, rfnn_shift(g, model->kerma_shares, 1e-9F))));
    const rfnn_value side = rfnn_sub(g, rfnn_sum(g, rfnn_mul(g, of_ratios, trust)),
                                     rfnn_scale(g, of_spectrum, SPECTRUM_WEIGHT));
    return rfnn_div(g, rfnn_scale(g, side, 0.5F), rfnn_detach(g, model->kerma));
}

/* A place counts less where labels lie far from the model, be that for their noise or since the
 * place is hard, and behind a shield, where errors matter less. */
static rfnn_value weight_of(rfnn_graph *g, const rfnn_scene_net *model) {
    const rfnn_value log_miss = rfnn_at_least(g, model->log_error, logf(LEAST_MISS));
    const rfnn_value log_passed = rfnn_log(g, rfnn_div(g, model->kerma, model->open_kerma));
    const rfnn_value exponent =
        rfnn_sub(g, rfnn_scale(g, log_passed, 0.25F),
                 rfnn_scale(g, rfnn_shift(g, log_miss, -logf(USUAL_MISS)), MISS_POWER));
    return rfnn_detach(g,
                       rfnn_mul(g, rfnn_exp(g, exponent),
                                rfnn_shift(g, rfnn_scale(g, model->in_beam, BEAM_WEIGHT - 1), 1)));
}

/* The deviance of a gamma distribution. It is least where exp(log_mean) is the mean of x, and
 * judges the relative error. */
static rfnn_value deviance(rfnn_graph *g, rfnn_value x, rfnn_value log_mean) {
    return rfnn_add(g, rfnn_mul(g, x, rfnn_exp(g, rfnn_scale(g, log_mean, -1))), log_mean);
}

/* `side` may be 0. */
static rfnn_value dose_loss(rfnn_graph *g, const rfnn_scene_net *model, rfnn_value label,
                            rfnn_value side) {
    const rfnn_value kerma = LABEL_PART(doses, 1);
    const rfnn_value of_kerma = deviance(g, kerma, rfnn_log(g, model->kerma));
    const rfnn_value off = rfnn_shift(g, rfnn_div(g, kerma, rfnn_detach(g, model->kerma)), -1);
    const rfnn_value of_miss = deviance(g, rfnn_clamp(g, rfnn_abs(g, off), 0, 2), model->log_error);
    return rfnn_add(g,
                    rfnn_mul(g, weight_of(g, model), side ? rfnn_add(g, of_kerma, side) : of_kerma),
                    rfnn_scale(g, of_miss, MISS_WEIGHT));
}

/* The negative log-likelihood of Student's t, whose spread has half of the label's variance in it
 * too. With all of it, the error could fall to 0 wherever noise hides it. */
static rfnn_value error_loss(rfnn_graph *g, const rfnn_scene_net *model, rfnn_value label) {
    const rfnn_value predicted = rfnn_detach(g, model->kerma);
    const rfnn_value kerma = rfnn_at_least(g, rfnn_element(g, LABEL_PART(doses, 1), 0), 1e-12F);
    const rfnn_value off = rfnn_log(g, rfnn_div(g, predicted, kerma));
    const rfnn_value noise =
        rfnn_div(g, rfnn_scale(g, LABEL_PART(variances, 1), 0.5F), rfnn_mul(g, kerma, kerma));
    const rfnn_value variance = rfnn_add(g, rfnn_exp(g, rfnn_scale(g, model->log_error, 2)), noise);
    const rfnn_value tail =
        rfnn_div(g, rfnn_scale(g, rfnn_mul(g, off, off), 1 / STUDENT_DEGREES), variance);
    return rfnn_add(g, rfnn_scale(g, rfnn_log(g, variance), 0.5F),
                    rfnn_scale(g, rfnn_log(g, rfnn_shift(g, tail, 1)), (STUDENT_DEGREES + 1) / 2));
}

rfnn_graph *rfnn_scene_objective_build(const rfnn_signature *signature, const rfnn_cast *cast,
                                       rfnn_scene_goal goal, uint64_t seed, rfnn_arena *arena) {
    const rfnn_energy_axis energy = signature->info.energy;
    rfnn_graph *g = rfnn_graph_new(arena);
    if (!g)
        return NULL;
    const rfnn_scene_net model = rfnn_scene_net_build(&(rfnn_net){g, seed}, signature, cast);
    const rfnn_value label =
        rfnn_input(g, RFNN_LABEL_PORT, sizeof(rfnn_label) / sizeof(float), RFNN_RATE_POINT);
    const rfnn_value by_energy =
        rfnn_input(g, RFNN_KERMA_BY_ENERGY_PORT, energy.bins, RFNN_RATE_POINT);
    const rfnn_value ratios = personal_ratios(g, energy, &model, LABEL_PART(facing, 3));
    const rfnn_value side =
        goal == RFNN_GOAL_DOSE ? side_loss(g, &model, ratios, label, by_energy) : 0;
    const rfnn_value loss =
        goal == RFNN_GOAL_ERROR ? error_loss(g, &model, label) : dose_loss(g, &model, label, side);
    rfnn_output(g, "loss", rfnn_unary(g, RFNN_OP_TOTAL, loss), false);
    rfnn_output(g, "answer",
                RFNN_CONCAT(g, model.kerma, rfnn_mul(g, model.kerma, ratios), model.open_kerma,
                            model.in_beam, rfnn_exp(g, model.log_error)),
                true);
    rfnn_output(g, "kerma", model.kerma, true);
    return g;
}
