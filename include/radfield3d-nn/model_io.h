/* Loading packages as radfield3d-nn's predictors (docs/migration/deploying.md). */
#ifndef RADFIELD3D_NN_MODEL_IO_H
#define RADFIELD3D_NN_MODEL_IO_H

#include "radfield3d-nn/field_predictors.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace rfnn::io::V1 {

/* A model that takes positions is loaded as a VoxelFieldPredictor. A missing GPU is an error.
 * `options` sets what only rfnn has, such as `threads`, `extrapolate` and `insist`. */
class ModelStore {
  public:
    using Loaded = std::unique_ptr<radfield3dnn::VolumeFieldPredictor>;

    static Loaded load(const std::filesystem::path &path,
                       radfield3dnn::Backend backend = radfield3dnn::Backend::Cpu,
                       const rfnn_predictor_options &options = {}) {
        return reading(path, [&](rfnn_bytes package) {
            return load_from_memory(package.data, package.size, backend, options);
        });
    }

    static Loaded load(const std::filesystem::path &path,
                       const radfield3dnn::ExecutionOptions &execution,
                       const rfnn_predictor_options &options = {}) {
        return reading(path, [&](rfnn_bytes package) {
            return load_from_memory(package.data, package.size, execution, options);
        });
    }

    static Loaded load_from_memory(const void *bytes, size_t size,
                                   radfield3dnn::Backend backend = radfield3dnn::Backend::Cpu,
                                   rfnn_predictor_options options = {}) {
        const std::string name = to_string(backend);
        options.model.backend = name.c_str();
        return open(bytes, size, options, {nullptr, rfnn_cuda_close});
    }

    static Loaded load_from_memory(const void *bytes, size_t size,
                                   const radfield3dnn::ExecutionOptions &execution,
                                   rfnn_predictor_options options = {}) {
        using radfield3dnn::Backend;
        if (!execution.use_gpu)
            return load_from_memory(bytes, size, Backend::Cpu, options);
        const std::string &folder = execution.engine_cache_dir;
        const char *cache_folder = folder.empty() ? nullptr : folder.c_str();
        if (execution.use_tensorrt) {
            if (execution.device_id || execution.user_compute_stream)
                throw radfield3dnn::BindingError(
                    "TensorRT runs on GPU 0, into the host's memory; for another GPU or a stream "
                    "of your own, set use_tensorrt to false");
            options.model.cache_folder = cache_folder;
            return load_from_memory(bytes, size, Backend::TensorRT, options);
        }
        rfnn_cuda_options cuda{};
        cuda.ordinal = &execution.device_id;
        cuda.cache_folder = cache_folder;
        radfield3dnn::detail::Device device = radfield3dnn::detail::open_cuda(cuda);
        options.model.device = device.get();
        options.model.kernels = execution.fp16 ? options.model.kernels : "portable";
        Loaded loaded = open(bytes, size, options, std::move(device));
        if (execution.user_compute_stream)
            call(rfnn_cuda_set_stream, loaded->native().get(), execution.user_compute_stream);
        return loaded;
    }

    /* Checks no graph, and opens no GPU. */
    static radfield3dnn::PackageMetadata read_metadata(const std::filesystem::path &path) {
        return reading(
            path, [](rfnn_bytes bytes) { return radfield3dnn::detail::metadata_of(bytes, true); });
    }

  private:
    static Loaded open(const void *bytes, size_t size, const rfnn_predictor_options &options,
                       radfield3dnn::detail::Device device) {
        const auto session = std::make_shared<radfield3dnn::detail::Session>(
            rfnn_bytes{static_cast<const uint8_t *>(bytes), size}, options, std::move(device));
        if (session->metadata.interface.is_voxelwise())
            return std::make_unique<radfield3dnn::VoxelFieldPredictor>(session);
        return std::make_unique<radfield3dnn::VolumeFieldPredictor>(session);
    }

    /* Hands the file's bytes to `use`. An rfnn::Error that it throws gets the file's name. */
    template <class Use>
    static std::invoke_result_t<Use, rfnn_bytes> reading(const std::filesystem::path &path,
                                                         Use use) {
        const std::string name = path.string();
        const auto failure = [&](rfnn_status status, const char *cause) {
            rfnn_error error{status, {}};
            (name + ": " + cause).copy(error.message, sizeof error.message - 1);
            return Error(error);
        };
        rfnn_bytes package = rfnn_package_built_in(name.c_str());
        std::vector<char> content;
        if (!package.size) {
            std::error_code fault;
            const uintmax_t size = std::filesystem::file_size(path, fault);
            if (fault)
                throw failure(RFNN_ERROR_IO, fault.message().c_str());
            std::ifstream file(path, std::ios::binary);
            std::string signature(4, ' ');
            file.read(signature.data(), std::streamsize(std::min<uintmax_t>(size, 4))).seekg(0);
            /* The start of a file of another kind is enough to refuse it. */
            content.resize(signature == "RF3M" ? size : std::min<uintmax_t>(size, 1024));
            if (!file.read(content.data(), std::streamsize(content.size())))
                throw failure(RFNN_ERROR_IO, std::strerror(errno));
            package = {reinterpret_cast<const uint8_t *>(content.data()), content.size()};
        }
        try {
            return use(package);
        } catch (const Error &error) {
            throw failure(error.status(), error.what());
        }
    }
};

} // namespace rfnn::io::V1

#endif
