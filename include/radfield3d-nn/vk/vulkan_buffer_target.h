/* A Vulkan buffer that a model on CUDA writes in place (docs/migration/deploying.md). It needs
 * neither Vulkan's headers nor CUDA's. */
#ifndef RADFIELD3D_NN_VK_VULKAN_BUFFER_TARGET_H
#define RADFIELD3D_NN_VK_VULKAN_BUFFER_TARGET_H

#include "radfield3d-nn/field_predictors.h"

#ifndef _WIN32
#include <unistd.h>
#endif

namespace rfnn::vk {

/* It must outlast its binding. Memory that cannot be imported is an rfnn::Error. */
class VulkanBufferTarget {
  public:
#ifndef _WIN32
    /* `device_uuid` is the exporter's deviceUUID, of 16 bytes. The descriptor, from
     * vkGetMemoryFdKHR, is closed if the call succeeds. `dedicated` says that the memory was
     * allocated for this buffer alone, with VkMemoryDedicatedAllocateInfo. */
    static VulkanBufferTarget register_buffer(const uint8_t *device_uuid, int fd,
                                              size_t allocation_bytes, size_t offset,
                                              size_t buffer_bytes, bool dedicated = false) {
        rfnn_cuda_export memory = describe(allocation_bytes, offset, buffer_bytes, dedicated);
        memory.fd = fd;
        VulkanBufferTarget target(device_uuid, memory);
        close(fd);
        return target;
    }
#endif

    /* The same for a handle from vkGetMemoryWin32HandleKHR, which stays the caller's. */
    static VulkanBufferTarget register_buffer_win32(const uint8_t *device_uuid, void *handle,
                                                    size_t allocation_bytes, size_t offset,
                                                    size_t buffer_bytes, bool dedicated = false) {
        rfnn_cuda_export memory = describe(allocation_bytes, offset, buffer_bytes, dedicated);
        memory.win32_handle = handle;
        return VulkanBufferTarget(device_uuid, memory);
    }

    /* What to give to bind_output_layer. */
    radfield3dnn::MemoryRef memory() const {
        return radfield3dnn::detail::memory_of(import_->target, import_->device.get());
    }

  private:
    static rfnn_cuda_export describe(size_t allocation_bytes, size_t offset, size_t buffer_bytes,
                                     bool dedicated) {
        rfnn_cuda_export memory{};
        memory.fd = -1;
        memory.dedicated = dedicated;
        memory.allocation_bytes = allocation_bytes;
        memory.offset = offset;
        memory.buffer_bytes = buffer_bytes;
        return memory;
    }

    VulkanBufferTarget(const uint8_t *device_uuid, rfnn_cuda_export memory) {
        rfnn_cuda_options options{};
        options.uuid = device_uuid;
        import_->device = radfield3dnn::detail::open_cuda(options);
        std::copy_n(device_uuid, RFNN_UUID_BYTES, memory.device_uuid);
        rfnn_cuda_target *target;
        call(rfnn_cuda_import, import_->device.get(), &memory, &target);
        import_->target.reset(target);
    }

    /* Held as one, the target ends before its device in an assignment too. */
    struct Import {
        radfield3dnn::detail::Device device{nullptr, rfnn_cuda_close};
        radfield3dnn::detail::Target target{nullptr, rfnn_cuda_target_close};
    };
    std::unique_ptr<Import> import_ = std::make_unique<Import>();
};

} // namespace rfnn::vk

#endif
