/* For the tests of exported shaders. All files are plain floats.
 *
 *   shader_tool field MODEL.rf3m FIELD.rf3 PLACES BLOCK EXPECTED
 *       the block for that field's beam, and every output at each place in metres, by the CPU
 *   shader_tool toy MODEL.rf3m
 *       saves a scene model that is small enough to compile at once
 *   shader_tool module KIND MODULE.rfnm SAMPLES EXPECTED
 *       saves a module. A sample is x and dy; expected are every y, and then the weights' gradient
 *   shader_tool learner BEFORE.rfnm SAMPLES STEPS EXPECTED
 *       saves a checkpoint with a frozen part. A sample is x and a target; expected are the state
 *       after those steps on the CPU, and then the mean of each component of their loss
 *   shader_tool state MODULE.rfnm float|half STATE
 *       the state from which that module's shader starts
 *   shader_tool run FILE FILE FILE FILE REPEATS SPIRV GROUPS [SPIRV GROUPS]
 *       runs shaders in turn on the files as binding 0 of four sets, and writes those back */
#include "modules/modules.h"

#include "base/file.h"
#include "rfnn/shader.h"
#include "support/scene_model.h"

#ifdef RFNN_WITH_VULKAN
#include "device/vulkan/device.h"
#include "support/vulkan/validated.h"
#endif

static rfnn_error error;

static float *read_floats(const char *path, size_t *count) {
    rfnn_bytes bytes;
    assert_ok(rfnn_file_read(path, &bytes, &error));
    float *floats = rfnn_arena_copy(test_arena(), bytes.data, bytes.size, 1);
    *count = bytes.size / sizeof(float);
    rfnn_file_free(&bytes);
    return floats;
}

static void write_floats(const char *path, const float *floats, size_t count) {
    assert_ok(rfnn_file_write(path, floats, sizeof(float) * count, &error));
}

static void answer_for_field(char **paths) {
    static const rfnn_world world = {0.01F, {10, -20, 130}, {{0, 0, -1}, {1, 0, 0}, {0, 1, 0}}};
    rfnn_shader *shader;
    rfnn_field *field;
    rfnn_predictor *predictor;
    assert_ok(rfnn_shader_open(paths[0], &(rfnn_shader_options){.insist = true}, &shader, &error) &&
              rfnn_field_open(paths[1], NULL, &field, &error) &&
              rfnn_predictor_open(paths[0], &(rfnn_predictor_options){.insist = true}, &predictor,
                                  &error));
    const rfnn_shader_info *info = rfnn_shader_get_info(shader);
    const rfnn_shader_scene scene = {&rfnn_field_get_info(field)->beam, info->model->absolute, 2.5,
                                     &world};
    float *block = RFNN_NEW(test_arena(), float, info->block_floats);
    assert_ok(rfnn_shader_fill_block(shader, &scene, block, info->block_floats, &error));
    write_floats(paths[3], block, info->block_floats);

    size_t floats, used = 0;
    const float *places_m = read_floats(paths[2], &floats);
    float *expected =
        RFNN_NEW(test_arena(), float, floats / 3 * (info->model->energy.bins + RFNN_OUTPUT_COUNT));
    for (int output = 0; output < RFNN_OUTPUT_COUNT; output++) {
        const size_t count = floats / 3 * info->model->output_floats[output];
        assert_ok(rfnn_predictor_bind_output(
            predictor, output, (rfnn_buffer){count ? expected + used : NULL, 4 * count}, &error));
        used += count;
    }
    assert_ok(
        (scene.has_dap
             ? rfnn_predictor_set_exposure(predictor, scene.beam, scene.dap_gy_cm2, &error)
             : rfnn_predictor_set_beam(predictor, scene.beam, &error)) &&
        rfnn_predictor_run_points(predictor, places_m, floats / 3, RFNN_POSITION_METRES, &error));
    write_floats(paths[4], expected, used);
    rfnn_predictor_close(predictor);
    rfnn_field_close(field);
    rfnn_shader_close(shader);
}

/* From 2 inputs to 3 outputs. */
static rfnn_module *module_of(const char *kind) {
    rfnn_module *encoder;
    if (strcmp(kind, "hashed") == 0) {
        assert_ok(rfnn_module_hash_grid(&(rfnn_hash_encoding){2, 2, 2, 3, 3, 5}, &lasting, &encoder,
                                        &error));
        return new_chain(encoder, new_mlp((rfnn_mlp_shape){4, .outputs = 3}));
    }
    assert_ok(rfnn_module_frequency(2, 3, &lasting, &encoder, &error));
    const int width = strcmp(kind, "wide") == 0 ? 133 : 4;
    return new_chain(encoder, new_mlp((rfnn_mlp_shape){12, 3, 2, width, RFNN_ACTIVATION_GELU,
                                                       RFNN_ACTIVATION_TANH}));
}

static void answer_for_module(char **words) {
    if (strcmp(words[0], "loss") == 0) {
        assert_ok(rfnn_module_save(new_loss(RFNN_LOSS_HUBER, 2), words[1], &error));
        return;
    }
    const rfnn_module *module = module_of(words[0]);
    const size_t weights = rfnn_module_get_info(module)->weight_count;
    rfnn_network *network = new_learner(module, (rfnn_network_training){0});
    rfnn_module *saved;
    if (strcmp(words[0], "hashed") == 0)
        scramble(network, 1);
    assert_ok(rfnn_network_snapshot(network, &saved, &error) &&
              rfnn_module_save(saved, words[1], &error));
    size_t floats;
    const float *samples = read_floats(words[2], &floats);
    const size_t count = floats / 5;
    float *expected = RFNN_NEW(test_arena(), float, 3 * count + weights);
    for (size_t i = 0; i < count; i++)
        assert_ok(rfnn_network_run(network, samples + 5 * i, 1, expected + 3 * i, &error) &&
                  rfnn_network_backward(network, samples + 5 * i, samples + 5 * i + 2, 1, &error));
    assert_ok(rfnn_network_take_gradient(network, expected + 3 * count, weights, &error));
    write_floats(words[3], expected, 3 * count + weights);
}

/* `extra` floats of zeros follow it. */
static float *state_of(const rfnn_module *module, bool half, size_t extra, size_t *count) {
    rfnn_shader *shader;
    assert_ok(rfnn_shader_of_module(module, &(rfnn_shader_options){.half = half}, &shader, &error));
    *count = rfnn_shader_get_info(shader)->state_floats;
    float *state = RFNN_NEW(test_arena(), float, *count + extra);
    assert_ok(rfnn_shader_fill_state(shader, state, *count, &error));
    rfnn_shader_close(shader);
    return state;
}

static void write_state(char **words) {
    rfnn_module *module;
    size_t count;
    assert_ok(rfnn_module_open(words[0], &lasting, &module, &error));
    const float *state = state_of(module, strcmp(words[1], "half") == 0, 0, &count);
    write_floats(words[2], state, count);
}

static void train_on_cpu(char **words) {
    size_t floats, count;
    const float *rows = read_floats(words[1], &floats);
    float *inputs = RFNN_NEW(test_arena(), float, floats), *targets = inputs + floats / 5 * 2;
    for (size_t i = 0; i < floats; i++)
        *(i % 5 < 2 ? &inputs[i / 5 * 2 + i % 5] : &targets[i / 5 * 3 + i % 5 - 2]) = rows[i];
    const rfnn_samples samples = {inputs, targets, floats / 5};
    rfnn_module *module, *before, *after;
    assert_ok(
        rfnn_module_hash_grid(&(rfnn_hash_encoding){2, 2, 9, 2, 2, 4}, &lasting, &module, &error));
    module = new_chain(module, new_mlp((rfnn_mlp_shape){18, 3, 2, 17, RFNN_ACTIVATION_TANH, 0}));
    assert_ok(rfnn_module_freeze(module, "1.2.weight", true, &module, &error));
    rfnn_network *network = new_learner(
        module, (rfnn_network_training){new_loss(RFNN_LOSS_L2, 3), 0.01F, .epsilon = 1e-3F, 0.5F});
    rfnn_loss_report loss;
    scramble(network, 1);
    assert_ok(rfnn_network_train(network, &samples, 1, &error) &&
              rfnn_network_take_loss(network, &loss, &error) &&
              rfnn_network_checkpoint(network, &before, &error) &&
              rfnn_module_save(before, words[0], &error) &&
              rfnn_network_train(network, &samples, strtoul(words[2], NULL, 10), &error) &&
              rfnn_network_take_loss(network, &loss, &error) &&
              rfnn_network_checkpoint(network, &after, &error));
    float *expected = state_of(after, false, 3, &count);
    for (int c = 0; c < 3; c++)
        expected[count + c] = (float)loss.components[c];
    write_floats(words[3], expected, count + 3);
}

#ifdef RFNN_WITH_VULKAN
/* rfnn itself asks for float16 only along with cooperative matrices. */
static VKAPI_ATTR VkResult VKAPI_CALL create_device(VkPhysicalDevice physical,
                                                    const VkDeviceCreateInfo *given,
                                                    const VkAllocationCallbacks *allocator,
                                                    VkDevice *device) {
    VkPhysicalDevice16BitStorageFeatures storage = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES, (void *)given->pNext,
        .storageBuffer16BitAccess = true, .uniformAndStorageBuffer16BitAccess = true};
    const VkPhysicalDeviceShaderFloat16Int8Features halves = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES, &storage,
        .shaderFloat16 = true};
    VkDeviceCreateInfo info = *given;
    info.pNext = &halves;
    for (const VkBaseInStructure *asked = given->pNext; asked; asked = asked->pNext)
        info.pNext = asked->sType == halves.sType ? given->pNext : info.pNext;
    return vkCreateDevice(physical, &info, allocator, device);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL with_halves(VkInstance instance, const char *name) {
    return strcmp(name, "vkCreateDevice") == 0 ? (PFN_vkVoidFunction)create_device
                                               : validated_proc_addr(instance, name);
}

static rfnn_vk_pipeline pipeline_of(rfnn_vk_device *d, const char *path) {
    size_t count;
    const float *code = read_floats(path, &count);
    const VkShaderModuleCreateInfo module = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = 4 * count,
                                             .pCode = (const uint32_t *)code};
    VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main"},
        .layout = d->layouts[0]};
    rfnn_vk_pipeline pipeline = {d, .layout = info.layout};
    assert_ok(rfnn_vk_check(d,
                            d->vk.CreateShaderModule(d->handle, &module, NULL, &info.stage.module),
                            "read it", &error) &&
              rfnn_vk_check(d,
                            d->vk.CreateComputePipelines(d->handle, VK_NULL_HANDLE, 1, &info, NULL,
                                                         &pipeline.handle),
                            "compile it", &error));
    return pipeline;
}

static void run_shaders(char **words, int passes) {
    static rfnn_device *device;
    const rfnn_vulkan_options options = {.get_instance_proc_addr = with_halves,
                                         .cache_folder = SHADER_CACHE};
    assert_ok(rfnn_vulkan_open(&options, &device, &error));
    rfnn_vk_launch launch = {.groups = {1, 1, 1}};
    rfnn_vulkan_resource *buffers[RFNN_VK_SETS];
    float *floats[RFNN_VK_SETS];
    size_t counts[RFNN_VK_SETS];
    for (int set = 0; set < RFNN_VK_SETS; set++) {
        floats[set] = read_floats(words[set], &counts[set]);
        assert_ok(rfnn_vulkan_buffer(device, VK_NULL_HANDLE, 0, 4 * counts[set] + 4, &buffers[set],
                                     &error) &&
                  rfnn_vulkan_write(buffers[set], floats[set], 4 * counts[set], &error));
        launch.sets[set] = buffers[set];
    }
    char **shaders = words + RFNN_VK_SETS + 1;
    rfnn_vk_pipeline pipelines[2];
    for (int pass = 0; pass < passes; pass++)
        pipelines[pass] = pipeline_of(rfnn_gpu_driver(device), shaders[2 * pass]);
    rfnn_vk_stream stream = rfnn_vk_begin(rfnn_gpu_driver(device), VK_NULL_HANDLE);
    for (long turn = 0; turn < passes * strtol(words[RFNN_VK_SETS], NULL, 10); turn++) {
        launch.pipeline = &pipelines[turn % passes];
        launch.groups[0] = strtoul(shaders[turn % passes * 2 + 1], NULL, 10);
        rfnn_vk_dispatch(&stream, &launch);
    }
    assert_ok(rfnn_vk_end(&stream, &error));
    for (int set = 0; set < RFNN_VK_SETS; set++) {
        assert_ok(rfnn_vulkan_read(buffers[set], floats[set], 4 * counts[set], &error));
        write_floats(words[set], floats[set], counts[set]);
        rfnn_vulkan_resource_close(buffers[set]);
    }
}
#endif

static void save_toy(const char *path) {
    const rfnn_bytes bytes = toy_scene_package();
    assert_ok(rfnn_file_write(path, bytes.data, bytes.size, &error));
}

int main(int argc, char **argv) {
    if (argc == 7 && strcmp(argv[1], "field") == 0)
        answer_for_field(argv + 2);
    else if (argc == 6 && strcmp(argv[1], "module") == 0)
        answer_for_module(argv + 2);
    else if (argc == 6 && strcmp(argv[1], "learner") == 0)
        train_on_cpu(argv + 2);
    else if (argc == 5 && strcmp(argv[1], "state") == 0)
        write_state(argv + 2);
    else if (argc == 3 && strcmp(argv[1], "toy") == 0)
        save_toy(argv[2]);
#ifdef RFNN_WITH_VULKAN
    else if ((argc == 9 || argc == 11) && strcmp(argv[1], "run") == 0)
        run_shaders(argv + 2, (argc - 7) / 2);
#endif
    else
        return 2;
    return 0;
}
