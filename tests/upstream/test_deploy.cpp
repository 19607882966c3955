/* The headers of include/radfield3d-nn, against the C API's own predictions. */
#include "radfield3d-nn/model_io.h"
#include "radfield3d-nn/vk/vulkan_buffer_target.h"

#include <csetjmp>
#include <cstdarg>
#include <fcntl.h>

extern "C" {
#include "support/training.h"

#include <cmocka.h>

/* Of support headers that are not C++. */
const char *scratch_path(const char *format, ...);
void *need_emulator();
rfnn_device *cuda_device();
}

using namespace radfield3dnn;
using rfnn::io::V1::ModelStore;
using Floats = std::vector<float>;

namespace {

constexpr rfnn::Grid GRID = {5, 4, 3};
constexpr size_t VOXELS = 60;

#define assert_throws(Kind, part, ...)                                                             \
    do {                                                                                           \
        std::string message = "nothing was thrown";                                                \
        try {                                                                                      \
            __VA_ARGS__;                                                                           \
        } catch (const Kind &error) {                                                              \
            message = error.what();                                                                \
        }                                                                                          \
        if (message.find(part) == std::string::npos)                                               \
            fail_msg("\"%s\" lacks \"%s\"", message.c_str(), part);                                \
    } while (false)

void assert_same(const Floats &actual, const Floats &expected) {
    assert_int_equal(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); i++)
        if (std::isnan(expected[i]) ? !std::isnan(actual[i])
                                    : !(std::abs(actual[i] - expected[i]) <= 1e-3F * expected[i]))
            fail_msg("[%zu] is %g, not %g", i, actual[i], expected[i]);
}

MemoryRef host(Floats &values) {
    return {values.data(), values.size() * sizeof(float)};
}

rfnn_predictor_options insisting() {
    rfnn_predictor_options options{};
    options.threads = 1;
    options.insist = true;
    return options;
}

/* One beam of a small BeamNet, in both forms. */
struct Case {
    rfnn::Model model{small_beamnet()};
    rfnn_beam metric = small_beam(3);
    BeamParameters beam;
    std::map<ModelInput, Floats> inputs;

    Case() {
        for (size_t axis = 0; axis < 3; axis++) {
            beam.direction[axis] = metric.direction[axis];
            beam.origin[axis] =
                0.5F - metric.direction[axis] * metric.distance_m / model.info().box_m[axis];
        }
        beam.spectrum.resize(model.input_floats(RFNN_INPUT_SPECTRUM));
        model.normalise(metric, RFNN_INPUT_SPECTRUM, beam.spectrum);
        beam.opening_angle = {metric.opening[0], 0};
        const float *shift = metric.translation_m;
        beam.translation = {shift[0], shift[1], shift[2]};
    }

    Floats truth(rfnn_output_kind output) const {
        rfnn::Predictor predictor(model, insisting());
        predictor.set_grid(GRID);
        predictor.set_beam(metric);
        Floats values(predictor.output_floats(output));
        predictor.bind(output, values);
        predictor.run();
        return values;
    }

    void bind(VolumeFieldPredictor &predictor, bool convert) {
        predictor.set_voxel_grid(GRID);
        const std::map<ModelInput, Floats> values = {
            {ModelInput::BeamDirection, {beam.direction.begin(), beam.direction.end()}},
            {ModelInput::SourceDistance, {metric.distance_m}},
            {ModelInput::TubeSpectrum, beam.spectrum},
            {ModelInput::BeamCollimation, {metric.opening[0]}},
            {ModelInput::PatientTranslation3D, {metric.translation_m, metric.translation_m + 3}}};
        for (const auto &[flag, given] : values) {
            if (!predictor.interface().takes(flag))
                continue;
            inputs[flag].resize(predictor.required_elements(flag));
            predictor.bind_global_parameter(flag, host(inputs[flag]), convert);
            predictor.parameter_normalizer().write(flag, given.data(), given.size());
        }
    }
};

void bound_buffers_get_the_field(void ** /* state */) {
    Case c;
    const auto predictor = ModelStore::load(small_beamnet(), Backend::Cpu, insisting());
    assert_true(predictor->type() == PredictorType::VoxelField);
    assert_true(predictor->interface().gives(ModelOutput::AirKerma));
    c.bind(*predictor, false);
    Floats flux(VOXELS, -1), kerma(VOXELS);
    Floats spectrum(predictor->required_elements(ModelOutput::Spectrum));
    predictor->bind_output_layer(ModelOutput::Flux, host(flux));
    static_cast<VoxelFieldPredictor &>(*predictor).predict_voxels({{4, 1, 2}});
    assert_int_equal(std::count(flux.begin(), flux.end(), -1), VOXELS - 1);
    assert_same({flux[49]}, {c.truth(RFNN_OUTPUT_FLUX)[49]});

    predictor->bind_output_layer(ModelOutput::Spectrum, host(spectrum));
    predictor->bind_output_layer(ModelOutput::AirKerma, host(kerma));
    predictor->predict_volume();
    assert_same(flux, c.truth(RFNN_OUTPUT_FLUX));
    assert_same(spectrum, c.truth(RFNN_OUTPUT_SPECTRUM));
    assert_same(kerma, c.truth(RFNN_OUTPUT_AIR_KERMA));

    /* An edit in place is seen, and a normalised 0 is what a source at the centre stands for. */
    c.inputs[ModelInput::SourceDistance][0] = 0;
    predictor->predict_volume();
    assert_true(flux != c.truth(RFNN_OUTPUT_FLUX));
    c.beam.origin = {0.5F, 0.5F, 0.5F};
    assert_same(predictor->predict_volume(c.beam, GRID).flux, flux);
}

void the_allocating_calls_give_the_field(void ** /* state */) {
    const Case c;
    const auto loaded = ModelStore::load(small_beamnet(), ExecutionOptions{false}, insisting());
    auto &predictor = static_cast<VoxelFieldPredictor &>(*loaded);
    const Floats flux = c.truth(RFNN_OUTPUT_FLUX);
    const FieldPrediction whole = predictor.predict_volume(c.beam, GRID);
    assert_true(whole.dims == GRID && whole.n_bins == predictor.spectrum_bins());
    assert_same(whole.flux, flux);
    assert_same(whole.spectrum, c.truth(RFNN_OUTPUT_SPECTRUM));

    const EncodedBeam encoded = predictor.encode_beam(c.beam);
    const rfnn::Point place = {4.5F / 5, 1.5F / 4, 2.5F / 3}, box = predictor.field_dimensions_m();
    const rfnn::Point place_m = {place[0] * box[0], place[1] * box[1], place[2] * box[2]};
    assert_same(predictor.predict_voxelwise({place}, encoded).flux, {flux[49]});
    assert_same(predictor.predict_voxelwise_absolute({place_m}, encoded).flux, {flux[49]});
    assert_true(predictor.predict_voxelwise({}, encoded).flux.empty());
    assert_throws(rfnn::Error, "box", predictor.predict_voxelwise_absolute({{-1, 0, 0}}, encoded));
    assert_throws(BindingError, "another predictor", predictor.predict_voxelwise({place}, {}));

    rfnn_field_description description{};
    description.grid = {{5, 4, 3}, {box[0] / 5, box[1] / 4, box[2] / 3}};
    description.beam = c.metric;
    rfnn::Field field(description);
    predictor.predict_into_field(field);
    Floats spectrum(whole.spectrum.size());
    rfnn::call(rfnn_layer_read, rfnn_field_find_layer(field.get(), "prediction", "spectrum"), 0,
               VOXELS, spectrum.data());
    assert_same(spectrum, whole.spectrum);
}

void the_header_is_read(void ** /* state */) {
    const PackageMetadata header = ModelStore::read_metadata(small_beamnet());
    const rfnn::Model model(small_beamnet());
    assert_true(header.interface.outputs == (ModelOutput::Flux | ModelOutput::Spectrum));
    assert_int_equal(header.interface.id() & 0x100000003, 0x100000003);
    assert_int_equal(header.domain.spectrum_bins, model.info().energy.bins);
    assert_int_equal(header.domain.collimation_dims(), 1);
    assert_int_equal(header.metrics.size(), model.info().metric_count);
    assert_string_equal(header.provenance.dataset_name.c_str(), model.info().dataset_name);

    const auto &specs = header.domain.beam_parameters;
    const auto is_distance = [](const BeamParameterSpec &spec) { return spec.name == "distance"; };
    const ParameterRange range = std::find_if(specs.begin(), specs.end(), is_distance)->range;
    const float quarter_mm = 750 * range.min + 250 * range.max;
    const ParameterNormalizer outliving = ModelStore::load(small_beamnet())->parameter_normalizer();
    assert_same(outliving.normalize(ModelInput::SourceDistance, &quarter_mm, 1, Unit::Millimetres),
                {0.25F});

    const auto lab = ModelStore::load("lab");
    assert_true(lab->interface().gives(ModelOutput::Error));
    Floats counts(lab->input_spectrum_layout().bins), shares = counts;
    std::fill(&counts[30], &counts[80], 7);
    std::fill(&shares[30], &shares[80], 0.02F);
    const ParameterNormalizer normalizer = lab->parameter_normalizer();
    assert_same(normalizer.normalize(ModelInput::TubeSpectrum, counts.data(), counts.size()),
                shares);
}

void what_cannot_work_is_refused(void ** /* state */) {
    assert_throws(rfnn::Error, "missing.rf3m: No such file", ModelStore::load("missing.rf3m"));
    assert_throws(rfnn::Error, "README.md: ", ModelStore::load(REPOSITORY "/README.md"));
    assert_throws(BindingError, "choose from cpu, cuda", backend_from_string("opencl"));
    const auto p = ModelStore::load(small_beamnet(), backend_from_string("CPU"));
    Floats room(VOXELS);
    const MemoryRef whole = host(room);
    const auto bind = [&](MemoryRef memory) { p->bind_output_layer(ModelOutput::Flux, memory); };
    assert_throws(IncompleteSetupError, "(set_voxel_grid), BeamDirection", p->predict_volume());
    assert_throws(IncompleteSetupError, "set_voxel_grid", bind(whole));
    assert_throws(BindingError, "grid", p->set_voxel_grid({4, 0, 4}));

    Case c;
    c.bind(*p, false);
    assert_throws(IncompleteSetupError, "needs an output", p->predict_volume());
    assert_throws(BindingError, "CAPACITY", bind({whole.data, whole.bytes - 1}));
    assert_throws(BindingError, "CAPACITY", bind({nullptr, whole.bytes}));
    assert_throws(BindingError, "DEVICE", bind({whole.data, whole.bytes, DeviceKind::Cuda}));
    assert_throws(BindingError, "PRECISION",
                  bind({whole.data, whole.bytes, DeviceKind::Cpu, ElementType::F16}));
    assert_throws(BindingError, "no error", p->bind_output_layer(ModelOutput::Error, whole));
    for (const ModelInput flag : {ModelInput::Position, ModelInput::AnodeAngle,
                                  ModelInput::BeamDirection | ModelInput::SourceDistance})
        assert_throws(BindingError, "not an input", p->bind_global_parameter(flag, whole));
    assert_throws(BindingError, "Backend::Cuda", p->predict_to_device(c.beam, GRID));

    const ParameterNormalizer normalizer = p->parameter_normalizer();
    const ModelInput distance = ModelInput::SourceDistance;
    const float far[] = {50, 50};
    assert_throws(rfnn::Error, "outside", normalizer.write(distance, far, 1));
    assert_throws(BindingError, "a length", normalizer.write(distance, far, 1, Unit::Degrees));
    assert_throws(BindingError, "takes 1 values, not 2", normalizer.write(distance, far, 2));

    bind(whole);
    p->set_voxel_grid({5, 4, 4});
    assert_throws(BindingError, "too small", p->predict_volume());
    p->clear_bindings();
    assert_throws(IncompleteSetupError, "SourceDistance", p->predict_volume());
    assert_throws(IncompleteSetupError, "bind a buffer",
                  normalizer.write(distance, far, 1, Unit::Normalized));
}

#ifdef RFNN_TESTS_CUDA
/* The emulator's memory can be read by the host, and a file is its memory from Vulkan. */
void cuda_writes_its_own_memory_and_vulkans(void ** /* state */) {
    need_emulator();
    Case c;
    const Floats truth = c.truth(RFNN_OUTPUT_FLUX);
    auto predictor = ModelStore::load(small_beamnet(), ExecutionOptions{true, false, false});
    assert_string_equal(predictor->session_memory().provider.c_str(), "CUDAExecutionProvider");
    assert_throws(BindingError, "copying 600 bytes", c.bind(*predictor, false));
    c.bind(*predictor, true);
    c.inputs.clear(); /* they were copied */
    Floats flux(VOXELS);
    predictor->bind_output_layer(ModelOutput::Flux, host(flux), true);
    predictor->predict_volume();
    assert_same(flux, truth);

    const size_t bytes = VOXELS * sizeof(float), offset = 16;
    const int file = open(scratch_path("memory"), O_RDWR | O_CREAT, 0600), exported = dup(file);
    assert_false(ftruncate(file, 1024));
    const uint8_t *uuid = rfnn_cuda_get_info(cuda_device())->uuid;
    using rfnn::vk::VulkanBufferTarget;
    assert_throws(rfnn::Error, "allocation",
                  VulkanBufferTarget::register_buffer(uuid, exported, 1024, 1000, bytes));
    const auto target = VulkanBufferTarget::register_buffer(uuid, exported, 1024, offset, bytes);
    predictor->bind_output_layer(ModelOutput::Flux, target.memory());
    predictor->predict_volume();
    flux.assign(VOXELS, -1);
    assert_int_equal(pread(file, flux.data(), bytes, offset), bytes);
    assert_same(flux, truth);
    assert_false(close(file));

    const DeviceField field = predictor->predict_to_device(c.beam, GRID);
    predictor.reset();
    const auto *on_device = static_cast<const float *>(field.flux.data);
    assert_true(field.flux.device == DeviceKind::Cuda && field.spectrum.bytes == 32 * bytes);
    assert_same({on_device, on_device + VOXELS}, truth);
}
#endif

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(bound_buffers_get_the_field),
        cmocka_unit_test(the_allocating_calls_give_the_field),
        cmocka_unit_test(the_header_is_read),
        cmocka_unit_test(what_cannot_work_is_refused),
#ifdef RFNN_TESTS_CUDA
        cmocka_unit_test(cuda_writes_its_own_memory_and_vulkans),
#endif
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
