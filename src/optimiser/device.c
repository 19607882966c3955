/* One buffer holds the optimiser's state: a header, the spans and their squared norms, a copy of
 * the host's block, and each weight's move. */
#include "optimiser/optimiser.h"

#include <float.h>
#include <math.h>

enum { FIRST_SPAN = RFNN_WORDS(rfnn_update_header) / RFNN_WORDS(rfnn_update_span) + 1 };
enum { LARGEST_WITH_LIMITED_LOOPS = 128 * 1024 }; /* elements of a rotated tensor, once padded */

typedef struct rfnn_device_optimiser {
    const rfnn_gpu_program *program;
    rfnn_gpu_info gpu;
    rfnn_update_rule rule;
    rfnn_gpu_kernel kernel;
    void *state, *mailbox_buffer;
    rfnn_update_mailbox *mailbox;
    rfnn_gpu_submission update; /* takes its rates from the mailbox */
    bool is_ahead;              /* it has made updates that the host's arrays lack */
} rfnn_device_optimiser;

/* Of a part of the host's block; 0 for NULL. */
static uint32_t place_of(const rfnn_optimiser *o, const rfnn_update_rule *rule, const float *part) {
    return part ? rule->masters + (part - o->weights) : 0;
}

static rfnn_update_rule rule_of(const rfnn_optimiser *o) {
    const rfnn_optimiser_options *options = &o->options;
    rfnn_update_rule rule = {.beta1 = options->beta1,
                             .beta2 = options->beta2,
                             .epsilon = options->epsilon,
                             .weight_decay = options->weight_decay,
                             .max_norm = fminf(options->max_norm, FLT_MAX),
                             .average_rate = (float)(1 - options->average_decay),
                             .rounds_to_half = options->half};
    rule.squared_norms = (FIRST_SPAN + o->span_count) * RFNN_WORDS(rfnn_update_span);
    rule.masters = rfnn_round_up(rule.squared_norms + o->span_count, RFNN_BLOCK);
    rule.first_moments = place_of(o, &rule, o->first_moment);
    rule.second_moments = place_of(o, &rule, o->second_moment);
    rule.averages = place_of(o, &rule, o->average);
    rule.moves = rule.masters + o->state_floats;
    return rule;
}

/* The span, with the places of its tensor's matrices for SOAP. */
static rfnn_update_span with_rotation(const rfnn_optimiser *o, const rfnn_update_rule *rule,
                                      rfnn_update_span span) {
    const rfnn_soap *soap = &o->rotations[span.tensor];
    span.scratch = place_of(o, rule, soap->scratch[0]);
    for (int side = 0; side < 2; side++) {
        span.sides[side] = side ? soap->columns : soap->rows;
        span.covariances[side] = place_of(o, rule, soap->covariances[side].data);
        span.bases[side] = place_of(o, rule, soap->bases[side].data);
    }
    return span;
}

static bool write_state(const rfnn_optimiser *o, const rfnn_device_optimiser *d, rfnn_arena *arena,
                        rfnn_error *error) {
    const double steps = (double)o->steps;
    const rfnn_update_header header = {
        .rule = d->rule,
        .done = {.steps = o->steps,
                 .first_correction = (float)(1 - pow(o->options.beta1, steps)),
                 .second_correction = (float)(1 - pow(o->options.beta2, steps)),
                 .average_correction = (float)(1 - pow(o->options.average_decay, steps))}};
    rfnn_update_span *start = RFNN_NEW(arena, rfnn_update_span, FIRST_SPAN + o->span_count);
    if (!start)
        return RFNN_FAIL_MEMORY(error);
    memcpy(start, &header, sizeof header);
    for (size_t i = 0; i < o->span_count; i++)
        start[FIRST_SPAN + i] = with_rotation(o, &d->rule, o->spans[i]);
    return rfnn_gpu_write(d->program, start, d->rule.squared_norms, (rfnn_gpu_place){d->state, 0},
                          error) &&
           rfnn_gpu_write(d->program, o->weights, o->state_floats,
                          (rfnn_gpu_place){d->state, d->rule.masters}, error);
}

void rfnn_device_optimiser_queue(const rfnn_optimiser *o, rfnn_update_arguments arguments,
                                 void *sums, const rfnn_gpu_queue *queue) {
    const rfnn_device_optimiser *d = o->device;
    void *const *plan = d->gpu.buffers;
    void *const measured[] = {plan[RFNN_GPU_STORE], d->state, d->mailbox_buffer,
                              plan[RFNN_GPU_GRADIENT]};
    void *const updated[] = {plan[RFNN_GPU_WEIGHTS], d->state, d->mailbox_buffer, sums};
    arguments.first_span = FIRST_SPAN;
    rfnn_gpu_command launch =
        rfnn_gpu_launch(RFNN_GPU_MEASURE, o->span_count, &arguments, sizeof arguments);
    d->program->calls->command(queue, measured, &launch, (rfnn_gpu_chunk){0});
    launch.kernel = d->kernel;
    d->program->calls->command(queue, updated, &launch, (rfnn_gpu_chunk){0});
    rfnn_gpu_pack(queue);
}

static void issue_from_mailbox(const void *optimiser, const rfnn_gpu_queue *queue) {
    rfnn_device_optimiser_queue(optimiser, (rfnn_update_arguments){.has_mailbox = true}, NULL,
                                queue);
}

static bool fits(const rfnn_optimiser *o, const rfnn_gpu_info *gpu, size_t words) {
    for (int t = 1; gpu->limits_loops && t < o->network->tensor_count; t++)
        if ((o->rotations[t].rows + 64.0) * (o->rotations[t].columns + 64) >
            LARGEST_WITH_LIMITED_LOOPS)
            return false;
    return words <= RFNN_MIN(gpu->largest_buffer, UINT32_MAX);
}

bool rfnn_device_optimiser_open(rfnn_optimiser *o, rfnn_arena *arena, rfnn_error *error) {
    const rfnn_gpu_calls *calls = o->target.backend->gpu;
    const rfnn_gpu_program *program = rfnn_gpu_program_of(o->target.program);
    rfnn_device_optimiser *d = RFNN_NEW(arena, rfnn_device_optimiser, 1);
    if (!d)
        return RFNN_FAIL_MEMORY(error);
    *d = (rfnn_device_optimiser){
        .program = program,
        .rule = rule_of(o),
        .kernel = o->options.soap ? RFNN_GPU_UPDATE_SOAP : RFNN_GPU_UPDATE,
        .update = {.issue = issue_from_mailbox, .context = o, .arena = arena}};
    const size_t words = d->rule.masters + o->state_floats + o->network->weight_count;
    if (!calls->describe(o->target.session, &d->gpu, error))
        return false;
    if (!fits(o, &d->gpu, words))
        return true;
    void *mailbox;
    if (!rfnn_gpu_prepare(program->device, RFNN_GPU_MEASURE, error) ||
        !rfnn_gpu_prepare(program->device, d->kernel, error) ||
        !calls->allocate(program, words, arena, &d->state, NULL, error) ||
        !calls->allocate(program, RFNN_WORDS(rfnn_update_mailbox), arena, &d->mailbox_buffer,
                         &mailbox, error) ||
        !write_state(o, d, arena, error))
        return false;
    d->mailbox = mailbox;
    o->device = d;
    return true;
}

bool rfnn_device_optimiser_update(rfnn_optimiser *o, rfnn_rates rates, bool has_gradient,
                                  bool *applied, rfnn_error *error) {
    rfnn_device_optimiser *d = o->device;
    if (has_gradient &&
        !rfnn_gpu_write(d->program, o->gradient, o->network->weight_count,
                        (rfnn_gpu_place){d->gpu.buffers[RFNN_GPU_GRADIENT], 0}, error))
        return false;
    *d->mailbox = (rfnn_update_mailbox){.rates = rates};
    d->is_ahead = true;
    if (!d->program->calls->submit(d->program, &d->update, error))
        return false;
    *applied = d->mailbox->is_applied;
    o->steps += *applied;
    return true;
}

bool rfnn_device_optimiser_take_totals(rfnn_optimiser *o, rfnn_update_totals *totals,
                                       rfnn_error *error) {
    static const rfnn_update_totals zeros;
    const rfnn_gpu_place place = {o->device->state, 0};
    if (!rfnn_gpu_read(o->device->program, place, RFNN_WORDS(zeros), totals, error))
        return false;
    o->steps += totals->updates;
    o->device->is_ahead |= totals->updates != 0;
    return !(totals->updates || totals->refused) ||
           rfnn_gpu_write(o->device->program, &zeros, RFNN_WORDS(zeros), place, error);
}

bool rfnn_optimiser_fetch(rfnn_optimiser *o, rfnn_error *error) {
    if (!o->device || !o->device->is_ahead)
        return true;
    const rfnn_gpu_place block = {o->device->state, o->device->rule.masters};
    if (!rfnn_gpu_read(o->device->program, block, o->state_floats, o->weights, error) ||
        !(o->options.half || o->target.backend->get_weights(o->target.program, o->weights, error)))
        return false;
    o->device->is_ahead = false;
    return true;
}
