#include "gpu.h"

#include <stdio.h>
#include <stdlib.h>

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "Vulkan: this failed: %s\n", what);
        exit(1);
    }
}

#define CHECK(call) require((call) >= VK_SUCCESS, #call)

/* Returns the family of its queue. */
static uint32_t open_device(gpu *g) {
    const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                           .pApplicationInfo = &application};
    CHECK(vkCreateInstance(&instance, NULL, &g->instance));
    uint32_t count = 1, family = 0;
    CHECK(vkEnumeratePhysicalDevices(g->instance, &count, &g->physical));
    require(count == 1, "finding a Vulkan device");
    VkQueueFamilyProperties families[16];
    count = 16;
    vkGetPhysicalDeviceQueueFamilyProperties(g->physical, &count, families);
    while (family + 1 < count && !(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        family++;
    const VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = family, .queueCount = 1,
                                           .pQueuePriorities = (float[]){1}};
    const VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    CHECK(vkCreateDevice(g->physical, &device, NULL, &g->device));
    vkGetDeviceQueue(g->device, family, 0, &g->queue);
    return family;
}

static void make_buffer(gpu *g, int index, size_t floats) {
    const VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                       .size = sizeof(float) * (floats + 1),
                                       .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    CHECK(vkCreateBuffer(g->device, &buffer, NULL, &g->buffers[index]));
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties kinds;
    vkGetBufferMemoryRequirements(g->device, g->buffers[index], &needs);
    vkGetPhysicalDeviceMemoryProperties(g->physical, &kinds);
    const VkFlags visible =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) ||
           (kinds.memoryTypes[type].propertyFlags & visible) != visible)
        type++;
    const VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                         type};
    CHECK(vkAllocateMemory(g->device, &memory, NULL, &g->memories[index]));
    CHECK(vkBindBufferMemory(g->device, g->buffers[index], g->memories[index], 0));
    CHECK(vkMapMemory(g->device, g->memories[index], 0, VK_WHOLE_SIZE, 0,
                      (void **)&g->mapped[index]));
}

static void make_set(gpu *g) {
    VkDescriptorSetLayoutBinding bindings[GPU_BUFFERS];
    VkDescriptorBufferInfo buffers[GPU_BUFFERS];
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    for (int b = 0; b < GPU_BUFFERS; b++) {
        bindings[b] = (VkDescriptorSetLayoutBinding){b, type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        buffers[b] = (VkDescriptorBufferInfo){g->buffers[b], 0, VK_WHOLE_SIZE};
    }
    const VkDescriptorSetLayoutCreateInfo layout = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = GPU_BUFFERS,
        .pBindings = bindings};
    CHECK(vkCreateDescriptorSetLayout(g->device, &layout, NULL, &g->set_layout));
    const VkDescriptorPoolCreateInfo pool = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1,
        .pPoolSizes = &(VkDescriptorPoolSize){type, GPU_BUFFERS}};
    CHECK(vkCreateDescriptorPool(g->device, &pool, NULL, &g->descriptor_pool));
    const VkDescriptorSetAllocateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                             g->descriptor_pool, 1, &g->set_layout};
    CHECK(vkAllocateDescriptorSets(g->device, &set, &g->set));
    const VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = g->set,
                                        .descriptorCount = GPU_BUFFERS, .descriptorType = type,
                                        .pBufferInfo = buffers};
    vkUpdateDescriptorSets(g->device, 1, &write, 0, NULL);
}

static VkShaderModule read_shader(const gpu *g, const char *path) {
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, "opening the SPIR-V file");
    const long bytes = ftell(file);
    uint32_t *words = bytes >= 4 ? malloc(bytes) : NULL;
    rewind(file);
    require(words && fread(words, 1, bytes, file) == (size_t)bytes && words[0] == 0x07230203,
            "reading the file as SPIR-V");
    fclose(file);
    const VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = bytes, .pCode = words};
    VkShaderModule shader;
    CHECK(vkCreateShaderModule(g->device, &code, NULL, &shader));
    free(words);
    return shader;
}

static void make_pipelines(gpu *g, const char *spirv_path, uint32_t passes) {
    const VkPipelineLayoutCreateInfo layout = {
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
        .pSetLayouts = &g->set_layout, .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, 128}};
    CHECK(vkCreatePipelineLayout(g->device, &layout, NULL, &g->layout));
    uint32_t pass = 0;
    const VkSpecializationInfo constant = {1, &(VkSpecializationMapEntry){0, 0, sizeof pass},
                                           sizeof pass, &pass};
    const VkComputePipelineCreateInfo pipeline = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = read_shader(g, spirv_path),
                  .pName = "main", .pSpecializationInfo = &constant},
        .layout = g->layout};
    for (; pass < passes; pass++)
        CHECK(vkCreateComputePipelines(g->device, VK_NULL_HANDLE, 1, &pipeline, NULL,
                                       &g->pipelines[pass]));
    vkDestroyShaderModule(g->device, pipeline.stage.module, NULL);
}

void gpu_open(gpu *g, const char *spirv_path, uint32_t passes, const size_t floats[GPU_BUFFERS]) {
    *g = (gpu){0};
    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = open_device(g)};
    CHECK(vkCreateCommandPool(g->device, &pool, NULL, &g->command_pool));
    for (int b = 0; b < GPU_BUFFERS; b++)
        make_buffer(g, b, floats[b]);
    make_set(g);
    make_pipelines(g, spirv_path, passes);
}

void gpu_begin(gpu *g) {
    const VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                             .commandPool = g->command_pool,
                                             .commandBufferCount = 1};
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    CHECK(vkAllocateCommandBuffers(g->device, &one, &g->commands));
    CHECK(vkBeginCommandBuffer(g->commands, &begin));
    vkCmdBindDescriptorSets(g->commands, VK_PIPELINE_BIND_POINT_COMPUTE, g->layout, 0, 1, &g->set,
                            0, NULL);
}

void gpu_record(const gpu *g, uint32_t pass, const void *constants, size_t bytes, uint32_t groups) {
    const VkMemoryBarrier written = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                                     VK_ACCESS_SHADER_WRITE_BIT,
                                     VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vkCmdBindPipeline(g->commands, VK_PIPELINE_BIND_POINT_COMPUTE, g->pipelines[pass]);
    vkCmdPushConstants(g->commands, g->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, (uint32_t)bytes,
                       constants);
    vkCmdDispatch(g->commands, groups, 1, 1);
    vkCmdPipelineBarrier(g->commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                         VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &written, 0, NULL, 0, NULL);
}

void gpu_submit(const gpu *g) {
    CHECK(vkEndCommandBuffer(g->commands));
    const VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                                 .pCommandBuffers = &g->commands};
    CHECK(vkQueueSubmit(g->queue, 1, &submit, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(g->queue));
    vkFreeCommandBuffers(g->device, g->command_pool, 1, &g->commands);
}

void gpu_close(const gpu *g) {
    vkDestroyCommandPool(g->device, g->command_pool, NULL);
    for (int pass = 0; pass < GPU_MOST_PASSES; pass++)
        vkDestroyPipeline(g->device, g->pipelines[pass], NULL);
    vkDestroyPipelineLayout(g->device, g->layout, NULL);
    vkDestroyDescriptorPool(g->device, g->descriptor_pool, NULL);
    vkDestroyDescriptorSetLayout(g->device, g->set_layout, NULL);
    for (int b = 0; b < GPU_BUFFERS; b++) {
        vkDestroyBuffer(g->device, g->buffers[b], NULL);
        vkFreeMemory(g->device, g->memories[b], NULL);
    }
    vkDestroyDevice(g->device, NULL);
    vkDestroyInstance(g->instance, NULL);
}
