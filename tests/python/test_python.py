"""Fields, predictions, training, scoring and simulation from Python, against the command line."""

import dataclasses
import json
import signal
import threading

import numpy as np
import pytest
from helpers import ROOT, need_package, run, run_json
from radfiled3d.store import FieldStore

need_package()

import radfield3dnn as rf  # noqa: E402


def test_a_field_is_read_back_here_and_by_radfiled3d(tmp_path):
    random = np.random.default_rng(1)
    flux, spectrum = random.random((2, 3, 4), np.float32), random.random((2, 3, 4, 5), np.float32)
    beam = rf.Beam((0, 0, -1), 0.75, rf.Spectrum([0, 1, 3]), rectangle_m=(0.25, 0.125))
    layers = {"flux": rf.Layer(flux, "1/primary"), "spectrum": rf.Layer(spectrum, "eV", 2000)}
    path = tmp_path / "a.rf3"
    rf.write_field(path, rf.Field((0.5, 0.25, 0.125), {"c": layers}, beam, 7, {"geometry": "box"}))
    field = rf.read_field(path)
    np.testing.assert_array_equal(field["c", "spectrum"], spectrum)
    np.testing.assert_array_equal(field["c", "flux"], flux)
    assert (field.voxel_m, field.primaries, field.texts["geometry"]) == (
        (0.5, 0.25, 0.125),
        7,
        "box",
    )
    assert (field.beam.distance_m, field.beam.rectangle_m) == (0.75, (0.25, 0.125))
    assert field.channels["c"]["spectrum"].bin_width_ev == 2000
    channel = FieldStore.load(str(path)).get_channel("c")
    assert (channel.get_layer_as_ndarray("flux").squeeze() == flux).all()


@pytest.mark.parametrize(
    "layer", [rf.Layer(np.ones((3, 2, 2))), rf.Layer(np.ones((2, 2, 2, 4))), rf.Layer(np.ones(8))]
)
def test_a_misshapen_layer_is_refused(tmp_path, layer):
    field = rf.Field((1, 1, 1), {"c": {"a": rf.Layer(np.ones((2, 2, 2))), "b": layer}})
    with pytest.raises(ValueError, match="c/b"):
        rf.write_field(tmp_path / "a.rf3", field)
    assert not list(tmp_path.iterdir())


def test_a_prediction_is_that_of_the_command(beamnet, solid_dataset, tmp_path):
    like, model = solid_dataset / "fields" / "0003.rf3", rf.Model(beamnet)
    run("predict", beamnet, "--like", like, "-o", tmp_path / "a.rf3")
    expected, beam = rf.read_field(tmp_path / "a.rf3"), rf.read_field(like).beam
    for name, values in model.predict(beam, 10).items():
        np.testing.assert_allclose(values, expected["prediction", name], rtol=1e-5)
    point = [0.4 * edge for edge in model.box_m]
    (tmp_path / "points.csv").write_text("x_m,y_m,z_m\n" + ",".join(map(str, point)))
    table = run(
        "predict", beamnet, "--like", like, "--dap", "2Gycm2", "--points", tmp_path / "points.csv"
    )
    header, row = (line.split(",") for line in table.stdout.splitlines())
    (gray,) = [float(v) for name, v in zip(header, row, strict=True) if "kerma" in name]
    dose = model.predict_points(beam, [point], "air_kerma", dap_gy_cm2=2)
    assert dose["air_kerma"][0] == pytest.approx(gray, rel=1e-3)
    assert np.isnan(model.predict(beam, (9, 10, 11), "air_kerma")["air_kerma"]).any()

    far = dataclasses.replace(beam, distance_m=9)
    with pytest.raises(rf.DomainError, match="source distance"):
        model.predict(far, 4)
    assert rf.Model(beamnet, extrapolate=True).predict(far, 4)["flux"].shape == (4, 4, 4)
    with pytest.raises(ValueError, match="ask for a dose"):
        model.predict(beam, 4, dap_gy_cm2=2)


def test_scores_are_those_of_the_command(package, dataset):
    seen = []
    scores = rf.evaluate(package, dataset, progress=lambda *counts: seen.append(counts))
    assert seen[-1] == (16, 16) and len(scores.fields) == 16 and 0 < len(scores.seen) < 16
    assert rf.evaluate(rf.Model(package), rf.Dataset(dataset)).fields.keys() == scores.fields.keys()
    expected = json.dumps(run_json("evaluate", package, dataset))
    assert f"{scores.means[scores.monitor]:.7f}"[:6] in expected


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("how", [KeyboardInterrupt, ZeroDivisionError])
def test_a_stopped_training_resumes_to_the_commands_package(
    how, make_config, dataset, package, tmp_path
):
    options = {"dataset_path": dataset, "logs_path": tmp_path, "seed": 3}
    config, reports = make_config(10), []

    def stop(progress):
        assert threading.current_thread() is threading.main_thread()
        if progress.validated and progress.epoch == 2:
            signal.raise_signal(signal.SIGINT) if how is KeyboardInterrupt else 1 / 0

    with pytest.raises(how, match="with a checkpoint"):
        rf.train(config, **options, progress=stop)
    done = rf.train(config, **options, resume=True, progress=reports.append)
    assert [p.epoch for p in reports if p.validated] == list(range(3, 11))
    assert any("PBRFNet with" in p.note for p in reports)
    assert done.package.read_bytes() == package.read_bytes()
    assert done.folder == reports[-1].folder and done.test.means[done.test.monitor] > 0
    with pytest.raises(RuntimeError, match="an earlier run"):
        rf.train(config, **options)


def test_a_dataset_is_that_of_the_command(tmp_path):
    definition, reports = ROOT / "examples" / "torso.json", []
    run(
        "simulate",
        definition,
        "-o",
        tmp_path / "a",
        "--fields",
        2,
        "--particles",
        2000,
        "--seed",
        5,
    )
    rf.simulate_dataset(
        definition, tmp_path / "b", fields=2, particles=2000, seed=5, progress=reports.append
    )
    a, b = (rf.read_field(tmp_path / name / "fields" / "0001.rf3") for name in "ab")
    np.testing.assert_array_equal(a["scatter_field", "flux"], b["scatter_field", "flux"])
    assert reports[-1].fields_done == 2


def test_a_simulated_beam_runs_along_its_axis():
    beam = rf.Beam((1, 0, 0), 0.8, rf.Spectrum.from_tube(80, "Al:3"), cone_deg=1)
    direct = rf.simulate_field("torso", beam, (9, 7, 5), (0.1, 0.1, 0.1), 5000)[
        "direct_beam", "flux"
    ]
    assert direct[0, 3, 2] == pytest.approx(1, abs=0.05) and direct[8, 3, 2] < 0.1
    assert direct[:, :3].max() < 0.01
    np.testing.assert_allclose(rf.c_arm_direction(0), (0, 0, -1), atol=1e-7)
