/* radfield3d-nn's predictors for C++17, as a header over librfnn (docs/migration/deploying.md).
 * model_io.h loads them. Use one from one thread at a time.
 *
 * Voxel (i, j, k) is element i + nx * (j + ny * k) of an output, and its bins are adjacent. */
#ifndef RADFIELD3D_NN_FIELD_PREDICTORS_H
#define RADFIELD3D_NN_FIELD_PREDICTORS_H

#include "radfield3d-nn/parameter_normalizer.h"

#include <chrono>
#include <cstdio> /* radfield3d-nn's example prints without including it */

namespace radfield3dnn {

enum class PredictorType { VolumeField, VoxelField };

/* Bin i starts at first_edge_ev + i * bin_width_ev. */
struct SpectrumInputLayout {
    int bins = 0;
    float min_energy_ev = 0, max_energy_ev = 0, bin_width_ev = 0, first_edge_ev = 0;
};

struct FieldPrediction {
    std::vector<float> flux, spectrum;
    rfnn::Grid dims{}; /* {n, 1, 1} for n points */
    int n_bins = 0;
    double inference_ms = 0;
};

/* A prediction in the GPU's memory, which lasts as long as this. It may outlive its predictor. */
class DeviceField {
  public:
    MemoryRef flux, spectrum;
    rfnn::Grid dims{};
    int n_bins = 0;

  private:
    friend class VolumeFieldPredictor;
    struct Memory {
        std::shared_ptr<detail::Session> session; /* the targets end before its device */
        std::vector<detail::Target> targets;
    };
    std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
};

/* A snapshot of a beam, for the predictor that made it. */
class EncodedBeam {
    friend class VolumeFieldPredictor;
    std::weak_ptr<detail::Session> session_;
    detail::BeamInputs inputs_;
};

class VolumeFieldPredictor {
  public:
    explicit VolumeFieldPredictor(std::shared_ptr<detail::Session> session)
        : session_(std::move(session)) {
    }
    VolumeFieldPredictor(const VolumeFieldPredictor &) = delete;
    VolumeFieldPredictor &operator=(const VolumeFieldPredictor &) = delete;
    virtual ~VolumeFieldPredictor() = default;

    const ModelInterface &interface() const {
        return session_->metadata.interface;
    }
    const ModelDomain &domain() const {
        return session_->metadata.domain;
    }
    const ModelProvenance &provenance() const {
        return session_->metadata.provenance;
    }
    const std::map<std::string, float> &metrics() const {
        return session_->metadata.metrics;
    }
    const std::vector<std::string> &graph_names() const {
        return session_->metadata.graph_names;
    }
    bool is_voxelwise() const {
        return interface().is_voxelwise();
    }
    PredictorType type() const {
        return is_voxelwise() ? PredictorType::VoxelField : PredictorType::VolumeField;
    }
    int spectrum_bins() const {
        return session_->model.info().energy.bins;
    }
    int input_spectrum_bins() const {
        return session_->model.info().tube_binning.bins;
    }
    SpectrumInputLayout input_spectrum_layout() const {
        const rfnn_spectrum &tube = session_->model.info().tube_binning;
        return {tube.bins, 0, float(tube.bins) * tube.bin_width_ev, tube.bin_width_ev,
                tube.first_edge_ev};
    }
    std::array<float, 3> field_dimensions_m() const {
        return domain().field_dimensions_m;
    }
    SessionMemory session_memory() const {
        return session_->memory();
    }
    ParameterNormalizer parameter_normalizer() const {
        return ParameterNormalizer(session_);
    }
    /* The predictor behind the bindings, for what only rfnn has: exposures, layouts, images. */
    rfnn::Predictor &native() {
        return session_->predictor;
    }

    /* Bindings stay. A run refuses an output that no longer fits. */
    void set_voxel_grid(const rfnn::Grid &counts) {
        detail::call_binding(rfnn_predictor_set_grid, native().get(), counts.data());
        session_->grid = counts;
    }
    rfnn::Grid voxel_grid() const { /* zeros until it is set */
        return session_->grid;
    }
    size_t required_elements(ModelInput flag) const {
        return session_->required_elements(flag);
    }
    size_t required_elements(ModelOutput flag) const {
        return session_->required_elements(flag);
    }

    /* The buffer holds normalised values, which every run reads anew. On CUDA, `convert_buffer`
     * accepts F16 and the host's memory; F32 there is copied now, and that copy is what runs read.
     */
    void bind_global_parameter(ModelInput flag, const MemoryRef &buffer,
                               bool convert_buffer = false) {
        session_->bind(flag, buffer, convert_buffer);
    }
    void bind_output_layer(ModelOutput flag, const MemoryRef &buffer, bool convert_buffer = false) {
        session_->bind(flag, buffer, convert_buffer);
    }
    void clear_bindings() {
        session_->clear();
    }

    void predict_volume() { /* into the bound outputs */
        session_->run(rfnn_predictor_run);
    }

    /* The calls below leave the grid and the bindings as they are. */

    /* `max_inner_batch` has no effect: working memory does not grow with the grid. */
    FieldPrediction predict_volume(const BeamParameters &beam, const rfnn::Grid &dims,
                                   [[maybe_unused]] int max_inner_batch = 0) {
        EncodedBeam encoded = encode_beam(beam);
        rfnn::Predictor &own = with_beam(for_grids_, encoded);
        detail::call_binding(rfnn_predictor_set_grid, own.get(), dims.data());
        return run_anew(own, dims, [&] { own.run(); });
    }

    /* It needs Backend::Cuda, and returns when the field is whole. */
    DeviceField predict_to_device(const BeamParameters &beam, const rfnn::Grid &dims) {
        if (session_memory().device != DeviceKind::Cuda)
            throw BindingError("predict_to_device needs a model that was loaded on Backend::Cuda");
        EncodedBeam encoded = encode_beam(beam);
        rfnn::Predictor &own = with_beam(for_grids_, encoded);
        detail::call_binding(rfnn_predictor_set_grid, own.get(), dims.data());
        DeviceField field;
        field.memory_->session = session_;
        field.dims = dims;
        field.n_bins = spectrum_bins();
        field.flux = bind_new_target(own, RFNN_OUTPUT_FLUX, field);
        if (session_->model.gives(RFNN_OUTPUT_SPECTRUM))
            field.spectrum = bind_new_target(own, RFNN_OUTPUT_SPECTRUM, field);
        own.run();
        return field;
    }

    /* Predicts the field's own beam on its own grid, into its channel `prediction`. */
    void predict_into_field(rfnn::Field &field) {
        native().predict(field);
    }

  protected:
    EncodedBeam encode_beam(const BeamParameters &beam) const {
        EncodedBeam encoded;
        encoded.session_ = session_;
        encoded.inputs_ = detail::beam_inputs(*session_, beam);
        return encoded;
    }

    /* One of the two predictors below, made on first use and bound to the beam. */
    rfnn::Predictor &with_beam(std::optional<rfnn::Predictor> &own, EncodedBeam &beam) {
        if (beam.session_.lock() != session_)
            throw BindingError("the beam was encoded by another predictor");
        if (!own)
            own = session_->new_predictor();
        for (size_t kind = 0; kind < beam.inputs_.size(); kind++)
            own->bind(rfnn_input_kind(kind), beam.inputs_[kind]);
        return *own;
    }

    template <class Run>
    FieldPrediction run_anew(rfnn::Predictor &own, const rfnn::Grid &dims, Run run) {
        const size_t rows = size_t(dims[0]) * size_t(dims[1]) * size_t(dims[2]);
        const int bins = session_->model.info().output_floats[RFNN_OUTPUT_SPECTRUM];
        FieldPrediction result{std::vector<float>(rows), std::vector<float>(rows * size_t(bins)),
                               dims, bins};
        own.bind(RFNN_OUTPUT_FLUX, result.flux);
        own.bind(RFNN_OUTPUT_SPECTRUM, result.spectrum);
        const auto started = std::chrono::steady_clock::now();
        if (rows)
            run();
        const auto taken = std::chrono::steady_clock::now() - started;
        result.inference_ms = std::chrono::duration<double, std::milli>(taken).count();
        return result;
    }

    std::shared_ptr<detail::Session> session_;
    std::optional<rfnn::Predictor> for_grids_, for_points_; /* points know of no grid */

  private:
    MemoryRef bind_new_target(rfnn::Predictor &own, rfnn_output_kind kind, DeviceField &field) {
        rfnn_device *device = rfnn_model_get_device(session_->model.get());
        rfnn_cuda_target *made;
        rfnn::call(rfnn_cuda_allocate, device, own.output_floats(kind) * sizeof(float), &made);
        field.memory_->targets.push_back({made, rfnn_cuda_target_close});
        const rfnn_cuda_buffer buffer = rfnn_cuda_target_buffer(made);
        rfnn::call(rfnn_cuda_bind_output, own.get(), kind, &buffer);
        return detail::memory_of(field.memory_->targets.back(), device);
    }
};

/* Also predicts single voxels and points. */
class VoxelFieldPredictor : public VolumeFieldPredictor {
  public:
    using VolumeFieldPredictor::encode_beam;
    using VolumeFieldPredictor::VolumeFieldPredictor;

    /* Refreshes these voxels of the bound outputs; all others keep their values. */
    void predict_voxels(const std::vector<rfnn::Voxel> &voxels) {
        session_->run(rfnn_predictor_run_voxels, reinterpret_cast<const int32_t *>(voxels.data()),
                      voxels.size());
    }

    /* At positions from 0 to 1 across the box. */
    FieldPrediction predict_voxelwise(const std::vector<rfnn::Point> &positions, EncodedBeam beam) {
        return predict_points(positions, RFNN_POSITION_BOX, beam);
    }

    /* At positions in metres from the box's corner, not from the isocentre. */
    FieldPrediction predict_voxelwise_absolute(std::vector<rfnn::Point> positions_m,
                                               EncodedBeam beam) {
        for (rfnn::Point &position : positions_m)
            for (size_t axis = 0; axis < 3; axis++)
                position[axis] -= domain().field_dimensions_m[axis] / 2;
        return predict_points(positions_m, RFNN_POSITION_METRES, beam);
    }

  private:
    FieldPrediction predict_points(const std::vector<rfnn::Point> &points, rfnn_position_unit unit,
                                   EncodedBeam &beam) {
        rfnn::Predictor &own = with_beam(for_points_, beam);
        return run_anew(own, {int(points.size()), 1, 1}, [&] { own.run_points(points, unit); });
    }
};

} // namespace radfield3dnn

#endif
