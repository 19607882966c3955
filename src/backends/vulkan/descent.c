/* Steps of training that stay on the device: a training pass, and then an optimiser pass. */
#include "backends/vulkan/session.h"

#include <float.h>

/* As the kernels `judge` and `adam` have it. */
typedef struct adam_state {
    float squared_norm, factor;
    uint32_t applies;
    float bias_corrections[2];
    /* Since they were last taken. */
    uint32_t updates, refused, samples[2];
    float sums[RFNN_MAX_LOSS_COMPONENTS][2]; /* each with its rounding error */
} adam_state;

enum { STATE_FLOATS = sizeof(adam_state) / sizeof(float), NORM_WEIGHTS = 4096 };

bool rfnn_vk_prepare_descent(rfnn_session *session, rfnn_arena *arena, rfnn_error *error) {
    rfnn_vk_session *s = rfnn_vk_session_of(session);
    rfnn_vk_device *d = s->program->device;
    const size_t floats = STATE_FLOATS + s->program->weight_count;
    for (int kernel = RFNN_GPU_NORM; kernel <= RFNN_GPU_ADAM; kernel++)
        if (!rfnn_vk_kernel_prepare(d, kernel, error))
            return false;
    /* A graph whose parameters are all unused has no gradient of its own. */
    const bool lacks_gradient = !s->program->plan.floats[RFNN_GPU_GRADIENT];
    rfnn_vulkan_resource **made[] = {&s->moments[0], &s->moments[1],
                                     &s->buffers[RFNN_GPU_GRADIENT]};
    for (int i = 0; i < 2 + lacks_gradient; i++)
        if (!rfnn_vk_buffer_make(d, sizeof(float) * floats, false, arena, made[i], error))
            return false;
    rfnn_vk_stream stream;
    if (!rfnn_vk_begin(d, VK_NULL_HANDLE, &stream, error))
        return false;
    for (int i = 0; i < 2 + lacks_gradient; i++)
        rfnn_vk_clear(&stream, (rfnn_vk_floats){*made[i], 0}, floats);
    return rfnn_vk_end(&stream, error);
}

static void judge(const rfnn_vk_session *s, const rfnn_vk_steps *steps, rfnn_vk_stream *stream) {
    const rfnn_vk_program *p = s->program;
    const rfnn_descent *rule = &steps->descent;
    const rfnn_gpu_port loss = steps->batch && rule->loss_port >= 0
                                   ? p->plan.outputs[rule->loss_port]
                                   : (rfnn_gpu_port){0};
    const rfnn_vk_floats sums = steps->sums;
    rfnn_vk_dispatch(
        stream,
        &(rfnn_vk_launch){&p->device->kernels[RFNN_GPU_NORM],
                          {s->buffers[RFNN_GPU_GRADIENT], s->moments[0]},
                          {rfnn_divide_up(p->weight_count, NORM_WEIGHTS), 1, 1},
                          .arguments = {p->weight_count, rfnn_vk_bits(rule->gradient_factor)}});
    rfnn_vk_dispatch(
        stream,
        &(rfnn_vk_launch){&p->device->kernels[RFNN_GPU_JUDGE],
                          {s->buffers[RFNN_GPU_STORE], s->moments[0], sums.buffer},
                          {1, 1, 1},
                          .arguments = {rfnn_vk_bits(rule->gradient_factor),
                                        rfnn_vk_bits(rule->beta1), rfnn_vk_bits(rule->beta2),
                                        rfnn_vk_bits(RFNN_MIN(rule->max_gradient_norm, FLT_MAX)),
                                        steps->halts, steps->batch ? steps->batch->work.points : 0,
                                        loss.at, loss.floats, sums.buffer != NULL,
                                        rfnn_vk_index_of(sums)}});
}

static void move_weights(const rfnn_vk_session *s, const rfnn_descent *rule,
                         rfnn_vk_stream *stream) {
    const rfnn_vk_program *p = s->program;
    const rfnn_vk_run_of_weights all = {0, p->weight_count, false};
    const bool decays = rule->weight_decay != 0;
    for (size_t r = 0; r < (decays ? p->run_count : 1); r++) {
        const rfnn_vk_run_of_weights run = decays ? p->runs[r] : all;
        const float keep = run.decays ? 1 - rule->learning_rate * rule->weight_decay : 1;
        rfnn_vk_launch launch = {
            &p->device->kernels[RFNN_GPU_ADAM],
            {p->weights, s->moments[0], s->moments[1], s->buffers[RFNN_GPU_GRADIENT]},
            .arguments = {run.first, run.count, STATE_FLOATS, rfnn_vk_bits(rule->learning_rate),
                          rfnn_vk_bits(keep), rfnn_vk_bits(rule->beta1), rfnn_vk_bits(rule->beta2),
                          rfnn_vk_bits(rule->epsilon)}};
        rfnn_gpu_groups_for(run.count, launch.groups);
        rfnn_vk_dispatch(stream, &launch);
    }
    rfnn_vk_pack(p, stream);
}

static void advance(const rfnn_gpu_plan *plan, rfnn_vk_job *batch) {
    for (int i = 0; i < RFNN_MAX_PORTS; i++) {
        const size_t floats = batch->work.points * plan->inputs[i].floats;
        batch->inputs[i].at += floats;
        if (batch->work.inputs[i])
            batch->work.inputs[i] += floats;
    }
}

void rfnn_vk_descend(rfnn_vk_session *s, const rfnn_vk_steps *steps, rfnn_vk_stream *stream) {
    rfnn_vk_job batch = steps->batch ? *steps->batch : (rfnn_vk_job){0};
    batch.work.gradient = true;
    batch.kept = steps->descent.loss_port < 0 ? 0 : (rfnn_results)1 << steps->descent.loss_port;
    for (size_t step = 0; step < steps->count && !stream->result; step++) {
        rfnn_vk_issue(s, &batch, stream);
        judge(s, steps, stream);
        move_weights(s, &steps->descent, stream);
        advance(&s->program->plan, &batch);
    }
}

bool rfnn_vk_take_descended(rfnn_session *session, rfnn_descended *descended, rfnn_error *error) {
    const rfnn_vk_session *s = rfnn_vk_session_of(session);
    const size_t kept = offsetof(adam_state, updates) / sizeof(float);
    adam_state state;
    rfnn_vk_stream stream;
    if (!rfnn_vk_begin(s->program->device, VK_NULL_HANDLE, &stream, error))
        return false;
    rfnn_vk_download(&stream, (rfnn_vk_floats){s->moments[0], 0},
                     (rfnn_vk_arrival){&state, STATE_FLOATS, .width = 1});
    rfnn_vk_clear(&stream, (rfnn_vk_floats){s->moments[0], kept}, STATE_FLOATS - kept);
    if (!rfnn_vk_end(&stream, error))
        return false;
    *descended = (rfnn_descended){state.updates, state.refused,
                                  .samples = (uint64_t)state.samples[1] << 32 | state.samples[0]};
    for (int c = 0; c < RFNN_MAX_LOSS_COMPONENTS; c++)
        descended->sums[c] = (double)state.sums[c][0] + state.sums[c][1];
    return true;
}
