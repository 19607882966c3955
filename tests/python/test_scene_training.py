"""rfnn train --scene, and train_scene."""

import json
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from helpers import BUILD, need_package, refusal, run, run_json, slow
from test_mpi import finish, launch, needs_mpi

SCENE = """
solids:
  body: {shape: cylinder, size: [0.3, 0.6, 0.2], material: G4_WATER, patient: true}
  screen: {shape: box, size: [0.0005, 0.8, 0.8], shift: [0.6, 0, 0.2], material: G4_Pb}
"""
BEAMS = {
    "energy": {"value": 60500},
    "source_distance": {"value": 0.7},
    "source_opening_angle": {"range": [5.0, 7.0]},
    "lao": {"range": [-20.0, 20.0]},
    "cranial": {"range": [-15.0, 15.0]},
}
FEW = "--photons", 2e4, "--seed", 1
NO_DOSE = pytest.mark.filterwarnings("ignore:.*failed its test")


def define(folder, scene=SCENE, beams=BEAMS, **others):
    (folder / "small.yaml").write_text(scene)
    box = {"nSamples": 1, "Particles": 1, "WorldDim": [2, 2, 2], "VoxelSize": 0.1}
    definition = {
        "Metaparameters": {"GeometryFile": "small.yaml", **box},
        "Parameters": [{"name": name, **given} for name, given in beams.items()],
        **others,
    }
    (folder / "small.json").write_text(json.dumps(definition))
    return folder / "small.json"


def training(scene, logs, *options, threads=1):
    return "train", "--scene", scene, "--logs_path", logs, "--threads", threads, *options


def package_in(logs):
    return logs / "SceneNet-small" / "models" / "small.rf3m"


def native():
    need_package()
    import radfield3dnn

    return radfield3dnn


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    """A folder with a definition of a moving patient and screen, and a run of a few steps."""
    folder = tmp_path_factory.mktemp("private_folder")
    moves = {"patient": {"Translation": {"X": [-0.1, 0.1]}}}
    moves["screen"] = {"Translation": {"X": [0.5, 0.7]}}
    beams = {**BEAMS, "source_angle_phi": BEAMS["lao"]}
    del beams["lao"], beams["cranial"]
    definition = define(folder, beams=beams, GeometryTransformations=moves)
    run(*training(definition, folder / "logs", *FEW))
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    definition = define(
        folder, GeometryTransformations={"body": {"Translation": {"X": [-0.1, 0.1]}}}
    )
    done = native().train_scene(definition, logs_path=folder, photons=5e5, seed=1, threads=1)
    return done, folder / "small.yaml"


def test_a_small_scene_is_learnt(trained):
    done, _ = trained
    assert done.steps == 200 and not done.dose_refusal
    assert done.scores["unshielded"].air_kerma.median < 0.1
    assert done.scores["unshielded"].hp10.median < 0.12
    assert done.scores["in_beam"].air_kerma.median < 0.15
    assert done.scores["unshielded"].within_two_errors > 0.85


def test_the_package_agrees_with_the_simulator_within_its_errors(trained):
    rf, (done, scene) = native(), trained
    model, random = rf.Model(done.package), np.random.default_rng(1)
    line = rf.Spectrum([1.0], first_edge_ev=60000, bin_width_ev=1000)
    free = random.uniform([-0.9, -0.9, 0.15], [-0.3, 0.9, 0.9], (20, 3))
    points, errors, within = [*free, [0.58, 0, 0.2], [0.62, 0, 0.2]], [], []
    for lao, cranial, shift in (-15, 10, 0.08), (10, -5, -0.08):
        angles = {"lao_deg": lao, "cranial_deg": cranial, "translation_m": (shift, 0, 0)}
        exposure = rf.Exposure(rf.Beam(distance_m=0.7, cone_deg=6, spectrum=line, **angles), 1)
        ours = model.predict_dose([exposure], points).air_kerma_gy
        true = rf.simulate_dose(scene, [exposure], free, threads=1).air_kerma_gy
        assert ours.value[-1] < 0.2 * ours.value[-2]  # 2 cm to each side of the screen
        off = abs(ours.value[:-2] - true.value)
        errors += list(off / true.value)
        within += list(off < 2 * np.hypot(ours.error[:-2], true.error))
    assert np.median(errors) < 0.07 and np.mean(within) >= 0.8


def test_a_definitions_c_arm_is_bounded_by_its_ranges_and_its_roll(trained, tmp_path):
    (tmp_path / "line.csv").write_text("energy_keV,photons\n59.5,0\n60.5,1\n61.5,0\n")
    predict = "predict", trained[0].package, "--spectrum", tmp_path / "line.csv", "--cone", 6
    predict += "--set", "translation_x=0", "--grid", 2, "-o", tmp_path / "out.npy"
    run(*predict, "--lao", 20, "--cranial", -15)
    assert "LAO angle of 21" in refusal(*predict, "--lao", 21)
    assert "only a gantry's" in refusal(*predict, "--direction", "-0.3,0.2,-0.9")


def test_the_package_has_the_definitions_inputs_and_no_path(brief):
    package = package_in(brief / "logs")
    assert [i["name"] for i in run_json("info", package)["scene_inputs"]] == ["screen_shift_x"]
    assert b"private_folder" not in package.read_bytes()


def test_a_moved_solid_makes_another_scene(brief):
    (brief / "points.csv").write_text("x_m,y_m,z_m\n-0.5,0,0.3\n")
    dose = "dose", "--model", package_in(brief / "logs"), "--scene", brief / "small.yaml"
    beam = "--lao", 0, "--distance", 0.7, "--cone", 6, "--kvp", 80, "--filter", "Al:3"
    message = refusal(*dose, *beam, "--dap", "1Gycm2", "--points", brief / "points.csv", "--check")
    assert "are not those of the scene" in message
    unnamed = *dose[:3], *beam, "--dap", "1Gycm2", "--points", brief / "points.csv", "--check"
    assert "give --scene" in refusal(*unnamed, status=2)


def test_threads_change_no_bit(brief, tmp_path):
    run(*training(brief / "small.json", tmp_path, *FEW, threads=3))
    assert package_in(tmp_path).read_bytes() == package_in(brief / "logs").read_bytes()


def test_a_finished_run_resumes_to_its_package_and_is_never_replaced(brief, tmp_path):
    shutil.copytree(brief / "logs", tmp_path, dirs_exist_ok=True)
    again, package = training(brief / "small.json", tmp_path), package_in(tmp_path)
    assert "an earlier run" in refusal(*again)
    assert "has the seed 1 and 20000 photons" in refusal(*again, "--resume", "--photons", 3e4)
    assert "another scene" in refusal(*training(define(tmp_path), tmp_path, "--resume"))
    package.unlink()
    assert "only tested and packaged" in run(*again, "--resume").stderr
    assert package.read_bytes() == package_in(brief / "logs").read_bytes()
    package.with_name("last.safetensors").unlink()
    assert "no checkpoint" in refusal(*again, "--resume")


@NO_DOSE
def test_python_stops_with_a_true_message_and_resumes(tmp_path):
    rf, definition, reports = native(), define(tmp_path), []
    options = {"logs_path": tmp_path, "threads": 1}

    def stop_from(fraction):
        def stop(progress):
            time.sleep(0.1)  # so that the next step is reported
            if progress.fraction >= fraction:
                raise KeyboardInterrupt

        return stop

    with pytest.raises(KeyboardInterrupt, match="nothing to resume"):
        rf.train_scene(definition, **options, progress=stop_from(0))
    with pytest.raises(KeyboardInterrupt, match="with a checkpoint"):
        rf.train_scene(definition, **options, photons=3e4, seed=2, progress=stop_from(0.3))
    done = rf.train_scene(definition, **options, resume=True, progress=reports.append)
    assert (done.seed, done.steps, done.package) == (2, 12, package_in(tmp_path))
    assert any("resuming at 50 %" in report.note for report in reports)
    with pytest.raises(ValueError, match="photons"):
        rf.train_scene(definition, **options, photons=0)


def test_a_time_limit_ends_a_run_of_any_size(tmp_path):
    result = run(*training(define(tmp_path), tmp_path, "--photons", 1e12, "--max_time", 0.01))
    assert "1 steps on 256 set-ups" in result.stderr and package_in(tmp_path).exists()


@needs_mpi
@pytest.mark.skipif(BUILD.name == "sanitize", reason="slow under the sanitizers")
def test_two_ranks_take_over_a_stopped_run_and_learn(tmp_path, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    arguments = training(define(tmp_path), tmp_path, "--photons", 3e5, "--seed", 1)
    command = [BUILD / "rfnn", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as alone:
        alone.stderr.readline()
        time.sleep(0.2)
        alone.send_signal(signal.SIGINT)
        assert "stopped" in alone.stderr.read()
    table, notes = finish(launch(2, *arguments, "--resume"))
    assert "120 steps" in notes and table.count("package:") == 1
    scores = run_json("info", package_in(tmp_path))["metrics"]
    assert scores["test_unshielded_air_kerma_median"] < 0.15


def boxes(count, material, z):
    box = "  s{0}: {{shape: box, size: [0.01, 0.01, 0.01], shift: [-0.9, 0, {1}], material: {2}}}\n"
    return "".join(box.format(i, z, material) for i in range(count))


@pytest.mark.parametrize(
    ("scene", "beams", "message"),
    [
        (
            SCENE + "  lid: {shape: box, size: [1, 1, 0.001], shift: [0, 0, 0.4], material: G4_Pb}",
            {},
            'most often because the beam passes through the shield "lid"',
        ),
        (SCENE + boxes(254, "G4_PLEXIGLASS", 0), {}, "at most 64 solids"),
        (SCENE + boxes(16, "G4_Pb", 0), {}, "at most 16 shields"),
        (SCENE, {"lao": {"values": [-30, 30]}}, 'give "lao" a "range"'),
        (SCENE, {"energy": {"value": 200000}}, "150 keV"),
        (
            SCENE,
            {"source_shape": {"value": "ellipsoid"}, "source_opening_angle": {"value": [8, 6]}},
            "all rectangles or all cones",
        ),
    ],
    ids=["collisions", "bodies", "plates", "views", "energy", "shape"],
)
def test_what_cannot_be_learnt_is_refused_before_a_folder_is_made(scene, beams, message, tmp_path):
    assert message in refusal(*training(define(tmp_path, scene, BEAMS | beams), tmp_path / "logs"))
    assert not (tmp_path / "logs").exists()


def test_a_mesh_is_learnt_for_a_c_arm(tmp_path):
    corners = "v .15 0 0\nv -.15 0 0\nv 0 .3 0\nv 0 -.3 0\nv 0 0 .1\nv 0 0 -.1\n"
    faces = "f 1 3 5\nf 3 2 5\nf 2 4 5\nf 4 1 5\nf 3 1 6\nf 2 3 6\nf 4 2 6\nf 1 4 6\n"
    (tmp_path / "small.obj").write_text("o body\n" + corners + faces)
    (tmp_path / "small.desc").write_text('{"body": {"MaterialName": "G4_WATER", "Patient": true}}')
    run(*training(tmp_path / "small.obj", tmp_path, *FEW))
    info = run_json("info", package_in(tmp_path))
    assert (
        info["scene"] == "small.obj" and info["metrics"]["test_unshielded_air_kerma_median"] < 0.4
    )
    assert tmp_path.name.encode() not in package_in(tmp_path).read_bytes()


@pytest.mark.parametrize("kvp", [50, 125])
@pytest.mark.parametrize("filters", ["Al:2.5", "Al:5,Cu:1"])
def test_the_lab_takes_the_corners_of_a_c_arms_tubes(kvp, filters, tmp_path):
    beam = "--lao", 0, "--distance", 0.81, "--rectangle", "0.05,0.28", "--kvp", kvp
    run("predict", "lab", *beam, "--filter", filters, "--grid", 2, "-o", tmp_path / "out.npy")


def test_options_for_datasets_are_refused(tmp_path):
    assert "--scene takes no" in refusal(*training("lab", tmp_path, "--preset", "tiny"), status=2)


@slow
def test_cuda_takes_the_cpus_steps(tmp_path, monkeypatch):
    emulator = BUILD / "tests" / "cuda" / "emulator"
    if not emulator.exists():
        pytest.skip("the build lacks CUDA's headers")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(emulator))
    medians = {}
    for backend in "cpu", "cuda":
        options = "--photons", 1e4, "--seed", 1, "--backend", backend
        assert (
            f"; {backend} ("
            in run(*training(define(tmp_path), tmp_path / backend, *options)).stderr
        )
        scores = run_json("info", package_in(tmp_path / backend))["metrics"]
        medians[backend] = scores["test_unshielded_air_kerma_median"]
    assert medians["cuda"] == pytest.approx(medians["cpu"], rel=0.05)
