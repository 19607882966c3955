/* From metric values to those that a model was trained on. */
#ifndef RADFIELD3D_NN_PARAMETER_NORMALIZER_H
#define RADFIELD3D_NN_PARAMETER_NORMALIZER_H

#include "radfield3d-nn/session.h"

#include <algorithm>
#include <cmath>

namespace radfield3dnn {

enum class Unit { Normalized, Metres, Millimetres, Degrees, Radians };

struct BeamParameters {
    std::array<float, 3> direction{};
    /* The source, from 0 to 1 across the box. Only its distance from the centre counts. The centre
     * itself stands for the shortest distance that the model learnt. */
    std::array<float, 3> origin{0.5F, 0.5F, 0.5F};
    std::vector<float> spectrum{}; /* in the bins of input_spectrum_layout */
    std::array<float, 2> rect{};   /* the width and height in metres, at the isocentre */
    /* In degrees: a cone's half angle and 0, or an ellipsoid's two full angles. */
    std::array<float, 2> opening_angle{};
    std::optional<std::array<float, 3>> translation{}; /* the patient's shift in metres */
};

namespace detail {

/* Sets one part of a beam, which refers to the values if they are a spectrum. */
inline void set_part(rfnn_beam &beam, const rfnn_model_info &info, rfnn_input_kind kind,
                     rfnn::Span<const float> values) {
    switch (kind) {
    case RFNN_INPUT_DIRECTION: std::copy_n(values.begin(), 3, beam.direction); break;
    case RFNN_INPUT_DISTANCE: beam.distance_m = values[0]; break;
    case RFNN_INPUT_SPECTRUM:
        beam.spectrum = info.tube_binning;
        beam.spectrum.photons = values.data();
        break;
    case RFNN_INPUT_OPENING:
        beam.collimation = info.collimation;
        std::copy_n(values.begin(), std::min<size_t>(values.size(), 2), beam.opening);
        break;
    default: beam.has_translation = true; std::copy_n(values.begin(), 3, beam.translation_m);
    }
}

using BeamInputs = std::array<std::vector<float>, INPUTS.size()>;

/* The normalised values of each of INPUTS. */
inline BeamInputs beam_inputs(const Session &session, const BeamParameters &given) {
    const rfnn_model_info &info = session.model.info();
    rfnn_beam beam{};
    set_part(beam, info, RFNN_INPUT_DIRECTION, given.direction);
    const auto source_m = [&](size_t axis) {
        return (given.origin[axis] - 0.5F) * info.box_m[axis];
    };
    beam.distance_m = std::hypot(source_m(0), source_m(1), source_m(2));
    if (const size_t bins = session.model.input_floats(RFNN_INPUT_SPECTRUM)) {
        if (given.spectrum.size() != bins)
            throw BindingError("the model takes " + std::to_string(bins) + " spectrum bins, not " +
                               std::to_string(given.spectrum.size()));
        set_part(beam, info, RFNN_INPUT_SPECTRUM, given.spectrum);
    }
    const bool has_rect = given.rect != decltype(given.rect){};
    const bool has_angle = given.opening_angle != decltype(given.opening_angle){};
    if (has_rect && has_angle)
        throw BindingError("a beam has one shape: set either rect or opening_angle");
    if (has_rect || has_angle) {
        set_part(beam, info, RFNN_INPUT_OPENING, has_rect ? given.rect : given.opening_angle);
        beam.collimation = has_rect               ? RFNN_COLLIMATION_RECTANGLE
                           : beam.opening[1] != 0 ? RFNN_COLLIMATION_ELLIPSOID
                                                  : RFNN_COLLIMATION_CONE;
    }
    if (given.translation)
        set_part(beam, info, RFNN_INPUT_TRANSLATION, *given.translation);

    BeamInputs inputs;
    const bool is_at_centre = given.origin == BeamParameters{}.origin;
    for (const ModelInput flag : INPUTS) {
        const rfnn_input_kind kind = *kind_of(flag);
        inputs[kind] = is_at_centre && kind == RFNN_INPUT_DISTANCE
                           ? std::vector<float>(session.model.input_floats(kind))
                           : session.normalise(beam, kind);
    }
    return inputs;
}

} // namespace detail

/* A value outside the model's domain is an rfnn::Error, unless the predictor extrapolates. */
class ParameterNormalizer {
  public:
    explicit ParameterNormalizer(std::shared_ptr<detail::Session> session)
        : session_(std::move(session)) {
    }

    /* Without a unit, lengths are in metres and angles in degrees. */
    std::vector<float> normalize(ModelInput flag, const float *values, size_t count,
                                 std::optional<Unit> unit = {}) const {
        session_->check_takes(flag);
        if (const size_t needed = session_->required_elements(flag); count != needed)
            throw BindingError(to_string(flag) + " takes " + std::to_string(needed) +
                               " values, not " + std::to_string(count));
        std::vector<float> given(values, values + count), metric = given;
        const auto kind = detail::kind_of(flag);
        if (unit == Unit::Normalized || !kind)
            return given;
        const float factor = unit ? factor_of(flag, *unit) : 1;
        for (float &value : metric)
            value *= factor;
        rfnn_beam beam{};
        detail::set_part(beam, session_->model.info(), *kind, metric);
        std::vector<float> result = session_->normalise(beam, *kind);
        return result.empty() ? given : result;
    }

    /* Stores the result in the bound buffer, or in the copy that was made of it. */
    void write(ModelInput flag, const float *values, size_t count,
               std::optional<Unit> unit = {}) const {
        const std::vector<float> result = normalize(flag, values, count, unit);
        const auto bound = session_->inputs.find(flag);
        if (bound == session_->inputs.end())
            throw IncompleteSetupError("bind a buffer to " + to_string(flag) +
                                       " before writing to it");
        const MemoryRef &memory = bound->second.memory;
        if (memory.device != DeviceKind::Cpu || memory.dtype != ElementType::F32)
            throw BindingError("the " + to_string(flag) +
                               " buffer is not F32 on the CPU; fill it yourself with the result "
                               "of normalize()");
        std::copy(result.begin(), result.end(), static_cast<float *>(memory.data));
    }

  private:
    /* To metres or degrees. A pure number takes Metres, which is radfield3d-nn's default. */
    float factor_of(ModelInput flag, Unit unit) const {
        const bool is_number =
            flag == ModelInput::BeamDirection || flag == ModelInput::TubeSpectrum;
        const bool is_angle = flag == ModelInput::BeamCollimation &&
                              session_->model.info().collimation != RFNN_COLLIMATION_RECTANGLE;
        if (unit == (is_angle ? Unit::Degrees : Unit::Metres))
            return 1;
        if (!is_number && unit == (is_angle ? Unit::Radians : Unit::Millimetres))
            return is_angle ? 57.2957795F : 1e-3F;
        throw BindingError(to_string(flag) + " is " +
                           (is_number  ? "a pure number"
                            : is_angle ? "an angle"
                                       : "a length") +
                           ", and cannot be given in that unit");
    }

    std::shared_ptr<detail::Session> session_;
};

} // namespace radfield3dnn

#endif
