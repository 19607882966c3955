/* What the predictors are built on: an open model, and the buffers that are bound to it. */
#ifndef RADFIELD3D_NN_SESSION_H
#define RADFIELD3D_NN_SESSION_H

#include "radfield3d-nn/model_binding.h"

#include <optional>

namespace radfield3dnn::detail {

/* As rfnn::call, but a wrong argument is a BindingError. */
template <class Function, class... Arguments>
void call_binding(Function function, Arguments &&...arguments) {
    try {
        rfnn::call(function, std::forward<Arguments>(arguments)...);
    } catch (const rfnn::Error &error) {
        if (error.status() == RFNN_ERROR_ARGUMENT)
            throw BindingError(error.what());
        throw;
    }
}

/* In the order of rfnn_input_kind. */
inline constexpr std::array INPUTS = {ModelInput::BeamDirection, ModelInput::SourceDistance,
                                      ModelInput::TubeSpectrum, ModelInput::BeamCollimation,
                                      ModelInput::PatientTranslation3D};

/* Nothing if the library has no such input or output. */
inline std::optional<rfnn_input_kind> kind_of(ModelInput flag) {
    for (size_t kind = 0; kind < INPUTS.size(); kind++)
        if (INPUTS[kind] == flag)
            return rfnn_input_kind(kind);
    return std::nullopt;
}
inline std::optional<rfnn_output_kind> kind_of(ModelOutput flag) {
    switch (flag) {
    case ModelOutput::Flux: return RFNN_OUTPUT_FLUX;
    case ModelOutput::Spectrum: return RFNN_OUTPUT_SPECTRUM;
    case ModelOutput::AirKerma: return RFNN_OUTPUT_AIR_KERMA;
    case ModelOutput::Error: return RFNN_OUTPUT_ERROR;
    default: return std::nullopt;
    }
}

using Device = std::unique_ptr<rfnn_device, void (*)(rfnn_device *)>;
using Target = std::unique_ptr<rfnn_cuda_target, void (*)(rfnn_cuda_target *)>;

inline Device open_cuda(const rfnn_cuda_options &options) {
    rfnn_device *device;
    rfnn::call(rfnn_cuda_open, &options, &device);
    return {device, rfnn_cuda_close};
}

inline MemoryRef memory_of(const Target &target, const rfnn_device *device) {
    const rfnn_cuda_buffer buffer = rfnn_cuda_target_buffer(target.get());
    return {buffer.data, buffer.bytes, DeviceKind::Cuda, ElementType::F32,
            rfnn_cuda_get_info(device)->ordinal};
}

/* An open model with its bindings. A predictor shares it with its normalisers and device fields. */
class Session {
  public:
    /* `gpu` is the device that `chosen.model` names, if any. */
    Session(rfnn_bytes package, const rfnn_predictor_options &chosen,
            Device gpu = {nullptr, rfnn_cuda_close})
        : metadata(metadata_of(package, false)), options(chosen), device(std::move(gpu)),
          model(rfnn::Model::from_memory(package.data, package.size, chosen.model)),
          defaults(default_inputs()), predictor(new_predictor()) {
        /* Where a header and its graphs differ, the graphs are right. */
        ModelInterface &declared = metadata.interface;
        for (const ModelInput flag : INPUTS)
            if (model.takes(*kind_of(flag)))
                declared.inputs = declared.inputs | flag;
        for (const ModelOutput flag : {ModelOutput::AirKerma, ModelOutput::Error})
            if (rfnn_predictor_check_output(predictor.get(), *kind_of(flag), nullptr))
                declared.outputs = declared.outputs | flag;
    }

    /* One part of a metric beam, checked and normalised; nothing if the model does not use it. */
    std::vector<float> normalise(const rfnn_beam &beam, rfnn_input_kind kind) const {
        std::vector<float> values(model.input_floats(kind));
        model.normalise(beam, kind, values, options.extrapolate);
        return values;
    }

    rfnn::Predictor new_predictor() {
        rfnn_predictor_options own = options;
        own.model = {};
        rfnn::Predictor made(model, own);
        for (auto &[kind, values] : defaults)
            made.bind(kind, values);
        return made;
    }

    SessionMemory memory() const {
        const std::string backend = model.info().backend;
        const rfnn_cuda_info *gpu = rfnn_cuda_get_info(rfnn_model_get_device(model.get()));
        const std::string provider = gpu                     ? "CUDA"
                                     : backend == "tensorrt" ? "TensorRT"
                                     : backend == "vulkan"   ? "Vulkan"
                                                             : "CPU";
        return {gpu ? DeviceKind::Cuda : DeviceKind::Cpu, ElementType::F32, gpu ? gpu->ordinal : 0,
                provider + "ExecutionProvider"};
    }

    size_t voxels() const {
        return size_t(grid[0]) * size_t(grid[1]) * size_t(grid[2]);
    }

    size_t required_elements(ModelInput flag) const {
        if (const auto kind = kind_of(flag); kind && model.takes(*kind))
            return model.input_floats(*kind);
        switch (flag) {
        case ModelInput::None: return 0;
        case ModelInput::Position:
        case ModelInput::QueryDirection: return 3 * voxels();
        case ModelInput::GeometryMap: return voxels();
        case ModelInput::TubeSpectrum: return size_t(model.info().tube_binning.bins);
        case ModelInput::BeamCollimation: return size_t(metadata.domain.collimation_dims());
        case ModelInput::SourceDistance:
        case ModelInput::AnodeAngle: return 1;
        default: return 3;
        }
    }
    size_t required_elements(ModelOutput flag) const {
        const size_t bins = flag == ModelOutput::Spectrum ? size_t(model.info().energy.bins) : 1;
        return kind_of(flag) ? voxels() * bins : 0;
    }

    void check_takes(ModelInput flag) const {
        const bool is_single = !(uint32_t(flag) & (uint32_t(flag) - 1));
        if (flag == ModelInput::Position || !is_single || !metadata.interface.takes(flag))
            throw BindingError(to_string(flag) + " is not an input to bind; the model takes " +
                               to_string(metadata.interface.inputs));
    }

    void bind(ModelInput flag, const MemoryRef &given, bool convert) {
        check_takes(flag);
        const size_t count = required_elements(flag);
        const bool is_mismatched = check_match(given, count, convert, to_string(flag));
        Input input{given, {}};
        if (is_mismatched && given.dtype == ElementType::F32) {
            const auto *values = static_cast<const float *>(given.data);
            input.copy.assign(values, values + count);
            input.memory = {input.copy.data(), count * sizeof(float)};
        }
        if (const auto kind = kind_of(flag))
            bind_as(rfnn_predictor_bind_input, rfnn_cuda_bind_input, *kind, input.memory);
        inputs[flag] = std::move(input);
    }

    void bind(ModelOutput flag, const MemoryRef &given, bool convert) {
        const auto kind = kind_of(flag);
        if (!kind)
            throw BindingError(to_string(flag) + " is not an output to bind; the model gives " +
                               to_string(metadata.interface.outputs));
        call_binding(rfnn_predictor_check_output, predictor.get(), *kind);
        if (!voxels())
            throw IncompleteSetupError("call set_voxel_grid before binding " + to_string(flag));
        check_match(given, required_elements(flag), convert, to_string(flag));
        bind_as(rfnn_predictor_bind_output, rfnn_cuda_bind_output, *kind, given);
        has_output = true;
    }

    void clear() {
        for (const ModelInput flag : INPUTS)
            predictor.bind(*kind_of(flag), {});
        for (int kind = 0; kind < RFNN_OUTPUT_COUNT; kind++)
            predictor.bind(rfnn_output_kind(kind), {});
        inputs.clear();
        has_output = false;
    }

    /* Calls one of the library's runs. If that fails for want of something, all is listed. */
    template <class Run, class... Arguments> void run(Run function, Arguments... arguments) {
        try {
            call_binding(function, predictor.get(), arguments...);
        } catch (const BindingError &) {
            std::string missing = voxels() ? "" : ", a grid (set_voxel_grid)";
            for (const ModelInput flag : INPUTS)
                if (model.takes(*kind_of(flag)) && !inputs.count(flag))
                    missing += ", " + to_string(flag) + " (bind_global_parameter)";
            missing += has_output ? "" : ", an output (bind_output_layer)";
            if (!missing.empty())
                throw IncompleteSetupError("the predictor still needs" + missing.substr(1));
            throw;
        }
    }

    struct Input {
        MemoryRef memory;        /* what the library reads */
        std::vector<float> copy; /* of a buffer that was converted */
    };

    /* Each is made after those that it refers to, and ends before them. */
    PackageMetadata metadata;
    rfnn_predictor_options options;
    Device device;
    rfnn::Model model;
    std::map<rfnn_input_kind, std::vector<float>> defaults;
    std::map<ModelInput, Input> inputs;
    rfnn::Predictor predictor;
    rfnn::Grid grid{};
    bool has_output = false;

  private:
    /* Those that radfield3d-nn lacks: a roll of 0, and the scene's defaults. */
    std::map<rfnn_input_kind, std::vector<float>> default_inputs() const {
        return {{RFNN_INPUT_ROLL, normalise({}, RFNN_INPUT_ROLL)},
                {RFNN_INPUT_SCENE, normalise({}, RFNN_INPUT_SCENE)}};
    }

    /* Whether the buffer must be converted, which the caller must have accepted. */
    bool check_match(const MemoryRef &given, size_t count, bool convert,
                     const std::string &name) const {
        const bool is_half = given.dtype == ElementType::F16;
        const size_t size = given.data ? given.bytes / (is_half ? 2 : 4) : 0;
        if (size < count)
            throw BindingError("CAPACITY: the " + name + " buffer is too small; it has " +
                               std::to_string(size) + " elements, and needs " +
                               std::to_string(count));
        const SessionMemory own = memory();
        const bool is_elsewhere = given.device != own.device;
        const bool can_convert =
            own.device == DeviceKind::Cuda && given.device != DeviceKind::Vulkan;
        if (!(is_half || is_elsewhere) || (convert && can_convert))
            return is_half || is_elsewhere;
        const std::string remedy =
            can_convert ? ", or set convert_buffer to accept copying " + std::to_string(4 * count) +
                              " bytes on every run"
            : given.device == DeviceKind::Vulkan ? ", by way of an rfnn::vk::VulkanBufferTarget"
                                                 : ", as only Backend::Cuda converts buffers";
        throw BindingError(std::string(is_elsewhere ? "DEVICE" : "PRECISION") + ": the " + name +
                           " buffer holds " + to_string(given.dtype) + " on " +
                           to_string(given.device) + ", but this " + own.provider +
                           " session takes F32 on " + to_string(own.device) + "; make it so" +
                           remedy);
    }

    template <class OnHost, class OnCuda, class Kind>
    void bind_as(OnHost on_host, OnCuda on_cuda, Kind kind, const MemoryRef &given) {
        rfnn_cuda_buffer buffer{};
        buffer.data = given.data;
        buffer.bytes = given.bytes;
        buffer.half = buffer.convert = given.dtype == ElementType::F16;
        if (given.device == DeviceKind::Cpu && !buffer.half)
            call_binding(on_host, predictor.get(), kind, rfnn_buffer{given.data, given.bytes});
        else
            call_binding(on_cuda, predictor.get(), kind, &buffer);
    }
};

} // namespace radfield3dnn::detail

#endif
