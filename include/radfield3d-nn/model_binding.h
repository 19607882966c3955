/* Where a model runs, and the caller's buffers that are bound to it. */
#ifndef RADFIELD3D_NN_MODEL_BINDING_H
#define RADFIELD3D_NN_MODEL_BINDING_H

#include "radfield3d-nn/model_interface.h"

#include <cctype>

namespace radfield3dnn {

/* A back end, grid, buffer or value that the predictor cannot use. Any other failure of the
 * library, such as a beam outside the domain, is an rfnn::Error. */
struct BindingError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/* Something must be set or bound first. */
struct IncompleteSetupError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

enum class Backend { Cpu, Cuda, TensorRT, Vulkan, Ort, Auto };
enum class DeviceKind { Cpu, Cuda, Vulkan };
enum class ElementType { F32, F16 };

inline std::string to_string(Backend backend) {
    return std::array{"cpu", "cuda", "tensorrt", "vulkan", "ort", "auto"}.at(size_t(backend));
}
inline std::string to_string(DeviceKind device) {
    return std::array{"Cpu", "Cuda", "Vulkan"}.at(size_t(device));
}
inline std::string to_string(ElementType type) {
    return type == ElementType::F32 ? "F32" : "F16";
}

inline Backend backend_from_string(std::string name) {
    for (char &letter : name)
        letter = char(std::tolower(static_cast<unsigned char>(letter)));
    std::string known;
    for (int i = 0; i <= int(Backend::Auto); i++) {
        if (name == to_string(Backend(i)))
            return Backend(i);
        known.append(i ? ", " : "").append(to_string(Backend(i)));
    }
    throw BindingError("there is no back end \"" + name + "\"; choose from " + known);
}

/* What is asked for must be there: nothing falls back to the CPU. */
struct ExecutionOptions {
    bool use_gpu = true;
    bool use_tensorrt = true;
    bool fp16 = true; /* lets CUDA multiply wide layers in half precision */
    int device_id = 0;
    std::string engine_cache_dir{};
    /* A cudaStream_t. Runs into the GPU's memory then return once they are queued. */
    void *user_compute_stream = nullptr;
};

/* The memory that binds without a copy, and what runs the model. */
struct SessionMemory {
    DeviceKind device = DeviceKind::Cpu;
    ElementType dtype = ElementType::F32;
    int device_id = 0;
    std::string provider;
};

/* The caller's memory, which must outlast its binding. */
struct MemoryRef {
    void *data = nullptr;
    size_t bytes = 0;
    DeviceKind device = DeviceKind::Cpu;
    ElementType dtype = ElementType::F32;
    int device_id = 0; /* not used: the driver tells which GPU holds the memory */
};

} // namespace radfield3dnn

#endif
