#include "support/vulkan/validated.h"

#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

driver_faults faults;

static bool has_driver;

/* Mesa leaks. Ours are still found: a counting heap sees memory, and the layers see objects. */
int __lsan_is_turned_off(void);  // NOLINT(bugprone-reserved-identifier)
int __lsan_is_turned_off(void) { // NOLINT(bugprone-reserved-identifier)
    return has_driver;
}

static struct watch {
    VkInstance instance;
    VkDebugUtilsMessengerEXT messenger;
} watches[8];

static VKAPI_ATTR VkBool32 VKAPI_CALL complain(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                               VkDebugUtilsMessageTypeFlagsEXT type,
                                               const VkDebugUtilsMessengerCallbackDataEXT *data,
                                               void *user) {
    (void)severity, (void)type, (void)user;
    fflush(stdout);
    fprintf(stderr, "the validation layers say: %s\n", data->pMessage);
    _Exit(1);
}

static struct watch *watch_of(VkInstance instance) {
    for (size_t i = 0; i < RFNN_COUNT(watches); i++)
        if (watches[i].instance == instance)
            return &watches[i];
    abort();
}

static VKAPI_ATTR VkResult VKAPI_CALL create_instance(const VkInstanceCreateInfo *given,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkInstance *instance) {
    const VkValidationFeaturesEXT features = {
        VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, .enabledValidationFeatureCount = 1,
        .pEnabledValidationFeatures = (VkValidationFeatureEnableEXT[]){
            VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT}};
    const VkDebugUtilsMessengerCreateInfoEXT messenger = {
        VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = complain};
    VkInstanceCreateInfo info = *given;
    has_driver = true;
    info.pNext = &features;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = (const char *[]){"VK_LAYER_KHRONOS_validation"};
    info.enabledExtensionCount = 2;
    info.ppEnabledExtensionNames = (const char *[]){VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                                    VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
    const VkResult result = vkCreateInstance(&info, allocator, instance);
    if (result == VK_ERROR_LAYER_NOT_PRESENT)
        fail_at(__FILE__, __LINE__,
                "the validation layers are missing; scripts/test installs them");
    if (result)
        return result;
    struct watch *watch = watch_of(VK_NULL_HANDLE);
    watch->instance = *instance;
    return ((PFN_vkCreateDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
        *instance, "vkCreateDebugUtilsMessengerEXT"))(*instance, &messenger, NULL,
                                                      &watch->messenger);
}

static VKAPI_ATTR void VKAPI_CALL destroy_instance(VkInstance instance,
                                                   const VkAllocationCallbacks *allocator) {
    struct watch *watch = watch_of(instance);
    ((PFN_vkDestroyDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
        instance, "vkDestroyDebugUtilsMessengerEXT"))(instance, watch->messenger, NULL);
    watch->instance = VK_NULL_HANDLE;
    vkDestroyInstance(instance, allocator);
}

static VKAPI_ATTR VkResult VKAPI_CALL allocate_memory(VkDevice device,
                                                      const VkMemoryAllocateInfo *info,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkDeviceMemory *memory) {
    if (faults.allocations_left > 0 && --faults.allocations_left == 0)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    return vkAllocateMemory(device, info, allocator, memory);
}

static VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count,
                                             const VkSubmitInfo *info, VkFence fence) {
    return faults.lost ? VK_ERROR_DEVICE_LOST : vkQueueSubmit(queue, count, info, fence);
}

static VKAPI_ATTR void VKAPI_CALL dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y,
                                           uint32_t z) {
    vkCmdDispatch(commands, faults.halves_dispatches ? x / 2 : x, y, z);
}

static VKAPI_ATTR VkResult VKAPI_CALL create_pipelines(VkDevice device, VkPipelineCache cache,
                                                       uint32_t count,
                                                       const VkComputePipelineCreateInfo *info,
                                                       const VkAllocationCallbacks *allocator,
                                                       VkPipeline *made) {
    if (faults.refuses_matrices &&
        (info->stage.flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT))
        return VK_ERROR_UNKNOWN;
    return vkCreateComputePipelines(device, cache, count, info, allocator, made);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL device_proc_addr(VkDevice device,
                                                                 const char *name) {
    return strcmp(name, "vkAllocateMemory") == 0           ? (PFN_vkVoidFunction)allocate_memory
           : strcmp(name, "vkQueueSubmit") == 0            ? (PFN_vkVoidFunction)submit
           : strcmp(name, "vkCreateComputePipelines") == 0 ? (PFN_vkVoidFunction)create_pipelines
           : strcmp(name, "vkCmdDispatch") == 0            ? (PFN_vkVoidFunction)dispatch
                                                           : vkGetDeviceProcAddr(device, name);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL validated_proc_addr(VkInstance instance,
                                                             const char *name) {
    return strcmp(name, "vkCreateInstance") == 0      ? (PFN_vkVoidFunction)create_instance
           : strcmp(name, "vkDestroyInstance") == 0   ? (PFN_vkVoidFunction)destroy_instance
           : strcmp(name, "vkGetDeviceProcAddr") == 0 ? (PFN_vkVoidFunction)device_proc_addr
                                                      : vkGetInstanceProcAddr(instance, name);
}

rfnn_device *new_validated_device(void) {
    rfnn_error error;
    rfnn_device *device;
    assert_ok(rfnn_vulkan_open(&(rfnn_vulkan_options){.get_instance_proc_addr = validated_proc_addr,
                                                      .cache_folder = SHADER_CACHE},
                               &device, &error));
    return device;
}

rfnn_device *validated_device(void) {
    static rfnn_device *device;
    if (!device)
        device = new_validated_device();
    return device;
}
