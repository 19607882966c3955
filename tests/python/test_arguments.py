"""What Python's calls take and raise: many beams, spectra, dicts, pickles and errors."""

import dataclasses
import json
import pickle
import re
import shutil

import numpy as np
import pytest
import yaml
from conftest import SMALL_PBRFNET
from helpers import ROOT, need_package, run_json

need_package()

import radfield3dnn as rf  # noqa: E402
from radfield3dnn._flags import in_python_terms  # noqa: E402

POINTS_M = [[1, -1, 0], [-1.5, 0.5, -0.4], [0.5, 2, 0.3]]


@pytest.fixture(scope="module")
def lab():
    return rf.Model("lab", threads=1)


@pytest.fixture(scope="module")
def beam():
    tube = rf.Spectrum.from_tube(85, "Al:3,Cu:0.1")
    return rf.Beam(lao_deg=30, distance_m=0.765, rectangle_m=(0.15, 0.15), spectrum=tube)


def kerma(model, beam):
    return model.predict_points(beam, POINTS_M, "air_kerma")["air_kerma"]


def test_many_beams_are_each_beam(lab, beam):
    soft = dataclasses.replace(beam, spectrum=rf.Spectrum.from_tube(70, "Al:3"))
    beams, daps = [beam, soft, beam.with_inputs(screen_turn=80, lao=-10)], np.array([1, 2, 3])
    names = "spectrum", "air_kerma", "error"
    for predict, where in (lab.predict, (4, 3, 2)), (lab.predict_points, POINTS_M):
        together = predict(iter(beams), where, names, dap_gy_cm2=daps)
        for row, (one, dap) in enumerate(zip(beams, daps, strict=True)):
            for name, array in predict(one, where, names, dap_gy_cm2=dap).items():
                np.testing.assert_array_equal(together[name][row], array)
    assert lab.predict(beams, (4, 3, 2))["spectrum"].shape == (3, 4, 3, 2, lab.bins)
    assert kerma(lab, []).shape == (0, 3)
    with pytest.raises(rf.DomainError, match="exposure 1: an LAO angle"):
        kerma(lab, [beam, beam.with_inputs(lao=175)])
    with pytest.raises(rf.SettingsError, match="one number or 3"):
        lab.predict(beams, 2, "air_kerma", dap_gy_cm2=[1, 2])


def test_a_beam_is_the_same_in_any_form(lab, beam):
    steep = dataclasses.replace(beam, cranial_deg=12)
    forms = [
        beam.with_inputs(cranial=12),
        dataclasses.replace(beam, inputs={"cranial": 12}),
        dataclasses.replace(beam, lao_deg=None).with_inputs(cranial=12, LAO=30),
        dataclasses.replace(steep, rectangle_m=np.full((1, 2), 0.15), lao_deg=np.float32(30)),
        dataclasses.replace(steep, distance_m=None, inputs={"distance": np.float64(0.765)}),
    ]
    np.testing.assert_allclose(kerma(lab, forms), [kerma(lab, steep)] * 5, rtol=1e-4)
    assert forms[0].cranial_deg == 12


@pytest.mark.parametrize(
    "change, kind, words",
    [
        ({"rectangle_m": 0.1}, rf.SettingsError, "rectangle_m takes 2 values, not 1"),
        ({"distance_m": "far"}, rf.SettingsError, "distance_m takes numbers"),
        ({"cone_deg": 5}, rf.SettingsError, "one shape"),
        ({"direction": (0, 0, -1)}, rf.SettingsError, "set direction and roll_deg to None"),
        ({"spectrum": [1, 2]}, TypeError, "Spectrum.from_arrays"),
        ({"inputs": {1: 2}}, TypeError, "inputs maps names to numbers"),
        ({"inputs": {f"x{i}": 0 for i in range(65)}}, rf.SettingsError, "at most 64"),
        ({"inputs": {"screen": 1}}, rf.SettingsError, "no input .screen.*screen_x"),
        ({"inputs": {"roll": 45}}, rf.UnsupportedError, "as lao_deg and cranial_deg"),
    ],
)
def test_a_wrong_beam_is_refused_by_its_argument(lab, beam, change, kind, words):
    with pytest.raises(kind, match=words):
        kerma(lab, dataclasses.replace(beam, **change))


def test_the_domain_is_that_of_the_command_and_of_the_refusals(lab, beam):
    ranges = lab.domain.ranges
    for stated in run_json("info", "lab")["scene_inputs"]:
        assert ranges[stated["name"]] == pytest.approx((stated["min"], stated["max"]))
    low, high = ranges["patient_kg"]
    weights = [beam.with_inputs(patient_kg=kg) for kg in (low - 1, low, 80, high + 1)]
    assert lab.covers(weights).tolist() == [False, True, True, False] and lab.covers(beam) is True
    with pytest.raises(rf.Error, match="a cranial angle"):
        lab.check_beam(beam.with_inputs(cranial=ranges["cranial"][1] + 1))
    low, high = lab.domain.mean_energy_ev
    assert low < beam.spectrum.mean_energy_ev < high and lab.domain.shape == "rectangle"


def test_a_spectrum_from_arrays_is_that_from_their_file(tmp_path):
    centres_kev, photons = np.array([20, 30, 35, 40, 60]), np.array([1, 4, 6, 3, 1])
    for per_energy, title in (False, "photons per bin"), (True, "photons per keV"):
        rows = "".join(f"{e},{n}\n" for e, n in zip(centres_kev, photons, strict=True))
        (tmp_path / "a.csv").write_text(f"keV,{title}\n{rows}")
        made = rf.Spectrum.from_arrays(1e3 * centres_kev, photons, per_energy=per_energy)
        np.testing.assert_array_equal(
            made.photons, rf.Spectrum.from_file(tmp_path / "a.csv").photons
        )
    mean_ev = rf.Spectrum.from_arrays(1e3 * centres_kev, photons).mean_energy_ev
    assert mean_ev == pytest.approx(1e3 * np.average(centres_kev, weights=photons), rel=1e-4)
    edged = rf.Spectrum.from_arrays([10e3, 20e3, 60e3], [1, 1], per_energy=True)
    assert edged.mean_energy_ev == pytest.approx(35e3, rel=1e-4)
    assert rf.Spectrum.from_arrays(59.5e3, 1).mean_energy_ev == 59.5e3

    (tmp_path / "b.txt").write_text("20 1 0\n30 1 0\n40 1 5\n")
    with pytest.raises(rf.FormatError, match="photon_column=N"):
        rf.Spectrum.from_file(tmp_path / "b.txt")
    third = rf.Spectrum.from_file(tmp_path / "b.txt", energy_unit="keV", photon_column=3)
    assert third.energies_ev.tolist() == [20e3, 30e3, 40e3] and third.mean_energy_ev == 40e3


@pytest.mark.parametrize(
    "energies, photons, words",
    [
        ([20, 30], [1, 1], "give them in eV"),
        ([3e4, 2e4], [1, 1], "must rise"),
        ([2e4, np.nan], [1, 1], "must rise"),
        ([2e4, 3e4], [1, -1], "not negative"),
        ([2e4, 3e4], [0, 0], "add up to 0"),
        ([2e4], [1, 1], "as many energies or one more"),
        ([], [], "not 0"),
    ],
)
def test_wrong_arrays_make_no_spectrum(energies, photons, words):
    with pytest.raises(ValueError, match=words):
        rf.Spectrum.from_arrays(energies, photons)


def test_a_scene_and_a_definition_as_dicts_are_their_files(beam, tmp_path):
    scene = rf.read_config("room")
    assert scene == yaml.safe_load((ROOT / "scenes" / "room.yaml").read_text())
    where = beam, (4, 4, 4), [0.5] * 3, 500
    a, b = (rf.simulate_field(given, *where, threads=1) for given in (scene, "room"))
    np.testing.assert_array_equal(a["scatter_field", "flux"], b["scatter_field", "flux"])
    scene["inputs"]["spare"] = {"range": np.array([0, 2]), "default": np.float32(1)}
    assert rf.read_scene_inputs(scene)[-1].max == 2
    with pytest.raises(rf.SettingsError, match="^scene: .*solidz"):
        rf.read_staff({**scene, "solidz": {}})
    with pytest.raises(rf.SettingsError, match="^scene: .*not set"):
        rf.read_staff({"solids": {1}})

    definition, small = rf.read_config(ROOT / "examples" / "torso.json"), {"particles": 300}
    definition["Metaparameters"]["VoxelSize"] = 0.125
    rf.simulate_dataset(definition, tmp_path, fields=1, threads=1, **small)
    assert json.loads((tmp_path / "definition.json").read_text()) == definition
    rf.simulate_dataset(tmp_path / "definition.json", tmp_path, fields=2, threads=1, **small)
    assert len(rf.Dataset(tmp_path)) == 2


def test_a_config_as_a_dict_trains_the_commands_package(dataset, package, tmp_path):
    training = {"model_config": SMALL_PBRFNET, "epochs": 10, "batch_size": 1}
    config = {"training": training, "dataset": {"path": dataset}}
    assert rf.train(config, logs_path=tmp_path, seed=3).package.read_bytes() == package.read_bytes()
    with pytest.raises(rf.SettingsError, match="with resume=True, or choose another logs_path$"):
        rf.train(config, logs_path=tmp_path)
    with pytest.raises(rf.SettingsError, match="^config: .*leave out preset"):
        rf.train(config, logs_path=tmp_path, preset="tiny")
    training["model_config"] = {"model_name": "BeamNet", "parameters": {"efort": 1}}
    with pytest.raises(rf.SettingsError, match="training.model_config: .*efort"):
        rf.train(config, logs_path=tmp_path)


def test_pickles_need_no_files(lab, beam, package, dataset, tmp_path):
    def copy(value):
        return pickle.loads(pickle.dumps(value))

    model = rf.Model(shutil.copy(package, tmp_path), extrapolate=True, threads=1)
    (tmp_path / package.name).unlink()
    far = copy(dataclasses.replace(rf.Dataset(dataset).beams[0], distance_m=9))
    np.testing.assert_array_equal(
        copy(model).predict(far, 3)["flux"], model.predict(far, 3)["flux"]
    )
    dose = copy(lab).predict_dose(copy(rf.Exposure(beam, 1)), POINTS_M)
    np.testing.assert_array_equal(copy(dose).air_kerma_gy, dose.air_kerma_gy)
    assert copy(dose).points == dose.points and copy(lab.domain).ranges == lab.domain.ranges
    with pytest.raises(rf.FileError, match="missing.rf3m") as caught:
        rf.Model(tmp_path / "missing.rf3m")
    assert isinstance(copy(caught.value), OSError) and str(copy(caught.value)) == str(caught.value)


def test_no_message_that_reaches_python_names_a_flag():
    """Only the command converts packages; NVRTC has options, and the keys' help is the manual's."""
    sources = [
        path
        for path in (ROOT / "src").rglob("*.c")
        if not re.search("upstream/convert|device/|keys.c", path.as_posix())
    ]
    runs = [r for p in sources for r in re.findall(r'(?:"(?:\\.|[^"\\\n])*"\s*)+', p.read_text())]
    texts = [re.sub(r'"\s*"', "", run.strip())[1:-1].replace("%g", "1") for run in runs]
    flagged = [text for text in texts if re.search(r"--[a-z]", text)]
    assert len(flagged) > 40
    assert not [text for text in map(in_python_terms, flagged) if re.search(r"--[a-z]", text)]
    assert in_python_terms("a --seed.csv: give --set table_y=M, --filter Al:3 or --kvp.") == (
        'a --seed.csv: give inputs={"table_y": M}, filters="Al:3" or kvp.'
    )


def test_none_for_a_path_or_a_name_is_refused(lab, beam, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    readers = rf.Model, rf.read_config, rf.read_points, rf.read_field, rf.Spectrum.from_file
    for call in (*readers, rf.modules.mlp(2, 2).save, lambda path: rf.read_procedure([path])):
        with pytest.raises(TypeError, match="None was given"):
            call(None)
    assert not list(tmp_path.iterdir())
    with pytest.raises(rf.SettingsError, match='no dependence on "None"'):
        lab.dosimeters().differentiate(rf.Exposure(beam, 1), by=[None])
    case = rf.read_procedure(ROOT / "examples" / "procedure.csv", inputs={None: 1})
    with pytest.raises(rf.SettingsError, match='no input "None"'):
        rf.simulate_dose("room", case, POINTS_M, threads=1)


def test_a_point_needs_no_list_and_a_grid_has_sides(lab, beam):
    alone = lab.dosimeters(rf.Point(POINTS_M[0])).read(rf.Exposure(beam, 1))
    wanted = lab.predict_points(beam, POINTS_M[:1], "air_kerma", dap_gy_cm2=1)["air_kerma"]
    np.testing.assert_allclose(alone.air_kerma_gy.value, wanted, rtol=1e-5)
    with pytest.raises(rf.SettingsError, match="three whole numbers"):
        rf.Model("lab", threads=1).predict(beam, ())


def test_several_beams_are_not_written_as_one_volume(lab, beam, tmp_path):
    batch = lab.predict([beam, beam], (3, 4, 5), "air_kerma")
    with pytest.raises(rf.SettingsError, match=r"write one, as air_kerma\[0\]"):
        rf.write_vti(tmp_path / "room.vti", batch, lab.box_m)
    rf.write_vti(tmp_path / "room.vti", {"air_kerma": batch["air_kerma"][0]}, lab.box_m)
    rf.write_vti(tmp_path / "room.vti", lab.predict(beam, (3, 4, 5)), lab.box_m)


@pytest.mark.parametrize(
    ("name", "shape", "box_m"),
    [
        ("air_kerma", (4, 4, 4, 4), (1, 1, 1)),
        ("mine", (2, 4, 4, 4), (1, 2, 3)),
        ("mine", (2, 3, 4, 5), (0.3, 0.4, 0.5)),
    ],
)
def test_name_shape_or_box_show_several_beams_in_c_order(name, shape, box_m, tmp_path):
    path, values = tmp_path / "a.vti", np.ones(shape)
    with pytest.raises(rf.SettingsError, match=rf"write one, as {name}\[0\]"):
        rf.write_vti(path, {name: values}, box_m)
    assert not path.exists()
    rf.write_vti(path, {name: values, "sum": values.sum(axis=3)}, box_m)
    rf.write_vti(path, {"spectrum": values}, box_m)
    rf.write_vti(path, {"mine": values}, shape[:3])


def test_samples_give_the_same_however_they_lie_in_memory():
    network = rf.modules.Network(rf.modules.mlp(2, 3), threads=1)
    samples = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
    wanted = network(samples.tolist())
    unaligned = np.frombuffer(b"-" + samples.tobytes(), np.float32, offset=1).reshape(2, 3, 2)
    others = samples.astype(">f4"), samples.astype(np.int32), np.asfortranarray(samples)
    for given in samples, unaligned, *others:
        np.testing.assert_array_equal(network(given), wanted)
    np.testing.assert_array_equal(network(samples[1, 2]), wanted[1, 2])
    assert network(samples[:0]).shape == (0, 3, 3)
    for wrong in samples.reshape(4, 3), samples[0, 0, 0]:
        with pytest.raises(rf.SettingsError, match=r"inputs must be \[..., 2\]"):
            network(wrong)


@pytest.mark.parametrize("dap", [None, 2, [3.0]])
def test_a_beam_gives_at_points_what_a_list_of_it_does(lab, beam, dap):
    alone, listed = (
        lab.predict_points(given, POINTS_M, lab.quantities, dap_gy_cm2=dap)
        for given in (beam, [beam])
    )
    assert list(alone) == lab.quantities
    for name, values in alone.items():
        np.testing.assert_array_equal(values, listed[name][0], strict=True)
