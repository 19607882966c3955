/* What a package's header holds, under radfield3d-nn's names (docs/migration/deploying.md). */
#ifndef RADFIELD3D_NN_MODEL_INTERFACE_H
#define RADFIELD3D_NN_MODEL_INTERFACE_H

#include "rfnn/package.h"
#include "rfnn/rfnn.hpp"

#include <map>
#include <vector>

namespace radfield3dnn {

enum class ModelInput : uint32_t {
    None = 0,
    Position = RFNN_RF3M_IN_POSITION,
    QueryDirection = RFNN_RF3M_IN_QUERY_DIRECTION,
    TubeSpectrum = RFNN_RF3M_IN_TUBE_SPECTRUM,
    BeamDirection = RFNN_RF3M_IN_BEAM_DIRECTION,
    SourceDistance = RFNN_RF3M_IN_SOURCE_DISTANCE,
    SourceOrigin3D = RFNN_RF3M_IN_SOURCE_ORIGIN,
    BeamCollimation = RFNN_RF3M_IN_BEAM_COLLIMATION,
    PatientTranslation3D = RFNN_RF3M_IN_PATIENT_TRANSLATION,
    PatientRotation3D = RFNN_RF3M_IN_PATIENT_ROTATION,
    GeometryMap = RFNN_RF3M_IN_GEOMETRY_MAP,
    AnodeAngle = RFNN_RF3M_IN_ANODE_ANGLE
};

enum class ModelOutput : uint32_t {
    None = 0,
    Flux = RFNN_RF3M_OUT_FLUX,
    Spectrum = RFNN_RF3M_OUT_SPECTRUM,
    AngularFlux = RFNN_RF3M_OUT_ANGULAR_FLUX,
    Error = RFNN_RF3M_OUT_ERROR,
    AirKerma = RFNN_RF3M_OUT_AIR_KERMA,
    SeparateChannels = RFNN_RF3M_OUT_SEPARATE_CHANNELS
};

template <class Flags>
using IfFlags =
    std::enable_if_t<std::is_same_v<Flags, ModelInput> || std::is_same_v<Flags, ModelOutput>,
                     Flags>;

template <class Flags> constexpr IfFlags<Flags> operator|(Flags a, Flags b) {
    return Flags(uint32_t(a) | uint32_t(b));
}
template <class Flags> constexpr IfFlags<Flags> operator&(Flags a, Flags b) {
    return Flags(uint32_t(a) & uint32_t(b));
}

namespace detail {
/* Those of `names` whose bits are set, joined by bars. */
inline std::string names_in(uint32_t bits, std::initializer_list<const char *> names) {
    std::string text;
    for (const char *name : names) {
        if (bits & 1)
            text.append(text.empty() ? "" : "|").append(name);
        bits >>= 1;
    }
    return text.empty() ? "None" : text;
}
} // namespace detail

inline std::string to_string(ModelInput flags) {
    return detail::names_in(uint32_t(flags), {"Position", "QueryDirection", "TubeSpectrum",
                                              "BeamDirection", "SourceDistance", "SourceOrigin3D",
                                              "BeamCollimation", "PatientTranslation3D",
                                              "PatientRotation3D", "GeometryMap", "AnodeAngle"});
}
inline std::string to_string(ModelOutput flags) {
    return detail::names_in(uint32_t(flags), {"Flux", "Spectrum", "AngularFlux", "Error",
                                              "AirKerma", "SeparateChannels"});
}

struct ModelInterface {
    ModelInput inputs = ModelInput::None;
    ModelOutput outputs = ModelOutput::None;
    bool resolution_aware = false;
    int region_state_dims = 0;
    float region_width_frame = 1;

    uint64_t id() const {
        return uint64_t(inputs) << 32 | uint64_t(outputs);
    }
    bool takes(ModelInput flag) const {
        return (inputs & flag) != ModelInput::None;
    }
    bool gives(ModelOutput flag) const {
        return (outputs & flag) != ModelOutput::None;
    }
    bool is_voxelwise() const {
        return takes(ModelInput::Position);
    }
};

enum class CollimationType : uint8_t { None, Rectangle, Cone, Ellipsoid };
enum class ParameterRangeType : uint8_t { MinMax, Spectrum, Map };

struct BeamParameterSpec;

struct ParameterRange {
    ParameterRangeType type = ParameterRangeType::MinMax;
    float min = 0, max = 0, bin_width = 0;
    std::string unit;
    std::vector<BeamParameterSpec> children; /* of a Map */
};

struct BeamParameterSpec {
    std::string name;
    ParameterRange range;
};

struct ModelDomain {
    int spectrum_bins = 0;
    float spectrum_max_energy_ev = 0;
    std::array<float, 3> field_dimensions_m{};
    std::vector<BeamParameterSpec> beam_parameters;
    int angular_phi_segments = 0, angular_theta_segments = 0;
    CollimationType collimation = CollimationType::None;

    int collimation_dims() const {
        return collimation == CollimationType::None   ? 0
               : collimation == CollimationType::Cone ? 1
                                                      : 2;
    }
};

struct ModelProvenance {
    std::string dataset_name, software_version, physics;
};

struct PackageMetadata {
    ModelInterface interface;
    ModelDomain domain;
    ModelProvenance provenance;
    std::map<std::string, float> metrics;
    std::vector<std::string> graph_names; /* empty if only the header was read */
};

namespace detail {

inline std::vector<BeamParameterSpec> ranges_of(rfnn_rf3m_ranges stored) {
    std::vector<BeamParameterSpec> specs;
    for (const rfnn_rf3m_range &r : rfnn::Span<const rfnn_rf3m_range>(stored.items, stored.count))
        specs.push_back({r.name,
                         {ParameterRangeType(r.type), r.min, r.max, r.bin_width, r.unit,
                          ranges_of(r.children)}});
    return specs;
}

inline PackageMetadata metadata_of(rfnn_bytes bytes, bool header_only) {
    rfnn_rf3m *p;
    rfnn::call(rfnn_package_open_memory, bytes, header_only, &p);
    const std::unique_ptr<rfnn_rf3m, void (*)(rfnn_rf3m *)> owner(p, rfnn_package_close);
    PackageMetadata metadata;
    metadata.interface = {ModelInput(p->inputs), ModelOutput(p->outputs), p->resolution_aware,
                          p->region_state_dims, p->region_width_frame};
    metadata.provenance = {p->dataset_name, p->software_version, p->physics};
    ModelDomain &domain = metadata.domain;
    domain.spectrum_bins = p->spectrum_bins;
    domain.spectrum_max_energy_ev = p->spectrum_max_energy_ev;
    domain.field_dimensions_m = {p->box_m[0], p->box_m[1], p->box_m[2]};
    domain.beam_parameters = ranges_of(p->ranges);
    domain.angular_phi_segments = p->phi_segments;
    domain.angular_theta_segments = p->theta_segments;
    domain.collimation = CollimationType(p->collimation);
    for (size_t i = 0; i < p->metric_count; i++)
        metadata.metrics[p->metrics[i].name] = p->metrics[i].value;
    for (size_t i = 0; i < p->graph_count; i++)
        metadata.graph_names.emplace_back(p->graphs[i].name);
    return metadata;
}

} // namespace detail
} // namespace radfield3dnn

#endif
