"""radfield3dnn.deploy's predictors, against loose points and against ONNX Runtime."""

import ctypes
import gc
import importlib
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import weakref
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from helpers import BUILD, ROOT, SHARED, need_package, needs_shared, needs_vulkan, run

need_package()

import radfield3dnn as rf  # noqa: E402
from radfield3dnn import deploy  # noqa: E402
from radfield3dnn.deploy import (  # noqa: E402
    BeamParameters,
    BindingError,
    IncompleteSetupError,
    ModelInput,
    ModelOutput,
    Unit,
    load_rf3m,
)

GRID, BINS = (5, 4, 3), 32
N = 60
FLUX, SPECTRUM = ModelOutput.FLUX, ModelOutput.SPECTRUM


@pytest.fixture(scope="module")
def field(dataset):
    return dataset / "fields" / "0003.rf3"


@pytest.fixture(scope="module")
def beam(field, package):
    metric = rf.read_field(field).beam
    box_m = np.array(deploy.read_metadata(package).domain.field_dimensions_m)
    photons = np.zeros(load_rf3m(package).input_spectrum_bins)
    photons[: metric.spectrum.photons.size] = metric.spectrum.photons[: photons.size]
    origin = 0.5 - np.array(metric.direction) * metric.distance_m / box_m
    return BeamParameters(metric.direction, origin, photons, opening_angle=metric.cone_deg)


@pytest.fixture(scope="module")
def truth(field, package, tmp_path_factory):
    """[x, y, z] and [x, y, z, bin], from loose points at the voxels' centres."""
    model = rf.Model(package)
    centres = (np.indices(GRID).reshape(3, -1).T + 0.5) / GRID - 0.5
    values = model.predict_points(rf.read_field(field).beam, centres * model.box_m)
    return values["flux"].reshape(GRID), values["spectrum"].reshape(*GRID, BINS)


def prepared(package, beam, backend="cpu", grid=GRID, **options):
    predictor = load_rf3m(package, backend, **options)
    predictor.set_voxel_grid(grid)
    distance_m = np.linalg.norm((beam.origin - 0.5) * predictor.field_dimensions_m)
    for flag, values in [
        (ModelInput.BEAM_DIRECTION, beam.direction),
        (ModelInput.SOURCE_DISTANCE, [distance_m]),
        (ModelInput.TUBE_SPECTRUM, beam.spectrum),
        (ModelInput.BEAM_COLLIMATION, [beam.opening_angle]),
    ]:
        predictor.bind_global_parameter(flag, np.zeros(len(values), np.float32))
        predictor.parameter_normalizer().write(flag, values)
    return predictor


@pytest.fixture
def predictor(package, beam):
    return prepared(package, beam)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=1e-4 * np.abs(expected).max())


def blank(shape, dtype=np.float32, order="C"):
    return np.full(shape, -1, dtype, order)


# A buffer, and how to see it as [x, y, z, bin].
SPECTRA = {
    "bins first": (lambda: blank((BINS, *GRID)), lambda a: np.moveaxis(a, 0, -1)),
    "bins last": (lambda: blank((*GRID, BINS)), lambda a: a),
    "Fortran": (lambda: blank((*GRID, BINS), order="F"), lambda a: a),
    "batched": (lambda: blank((1, BINS, *GRID)), lambda a: np.moveaxis(a[0], 0, -1)),
    "rows": (lambda: blank((N, BINS)), lambda a: a.reshape(3, 4, 5, BINS).swapaxes(0, 2)),
    "planes": (lambda: blank((BINS, N)), lambda a: a.reshape(BINS, 3, 4, 5).T),
    "flat": (lambda: blank(N * BINS + 9), lambda a: a[:-9].reshape(3, 4, 5, BINS).swapaxes(0, 2)),
}
MISMATCHED = {
    "float64": (lambda: blank((BINS, *GRID), np.float64), SPECTRA["bins first"][1]),
    "float16": (lambda: blank(N * BINS + 9, np.float16), SPECTRA["flat"][1]),
    "big-endian": (lambda: blank((*GRID, BINS), ">f4"), lambda a: a),
    "every other": (lambda: blank((2 * N, BINS))[::2], SPECTRA["rows"][1]),
    "reversed": (lambda: blank((*GRID, BINS))[::-1], lambda a: a),
    "flat and strided": (lambda: blank(2 * N * BINS + 18)[::2], SPECTRA["flat"][1]),
}


def check_spectrum(predictor, truth, make, view, convert):
    spectrum = make()
    predictor.bind_output_layer(SPECTRUM, spectrum, convert)
    predictor.predict_voxels([[4, 0, 2], [1, 3, 0], [4, 0, 2]])
    expected = blank(truth[1].shape)
    expected[4, 0, 2], expected[1, 3, 0] = truth[1][4, 0, 2], truth[1][1, 3, 0]
    assert_close(view(spectrum), expected)
    predictor.predict_volume()
    assert_close(view(spectrum), truth[1])


@pytest.mark.parametrize("name", SPECTRA)
def test_a_spectrum_is_written_as_its_shape_says(predictor, truth, name):
    flux, flat = blank(GRID), blank(N)
    predictor.bind_output_layer(FLUX, flux)
    check_spectrum(predictor, truth, *SPECTRA[name], convert=False)
    assert_close(flux, truth[0])
    predictor.bind_output_layer(FLUX, flat)
    predictor.predict_volume()
    assert_close(flat, truth[0].ravel(order="F"))


@pytest.mark.parametrize("name", MISMATCHED)
def test_a_mismatched_output_is_refused_or_converted(predictor, truth, name):
    with pytest.raises(
        BindingError, match="(PRECISION|LAYOUT): .*float32 on the CPU.*convert_buffer"
    ):
        predictor.bind_output_layer(SPECTRUM, MISMATCHED[name][0]())
    check_spectrum(predictor, truth, *MISMATCHED[name], convert=True)


@pytest.mark.parametrize("grid", [(BINS, BINS, BINS), (4, 4, 2)])
def test_a_shape_that_fits_both_ways_needs_the_callers_word(package, beam, grid):
    predictor = prepared(package, beam, grid=grid)
    predictor.bind_output_layer(SPECTRUM, flat := blank(np.prod(grid) * BINS))
    predictor.predict_volume()
    rows = flat.reshape(-1, BINS)
    expected = rows.reshape(*grid, BINS).swapaxes(0, 2) if grid[0] == BINS else rows
    with pytest.raises(BindingError, match="does not tell its 32 bins.*bins_first=True"):
        predictor.bind_output_layer(SPECTRUM, blank(expected.shape))
    for bins_first in False, True:
        spectrum = blank(expected.shape)
        predictor.bind_output_layer(SPECTRUM, spectrum, bins_first=bins_first)
        predictor.predict_volume()
        assert_close(np.moveaxis(spectrum, 0, -1) if bins_first else spectrum, expected)
    with pytest.raises(BindingError, match="contradicts bins_first=True"):
        predictor.bind_output_layer(SPECTRUM, flat, bins_first=True)


def test_an_input_holds_one_beam(predictor):
    bins = predictor.input_spectrum_bins
    for flag, shape in [
        (ModelInput.BEAM_DIRECTION, (2, 3)),
        (ModelInput.BEAM_DIRECTION, (6,)),
        (ModelInput.SOURCE_DISTANCE, (2, 1)),
        (ModelInput.TUBE_SPECTRUM, (bins + 1,)),
        (ModelInput.TUBE_SPECTRUM, (2, bins // 2)),
    ]:
        with pytest.raises(BindingError, match="a run takes one beam"):
            predictor.bind_global_parameter(flag, blank(shape), convert_buffer=True)
    predictor.bind_global_parameter(ModelInput.BEAM_DIRECTION, blank((1, 3)))
    predictor.bind_global_parameter(ModelInput.SOURCE_DISTANCE, blank(()))


class Tensor:
    """Another library's tensor on the CPU, which has the given methods of its array."""

    def __init__(self, array, **methods):
        self.array = array
        for name, method in methods.items():
            setattr(self, name, lambda *, method=method, **options: method(array, **options))


def old_dlpack(array, *, stream=None):
    return array.__dlpack__()


def test_a_tensor_is_used_in_place_or_refused(predictor, truth):
    new_dlpack, stale = np.ndarray.__dlpack__, blank(GRID)
    for methods in [
        {"numpy": np.ndarray.view},
        {"numpy": np.copy, "__dlpack__": new_dlpack},
        {"numpy": np.ndarray.view, "__dlpack__": old_dlpack},
    ]:
        predictor.bind_output_layer(FLUX, flux := Tensor(blank(GRID), **methods))
        predictor.predict_volume()
        assert_close(flux.array, truth[0])
    for methods in [
        {"numpy": np.copy},
        {"detach": np.copy},
        {"numpy": lambda array: stale, "data_ptr": lambda array: array.ctypes.data},
    ]:
        with pytest.raises(BindingError, match="only copies"):
            predictor.bind_output_layer(FLUX, Tensor(blank(GRID), **methods), convert_buffer=True)
    with pytest.raises(BindingError, match="only copies"):
        predictor.bind_global_parameter(ModelInput.BEAM_DIRECTION, Tensor(blank(3), numpy=np.copy))
    with pytest.raises(BindingError, match="has a mask"):
        predictor.bind_global_parameter(ModelInput.BEAM_DIRECTION, np.ma.masked_all(3, np.float32))


def in_another_process(tmp_path, function, *arguments):
    """Drivers are chosen as a process starts."""
    (file := tmp_path / "call").write_bytes(pickle.dumps((function, arguments)))
    load = f"function, arguments = pickle.load(open({str(file)!r}, 'rb'))"
    script = f"import sys, pickle; sys.path[:0] = {sys.path!r}; {load}; function(*arguments)"
    run("-c", script, program=sys.executable)


def check_backend(package, beam, truth, backend, provider):
    predictor = prepared(package, beam, backend)
    assert provider in repr(predictor) and f"({backend.lower()})" in repr(predictor)
    for name in "bins first", "bins last", "planes":
        check_spectrum(predictor, truth, *SPECTRA[name], convert=False)


def test_layouts_in_onnx_runtime(package, beam, truth):
    check_backend(package, beam, truth, "ORT", "CPUExecutionProvider")


@needs_vulkan
def test_layouts_on_vulkan(package, beam, truth, tmp_path):
    in_another_process(tmp_path, check_backend, package, beam, truth, "Vulkan", "VulkanExecution")


class OnGpu:
    """What a tensor on CUDA shows of itself."""

    def __init__(self, device, shape, value=-1.0, typestr="<f4"):
        self.shape, lib = shape, rf._c.lib
        size = 4 * int(np.prod(shape))
        made = rf._c.new("rfnn_cuda_target **")
        rf._c.call(lib.rfnn_cuda_allocate, device, size, made)
        self.target = made[0]
        rf._c.call(lib.rfnn_cuda_target_fill, self.target, value)
        address = int(rf._c.ffi.cast("size_t", lib.rfnn_cuda_target_buffer(self.target).data))
        self.__cuda_array_interface__ = {
            "shape": shape,
            "typestr": typestr,
            "data": (address, False),
        }

    def read(self):
        values = blank(self.shape)
        rf._c.call(rf._c.lib.rfnn_cuda_target_read, self.target, rf._c.address(values), values.size)
        return values


def check_cuda(package):
    options = deploy.ExecutionOptions(use_tensorrt=False, fp16=False)
    gpu, cpu = deploy.ModelStore.load(package, options), load_rf3m(package)
    assert gpu.session_memory.device == deploy.DeviceKind.Cuda
    device = rf._c.lib.rfnn_model_get_device(gpu._model)
    flux, spectrum, expected = (
        OnGpu(device, GRID),
        OnGpu(device, (BINS, *GRID)),
        blank((BINS, *GRID)),
    )
    for predictor in gpu, cpu:
        predictor.set_voxel_grid(GRID)
    for flag in gpu.interface.inputs & ~ModelInput.POSITION:
        count = gpu.required_elements(flag)
        gpu.bind_global_parameter(flag, OnGpu(device, (count,), 0.5))
        cpu.bind_global_parameter(flag, np.full(count, 0.5, np.float32))
    gpu.bind_output_layer(FLUX, flux)
    gpu.bind_output_layer(SPECTRUM, spectrum)
    cpu.bind_output_layer(SPECTRUM, expected)
    cpu.bind_output_layer(FLUX, expected_flux := blank(GRID))
    gpu.predict_volume()
    cpu.predict_volume()
    assert_close(spectrum.read(), expected)
    assert_close(flux.read(), expected_flux)
    with pytest.raises(BindingError, match="is on the CPU.*on CUDA.*copying 240 bytes"):
        gpu.bind_output_layer(FLUX, blank(GRID))
    gpu.bind_output_layer(SPECTRUM, on_host := blank((BINS, *GRID)), convert_buffer=True)
    gpu.predict_volume()
    assert_close(on_host, expected)
    for predictor, buffer in (cpu, spectrum), (gpu, OnGpu(device, (N * BINS,), typestr="<f2")):
        with pytest.raises(BindingError, match="never converted"):
            predictor.bind_output_layer(SPECTRUM, buffer, convert_buffer=True)
    with pytest.raises(BindingError, match="on CUDA"):
        gpu.parameter_normalizer().write(ModelInput.SOURCE_DISTANCE, [0.5], Unit.Normalized)


def check_streams(package):
    """Work on a buffer's stream is held back until something waits for that stream."""
    lib, own, pending, waits = rf._c.lib, 0x700, {}, []

    @ctypes.CFUNCTYPE(None, ctypes.c_size_t)
    def on_synchronize(stream):
        waits.append(stream)
        if stream in pending:
            buffer, value = pending.pop(stream)
            rf._c.call(lib.rfnn_cuda_target_fill, buffer.target, value)

    cpu = load_rf3m(package)
    cpu.set_voxel_grid(GRID)
    cpu.bind_output_layer(FLUX, expected := blank(GRID))
    for stream in 0, own:
        options = deploy.ExecutionOptions(True, False, False, user_compute_stream=stream)
        gpu = deploy.ModelStore.load(package, options)
        hook = ctypes.c_void_p.in_dll(ctypes.CDLL("libcuda.so.1"), "emulator_on_synchronize")
        hook.value = ctypes.cast(on_synchronize, ctypes.c_void_p).value
        device, inputs = lib.rfnn_model_get_device(gpu._model), {}
        for flag in gpu.interface.inputs & ~ModelInput.POSITION:
            count = gpu.required_elements(flag)
            inputs[flag] = OnGpu(device, (count,), 0.5)
            inputs[flag].__cuda_array_interface__["version"] = 3
            gpu.bind_global_parameter(flag, inputs[flag])
            cpu.bind_global_parameter(flag, np.full(count, 0.5, np.float32))
        gpu.set_voxel_grid(GRID)
        distance, flux = inputs[ModelInput.SOURCE_DISTANCE], OnGpu(device, GRID)
        flux.__cuda_array_interface__["stream"] = 0x900
        gpu.bind_output_layer(FLUX, flux)
        for named, value in (0x800, 0.1), (1, 0.9):
            distance.__cuda_array_interface__["stream"] = named
            pending.update({named: (distance, value), 0x900: (flux, -5.0)})
            gpu.predict_volume()
            assert not pending and waits[-1] == (stream or 2)
            cpu.bind_global_parameter(ModelInput.SOURCE_DISTANCE, np.float32([value]))
            cpu.predict_volume()
            assert_close(flux.read(), expected)

    for buffer in distance, flux:
        buffer.__cuda_array_interface__["stream"] = own
    waits.clear()
    gpu.predict_volume()
    assert not waits
    flux.__cuda_array_interface__["stream"] = 0
    with pytest.raises(BindingError, match="names the stream 0"):
        gpu.predict_volume()
    flux.__cuda_array_interface__ = OnGpu(device, GRID).__cuda_array_interface__
    with pytest.raises(BindingError, match="has moved"):
        gpu.predict_volume()
    hook.value = None


@pytest.mark.parametrize("check", [check_cuda, check_streams])
def test_memory_on_an_emulated_gpu(check, package, tmp_path, monkeypatch):
    if not (emulator := BUILD / "tests" / "cuda" / "emulator").is_dir():
        pytest.skip("the build has no emulator of CUDA")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(emulator))
    in_another_process(tmp_path, check, package)


def test_no_back_end_falls_back(package):
    for backend in "cuda", "tensorrt":
        with pytest.raises(RuntimeError, match="(?i)cuda|tensorrt"):
            load_rf3m(package, backend)
    with pytest.raises(BindingError, match="choose from cpu, cuda"):
        load_rf3m(package, "opencl")


def test_inputs_are_read_anew_unless_they_were_converted(predictor):
    predictor.bind_output_layer(FLUX, flux := blank(GRID))
    for dtype, is_seen in (np.float32, True), (np.float64, False):
        distance = np.array([0.2], dtype)
        predictor.bind_global_parameter(ModelInput.SOURCE_DISTANCE, distance, convert_buffer=True)
        predictor.predict_volume()
        before, distance[0] = flux.copy(), 0.9
        predictor.predict_volume()
        assert (flux != before).any() == is_seen


def test_buffers_and_predictors_are_kept_alive(package, beam):
    predictor, flux = prepared(package, beam), blank(GRID)
    predictor.bind_output_layer(FLUX, flux)
    watched, normalizer = weakref.ref(flux), predictor.parameter_normalizer()
    del flux, predictor
    gc.collect()
    assert watched() is not None
    normalizer._predictor.clear_bindings()
    assert watched() is None
    assert normalizer.normalize(ModelInput.BEAM_DIRECTION, beam.direction).shape == (3,)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("flag", "buffer", "message"),
    [
        (FLUX, read_only(blank(GRID)), "read-only"),
        (FLUX, blank(N - 1), "CAPACITY: .* too small"),
        (FLUX, blank(GRID[::-1]), r"bind one of shape \(5, 4, 3\)"),
        (FLUX, blank(GRID, np.int32), "holds int32"),
        (FLUX, blank(GRID, np.float16), "most flux would be 0"),
        (FLUX, [0.0] * N, "must be a NumPy array"),
        (ModelOutput.ERROR, blank(GRID), "gives no error"),
        (ModelOutput.ANGULAR_FLUX, blank(GRID), "is not one of"),
        (ModelInput.POSITION, blank(GRID), "is not one of"),
    ],
)
def test_outputs_that_are_always_refused(predictor, flag, buffer, message):
    with pytest.raises(BindingError, match=message):
        predictor.bind_output_layer(flag, buffer, convert_buffer=True)


def test_a_new_grid_never_overruns_or_scrambles_a_buffer(predictor):
    room = blank(2 * N)
    for buffer, grid in (room[:N], (5, 4, 4)), (room[:N].reshape(GRID), (3, 4, 5)):
        predictor.set_voxel_grid(GRID)
        predictor.bind_output_layer(FLUX, buffer)
        predictor.set_voxel_grid(grid)
        with pytest.raises(BindingError, match="too small|does not fit"):
            predictor.predict_volume()
    predictor.set_voxel_grid(GRID)
    for voxels in [[0, 0, 0], [0, 4, 0]], [[0, 0, 2**32]], [[0.5, 0, 0]], [0, 0, 0]:
        with pytest.raises(BindingError):
            predictor.predict_voxels(voxels)
    predictor.predict_voxels([])
    assert (room == -1).all()


def test_what_is_missing_is_listed(package):
    predictor = load_rf3m(package)
    with pytest.raises(
        IncompleteSetupError, match="voxel_grid.*Direction.*TubeSpectrum.*bind_output"
    ):
        predictor.predict_volume()
    with pytest.raises(IncompleteSetupError, match="set_voxel_grid"):
        predictor.bind_output_layer(FLUX, blank(N))
    with pytest.raises(IncompleteSetupError, match="bind a buffer"):
        predictor.parameter_normalizer().write(ModelInput.SOURCE_DISTANCE, [1], Unit.Normalized)
    for flag in ModelInput.POSITION, ModelInput.ANODE_ANGLE, FLUX:
        with pytest.raises(BindingError, match="inputs to bind"):
            predictor.bind_global_parameter(flag, blank(999))
    for grid in (4, 0, 4), (4, 4), (4, 4, 2**40), (4, 4, 4.5):
        with pytest.raises(BindingError):
            predictor.set_voxel_grid(grid)


def test_the_normaliser_follows_the_stored_range(predictor):
    normalize, distance = predictor.parameter_normalizer().normalize, ModelInput.SOURCE_DISTANCE
    ranges = {spec.name: spec.range for spec in predictor.domain.beam_parameters}
    quarter = {name: 0.75 * r.min + 0.25 * r.max for name, r in ranges.items()}
    assert_close(normalize(distance, [quarter["distance"]], Unit.Metres), [0.25])
    assert_close(normalize(distance, [1000 * quarter["distance"]], Unit.Millimetres), [0.25])
    radians = np.radians([quarter["opening_angle"]])
    assert_close(normalize(ModelInput.BEAM_COLLIMATION, radians, Unit.Radians), [0])  # it was fixed
    with pytest.raises(deploy.DomainError, match="cone"):
        normalize(ModelInput.BEAM_COLLIMATION, radians, Unit.Degrees)
    with pytest.raises(deploy.DomainError, match="outside"):
        normalize(distance, [50])
    with pytest.raises(BindingError, match="cannot be given in Degrees"):
        normalize(distance, [1], Unit.Degrees)
    with pytest.raises(BindingError, match="takes 1 values, not 2"):
        normalize(distance, [1, 1])


def test_the_allocating_calls(predictor, beam, truth, beamnet):
    predictor.bind_output_layer(FLUX, bound := blank(GRID))
    result = predictor.predict_volume(beam, GRID)
    assert (result["dims"], result["n_bins"]) == (GRID, BINS) and result["inference_ms"] > 0
    assert_close(result["flux"], truth[0])
    assert_close(result["spectrum"], truth[1])
    encoded, place = predictor.encode_beam(beam), (np.array([[4, 0, 2]]) + 0.5) / GRID
    assert_close(predictor.predict_voxelwise(place, encoded)["spectrum"], [truth[1][4, 0, 2]])
    metres = place * predictor.field_dimensions_m
    assert_close(predictor.predict_voxelwise_absolute(metres, encoded)["flux"], [truth[0][4, 0, 2]])
    assert predictor.predict_voxelwise(np.empty((0, 3)), encoded)["flux"].shape == (0,)
    assert (bound == -1).all()
    with pytest.raises(deploy.DomainError, match="outside the model's box"):
        predictor.predict_voxelwise_absolute(-metres, encoded)
    with pytest.raises(ValueError, match=r"\[n, 3\]"):
        predictor.predict_voxelwise([0.5, 0.5, 0.5], encoded)
    with pytest.raises(BindingError, match="another model"):
        load_rf3m(beamnet).predict_voxelwise(place, encoded)


def test_air_kerma_is_that_of_the_model(package, field, beam):
    predictor = prepared(package, beam, insist=True)
    assert predictor.interface.gives(ModelOutput.AIR_KERMA)
    predictor.bind_output_layer(ModelOutput.AIR_KERMA, kerma := blank(GRID))
    predictor.predict_volume()
    expected = rf.Model(package, insist=True).predict(rf.read_field(field).beam, GRID, "air_kerma")
    assert_close(kerma, expected["air_kerma"])


def test_the_built_in_model_gives_dose_and_error_from_photon_counts():
    predictor = load_rf3m("lab")
    layout, normalizer = predictor.input_spectrum_layout, predictor.parameter_normalizer()
    counts = np.maximum(0, (80 - np.arange(layout.bins)) * (np.arange(layout.bins) - 20))
    predictor.set_voxel_grid(GRID)
    for flag, values in [
        (ModelInput.BEAM_DIRECTION, (0, 0, -1)),
        (ModelInput.SOURCE_DISTANCE, [0.75]),
        (ModelInput.TUBE_SPECTRUM, counts),
        (ModelInput.BEAM_COLLIMATION, (0.15, 0.15)),
    ]:
        predictor.bind_global_parameter(flag, normalizer.normalize(flag, values))
    predictor.bind_output_layer(ModelOutput.AIR_KERMA, kerma := blank(GRID))
    predictor.bind_output_layer(ModelOutput.ERROR, error := blank(GRID))
    predictor.predict_volume()
    tube = rf.Spectrum(counts, layout.first_edge_ev, layout.bin_width_ev)
    beam = rf.Beam((0, 0, -1), 0.75, tube, rectangle_m=(0.15, 0.15))
    expected = rf.Model("lab").predict(beam, GRID, ["air_kerma", "error"])
    np.testing.assert_allclose(kerma, expected["air_kerma"], rtol=1e-3)
    np.testing.assert_allclose(error, expected["error"], rtol=1e-3)


def test_a_source_at_the_centre_is_at_the_shortest_distance(predictor, beam):
    predictor.bind_output_layer(FLUX, flux := blank(GRID))
    predictor.parameter_normalizer().write(ModelInput.SOURCE_DISTANCE, [0], Unit.Normalized)
    predictor.predict_volume()
    assert_close(predictor.predict_volume(replace(beam, origin=[0.5] * 3), GRID)["flux"], flux)
    with pytest.raises(deploy.DomainError, match="distance"):
        predictor.predict_volume(replace(beam, origin=[0.5, 0.5, 0.51]), GRID)


def test_the_latent_is_that_of_the_encoder(predictor, package, beam):
    encoded = predictor.encode_beam(beam)
    session = onnxruntime.InferenceSession(deploy.ModelStore.read_graphs(package)["beam_encoder"])
    inputs = zip(session.get_inputs(), encoded._inputs.values(), strict=True)
    assert encoded.is_encoded
    assert_close(encoded.latent, session.run(None, {i.name: v[None] for i, v in inputs})[0][0])


def test_a_run_releases_the_gil(package, beam):
    predictor = prepared(package, beam, grid=(128, 128, 128))
    predictor.bind_output_layer(FLUX, flux := blank(128**3))
    running = threading.Thread(target=lambda: [predictor.predict_volume() for _ in range(3)])
    running.start()
    seen_partly_filled = False
    while running.is_alive():
        seen_partly_filled |= flux[0] != -1 and flux[-1] == -1
    assert seen_partly_filled


def check_fork(package, beam):
    predictor = load_rf3m(package, threads=2)
    expected = predictor.predict_volume(beam, (16, 16, 16))["flux"]
    if not (child := os.fork()):
        signal.alarm(20)
        same = (predictor.predict_volume(beam, (16, 16, 16))["flux"] == expected).all()
        del predictor
        gc.collect()
        os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_predictor_works_in_a_forked_child(package, beam, tmp_path):
    in_another_process(tmp_path, check_fork, package, beam)


def test_importing_loads_no_native_code(python_for_rfnn):
    script = "import sys, radfield3dnn.deploy; sys.exit('radfield3dnn._native' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_torch_tensors_bind_in_place(predictor, truth, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT / "tests" / "python" / "stand_ins")])
    torch = importlib.import_module("torch")
    flux, spectrum = torch.empty(GRID), torch.empty((BINS, *GRID), requires_grad=True)
    predictor.bind_output_layer(FLUX, flux)
    predictor.bind_output_layer(SPECTRUM, spectrum)
    predictor.predict_volume()
    assert_close(flux, truth[0])
    assert_close(spectrum.detach().permute(1, 2, 3, 0), truth[1])
    for refused in torch.empty(GRID, dtype=torch.bfloat16), torch.empty(1).expand(GRID):
        with pytest.raises(BindingError):
            predictor.bind_output_layer(FLUX, refused)


@needs_shared
@pytest.mark.parametrize("name", ["pbrf_recipe", "srbf_ipe", "tpbrf_fourier", "unet"])
def test_reference_packages_honour_shapes(name):
    predictor = load_rf3m(SHARED / "reference" / "models" / name / "model.rf3m")
    assert isinstance(predictor, deploy.VoxelFieldPredictor) == (name != "unet")
    predictor.set_voxel_grid(GRID)
    assert re.search(
        r"TubeSpectrum.* -> Flux\|Spectrum, relative flux, grid 5x4x3", repr(predictor)
    )
    for flag in predictor.interface.inputs & ~ModelInput.POSITION:
        values = np.full(predictor.required_elements(flag), 0.4, np.float32)
        predictor.bind_global_parameter(flag, values)
    bins = predictor.spectrum_bins
    shaped, flat = blank((bins, *GRID)), blank(N * bins)
    for buffer in shaped, flat:
        predictor.bind_output_layer(SPECTRUM, buffer)
        predictor.predict_volume()
    assert np.ptp(flat) > 0
    np.testing.assert_array_equal(shaped, flat.reshape(3, 4, 5, bins).T)
