"""Dosimeters from Python, their derivatives, and the manual's placing of a screen."""

import dataclasses
import pickle

import numpy as np
import pytest
from helpers import ROOT, need_package, python_examples

need_package()

import radfield3dnn as rf  # noqa: E402


@pytest.fixture(scope="module")
def lab():
    return rf.Model("lab", threads=1)


@pytest.fixture(scope="module")
def views():
    tube = rf.Spectrum.from_tube(85, "Al:3,Cu:0.1")
    beam = rf.Beam(distance_m=0.765, rectangle_m=(0.15, 0.15), spectrum=tube)
    angles = (20, 10), (-25, -5)
    return [rf.Exposure(beam.with_inputs(lao=a, cranial=c), 2 + c / 10) for a, c in angles]


@pytest.mark.filterwarnings("ignore:.*was moved clear")
def test_a_reading_is_the_models_dose(lab, views):
    meters, whole = lab.dosimeters(), lab.predict_dose(views, one_by_one=True)
    assert meters.names == whole.names and len(whole.to_dict()) == 11
    for one_by_one, expected in (False, whole), (True, whole.by_exposure):
        for name, estimate in meters.read(views, one_by_one=one_by_one).to_dict().items():
            np.testing.assert_array_equal(estimate, getattr(expected, name))
    turned = [rf.Exposure(e.beam.with_inputs(screen_turn=70), e.dap_gy_cm2) for e in views]
    again = pickle.loads(pickle.dumps(meters)).read(views, {"screen_turn": 70})
    np.testing.assert_array_equal(again.hp3_sv, meters.read(turned).hp3_sv)
    assert not np.array_equal(again.hp3_sv, whole.hp3_sv)


@pytest.mark.parametrize(
    "name, start, end",
    [
        ("screen_x", 0.25, 0.5),  # the last slope is one-sided
        ("screen_turn", 0, 40),  # and here the first
        ("screen_lead_mm", 0.2, 0.9),
        ("patient_kg", 75, 110),
        ("field_width", 0.1, 0.2),
        ("distance", 0.74, 0.79),
        ("lao", -20, 20),
        ("cranial", -10, 10),
    ],
)
def test_derivatives_add_up_to_the_change_of_dose(lab, views, name, start, end):
    meters, path = lab.dosimeters(), np.linspace(start, end, 101)
    # The skirt would give way in some of these set-ups, by a jump and then in stairs.
    pairs = [meters.differentiate(views, {name: v, "skirt_lead_mm": 0}, by=name) for v in path]
    for quantity, part in ("air_kerma_gy", 0), ("hp10_under_lead_sv", 0), ("hp3_sv", 1):
        doses, slopes = (
            np.array([getattr(pair[side], quantity)[part] for pair in pairs]) for side in (0, 1)
        )
        assert slopes.shape == (101, 1, len(lab.staff))
        travelled = np.abs(np.diff(doses, axis=0)).sum(axis=0)
        miss = np.trapezoid(slopes[:, 0], path, axis=0) - (doses[-1] - doses[0])
        assert (np.abs(miss) <= 0.02 * travelled + 1e-3 * doses.max(axis=0)).all()


def test_a_shield_that_gives_way_leaves_no_stairs_in_a_derivative(lab, views):
    meters, path = lab.dosimeters(), np.linspace(0.74, 0.79, 51)
    knee = meters.names.index("operator knee")
    with pytest.warns(UserWarning, match='"skirt" was moved clear'):
        lab.predict_dose(views[0])
    pairs = [meters.differentiate(views[0], {"distance": metres}) for metres in path]
    doses = np.array([pair[0].air_kerma_gy.value[knee] for pair in pairs])
    slopes = np.array([pair[1].air_kerma_gy.value[0, knee] for pair in pairs])
    stair = np.abs(np.diff(doses)).max()
    assert abs(np.trapezoid(slopes, path) - (doses[-1] - doses[0])) < stair
    assert np.percentile(np.abs(np.diff(slopes)), 80) < 0.05 * np.abs(slopes).max()


def test_the_derivative_of_a_sum_is_the_sum_of_derivatives(lab, views):
    meters, by = lab.dosimeters([[1, -1, 0], [0, 0, 0]]), ["table_x", "lao"]
    each = meters.differentiate(views, by=by, one_by_one=True)[1].air_kerma_gy.value
    total = meters.differentiate(views, by=by)[1].air_kerma_gy.value
    assert each.shape == (2, 2, 2) and np.isnan(total[:, 1]).all()  # in the patient
    np.testing.assert_allclose(each.sum(axis=0)[:, 0], total[:, 0], rtol=1e-12)


def test_there_is_no_derivative_at_a_jump_or_by_what_was_not_learnt(lab, views):
    meters = lab.dosimeters()
    absent = meters.differentiate(views, {"screen_lead_mm": 0, "table_x": 0})[1].air_kerma_gy.value
    assert np.isnan(absent[0]).all() and np.isfinite(absent[1]).all()
    with pytest.raises(rf.SettingsError, match=r'"kvp"; choose from lao, cranial, .*screen_x'):
        meters.differentiate(views, by="kvp")
    with pytest.raises(rf.DomainError, match=r"exposure 0: screen_x=3 .*extrapolate=True"):
        meters.read(views, {"screen_x": 3})


def test_a_dataset_model_has_derivatives(beamnet, solid_dataset):
    model, beam = rf.Model(beamnet, threads=1), rf.Dataset(solid_dataset).beams[3]
    point = [[0.4 * edge for edge in model.box_m]]
    slope = model.dosimeters(point).differentiate(rf.Exposure(beam, 2), by="distance")[1]
    moved = [dataclasses.replace(beam, distance_m=beam.distance_m + d) for d in (-0.005, 0.005)]
    low, high = model.predict_points(moved, point, "air_kerma", dap_gy_cm2=2)["air_kerma"]
    assert slope.air_kerma_gy.value[0] == pytest.approx((high - low) / 0.01, rel=0.02, abs=0)


def test_the_manuals_examples_run_and_place_a_screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = python_examples(ROOT / "docs" / "guide" / "python-models.md")
    scope = {}
    for code in examples:
        exec(code, scope)
    best, log_dose = scope["best"], scope["log_dose"]
    start = log_dose(scope["start"])[0]
    assert best.nit > 1 and best.fun < start - 0.05
    drawn = [log_dose(x)[0] for x in np.random.default_rng(1).random((200, 4))]
    assert best.fun < np.nanpercentile(drawn, 25)
