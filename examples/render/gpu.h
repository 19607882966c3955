/* The least of Vulkan that runs one compute shader on three buffers. Any failure ends the program.
 */
#ifndef RENDER_GPU_H
#define RENDER_GPU_H

#include <stddef.h>
#include <vulkan/vulkan.h>

enum { GPU_BUFFERS = 3 };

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
    VkPipeline pipeline;
    VkCommandPool command_pool;
} gpu;

void gpu_open(gpu *g, const char *spirv_path, const size_t floats[GPU_BUFFERS]);

/* One dispatch of `groups`, with these push constants; it waits. */
void gpu_run(const gpu *g, const void *constants, size_t bytes, uint32_t groups);

void gpu_close(const gpu *g);

#endif
