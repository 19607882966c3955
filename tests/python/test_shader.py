"""Exported shaders, through other people's compilers, beside the CPU."""

import numpy as np
import pytest
from helpers import BUILD, ROOT, SHARED, needs_shared, needs_vulkan, refusal, run
from shaders import COMPILERS, TOOL, compile_shader, run_shader

POINTS = 200
FROM_BUFFERS = "#define field_BLOCK(i) first[i]\n#define field_WEIGHT(i) second[i]"
EMBEDDED = "#define field_BLOCK(i) first[i]"
LONG_LOOP = "uint turns = 0; while (turns < 70000 + n) turns++; if (n == 0) results[39] = turns;"


def floats(path):
    return np.fromfile(path, np.float32)


def check_late(turns, late, usual):
    """What follows LONG_LOOP is NaN if the driver has cut that short."""
    np.testing.assert_array_equal(late, usual if turns >= 70000 else np.nan)


def field_body(scalars):
    stores = "".join(f"results[n * 40 + {32 + i}] = all.{s};" for i, s in enumerate(scalars))
    return f"""float3 p = float3(third[3 * n], third[3 * n + 1], third[3 * n + 2]);
        field_values all = field_evaluate(p);
        for (uint b = 0; b < field_BINS; b++) results[n * 40 + b] = all.spectrum[b];
        {stores}"""


def in_world(places_m):
    """As the tool's: centimetres, and left-handed."""
    x, y, z = 100 * places_m.T
    return np.stack([10 + y, z - 20, 130 - x], 1)


def pose_field(package, field, folder, *flags):
    """Places on a lattice that the map to the world and back does not round off."""
    places_m = np.random.default_rng(1).integers(-15, 16, (POINTS, 3)) / 32 + 1 / 128
    places_m[:20] /= 4
    places_m.astype(np.float32).tofile(folder / "places")
    run("shader", package, "--insist", "-o", folder, *flags)
    run("field", package, field, *(folder / n for n in ("places", "block", "cpu")), program=TOOL)
    flux, spectrum, doses = np.split(floats(folder / "cpu"), [POINTS, 33 * POINTS])
    expected = np.hstack([spectrum.reshape(-1, 32), flux[:, None], doses.reshape(-1, POINTS).T])
    return [
        floats(folder / "block"),
        floats(folder / "field.weights"),
        in_world(places_m),
    ], expected


@needs_vulkan
@pytest.mark.parametrize("compiler", COMPILERS)
def test_beamnet_gives_the_cpus_dose_in_a_world_of_its_own(
    compiler, beamnet, solid_dataset, tmp_path
):
    buffers, expected = pose_field(beamnet, solid_dataset / "fields" / "0003.rf3", tmp_path)
    body = field_body(["flux", "fluence", "air_kerma", "ambient_dose", "solid"])
    spirv = compile_shader(tmp_path, compiler, "field", EMBEDDED, body)
    buffers[2][-1] = in_world(np.array([[0, 0.51, 0]]))
    actual = run_shader(spirv, POINTS, buffers, 40 * POINTS).reshape(-1, 40)
    np.testing.assert_allclose(actual[:-1, :36], expected[:-1], rtol=1e-4)
    assert np.array_equal(actual[:-1, 36] == 1, np.isnan(expected[:-1, 35]))
    assert 5 < actual[:, 36].sum() < POINTS / 2
    assert np.isnan(actual[-1, :36]).all()

    buffers[0][0] += 1  # another model's block
    assert np.isnan(run_shader(spirv, POINTS, buffers, 40 * POINTS).reshape(-1, 40)[:, :36]).all()


@needs_vulkan
def test_a_scene_model_gives_the_cpus_dose_and_error(tmp_path):
    beam = "--lao -20 --cranial 10 --distance 0.75 --kvp 80 --filter Al:3 --rectangle 0.2,0.15"
    model, field = tmp_path / "toy.rf3m", tmp_path / "beam.rf3"
    run("toy", model, program=TOOL)
    run("predict", model, *beam.split(), "--set", "table_y=0.1", "--grid", 2, "-o", field)
    buffers, expected = pose_field(model, field, tmp_path, "--from_buffer")
    body = field_body(["flux", "fluence", "air_kerma", "ambient_dose", "error"])
    macros = FROM_BUFFERS + "\n#define field_LOOP ROLLED"
    spirv = compile_shader(tmp_path, "glsl", "field", macros, body)
    actual = run_shader(spirv, POINTS, buffers, 40 * POINTS).reshape(-1, 40)
    np.testing.assert_allclose(actual[:, :32], expected[:, :32], atol=1e-6)
    np.testing.assert_allclose(actual[:, 32:37], expected[:, 32:], rtol=1e-4)
    assert 5 < np.isnan(actual[:, 36]).sum() < POINTS / 2

    spirv = compile_shader(tmp_path, "glsl", "field", macros, LONG_LOOP + body)
    late = run_shader(spirv, POINTS, buffers, 40 * POINTS).reshape(-1, 40)
    check_late(late[0, 39], late[:, :37], actual[:, :37])


@needs_vulkan
def test_macros_choose_what_stands_for_no_answer(beamnet, solid_dataset, tmp_path):
    buffers, expected = pose_field(beamnet, solid_dataset / "fields" / "0005.rf3", tmp_path)
    buffers[2][-1] = 1e4
    body = """float3 p = float3(third[3 * n], third[3 * n + 1], third[3 * n + 2]);
        float shares[field_BINS];
        field_spectrum(p, shares);
        results[2 * n] = field_air_kerma(p);
        results[2 * n + 1] = shares[9];"""
    macros = FROM_BUFFERS + "\n#define field_NO_ANSWER -1.0\n#define field_FILL_SOLIDS"
    spirv = compile_shader(tmp_path, "glsl", "field", macros, body)
    actual = run_shader(spirv, POINTS, buffers, 2 * POINTS).reshape(-1, 2)
    assert (actual[-1] == -1).all() and (actual[:-1] > 0).all()
    wanted = np.where(np.isnan(expected[:-1, [34, 9]]), actual[:-1], expected[:-1, [34, 9]])
    np.testing.assert_allclose(actual[:-1], wanted, rtol=1e-4)
    buffers[1][0] += 1  # another model's weights
    assert (run_shader(spirv, POINTS, buffers, 2 * POINTS) == -1).all()


def check_pbrfnet(compiler, package, field, folder):
    buffers, expected = pose_field(package, field, folder)
    spirv = compile_shader(folder, compiler, "field", FROM_BUFFERS, field_body(["flux"]))
    actual = run_shader(spirv, POINTS, buffers, 40 * POINTS).reshape(-1, 40)
    for part in (np.s_[:, :32], np.s_[:, 32]):
        np.testing.assert_allclose(actual[part], expected[part], atol=1e-4 * expected[part].max())


@needs_vulkan
def test_pbrfnet_keeps_its_high_octaves(package, dataset, tmp_path):
    check_pbrfnet("glsl", package, dataset / "fields" / "0003.rf3", tmp_path)


@needs_vulkan
@needs_shared
@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_published_model_runs_from_a_buffer(compiler, dataset, tmp_path):
    package = SHARED / "reference" / "published" / "PBRF.rf3m"
    check_pbrfnet(compiler, package, dataset / "fields" / "0003.rf3", tmp_path)


SAMPLES = 16
MODULE_BODY = """float x[2] = {third[5 * n], third[5 * n + 1]};
    float dy[3] = {third[5 * n + 2], third[5 * n + 3], third[5 * n + 4]};
    float y[net_OUTPUTS], dx[net_INPUTS];
    net_forward(x, y);
    net_backward(x, dy, dx);
    for (uint j = 0; j < 3; j++) results[n * ROW + j] = y[j];
    for (uint k = 0; k < 2; k++) results[n * ROW + 3 + k] = dx[k];"""


@needs_vulkan
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("kind", ["narrow", "wide", "hashed"])
def test_a_module_gives_its_outputs_and_both_gradients(kind, compiler, tmp_path):
    samples = np.random.default_rng(2).uniform(0.05, 0.95, (SAMPLES, 5)).astype(np.float32)
    paths = [tmp_path / name for name in ("net.rfnm", "samples", "cpu")]

    def on_cpu(points):
        points.tofile(paths[1])
        run("module", kind, *paths, program=TOOL)
        y, gradient = np.split(floats(paths[2]), [3 * SAMPLES])
        return y.reshape(-1, 3), gradient

    y, gradient = on_cpu(samples)
    flags = ["--from_buffer"] if kind != "narrow" and compiler != "glsl" else []
    run("shader", paths[0], "-o", tmp_path, "--name", "net", *flags)
    row = 5 + gradient.size
    # Each thread has a gradient of its own, so that no compiler needs float atomics.
    macros = f"""#define ROW {row}
        #define net_LOOP ROLLED
        {"" if compiler == "glsl" else "static"} uint own;
        #define net_ADD_GRADIENT(i, amount) results[own + 5 + (i)] += amount
        {"#define net_WEIGHT(i) second[i]" if kind != "narrow" else ""}"""
    body = "own = n * ROW;" + MODULE_BODY
    spirv = compile_shader(tmp_path, compiler, "net", macros, body)
    buffers = [[], floats(tmp_path / "net.weights"), samples]
    actual = run_shader(spirv, SAMPLES, buffers, SAMPLES * row).reshape(SAMPLES, row)
    np.testing.assert_allclose(actual[:, :3], y, atol=1e-5 * abs(y).max())
    np.testing.assert_allclose(actual[:, 5:].sum(0), gradient, atol=1e-5 * abs(gradient).max())
    for axis, step in enumerate(np.eye(2, 5, dtype=np.float32) / 1024):
        slopes = 512 * (
            (on_cpu(samples + step)[0] - on_cpu(samples - step)[0]) * samples[:, 2:]
        ).sum(1)
        near = np.isclose(actual[:, 3 + axis], slopes, atol=2e-3 * abs(slopes).max())
        assert near.sum() >= (SAMPLES - 3 if kind == "hashed" else SAMPLES)  # its cells have edges


@needs_vulkan
def test_a_module_whose_loops_are_cut_short_gives_nan(tmp_path):
    samples = np.full((4, 5), 0.25, np.float32)
    samples.tofile(tmp_path / "samples")
    run("module", "narrow", *(tmp_path / n for n in ("net.rfnm", "samples", "cpu")), program=TOOL)
    run("shader", tmp_path / "net.rfnm", "-o", tmp_path, "--name", "net", "--from_buffer")
    macros = """#define ROW 6
        #define net_LOOP ROLLED
        #define net_WEIGHT(i) second[i]
        #define net_ADD_GRADIENT(i, amount) if ((i) == 0 && isnan(amount)) results[5] = amount"""
    buffers = [[], floats(tmp_path / "net.weights"), samples]
    usual, late = (
        run_shader(compile_shader(tmp_path, "glsl", "net", macros, body), 1, buffers, 40)
        for body in (f"if (n > 0) return; {first} {MODULE_BODY}" for first in ("", LONG_LOOP))
    )
    assert np.isfinite(usual).all()
    check_late(late[39], late[:6], usual[:6])


@needs_vulkan
def test_a_loss_takes_its_target(tmp_path):
    run("module", "loss", tmp_path / "loss.rfnm", "-", "-", program=TOOL)
    run("shader", tmp_path / "loss.rfnm", "-o", tmp_path)
    body = """float x[2] = {0.5, 4.0}, t[2] = {1.0, 1.0}, dy[2] = {1.0, 1.0}, y[2], dx[2];
        network_forward(x, t, y);
        network_backward(x, t, dy, dx);
        results[0] = y[0]; results[1] = y[1]; results[2] = dx[0]; results[3] = dx[1];"""
    spirv = compile_shader(tmp_path, "glsl", "network", "", body)
    np.testing.assert_allclose(run_shader(spirv, 8, [[], [], []], 4), [0.0625, 1.25, -0.25, 0.5])


@pytest.mark.parametrize("name", ["", "2d", "a b", "a__b", "a_", "gl_x", "../up", "x\n#error", "é"])
def test_a_name_is_never_code_or_a_path(name, package, tmp_path):
    result = run("shader", package, "-o", tmp_path / "out", "--name", name, status=1)
    assert "cannot name a shader" in result.stderr
    assert not list(tmp_path.iterdir())


@needs_shared
def test_a_unet_is_refused_with_the_remedy(tmp_path):
    package = SHARED / "reference" / "models" / "unet" / "model.rf3m"
    assert "3D image" in refusal("shader", package, "-o", tmp_path)


@needs_vulkan
@pytest.mark.usefixtures("leaky_driver")
def test_the_example_draws_the_beam_brighter_than_the_scatter(beamnet, solid_dataset, tmp_path):
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOImage import vtkPNGReader

    run("shader", beamnet, "-o", tmp_path)
    source, spirv = ROOT / "examples" / "render" / "march.comp", tmp_path / "march.spv"
    run("-V", f"-I{tmp_path}", source, "-o", spirv, program="glslangValidator")
    field = solid_dataset / "fields" / "0003.rf3"
    run(beamnet, field, spirv, tmp_path / "out.png", 64, program=BUILD / "example_render")
    reader = vtkPNGReader()
    reader.SetFileName(str(tmp_path / "out.png"))
    reader.Update()
    light = vtk_to_numpy(reader.GetOutput().GetPointData().GetScalars()).reshape(48, 64, 3).mean(2)
    assert light[0, 0] == light[-1, -1] == 0
    assert (light > 0).mean() > 0.3
    assert light.max() > 1.5 * np.median(light[light > 0])
