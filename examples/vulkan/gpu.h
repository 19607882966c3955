/* The least of Vulkan that runs one compute shader on three buffers. Any failure ends the program.
 */
#ifndef EXAMPLE_GPU_H
#define EXAMPLE_GPU_H

#include <stddef.h>
#include <vulkan/vulkan.h>

enum { GPU_BUFFERS = 3, GPU_MOST_PASSES = 3 };

typedef struct gpu {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    VkBuffer buffers[GPU_BUFFERS];
    VkDeviceMemory memories[GPU_BUFFERS];
    float *mapped[GPU_BUFFERS];
    VkDescriptorSetLayout set_layout;
    VkDescriptorPool descriptor_pool;
    VkDescriptorSet set;
    VkPipelineLayout layout;
    VkPipeline pipelines[GPU_MOST_PASSES];
    VkCommandPool command_pool;
    VkCommandBuffer commands;
} gpu;

/* Each pass is a pipeline, in which the shader's specialisation constant 0 is the pass's number. */
void gpu_open(gpu *g, const char *spirv_path, uint32_t passes, const size_t floats[GPU_BUFFERS]);

/* Between the first and the last, record any dispatches of `groups`, each with its push constants.
 * Each sees what those before it wrote, and submitting waits for them all. */
void gpu_begin(gpu *g);
void gpu_record(const gpu *g, uint32_t pass, const void *constants, size_t bytes, uint32_t groups);
void gpu_submit(const gpu *g);

void gpu_close(const gpu *g);

#endif
