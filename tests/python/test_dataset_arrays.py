"""A dataset as arrays, and arrays as .vti files."""

import pickle
import shutil

import numpy as np
import pytest
from helpers import need_package
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLImageDataReader

need_package()

import radfield3dnn as rf  # noqa: E402


def test_a_datasets_arrays_are_its_fields_with_their_channels_joined(lopsided_dataset, tmp_path):
    dataset = rf.Dataset(lopsided_dataset)
    assert (len(dataset), dataset.grid, dataset.names[2]) == (14, (10, 8, 6), "0002.rf3")
    field, every = rf.read_field(lopsided_dataset / "fields" / "0002.rf3"), dataset.read()
    channels = "direct_beam", "scatter_field"
    flux = sum(field[c, "flux"] for c in channels)
    photons = sum(field[c, "flux"][..., None] * field[c, "spectrum"] for c in channels)
    assert every["spectrum"].shape == (14, 10, 8, 6, dataset.bins)
    np.testing.assert_allclose(every["flux"][2], flux, rtol=1e-6)
    np.testing.assert_allclose(every["spectrum"][2] * flux[..., None], photons, rtol=1e-4)

    zipped = rf.Dataset(shutil.make_archive(tmp_path / "a", "zip", lopsided_dataset))
    for same in dataset[2], dataset[-12], pickle.loads(pickle.dumps(zipped))[np.int64(2)]:
        np.testing.assert_array_equal(same["spectrum"], every["spectrum"][2])
    np.testing.assert_array_equal(dataset[[5, 1]]["flux"], every["flux"][[5, 1]])
    np.testing.assert_array_equal(dataset[np.arange(14) > 9]["flux"], dataset[10:]["flux"])
    assert len(list(dataset)) == 14

    distance, lao, cranial = dataset.inputs(["distance", "lao", "cranial"])[2]
    assert distance == field.beam.distance_m == dataset.beams[2].distance_m
    np.testing.assert_allclose(rf.c_arm_direction(lao, cranial), field.beam.direction, atol=1e-6)
    with pytest.raises(rf.SettingsError, match="no input 'weight'"):
        dataset.inputs(["weight"])


def test_a_datasets_dose_is_for_a_primary_or_a_dose_area_product(lopsided_dataset, lopsided_model):
    dataset, model = rf.Dataset(lopsided_dataset), rf.Model(lopsided_model, insist=True)
    field = rf.read_field(lopsided_dataset / "fields" / "0002.rf3")
    fluence = dataset.read(2, "fluence")["fluence"]
    in_air = ~np.isnan(fluence)
    stored = field["direct_beam", "fluence"] + field["scatter_field", "fluence"]
    np.testing.assert_allclose(fluence[in_air], stored[in_air], rtol=1e-5)
    np.testing.assert_array_equal(in_air, field["geometry", "density"] == 0)
    one, many = (
        model.predict(field.beam, 2, "fluence", dap_gy_cm2=d)["fluence"] for d in (None, 3)
    )
    exposed = dataset.read(2, "fluence", dap_gy_cm2=3)["fluence"]
    np.testing.assert_allclose(exposed, fluence * np.nanmean(many / one), rtol=1e-5)


def read_vti(path):
    reader = vtkXMLImageDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def test_vtk_reads_arrays_and_fields(tmp_path):
    random = np.random.default_rng(1)
    dose, bins = random.random((2, 3, 4)), random.random((2, 3, 4, 5), np.float32)
    rf.write_vti(tmp_path / "a.vti", {"dose": dose, "bins": bins}, (1, 3, 8))
    layers = {"dose": rf.Layer(dose, "Gy"), "bins": rf.Layer(bins, bin_width_ev=1)}
    rf.write_field(tmp_path / "b.vti", rf.Field((0.5, 1, 2), {"c": layers}))
    for file, names in ("a.vti", ["dose", "bins"]), ("b.vti", ["c/dose [Gy]", "c/bins"]):
        image = read_vti(tmp_path / file)
        point = image.ComputePointId((1, 0, 2))
        assert image.GetPoint(point) == (0.25, -1, 1)
        for name, array in zip(names, (dose, bins), strict=True):
            stored = vtk_to_numpy(image.GetPointData().GetArray(name))
            np.testing.assert_allclose(stored[point], array[1, 0, 2], rtol=1e-6)
    with pytest.raises(rf.SettingsError, match="bins has the shape"):
        rf.write_vti(tmp_path / "c.vti", {"dose": dose, "bins": bins[1:]}, (1, 1, 1))
    assert not (tmp_path / "c.vti").exists()


def test_each_field_may_have_its_own_dose_area_product(lopsided_dataset):
    dataset = rf.Dataset(lopsided_dataset)
    each = dataset.read([1, 0], "air_kerma", dap_gy_cm2=[2, 3])["air_kerma"]
    for got, field, dap in zip(each, (1, 0), (2, 3), strict=True):
        one = dataset.read(field, "air_kerma", dap_gy_cm2=1)["air_kerma"]
        np.testing.assert_allclose(got, dap * one, rtol=1e-6)
    with pytest.raises(rf.SettingsError, match="one number or 2"):
        dataset.read([1, 0], "air_kerma", dap_gy_cm2=[1, 2, 3])
    with pytest.raises(rf.SettingsError, match="no input None"):
        dataset.inputs([None])
