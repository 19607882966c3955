"""From a definition to gray: simulate, train with the defaults, predict."""

import csv
import io
import itertools
import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, SHARED, need_package, needs_shared, refusal, run, run_json
from radfiled3d.store import FieldStore

BEAM = ["--lao", 10, "--distance", 0.7, "--rectangle", "0.2,0.15", "--translation", "0,0,0"]
TUBE = ["--kvp", 90, "--filter", "Al:3"]
# Air's mass energy-absorption coefficient, NIST SRD 126: keV, cm^2/g.
AIR = np.array([(2, 526.2), (10, 4.742), (15, 1.334), (20, 0.5389), (30, 0.1537), (40, 0.06833),
                (50, 0.04098), (60, 0.03041), (80, 0.02407), (100, 0.02325),
                (150, 0.02496)])  # fmt: skip


def gray_cm2(kev):
    return kev * np.exp(np.interp(np.log(kev), *np.log(AIR).T)) * 1.602177e-13


def definition(folder, shape="rectangle", opening=((0.1, 0.1), (0.25, 0.25)), **more):
    parameters = [
        {"name": "tube_voltage_kv", "range": [70.0, 110.0]},
        {"name": "filter_Al_mm", "value": 3},
        {"name": "source_angle_phi", "range": [-40.0, 40.0]},
        {"name": "source_distance", "range": [0.6, 0.8]},
        {"name": "source_shape", "value": shape},
        {"name": "source_opening_angle", "range": opening},
    ]
    meta = {"GeometryFile": "torso", "nSamples": 24, "Particles": 100000, "WorldDim": [1, 1, 1]}
    tree = {
        "Metaparameters": meta | {"VoxelSize": 0.1} | more,
        "Parameters": parameters,
        "GeometryTransformations": {"patient": {"Translation": {"X": [-0.15, 0.15]}}},
    }
    path = folder / "definition.json"
    path.write_text(json.dumps(tree))
    return path


def simulate_and_train(folder, steps, preset="small", **definition_keys):
    run("simulate", definition(folder, **definition_keys), "-o", folder / "data")
    (folder / "short.yaml").write_text(f"training: {{steps: {steps}, epochs: 2}}")
    paths = ["--dataset_path", folder / "data", "--logs_path", folder, "-o", folder / "model.rf3m"]
    run("train", folder / "short.yaml", *paths, "--preset", preset, "--seed", 1)
    return folder / "model.rf3m"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return simulate_and_train(tmp_path_factory.mktemp("moving"), 600)


def at_points(model, folder, rows, *options):
    (folder / "points.csv").write_text("name,x,y,z\n" + rows)
    output = run("predict", model, "--points", folder / "points.csv", *options).stdout
    return list(csv.DictReader(io.StringIO(output)))


def test_the_model_takes_what_varies(model):
    info = run_json("info", model)
    assert list(info["inputs"]) == ["direction", "distance", "spectrum", "opening", "translation"]
    assert info["fluence"] == "learnt from track lengths" and info["knows_solids"]


def test_gray_agrees_with_a_long_simulation(model, tmp_path):
    like, long, out = model.parent / "data/fields/0000.rf3", tmp_path / "a.rf3", tmp_path / "a.npy"
    scene = ["--geometry", "torso", "--particles", "1e6"]
    run("simulate", "--like", like, *scene, *BEAM, "--cranial", 0, *TUBE, "-o", long)
    run("predict", model, "--like", long, "--dap", "300 cGy cm2", "-o", out)

    tube = FieldStore.load_metadata(str(long)).simulation.tube.spectrum[1:, 1]
    primaries = 3 / np.average(gray_cm2(np.arange(1.0, 150)), weights=tube)
    field, weights = FieldStore.load(str(long)), gray_cm2((np.arange(32) + 0.5) * 150 / 32)
    truth = primaries * sum(
        channel.get_layer_as_ndarray("fluence")[..., 0]
        * (channel.get_layer_as_ndarray("spectrum") @ weights)
        for channel in map(field.get_channel, ["direct_beam", "scatter_field"])
    )
    ratio = np.load(out) / truth
    assert np.nanmedian(ratio) == pytest.approx(1, abs=0.05)
    assert np.nanmedian(abs(ratio - 1)) < 0.1


def test_the_beam_has_its_full_dose_up_to_a_sharp_edge(model, tmp_path):
    """It is a third of a voxel wide at the first point. The last two are 2 cm from its edge."""
    places = "0,0,0.48\n0,0,0.3\n0.02,0,0.3\n0.06,0,0.3\n"
    (tmp_path / "points.csv").write_text("x,y,z\n" + places)
    beam = ["--lao", 0, "--distance", 0.6, "--rectangle", "0.16,0.12", *BEAM[-2:], *TUBE]
    check = ["--model", model, "--check", "--scene", "torso", "--points", tmp_path / "points.csv"]
    *within, beside = run_json("dose", *beam, "--dap", "1Gycm2", *check)["points"]
    for point in within:
        assert point["model_over_simulated"] == pytest.approx(1, abs=0.05)
    assert beside["model_over_simulated"] == pytest.approx(1, abs=0.3)
    assert beside["air_kerma_gy"] < 0.05 * within[-1]["air_kerma_gy"]


def test_scores_see_a_fault_in_the_fluence_alone(model, tmp_path):
    need_package()
    import radfield3dnn as rfnn

    shutil.copytree(model.parent / "data", tmp_path / "data")
    for path in (tmp_path / "data" / "fields").iterdir():
        field = rfnn.read_field(path)
        field["scatter_field", "fluence"][...] *= 1.25
        rfnn.write_field(path, field)
    right, wrong = (run_json("evaluate", model, f / "data") for f in (model.parent, tmp_path))
    key = "airkerma_accuracy_scatter"
    assert wrong["metrics"][key] == right["metrics"][key]
    assert (
        right["metrics"]["dose_accuracy_scatter"]
        > 0.94
        > 0.91
        > wrong["metrics"]["dose_accuracy_scatter"]
    )


def test_the_network_runs_once_for_flux_and_dose(model):
    """The package has it in two graphs."""
    assert run_json("bench", model, "--grid", 2, "--runs", 1)["multiply_adds_per_voxel"] < 2000


def test_dose_is_not_available_inside_a_patient_who_moves(model, tmp_path):
    for shift, expected in [(-0.12, [False, True]), (0.12, [True, False])]:
        beam = [*BEAM[:-1], f"{shift},0,0", *TUBE, "--dap", "1Gycm2"]
        rows = at_points(model, tmp_path, "a,-0.2,0,0\nb,0.2,0,0\n", *beam)
        assert [row["air_kerma [Gy]"] != "n/a" for row in rows] == expected


def test_a_procedure_is_the_sum_of_its_exposures(model, tmp_path):
    points = "=evil(),0.4,0.1,0.3\n"
    (tmp_path / "beams.csv").write_text(
        "LAO;Cranial;kVp;DAP [cGy cm2]\n10;0;90;150\n-20;0;75,5;50\n"
    )
    listed = ["--beams", tmp_path / "beams.csv", *BEAM[2:], *TUBE[2:]]
    (total,) = at_points(model, tmp_path, points, *listed)
    singles = [
        at_points(model, tmp_path, points, "--lao", lao, "--kvp", kvp, "--dap", dap, *listed[2:])[0]
        for lao, kvp, dap in [(10, 90, "1.5Gycm2"), (-20, 75.5, "50uGym2")]
    ]
    for key in ("air_kerma [Gy]", "ambient_dose [Sv]"):
        assert float(total[key]) == pytest.approx(sum(float(s[key]) for s in singles), rel=1e-4)
    assert 1.2 < float(total["ambient_dose [Sv]"]) / float(total["air_kerma [Gy]"]) < 1.7
    assert total["name"] == "'=evil()"

    run("predict", model, *listed, "--grid", 5, "-o", tmp_path / "sum.npy")
    (corner,) = at_points(model, tmp_path, "p,0.4,-0.2,0\n", *listed)
    kerma = np.load(tmp_path / "sum.npy")[4, 1, 2]
    assert kerma == pytest.approx(float(corner["air_kerma [Gy]"]), rel=1e-3)

    (tmp_path / "beams.csv").write_text("lao,cranial,kvp,dap_Gycm2\n10,0,90,1\n170,0,90,1\n")
    message = refusal("predict", model, *listed, "-o", tmp_path / "sum.vti")
    assert "beams.csv: line 3: the direction" in message
    assert not (tmp_path / "sum.vti").exists()


def test_a_rows_filter_adds_to_the_other_elements_of_the_option(model, tmp_path):
    beam = [*BEAM, "--kvp", 80]
    (tmp_path / "beams.csv").write_text("cu_mm,dap_Gycm2\n0.02,1\n")
    listed = ["--beams", tmp_path / "beams.csv", "--filter", "cu:0.9, Al:3"]
    single = ["--dap", "1Gycm2", "--filter", "Al:3,Cu:0.02"]
    a, b = (at_points(model, tmp_path, "p,0.4,0,0\n", *beam, *more) for more in (listed, single))
    assert a == b


def test_a_wall_does_not_move_with_the_patient(tmp_path):
    def box(name, first, low, high):
        corners = itertools.product(*zip(low, high, strict=True))
        faces = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
        lines = [f"v {x} {y} {z}" for x, y, z in corners]
        lines += ["f " + " ".join(str(first + corner) for corner in face) for face in faces]
        return "\n".join([f"o {name}", *lines, ""])

    patient = box("patient", 1, [-0.1, -0.2, -0.1], [0.1, 0.2, 0.1])
    (tmp_path / "scene.obj").write_text(
        patient + box("wall", 9, [-0.5, 0.3, -0.3], [0.2, 0.5, 0.3])
    )
    water = {"MaterialName": "G4_WATER"}
    solids = {"patient": water | {"Patient": True}, "wall": water}
    (tmp_path / "scene.desc").write_text(json.dumps(solids))
    model = simulate_and_train(tmp_path, 20, "room", GeometryFile="scene.obj", Particles=5000)
    beam = [*BEAM[:-1], "0.12,0,0", *TUBE, "--dap", "1Gycm2", "--insist"]
    rows = at_points(model, tmp_path, "wall,0.15,0.4,0\nair,0.38,0.45,0\nbody,0.18,0,0\n", *beam)
    assert [row["air_kerma [Gy]"] == "n/a" for row in rows] == [True, False, True]


def test_dose_does_not_depend_on_the_grid_and_points_lie_on_it(model, tmp_path):
    beam = [*BEAM, *TUBE, "--dap", "1Gycm2"]
    for n in (5, 15):
        run("predict", model, *beam, "--grid", n, "-o", tmp_path / f"{n}.npy")
    coarse, fine = (np.load(tmp_path / f"{n}.npy") for n in (5, 15))
    np.testing.assert_allclose(coarse, fine[1::3, 1::3, 1::3], rtol=1e-3)
    (row,) = at_points(model, tmp_path, "p,0.4,-0.2,0\n", *beam)
    assert float(row["air_kerma [Gy]"]) == pytest.approx(coarse[4, 1, 2], rel=1e-3)


def test_bad_dose_input(model, tmp_path):
    start = ["predict", model, *BEAM, "-o", tmp_path / "a.vti"]
    assert "unit" in refusal(*start, *TUBE, "--dap", "2.5", status=2)
    assert "--filter" in refusal(*start, "--kvp", 90, status=2)
    assert "twice" in refusal(*start, *TUBE, "--filter", "Cu:0.1", status=2)
    far = [*BEAM[4:], "--lao", 0, "--distance", 1e20, *TUBE, "--dap", "1Gycm2", "--extrapolate"]
    assert "not finite" in refusal("predict", model, *far, "-o", tmp_path / "a.vti")
    (tmp_path / "far.csv").write_text("x,y,z\n0.3,0,0\n40,0,0\n")
    message = refusal("predict", model, *BEAM, *TUBE, "--points", tmp_path / "far.csv")
    assert "far.csv: line 3" in message and "outside the model's box" in message


def test_joined_fields_of_ellipsoid_beams_train_too(tmp_path):
    opening = ((8.0, 8.0), (20.0, 20.0))
    model = simulate_and_train(tmp_path, 300, shape="ellipsoid", opening=opening, JoinChannels=True)
    scores = run_json("evaluate", model, tmp_path / "data")
    assert scores["metrics"]["airkerma_accuracy_scatter"] is None
    assert scores["unseen_metrics"]["top90_airkerma_accuracy"] > 0.8
    assert len(scores["worst_fields"]) == 3


def test_coarse_energy_bins_give_no_gray(tmp_path):
    model = simulate_and_train(tmp_path, 5, BinCount=4, Particles=2000)
    dose = ["predict", model, *BEAM, *TUBE, "--dap", "1Gycm2", "-o", tmp_path / "a.vti"]
    assert "too coarse for a dose" in refusal(*dose)


def test_shards_and_threads_make_the_same_fields(tmp_path):
    start = ["simulate", ROOT / "examples/torso.json", "--fields", 3, "--particles", 2000, "-o"]
    run(*start, tmp_path / "whole", "--threads", 1)
    for shard in ("1/2", "0/2"):
        run(*start, tmp_path / "parts", "--shard", shard, "--threads", 2)
    whole, parts = (sorted((tmp_path / name).rglob("*.rf3")) for name in ("whole", "parts"))
    assert len(whole) == 3 and [p.read_bytes() for p in whole] == [p.read_bytes() for p in parts]
    assert "0 to 1" in refusal(*start, tmp_path / "parts", "--shard", "2/2", status=2)


@needs_shared
def test_a_relative_package_gives_no_gray(tmp_path):
    published = SHARED / "reference" / "published" / "PBRF.rf3m"
    beam = ["--lao", 0, "--distance", 0.6, *TUBE, "--grid", 4, "-o", tmp_path / "a.vti"]
    assert "relative" in refusal("predict", published, *beam, "--dap", "1Gycm2")
    kerma = ["predict", published, *beam, "--quantities", "air_kerma"]
    assert "cannot undo the normalizer" in refusal(*kerma)
    assert "[relative]" in run(*kerma, "--insist").stderr
