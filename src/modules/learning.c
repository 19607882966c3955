/* A network's gradients, losses and updates. */
#include "modules/network.h"

#include <math.h>
#include <stdio.h>

static bool can_learn(const rfnn_network *network, rfnn_error *error) {
    return network->learning ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "the network is for inference; make it with rfnn_network_create_training");
}

static bool has_loss(const rfnn_network *network, rfnn_error *error) {
    return can_learn(network, error) &&
           (network->learning->components ||
            RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                      "the network has no loss; give it one, or use rfnn_network_backward"));
}

static bool are_samples(const rfnn_samples *samples, rfnn_error *error) {
    return (samples->inputs && samples->targets && samples->count) ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "there are no samples, or an array is NULL");
}

static rfnn_work work_on(const rfnn_samples *samples, bool gradient) {
    return (rfnn_work){.beams = 1,
                       .points = samples->count,
                       .inputs = {samples->inputs, samples->targets},
                       .gradient = gradient};
}

/* For a gradient that is summed over these samples. A loss's gradient is their mean. */
static rfnn_rates rates_for(const rfnn_network *network, size_t samples) {
    const rfnn_learning *learning = network->learning;
    const double divisor = learning->components && samples ? (double)samples : 1;
    return (rfnn_rates){.rate = learning->learning_rate,
                        .gradient_factor = (float)(1 / (divisor * network->loss_scale))};
}

/* The rates for the pending gradient, which the caller is to use up. */
static rfnn_rates take_pending(const rfnn_network *network) {
    const size_t samples = network->learning->pending_samples;
    network->learning->pending_samples = 0;
    return rates_for(network, samples);
}

static const char *remedy_for(const rfnn_network *network) {
    return network->backend->describe(network->program).uses_fp16
               ? "check the samples, or lower loss_scale or the learning rate"
               : "check the samples, or lower the learning rate";
}

static bool refuse(const rfnn_network *network, const char *what, rfnn_error *error) {
    return RFNN_FAIL(error, RFNN_ERROR_NUMERIC, "%s is not finite after %zu updates; %s", what,
                     network->learning->optimiser.steps, remedy_for(network));
}

static void add_loss(rfnn_learning *learning, const double *sums, size_t samples, bool to_bound) {
    for (int c = 0; c < learning->components; c++)
        learning->sums.components[c] += sums[c];
    learning->sums.samples += samples;
    for (int c = 0; to_bound && learning->bound_sums && c < learning->components; c++) {
        float bound; /* the offset need not align it */
        memcpy(&bound, learning->bound_sums + c * sizeof bound, sizeof bound);
        bound += (float)sums[c];
        memcpy(learning->bound_sums + c * sizeof bound, &bound, sizeof bound);
    }
}

static rfnn_loss_report means_of(rfnn_loss_report sums, int count) {
    sums.component_count = count;
    for (int c = 0; c < count; c++) {
        sums.components[c] = sums.samples ? sums.components[c] / (double)sums.samples : NAN;
        sums.total += sums.components[c];
    }
    return sums;
}

/* Runs the work, and gives the sums of the loss's components. */
static bool sum_loss(const rfnn_network *network, rfnn_work work, double *sums, rfnn_error *error) {
    float totals[RFNN_MAX_LOSS_COMPONENTS] = {0};
    work.outputs[RFNN_MADE_COMPONENTS] = totals;
    if (!network->backend->run(network->session, &work, error))
        return false;
    for (int c = 0; c < network->learning->components; c++)
        sums[c] = totals[c];
    return true;
}

static bool accumulate_loss(rfnn_network *network, rfnn_work work, rfnn_error *error) {
    rfnn_learning *learning = network->learning;
    double sums[RFNN_MAX_LOSS_COMPONENTS] = {0};
    if (!sum_loss(network, work, sums, error))
        return false;
    for (int c = 0; c < learning->components; c++)
        if (!isfinite(sums[c])) {
            learning->pending_samples = 0;
            char what[48];
            snprintf(what, sizeof what, "component %d of the loss", c);
            return network->backend->take_gradient(network->session, learning->optimiser.gradient,
                                                   error) &&
                   refuse(network, what, error);
        }
    add_loss(learning, sums, work.points, true);
    return true;
}

bool rfnn_network_pass(rfnn_network *network, rfnn_work work, rfnn_error *error) {
    if (work.outputs[RFNN_MADE_INPUT_GRADIENTS] && !network->input_gradients)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the network gives no gradients by its inputs; make it with the option "
                         "input_gradients");
    if (!work.gradient)
        return network->backend->run(network->session, &work, error);
    if (!can_learn(network, error) ||
        !(network->learning->components ? accumulate_loss(network, work, error)
                                        : network->backend->run(network->session, &work, error)))
        return false;
    network->learning->pending_samples += work.points;
    return true;
}

bool rfnn_network_accumulate(rfnn_network *network, const rfnn_samples *samples,
                             rfnn_error *error) {
    return has_loss(network, error) && are_samples(samples, error) &&
           rfnn_network_pass(network, work_on(samples, true), error);
}

bool rfnn_network_backward(rfnn_network *network, const float *inputs,
                           const float *output_gradients, size_t count, rfnn_error *error) {
    if (!can_learn(network, error))
        return false;
    if (network->learning->components)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the network has a loss; use rfnn_network_accumulate, or give it none");
    const rfnn_samples samples = {inputs, output_gradients, count};
    return are_samples(&samples, error) &&
           rfnn_network_pass(network, work_on(&samples, true), error);
}

bool rfnn_network_differentiate(rfnn_network *network, const rfnn_samples *samples, bool accumulate,
                                float *input_gradients, rfnn_error *error) {
    if (!input_gradients)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the array for the gradients is NULL");
    rfnn_work work = work_on(samples, accumulate);
    work.outputs[RFNN_MADE_INPUT_GRADIENTS] = input_gradients;
    return are_samples(samples, error) && rfnn_network_pass(network, work, error);
}

bool rfnn_network_update(rfnn_network *network, rfnn_error *error) {
    if (!can_learn(network, error))
        return false;
    if (!network->learning->pending_samples)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "no gradient is pending; call rfnn_network_accumulate or "
                         "rfnn_network_backward first");
    rfnn_learning *learning = network->learning;
    bool applied;
    return rfnn_optimiser_update(&learning->optimiser, take_pending(network), false, &applied,
                                 error) &&
           (applied || refuse(network, "the gradient", error));
}

void rfnn_network_queue_update(const rfnn_network *network, size_t samples, bool halts,
                               rfnn_gpu_place sums, const rfnn_gpu_queue *queue) {
    const rfnn_gpu_port loss = queue->program->plan.outputs[RFNN_MADE_COMPONENTS];
    const rfnn_update_arguments arguments = {.rates = rates_for(network, samples),
                                             .halts = halts,
                                             .samples = samples,
                                             .loss_place = loss.at,
                                             .components = loss.floats,
                                             .sums_place =
                                                 sums.buffer ? sums.at : RFNN_UNUSED_PLACE};
    rfnn_device_optimiser_queue(&network->learning->optimiser, arguments, sums.buffer, queue);
}

/* Adds the losses of a GPU's queued updates, and counts those that it refused. */
static bool take_totals(rfnn_learning *learning, bool to_bound, size_t *refused,
                        rfnn_error *error) {
    rfnn_update_totals totals = {0};
    if (learning->optimiser.device &&
        !rfnn_device_optimiser_take_totals(&learning->optimiser, &totals, error))
        return false;
    double sums[RFNN_MAX_LOSS_COMPONENTS] = {0};
    for (int c = 0; c < learning->components; c++)
        sums[c] = (double)totals.sums[c] + totals.errors[c];
    add_loss(learning, sums, (uint64_t)totals.samples[1] << 32 | totals.samples[0], to_bound);
    *refused += totals.refused;
    return true;
}

static void next_batch(const rfnn_network *network, rfnn_samples *batch) {
    batch->inputs += batch->count * network->module->info.inputs;
    batch->targets += batch->count * network->targets;
}

typedef struct batches {
    const rfnn_network *network;
    rfnn_samples first;
    size_t count;
} batches;

static void issue_steps(const void *context, const rfnn_gpu_queue *queue) {
    const batches *b = context;
    rfnn_samples batch = b->first;
    for (size_t step = 0; step < b->count; step++) {
        rfnn_work work = work_on(&batch, true);
        queue->program->calls->run(queue, &work, 1U << RFNN_MADE_COMPONENTS);
        rfnn_network_queue_update(b->network, batch.count, true, (rfnn_gpu_place){0}, queue);
        next_batch(b->network, &batch);
    }
}

/* Submits all steps at once, after taking the totals of any that the caller has recorded. */
static bool train_on_device(const batches *b, rfnn_error *error) {
    const rfnn_network *network = b->network;
    rfnn_learning *learning = network->learning;
    rfnn_gpu_submission steps = {.issue = issue_steps, .context = b, .session = network->session};
    size_t refused = 0;
    return take_totals(learning, false, &learning->refused_steps, error) &&
           network->backend->gpu->submit(rfnn_gpu_program_of(network->program), &steps, error) &&
           take_totals(learning, true, &refused, error) &&
           (!refused || refuse(network, "the loss or its gradient", error));
}

static bool check_steps(const rfnn_network *network, size_t samples, size_t steps,
                        rfnn_error *error) {
    return has_loss(network, error) &&
           ((samples && steps && samples % steps == 0) ||
            RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%zu samples do not make %zu batches of one size",
                      samples, steps));
}

bool rfnn_network_check_queued_steps(const rfnn_network *network, size_t samples, size_t steps,
                                     rfnn_error *error) {
    if (!check_steps(network, samples, steps, error))
        return false;
    if (network->learning->pending_samples)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "a gradient is pending; call rfnn_network_update first");
    if (!network->learning->optimiser.span_count)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the loss gives no parameter a gradient");
    return network->learning->optimiser.device ||
           RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                     "the optimiser's state is too large for a buffer of this device; use "
                     "rfnn_network_train");
}

bool rfnn_network_train(rfnn_network *network, const rfnn_samples *samples, size_t steps,
                        rfnn_error *error) {
    if (!are_samples(samples, error) || !check_steps(network, samples->count, steps, error))
        return false;
    rfnn_samples batch = {samples->inputs, samples->targets, samples->count / steps};
    for (; steps; steps--) {
        if (network->learning->optimiser.device && !network->learning->pending_samples)
            return train_on_device(&(batches){network, batch, steps}, error);
        if (!rfnn_network_accumulate(network, &batch, error) ||
            !rfnn_network_update(network, error))
            return false;
        next_batch(network, &batch);
    }
    return true;
}

bool rfnn_network_checkpoint(rfnn_network *network, rfnn_module **module, rfnn_error *error) {
    if (!can_learn(network, error))
        return false;
    rfnn_learning *learning = network->learning;
    rfnn_optimiser *o = &learning->optimiser;
    if (!take_totals(learning, false, &learning->refused_steps, error) ||
        !rfnn_optimiser_fetch(o, error) || !rfnn_network_refresh(network, error))
        return false;
    const rfnn_module_state state = {o->weights, o->first_moment, o->second_moment, o->steps};
    return rfnn_module_copy(network->module, state, module, error);
}

bool rfnn_network_take_gradient(rfnn_network *network, float *gradient, size_t capacity,
                                rfnn_error *error) {
    const size_t count = network->module->info.weight_count;
    if (!can_learn(network, error))
        return false;
    if (!gradient || capacity < count)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the gradient needs room for %zu floats",
                         count);
    const float factor = take_pending(network).gradient_factor;
    if (!network->backend->take_gradient(network->session, gradient, error))
        return false;
    for (size_t i = 0; i < count; i++)
        gradient[i] *= factor;
    return true;
}

bool rfnn_network_set_learning_rate(rfnn_network *network, float learning_rate, rfnn_error *error) {
    if (!can_learn(network, error))
        return false;
    if (!(learning_rate >= 0 && isfinite(learning_rate)))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the learning rate is %g; it must be finite, and 0 or more",
                         learning_rate);
    network->learning->learning_rate = learning_rate;
    return true;
}

bool rfnn_network_take_loss(rfnn_network *network, rfnn_loss_report *report, rfnn_error *error) {
    if (!has_loss(network, error) ||
        !take_totals(network->learning, false, &network->learning->refused_steps, error))
        return false;
    const size_t refused = network->learning->refused_steps;
    network->learning->refused_steps = 0;
    if (refused)
        return RFNN_FAIL(error, RFNN_ERROR_NUMERIC,
                         "%zu of the recorded steps were not finite, and were left out; %s",
                         refused, remedy_for(network));
    *report = means_of(network->learning->sums, network->learning->components);
    network->learning->sums = (rfnn_loss_report){0};
    return true;
}

bool rfnn_network_measure(rfnn_network *network, const rfnn_samples *samples,
                          rfnn_loss_report *report, rfnn_error *error) {
    rfnn_loss_report measured = {.samples = samples->count};
    if (!has_loss(network, error) || !are_samples(samples, error) ||
        !sum_loss(network, work_on(samples, false), measured.components, error))
        return false;
    *report = means_of(measured, network->learning->components);
    return true;
}

bool rfnn_network_bind_loss(rfnn_network *network, void *buffer, size_t bytes, size_t offset_bytes,
                            rfnn_error *error) {
    if (!has_loss(network, error))
        return false;
    const int components = network->learning->components;
    if (buffer &&
        (offset_bytes > bytes || (bytes - offset_bytes) / sizeof(float) < (size_t)components))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "a buffer of %zu bytes has no room for %d floats from byte %zu", bytes,
                         components, offset_bytes);
    network->learning->bound_sums = buffer ? (uint8_t *)buffer + offset_bytes : NULL;
    return true;
}
