/* Running and training a module on samples that are on the device, in the caller's stream. */
#include "interop/cuda/buffers.h"
#include "modules/network.h"

static const rfnn_storage floats = {.on_device = true, .scale = 1};
static const rfnn_storage halves = {.on_device = true, .half = true, .scale = 1};

/* Checks that the buffer has `count` rows on the network's GPU, and gives its storage. */
static bool check_rows(const rfnn_network *network, const rfnn_cuda_buffer *buffer,
                       const char *name, size_t count, int width, const rfnn_storage **storage,
                       rfnn_error *error) {
    if (network->backend != &rfnn_cuda_backend)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the network runs on %s, so it cannot use CUDA's memory or streams; make "
                         "it with the back end cuda",
                         network->backend->name);
    if (!buffer || !buffer->data)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the %s buffer is NULL", name);
    bool on_device;
    if (!rfnn_cu_check_buffer(rfnn_gpu_program_of(network->program)->device, buffer, name,
                              &on_device, error))
        return false;
    if (!on_device)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the %s buffer is in the host's memory, which the calls of network.h take",
                         name);
    *storage = buffer->half ? &halves : &floats;
    const size_t element_bytes = rfnn_storage_bytes(*storage);
    if ((uintptr_t)buffer->data % element_bytes)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the %s buffer is not aligned to %zu bytes",
                         name, element_bytes);
    return count <= buffer->bytes / element_bytes / width ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "the %s buffer has %zu bytes, too few for %zu rows of %d %s", name,
                     buffer->bytes, count, width, buffer->half ? "halves" : "floats");
}

static bool add_input(const rfnn_network *network, int port, const rfnn_cuda_buffer *buffer,
                      rfnn_work *work, rfnn_error *error) {
    const bool is_target = port == RFNN_GIVEN_TARGETS;
    if (!check_rows(network, buffer, is_target ? "target" : "input", work->points,
                    is_target ? network->targets : network->module->info.inputs,
                    &work->input_storage[port], error))
        return false;
    work->inputs[port] = buffer->data;
    return true;
}

static bool add_output(const rfnn_network *network, int port, const rfnn_cuda_buffer *buffer,
                       rfnn_work *work, rfnn_error *error) {
    const rfnn_module_info *module = &network->module->info;
    const bool is_gradient = port == RFNN_MADE_INPUT_GRADIENTS;
    if (!check_rows(network, buffer, is_gradient ? "gradient" : "output", work->points,
                    is_gradient ? module->inputs : module->outputs, &work->output_storage[port],
                    error))
        return false;
    work->outputs[port] = buffer->data;
    return true;
}

static bool add_samples(const rfnn_network *network, const rfnn_cuda_samples *samples,
                        rfnn_work *work, rfnn_error *error) {
    if (!network->targets)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the network has no backward pass; make it for training, or with the "
                         "option input_gradients");
    return (samples->count || RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "there are no samples")) &&
           add_input(network, RFNN_GIVEN_INPUTS, &samples->inputs, work, error) &&
           add_input(network, RFNN_GIVEN_TARGETS, &samples->targets, work, error);
}

static bool pass_on(void *stream, rfnn_network *network, rfnn_work work, rfnn_error *error) {
    rfnn_cu_session *session = (rfnn_cu_session *)network->session;
    session->has_stream = true;
    session->stream = stream;
    const bool passed = rfnn_network_pass(network, work, error);
    session->has_stream = false;
    return passed;
}

bool rfnn_cuda_forward(rfnn_network *network, void *stream, const rfnn_cuda_buffer *inputs,
                       size_t count, const rfnn_cuda_buffer *outputs, rfnn_error *error) {
    rfnn_work work = {.beams = 1, .points = count};
    return !count || (add_input(network, RFNN_GIVEN_INPUTS, inputs, &work, error) &&
                      add_output(network, RFNN_MADE_OUTPUTS, outputs, &work, error) &&
                      pass_on(stream, network, work, error));
}

bool rfnn_cuda_differentiate(rfnn_network *network, void *stream, const rfnn_cuda_samples *samples,
                             bool accumulate, const rfnn_cuda_buffer *input_gradients,
                             rfnn_error *error) {
    rfnn_work work = {.beams = 1, .points = samples->count, .gradient = accumulate};
    return add_samples(network, samples, &work, error) &&
           ((accumulate && !input_gradients) ||
            add_output(network, RFNN_MADE_INPUT_GRADIENTS, input_gradients, &work, error)) &&
           pass_on(stream, network, work, error);
}

static bool check_sums(const rfnn_network *network, const rfnn_cuda_buffer *sums,
                       rfnn_error *error) {
    const rfnn_storage *storage;
    return check_rows(network, sums, "loss", 1, network->learning->components, &storage, error) &&
           (!sums->half || RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the loss buffer must be floats"));
}

static void next_batch(rfnn_work *batch, int port, int width) {
    const size_t bytes = rfnn_storage_bytes(batch->input_storage[port]) * batch->points * width;
    batch->inputs[port] = (const void *)((const char *)batch->inputs[port] + bytes);
}

bool rfnn_cuda_train(rfnn_network *network, void *stream, const rfnn_cuda_samples *samples,
                     size_t steps, const rfnn_cuda_buffer *loss_sums, rfnn_error *error) {
    rfnn_work batch = {.beams = 1, .points = samples->count, .gradient = true};
    if (!add_samples(network, samples, &batch, error) ||
        !rfnn_network_check_queued_steps(network, samples->count, steps, error) ||
        (loss_sums && !check_sums(network, loss_sums, error)))
        return false;
    batch.points /= steps;
    rfnn_cu_session *session = (rfnn_cu_session *)network->session;
    rfnn_cu_queue calls = rfnn_cu_begin(session->program->device);
    calls.stream = stream;
    calls.waits = false;
    const rfnn_gpu_queue queue = {session->program, network->session, &calls};
    const rfnn_gpu_place sums = {loss_sums ? loss_sums->data : NULL, 0};
    for (size_t step = 0; step < steps && !calls.result; step++) {
        rfnn_cu_issue(&queue, &batch, 1U << RFNN_MADE_COMPONENTS);
        rfnn_network_queue_update(network, batch.points, false, sums, &queue);
        next_batch(&batch, RFNN_GIVEN_INPUTS, network->module->info.inputs);
        next_batch(&batch, RFNN_GIVEN_TARGETS, network->targets);
    }
    session->is_pending = true;
    return rfnn_cu_end(&calls, error);
}
