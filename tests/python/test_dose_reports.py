"""What real dose reports do, and the exposures that are made of it."""

import math
import pickle

import numpy as np
import pydicom
import pytest
from dose_reports import (
    ALUMINIUM,
    COPPER,
    PHILIPS,
    PLANE_A,
    PLANE_B,
    ROTATIONAL,
    STATIONARY,
    coded,
    event,
    item,
    number,
    sheet,
    totals,
    write,
)
from helpers import need_package, run_json
from pytest import approx

need_package()
import radfield3dnn as rf  # noqa: E402

SIDE_M = 0.1 * 750 / 600  # of an event's usual field, at the isocentre


@pytest.fixture
def read(tmp_path):
    def write_and_read(*content, options=None, **attributes):
        path = write(tmp_path / "case.dcm", *content, **attributes)
        return rf.read_procedure(path, **options or {})

    return write_and_read


def products(procedure):
    return [exposure.dap_gy_cm2 for exposure in procedure]


def inputs(procedure, name):
    return [exposure.beam.inputs[name] for exposure in procedure]


def lao_deg(exposure):
    x, _, z = exposure.beam.direction
    return math.degrees(math.atan2(-x, -z))


def assumed(procedure, option):
    (text,) = [a.text for a in procedure.assumptions if (a.option or "total").startswith(option)]
    return text


def has_tube(exposure, kvp, filters):
    tube = rf.Spectrum.from_tube(kvp, filters)
    return np.allclose(exposure.beam.spectrum.photons, tube.photons, rtol=1e-4)


def test_the_events_come_as_arrays(tmp_path):
    events = event(lao=-20, kvp=None), event(sheet(COPPER, 0.2), kind=STATIONARY, plane=PLANE_B)
    report = rf.read_dose_report(write(tmp_path / "a", *events, totals(3e-4), PatientWeight=70))
    assert (report.manufacturer, report.patient_kg, len(report.events)) == ("Acme", 70, 2)
    assert report.dap_gy_cm2 == approx(3) and report.events.dap_gy_cm2 == approx([1, 1])
    assert report.events.kvp == approx([math.nan, 80], nan_ok=True)
    assert list(report.events.lao_deg) == [-20, 0] and report.events.filters == ["", "Cu:0.200"]
    assert list(report.events.type) == ["fluoroscopy", "stationary"]
    assert list(report.events.plane) == ["single", "B"]
    assert report.events.table_m == approx(np.array(2 * [[0, 1, 0.15]]))


@pytest.mark.parametrize("has_lengths", [True, False])
def test_a_file_that_is_cut_anywhere_is_refused(tmp_path, has_lengths):
    empty = item("NUM", "113790", MeasuredValueSequence=[]), item("TEXT", "121106", TextValue="")
    events = event(*empty, table=()), item("CONTAINER", "113706", children=empty)
    report = pydicom.dcmread(write(tmp_path / "case.dcm", *events, *empty))
    for element in report.iterall():
        if element.VR == "SQ" and not has_lengths:
            element.is_undefined_length = True
            for inner in element.value:
                inner.is_undefined_length_sequence_item = True
    report.save_as(tmp_path / "case.dcm")
    assert len(rf.read_dose_report(tmp_path / "case.dcm").events) == 2
    with open(tmp_path / "case.dcm", "r+b") as file:
        for size in range(file.seek(0, 2) - 2, 400, -2):
            file.truncate(size)
            with pytest.raises(RuntimeError, match="cut short"):
                rf.read_dose_report(file.name)


@pytest.mark.parametrize(
    "syntax", [pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.ExplicitVRLittleEndian]
)
def test_a_file_may_end_in_an_empty_element(read, syntax):
    for last in (
        item("TEXT", "121106", TextValue=""),
        item("NUM", "113790", MeasuredValueSequence=[]),
        item("NUM", "113790", MeasuredValueSequence=[pydicom.Dataset()]),
        pydicom.Dataset(),
    ):
        assert len(read(event(last), syntax=syntax)) == len(read(event(), last, syntax=syntax)) == 1


def test_the_angles_are_a_c_arms(read):
    plain, wrapped = read(event(lao=30, cranial=-20), event(lao=330, cranial=20))
    a, b = math.radians(30), math.radians(-20)
    direction = np.array([-math.sin(a) * math.cos(b), math.sin(b), -math.cos(a) * math.cos(b)])
    assert plain.beam.direction == approx(direction) and plain.beam.distance_m == 0.75
    assert wrapped.beam.direction == approx(direction * [-1, -1, 1])


@pytest.mark.parametrize("dap", [(1e-4, "Gym2"), (10, "dGy.cm2"), (100, "uGy.m2"), (1, "Gy.cm2")])
def test_units_are_read(read, dap):
    (exposure,) = read(event(dap=dap, dose=(10, "mGy"), distance=(75, "cm")))
    assert exposure.dap_gy_cm2 == approx(1)
    assert exposure.beam.rectangle_m == approx([SIDE_M, SIDE_M])


def test_items_may_lack_values_and_private_codes_are_not_taken_for_the_standards(read):
    made = event(item("CODE", "113744"), item("NUM", "113790", MeasuredValueSequence=[]), lao=15)
    made.ContentSequence.insert(0, number("112011", 90, "deg", "99ACME"))
    made.ContentSequence.insert(0, item("NUM", "122130"))
    for child in made.ContentSequence:
        del child.RelationshipType
    (exposure,) = read(made)
    assert (lao_deg(exposure), exposure.dap_gy_cm2) == approx((15, 1))


def sizes(width_mm, height_mm):
    return number("113789", width_mm, "mm"), number("113788", height_mm, "mm")


SHUTTERS = [number(f"00{6 + i}", mm, "mm", PHILIPS) for i, mm in enumerate([40, 160, 160, 40])]


@pytest.mark.parametrize(
    ("stated", "aspect"),
    [(sizes(360, 90), 4), (sizes(1800, 450), 1), (sizes(-360, 90), 1), (SHUTTERS, 4), ((), 1)],
)
def test_the_doses_give_the_fields_area_and_agreeing_sizes_its_shape(read, stated, aspect):
    width_m, height_m = read(event(*stated))[0].beam.rectangle_m
    assert (width_m * height_m, width_m / height_m) == approx((SIDE_M**2, aspect))


@pytest.mark.parametrize(
    ("point", "distance_m"),
    [(coded("113780", "113861"), 0.8), (number("113737", 500, "mm"), 0.5), (None, 0.6)],
)
def test_the_reference_point_may_lie_elsewhere(read, point, distance_m):
    assert read(event(point))[0].beam.rectangle_m[0] == approx(0.1 * 0.75 / distance_m)


def test_without_a_dose_the_field_is_as_stated_or_as_in_other_events(read):
    procedure = read(event(number("113790", 0.22**2, "m2"), dose=None))
    assert procedure[0].beam.rectangle_m == approx([0.15, 0.15])
    assert "100 %" in assumed(procedure, "rectangle")
    assert read(event(), event(dose=0))[1].beam.rectangle_m == approx([SIDE_M, SIDE_M])


@pytest.mark.parametrize(
    ("sheets", "filters"),
    [
        ([], "Al:3"),
        ([sheet(COPPER, 0.4), sheet(ALUMINIUM, 1)], "Al:4,Cu:0.4"),
        ([sheet(COPPER, 0.1), sheet("66925006", 0.2)], "Al:3,Cu:0.3"),
        ([sheet(COPPER, 0, 0.6)], "Al:3,Cu:0.6"),
        ([sheet(COPPER, 0.3, kind="111609")], "Al:3"),
        ([sheet(COPPER, 0, 2, kind="113651")], "Al:3"),
        ([sheet("C-99999", 1), number("113821", 2, "mm")], "Al:5"),
    ],
)
def test_filters_are_added_to_the_tubes_own(read, sheets, filters):
    procedure = read(event(*sheets))
    assert has_tube(procedure[0], 80, filters) and "3 mm" in assumed(procedure, "filter")


def test_the_tubes_own_filtration_can_be_given(read):
    (exposure,) = read(event(sheet(ALUMINIUM, 1)), options={"filters": "Al:2.5"})
    assert has_tube(exposure, 80, "Al:3.5")


def test_the_voltage_is_the_mean_of_the_pulses_that_have_one(read):
    listed, itemised = read(event(kvp=[0, 70, 90, 0]), event(number("113733", 100, "kV")))
    assert has_tube(listed, 80, "Al:3") and has_tube(itemised, 90, "Al:3")


def test_options_fill_only_gaps_and_it_is_told_how_many(read):
    options = {"kvp": 100, "beam": rf.Beam(lao_deg=40)}
    procedure = read(event(dap=3e-4), event(kvp=None), options=options)
    assert has_tube(procedure[0], 80, "Al:3") and has_tube(procedure[1], 100, "Al:3")
    assert [lao_deg(exposure) for exposure in procedure] == [0, 0]
    assert "the angles for 0 %, the voltage for 25 %" in procedure.assumptions[0].text


def test_an_event_without_dose_needs_nothing(read):
    procedure = read(event(dap=0, dose=0, kvp=None, distance=0, detector=0, lao=None), event())
    assert list(procedure.event) == [2]


def test_what_the_events_lack_of_the_total_is_shared(read):
    procedure = read(event(), event(dap=3e-4), totals(5e-4))
    assert products(procedure) == approx([1.25, 3.75]) and "20 %" in assumed(procedure, "total")
    kinds = number("113726", 2e-4, "Gy.m2"), number("113727", 1e-4, "Gy.m2")
    assert products(read(event(), event(kind=STATIONARY), totals(3e-4, *kinds))) == approx([2, 1])
    rounded = event(dap=0, dose=1e-4)
    assert products(read(event(), rounded, totals(1.01e-4))) == approx([1, 0.01])


def test_events_above_the_total_count_in_full(read):
    procedure = read(event(), event(), totals(1e-4))
    assert products(procedure) == approx([1, 1]) and "in full" in assumed(procedure, "total")


def test_the_calibration_factor_is_applied(read):
    content = (
        event(),
        totals(1e-4, item("CONTAINER", "122505", children=[number("122322", 1.2, "1")])),
    )
    procedure = read(*content)
    assert products(procedure) == approx([1.2]) and "1.2" in assumed(procedure, "calibration")
    assert procedure[0].beam.rectangle_m[0] == approx(SIDE_M)
    assert products(read(*content, options={"calibration": 1})) == approx([1])


def test_each_plane_has_its_own_total_and_distances(read):
    frontal = event(plane=PLANE_A, detector=1000)
    lateral = event(plane=PLANE_B, lao=90, distance=None, detector=1250)
    own = number("002", 765, "mm", PHILIPS)
    planes = totals(1e-4, plane=PLANE_A), totals(2e-4, own, plane=PLANE_B)
    both = totals(4e-4, plane="113890")
    procedure = read(frontal, lateral, event(plane=PLANE_A, detector=None), *planes, both)
    assert products(procedure) == approx([1, 2, 1])
    assert [e.beam.distance_m for e in procedure] == approx([0.75, 0.765, 0.75])
    assert inputs(procedure, "source_to_detector") == approx([1, 1.25, 1])


def test_a_detectors_distance_holds_until_it_changes_in_time(read):
    distances = {3: None, 1: 1000, 4: 1200, 2: 1100, 0: None}
    procedure = read(*(event(second=s, detector=mm) for s, mm in distances.items()))
    assert inputs(procedure, "source_to_detector") == approx([1.1, 1, 1.2, 1.1, 1])
    philips = event(number("018", 1195, "mm", PHILIPS), detector=None)
    assert inputs(read(philips), "source_to_detector") == approx([1.195])


@pytest.mark.parametrize(
    ("start", "end", "given", "reached"),
    [(90, -120, 0, -120), (-120, None, 0, 120), (90, None, 0, -90), (100, None, 200, -100)],
)
def test_a_rotational_run_is_spread_over_its_arc(read, start, end, given, reached):
    run = event(number("113739", end, "deg"), kind=ROTATIONAL, lao=start)
    procedure = read(run, options={"rotation_deg": given})
    edges = np.linspace(start, reached, abs(reached - start) // 5 + 1)
    assert [lao_deg(e) for e in procedure] == approx((edges[1:] + edges[:-1]) / 2, abs=1e-3)
    assert products(procedure) == approx(len(procedure) * [1 / len(procedure)])
    assert (end is None) == any(a.option == "rotation_deg=DEG" for a in procedure.assumptions)


def test_an_end_angle_does_not_turn_another_kind_of_event(read):
    assert len(read(event(number("113739", 0, "deg"), lao=40))) == 1


def test_the_weight_is_the_reports_unless_it_is_given(read):
    assert inputs(read(event(), PatientWeight=95), "patient_kg") == [95]
    given = {"beam": rf.Beam(inputs={"patient_kg": 60})}
    assert inputs(read(event(), PatientWeight=95, options=given), "patient_kg") == [60]
    assert "80 kg" in assumed(read(event(), PatientWeight=0), 'inputs={"patient_kg"')
    assert "as 150 kg" in assumed(read(event(), PatientWeight=160), 'inputs={"patient_kg"')


def moves(procedure):
    return [inputs(procedure, f"table_{axis}")[-1] for axis in "xyz"]


@pytest.mark.parametrize(
    ("usual", "options", "expected"),
    [
        ((0, 1000, 150), {}, [-0.02, 0.05, 0.03]),
        ((0, 1700, 900), {}, [-0.02, 0.05, -0.03]),  # a height from the floor
        ((700, -80, 930), {}, [-0.05, 0.02, -0.03]),  # longitudinal along the table
        ((0, 1000, 150), {"table_axes": "feet,right,up"}, [0.05, -0.02, -0.03]),
        ((0, 1000, 150), {"table_axes": "none"}, [0, 0, 0]),
        ((0, 1000, 150), {"beam": rf.Beam(inputs={"table_y": 0.3})}, [-0.02, 0.35, 0.03]),
        ((0, 1000, 150), {"patient_position": "FFS"}, [-0.02, -0.05, 0.03]),
    ],
)
def test_the_table_moves_from_where_most_dose_was_given(read, usual, options, expected):
    moved = event(table=np.add(usual, [20, 50, 30]))
    procedure = read(event(table=usual), event(table=usual), moved, options=options)
    assert moves(procedure) == approx(expected, abs=1e-6)


def test_philips_states_the_tables_height_in_its_own_code(read):
    heights = [event(number("021", mm, "mm", PHILIPS), table=(0, 0)) for mm in (900, 900, 940)]
    assert moves(read(*heights)) == approx([0, 0, -0.04])


def test_the_target_region_is_put_at_the_isocentre(read):
    procedure = read(event(coded("123014", "T-D6000")))
    assert inputs(procedure, "table_y") == approx([0.4])
    assert "pelvis" in assumed(procedure, 'inputs={"table_y"')


def test_a_long_way_of_the_table_is_fitted_into_the_scene(read):
    way = [event(table=(0, mm, 150)) for mm in (1000, 1000, 1700)]
    assert inputs(read(*way), "table_y") == approx([-0.2, -0.2, 0.5])


@pytest.mark.parametrize(
    ("position", "stated", "in_room"),
    [
        ([coded("113745", "F-10470"), coded("113744", "F-10340")], 30, (30, 10)),
        ([coded("113745", "F-10480")], 30, (-30, -10)),
        ([coded("113744", "F-10310")], -150, (30, 10)),
        ([coded("113744", "F-10310")], 30, (30, 10)),  # a system that ignores how the patient lies
        ([coded("113744", "F-10317")], 120, (30, 10)),
        (
            [item("TEXT", "121106", TextValue='<PatientPosition><Position SRData="FFS "/>')],
            30,
            (-30, -10),
        ),
    ],
)
def test_the_beam_has_its_direction_in_the_room(read, position, stated, in_room):
    (exposure,) = read(event(*position, lao=stated, cranial=10))
    assert exposure.beam.direction == approx(rf.c_arm_direction(*in_room), abs=1e-6)


def test_an_assumption_names_the_procedures_that_it_is_about(tmp_path):
    for index, weight in enumerate([0, 160, 70, 0, 161, 162, 163]):
        write(tmp_path / str(index), event(), PatientWeight=weight)
    texts = [assumption.text for assumption in rf.read_procedure(tmp_path).assumptions]
    starts = [
        "No report",
        "The report does not",
        "Procedures 1, 4: The report has no weight",
        "Procedure 2: The patient's 160",
    ]
    starts += ["Procedure 5: The patient's 161", "The like holds for 2 more", "A report lists"]
    assert all(text.startswith(start) for text, start in zip(texts, starts, strict=True))


def test_python_gives_each_procedure_as_the_command_does(tmp_path):
    paths = [write(tmp_path / "a", event(), event(lao=30)), write(tmp_path / "b", event())]
    dose = rf.simulate_dose("lab", paths, precision_percent=20, one_by_one=True, energy_bins=3)
    told = run_json("dose", *paths, "--precision", 20)
    each = [[point["hp10_sv"] for point in part["points"]] for part in told["procedures"]]
    assert dose.by_procedure.hp10_sv.value == approx(np.array(each))
    assert dose.by_exposure.hp10_sv.value.sum(axis=0) == approx(dose.hp10_sv.value)
    bins = dose.fluence_bins_per_cm2.value
    assert bins.sum(axis=1) == approx(dose.fluence_per_cm2.value, rel=1e-4)
    assert [a.text for a in dose.assumptions] == [a["text"] for a in told["assumptions"]]
    procedure = pickle.loads(pickle.dumps(rf.read_procedure(tmp_path)))
    assert (list(procedure.part), list(procedure.event)) == ([0, 0, 1], [1, 2, 1])
    assert procedure.paths == list(map(str, paths))


def test_events_that_are_a_sliver_of_the_total_do_not_stand_for_it(read):
    assert products(read(event(), totals(1e-3))) == approx([10])
    with pytest.raises(RuntimeError, match="only 1 of a total of 1e.03 Gy"):
        read(event(), totals(1e-1))
