"""The RadField3D generator's sequence files, and the layers that RadFiled3D 1.4 added."""

import json

import numpy as np
import pytest
import radfiled3d
from helpers import need_package, refusal, run
from radfiled3d.glm import vec3
from radfiled3d.metadata.v1 import Metadata
from radfiled3d.store import FieldStore

COMMON = {"source_opening_angle": 8, "source_distance": 0.9, "energy": 6e4}


def entries(values):
    return [{"name": name, "value": value} for name, value in values.items()]


def sequence(folder, sets, common=COMMON, **meta):
    meta = {"GeometryFile": "torso", "Particles": 300, "WorldDim": 1, "VoxelSize": 0.25} | meta
    listed = [entries(values) if isinstance(values, dict) else values for values in sets]
    tree = {"Metaparameters": meta, "ParameterSets": listed}
    if common:
        tree["Parameters"] = entries(common)
    (folder / "sequence.json").write_text(json.dumps(tree))
    return folder / "sequence.json"


def headers(dataset):
    """As RadFiled3D reads them."""
    paths = sorted((dataset / "fields").iterdir())
    return [FieldStore.load_metadata(str(path)).get_header().simulation for path in paths]


def test_each_set_gives_one_field_in_any_shard(tmp_path):
    (tmp_path / "soft").mkdir()
    for name in "soft/a.csv", "soft/b.csv", "hard.csv":
        (tmp_path / name).write_text("keV,photons\n40,1\n50,2\n60,1\n")
    sets = [
        {"source_distance": 0.7, "source_angle_phi": 90, "source_spectra": "hard.csv"},
        {"source_spectra": "soft", "SOURCE_ANGLE_PHI": 0, "particles": 500, "geometry": "supine"},
        {"source_distance": 0.6, "source_angle_phi": -90, "source_spectra": "hard.csv"},
    ]
    path = sequence(tmp_path, sets, {"source_opening_angle": 8, "source_distance": 0.9})
    for shard in "1/2", "0/2":
        run("simulate", path, "-o", tmp_path / "data", "--shard", shard, "--threads", 1)
    found = headers(tmp_path / "data")
    sources = [[getattr(h.tube.radiation_origin, axis) for axis in "xyz"] for h in found]
    np.testing.assert_allclose(sources, [[0.7, 0, 0], [0, 0, 0.9], [-0.6, 0, 0]], atol=1e-6)
    assert [h.primary_particle_count for h in found] == [300, 500, 300]
    assert [h.geometry for h in found] == ["torso", "supine", "torso"]
    assert found[0].tube.tube_id == found[2].tube.tube_id == "hard.csv"
    assert found[1].tube.tube_id in ("a.csv", "b.csv")


def test_sets_may_hold_everything(tmp_path):
    tube = {"source_opening_angle": 8, "tube_voltage_kv": 80, "filter_Al_mm": 3}
    sets = [tube | {"source_distance": 0.6 + 0.02 * i} for i in range(3)]
    path, data = sequence(tmp_path, sets, common=None), tmp_path / "data"
    run("simulate", path, "-o", data, "--fields", 2, "--threads", 1)
    assert len(headers(data)) == 2
    assert "lists single fields" in refusal("train", "--scene", path, "--logs_path", tmp_path)


@pytest.mark.parametrize(
    ("sets", "meta", "cause"),
    [
        ([], {}, "a list of 1 to 100000 sets"),
        ([{}, 3], {}, "field 1: it must be a list"),
        ([[{"name": "energy", "range": [1, 2]}]], {}, 'put what is drawn in "Parameters"'),
        ([entries({"energy": 5e4}) * 2], {}, '"energy" is given twice'),
        ([{"source_angle_phi": 9}, {}], {}, 'field 1 lacks "source_angle_phi"'),
        ([{"source_opening_angle": [1, 2]}, {}], {}, 'field 1 lacks "source_opening_angle"'),
        ([{"source_distanse": 1}], {}, 'the nearest is "source_distance"'),
        ([{"source_distance": "far"}], {}, "must be a number"),
        ([{}, {}], {"nSamples": 3}, "has sets for 2"),
    ],
)
def test_faulty_sets_are_named(sets, meta, cause, tmp_path):
    assert cause in refusal("simulate", sequence(tmp_path, sets, **meta), "-o", tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_long_integers_and_lobes_are_read_and_kept(tmp_path):
    need_package()
    import radfield3dnn as rf

    random = np.random.default_rng(1)
    layers = {
        "counts": random.integers(-(2**62), 2**62, (4, 3, 2)),
        "lobes": random.random((4, 3, 2, 3, 5), np.float32),
    }
    field = radfiled3d.CartesianRadiationField(vec3(1, 0.75, 0.5), vec3(0.25, 0.25, 0.25))
    channel = field.add_channel("extra")
    channel.add_layer("counts", "", radfiled3d.DType.INT64)
    channel.add_vmf_layer("lobes", 3, "")
    for name, values in layers.items():
        view = channel.get_layer_as_ndarray(name)
        view[...] = values.reshape(view.shape)
    theirs, ours = tmp_path / "theirs.rf3", tmp_path / "ours.rf3"
    FieldStore.store(field, Metadata.default(), str(theirs))
    with rf._c.make("rfnn_field", rf._c.lib.rfnn_field_open, theirs, rf._c.ffi.NULL) as native:
        rf._c.call(rf._c.lib.rfnn_field_save, native, ours)

    read, kept = rf.read_field(theirs), FieldStore.load(str(ours))
    for name, values in layers.items():
        np.testing.assert_array_equal(read["extra", name], values, strict=True)
        again = kept.get_channel("extra").get_layer_as_ndarray(name)
        np.testing.assert_array_equal(again.reshape(values.shape), values, strict=True)
