#include "support/processors.h"

#include "backends/cpu/step.h"

#include <stdlib.h>

#ifdef RFNN_WITH_VULKAN
#include "support/vulkan/validated.h"
#endif

const rfnn_processor *processor_at(int index) {
    static rfnn_processor found[8];
    int count = 0;
    for (; rfnn_kernel_set_at(count); count++)
        found[count] =
            (rfnn_processor){&rfnn_cpu_backend, .kernels = rfnn_kernel_set_at(count)->name};
#ifdef RFNN_WITH_VULKAN
    if (index == count && getenv("RFNN_EVERY_PROCESSOR"))
        found[count++] =
            (rfnn_processor){&rfnn_vulkan_backend, "portable", .device = validated_device()};
#endif
    return index < count ? &found[index] : NULL;
}
