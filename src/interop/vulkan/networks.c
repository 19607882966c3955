/* Running and training a module on samples that are on the device. */
#include "interop/vulkan/resources.h"
#include "modules/network.h"

bool rfnn_vulkan_record_forward(rfnn_network *network, VkCommandBuffer commands,
                                const rfnn_vulkan_resource *inputs, size_t count,
                                rfnn_vulkan_resource *outputs, rfnn_error *error) {
    const rfnn_module_info *module = &network->module->info;
    rfnn_vk_session *session;
    if (!rfnn_vk_find_session(network->backend, network->session, "network", &session, error))
        return false;
    rfnn_vk_device *device = session->program->device;
    if (!rfnn_vk_check_buffer(device, inputs, "inputs", count, module->inputs, false, error) ||
        !rfnn_vk_check_buffer(device, outputs, "outputs", count, module->outputs, false, error))
        return false;
    rfnn_vk_stream stream = rfnn_vk_begin(device, commands);
    const rfnn_vk_job job = {{.beams = 1, .points = count},
                             .inputs[RFNN_GIVEN_INPUTS].buffer = inputs,
                             .outputs[RFNN_MADE_OUTPUTS].buffer = outputs};
    rfnn_vk_borrow_buffer(&stream, inputs);
    rfnn_vk_borrow_buffer(&stream, outputs);
    rfnn_vk_issue(session, &job, &stream);
    return rfnn_vk_end(&stream, error);
}

static bool check_training(const rfnn_network *network, const rfnn_vk_device *device,
                           const rfnn_vulkan_training *t, rfnn_error *error) {
    if (!rfnn_network_check_queued_steps(network, t->count, t->steps, error))
        return false;
    const rfnn_learning *learning = network->learning;
    if (t->loss && t->loss_offset_bytes % sizeof(float))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the loss's offset is not a multiple of 4");
    return rfnn_vk_check_buffer(device, t->inputs, "inputs", t->count, network->module->info.inputs,
                                false, error) &&
           rfnn_vk_check_buffer(device, t->targets, "targets", t->count, network->targets, false,
                                error) &&
           (!t->loss ||
            rfnn_vk_check_buffer(device, t->loss, "loss",
                                 t->loss_offset_bytes / sizeof(float) + learning->components, 1,
                                 true, error));
}

bool rfnn_vulkan_record_training(rfnn_network *network, VkCommandBuffer commands,
                                 const rfnn_vulkan_training *t, rfnn_error *error) {
    rfnn_vk_session *session;
    if (!rfnn_vk_find_session(network->backend, network->session, "network", &session, error) ||
        !check_training(network, session->program->device, t, error))
        return false;
    rfnn_vk_stream stream = rfnn_vk_begin(session->program->device, commands);
    rfnn_vk_job batch = {{.beams = 1, .points = t->count / t->steps, .gradient = true},
                         .kept = 1U << RFNN_MADE_COMPONENTS,
                         .inputs[RFNN_GIVEN_INPUTS].buffer = t->inputs,
                         .inputs[RFNN_GIVEN_TARGETS].buffer = t->targets};
    const rfnn_gpu_queue queue = {session->program, network->session, &stream};
    const rfnn_vk_floats loss = {t->loss, t->loss_offset_bytes / sizeof(float)};
    const rfnn_gpu_place sums = {t->loss, rfnn_vk_index_of(loss)};
    rfnn_vk_borrow_buffer(&stream, t->inputs);
    rfnn_vk_borrow_buffer(&stream, t->targets);
    rfnn_vk_borrow_buffer(&stream, t->loss);
    for (size_t step = 0; step < t->steps && !stream.result; step++) {
        rfnn_vk_issue(session, &batch, &stream);
        rfnn_network_queue_update(network, batch.work.points, false, sums, &queue);
        batch.inputs[RFNN_GIVEN_INPUTS].at += batch.work.points * network->module->info.inputs;
        batch.inputs[RFNN_GIVEN_TARGETS].at += batch.work.points * network->targets;
    }
    return rfnn_vk_end(&stream, error);
}
