"""rfnn convert and rfnn export."""

import json
import shutil
import struct

import numpy as np
import pytest
from helpers import SHARED, graphs_of, needs_shared, refusal, run, run_json
from safetensors.numpy import load_file, save_file

MODELS = SHARED / "reference" / "models"
CASES = sorted(path.parent.name for path in MODELS.glob("*/model.json"))
RANGES = ["--distance_range", "0.5,1", "--cone_range", "10,30"]
UNET_BEAM = ["--direction", "0,0.6,-0.8", "--distance", 0.8, "--rectangle", "0.3,0.2"]
UNET_BEAM += ["--kvp", 100, "--filter", "Al:2.5"]
SHIFTS = ["--translation_range=-0.25,0.25,-0.5,0.5"]


def predict(package, folder, grid, *beam):
    """Flux [z, y, x] and spectrum [z, y, x, bin]."""
    for quantity in ("flux", "spectrum"):
        out = folder / f"{quantity}.npy"
        run("predict", package, "--grid", grid, *beam, "--quantities", quantity, "-o", out)
    return np.load(folder / "flux.npy").T, np.load(folder / "spectrum.npy").transpose(2, 1, 0, 3)


def joined(values):
    return ",".join(map(str, values))


def check_correct(package, case, folder, linear=lambda y: y):
    expected = load_file(MODELS / case / "expected.safetensors")
    flags = {
        "direction": "direction",
        "distance_m": "distance",
        "opening_angle_deg": "cone",
        "rect_m": "rectangle",
        "translation_m": "translation",
    }
    given = {flag: expected.get(f"beam.{key}") for key, flag in flags.items()}
    beam = [f"--{flag}={joined(v.ravel())}" for flag, v in given.items() if v is not None]
    if "beam.spectrum" in expected:
        rows = "".join(f"{kev},{n}\n" for kev, n in enumerate(expected["beam.spectrum"]))
        (folder / "tube.csv").write_text("energy_keV,photons\n" + rows)
        beam += ["--spectrum", folder / "tube.csv"]
    flux, spectrum = predict(package, folder, joined(expected["grid"]), *beam)
    np.testing.assert_allclose(flux, linear(expected["correct.flux"]), atol=5e-5)
    np.testing.assert_allclose(spectrum, expected["correct.spectrum"], atol=5e-5)


def text(words):
    return struct.pack("<I", len(words)) + words.encode()


def older_package(graphs, typed, box):
    """Each older layout, written from its description."""
    data = b"RF3M" + struct.pack("<I", 2) + text("b") + text("1.0") + text("QGSP")
    data += struct.pack("<if", 32, 150e3) + (struct.pack("<3f", 1, 1, 1) if box else b"")
    data += struct.pack("<I", 2)
    for name, count, low, high, unit in (
        ("distance", 1, 0.5, 1, "m"),
        ("spectrum", 150, 0, 15e4, "eV"),
    ):
        limits = struct.pack("<2f", low, high)
        payload = limits + (struct.pack("<f", high / count) if count > 1 else b"") + text(unit)
        typed_entry = struct.pack("<BI", count > 1, len(payload)) + payload
        data += text(name) + (
            typed_entry if typed else struct.pack("<i", count) + limits + text(unit)
        )
    data += struct.pack("<I", 1) + text("test_loss") + struct.pack("<f", 0.25)
    data += struct.pack("<I", len(graphs))
    return data + b"".join(text(name) + struct.pack("<Q", len(g)) + g for name, g in graphs.items())


def small_weights(width=8):
    """For an SRBFNet whose flux is the bias of its last layer."""
    inputs = {"block1.0": 63 + width, "block2.0": 63 + 2 * width, "beam_encoder.1": 16}
    inputs |= dict.fromkeys(["block1.3", "block2.3", "beam_encoder.4"], width)
    shapes = {name: (width, count) for name, count in inputs.items()}
    shapes |= {
        "spectra_decoder.0": (4, width),
        "spectra_decoder.3": (32, 4),
        "spectra_decoder.1": (4,),
    }
    shapes |= dict.fromkeys(["block1.1", "block2.1", "beam_encoder.2"], (width,))
    random = np.random.default_rng(1)
    weights = {
        "flux_decoder.0.weight": np.zeros((1, width)),
        "flux_decoder.0.bias": np.array([0.25]),
    }
    for name, shape in shapes.items():
        weights |= {
            f"{name}.weight": random.normal(size=shape),
            f"{name}.bias": random.random(shape[0]),
        }
    return {name: values.astype(np.float32) for name, values in weights.items()}


def write_model(folder, weights, **parameters):
    parameters = {
        "normalizer": "linear0_1",
        "d_model": 8,
        "trunk_depth": 2,
        "flux_head_hidden": 0,
    } | parameters
    (folder / "net.json").write_text(
        json.dumps({"model_name": "SRBFNet", "parameters": parameters})
    )
    save_file(weights, folder / "net.safetensors")
    return folder / "net.safetensors"


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    run("export", write_model(folder, small_weights()), "--box", 1, "-o", folder / "net.rf3m")
    return {name: g for name, g in graphs_of(folder / "net.rf3m").items() if name != "fluence"}


@needs_shared
def test_the_reference_package_predicts_correctly_once_converted(tmp_path):
    package = tmp_path / "legacy.rf3m"
    package.write_bytes((MODELS / "container" / "legacy.rf3m").read_bytes())
    run("convert", package, "--frame", "unit")
    check_correct(package, "pbrf_film_cone", tmp_path)


def test_all_three_layouts_become_the_same_package(graphs, tmp_path):
    (tmp_path / "deeper").mkdir()
    originals = {
        tmp_path / "july.rf3m": older_package(graphs, typed=True, box=True),
        tmp_path / "june.rf3m": older_package(graphs, typed=False, box=True),
        tmp_path / "deeper" / "first.rf3m": older_package(graphs, typed=False, box=False),
    }
    for path, data in originals.items():
        path.write_bytes(data)
        path.chmod(0o640)
        assert "rfnn convert" in refusal("info", path)
    (tmp_path / "june.rf3m.bak").write_text("an earlier backup")
    assert "--frame" in refusal("convert", tmp_path, status=2)
    rehearsal = run("convert", tmp_path, "--frame", "unit", "--dry-run")
    assert rehearsal.stdout.count("can be converted") == 3 and "--box" in rehearsal.stderr
    assert all(path.read_bytes() == data for path, data in originals.items())

    run("convert", tmp_path, "--frame", "unit", "--box", 1)
    assert len({path.read_bytes() for path in originals}) == 1
    assert {path.stat().st_mode & 0o777 for path in originals} == {0o640}
    assert (tmp_path / "june.rf3m.bak").read_text() == "an earlier backup"
    for (path, data), ending in zip(originals.items(), [".bak", ".bak.1", ".bak"], strict=True):
        assert path.with_name(path.name + ending).read_bytes() == data
    assert "test_loss" in run("info", tmp_path / "june.rf3m").stdout
    assert run("convert", tmp_path).stdout.count("is current already") == 3
    assert len(list(tmp_path.rglob("*.rf3m*"))) == 7


def test_the_frame_decides_what_the_trunk_is_given(graphs, tmp_path):
    spectra = {}
    for frame, grid in (("unit", 3), ("centred", 5)):
        package, link = tmp_path / f"{frame}.rf3m", tmp_path / f"{frame}_link.rf3m"
        package.write_bytes(older_package(graphs, typed=True, box=True))
        link.symlink_to(package)
        run("convert", link, "--frame", frame)
        assert link.is_symlink()
        spectra[frame] = predict(package, tmp_path, grid, "--direction", "0,0,1")[1]
    np.testing.assert_allclose(spectra["centred"][2:, 2:, 2:], spectra["unit"], atol=1e-6)
    assert np.abs(spectra["centred"][::2, ::2, ::2] - spectra["unit"]).max() > 1e-3


def test_nothing_is_written_unless_every_package_predicts(graphs, tmp_path):
    broken = graphs["trunk"].replace(struct.pack("<f", 0.25), struct.pack("<f", np.nan))
    contents = {
        tmp_path / "a.rf3m": older_package(graphs, typed=True, box=True),
        tmp_path / "b.rf3m": older_package(graphs | {"trunk": broken}, typed=True, box=True),
    }
    for path, data in contents.items():
        path.write_bytes(data)
    message = refusal("convert", tmp_path, "--frame", "unit")
    assert "b.rf3m" in message and "not finite" in message
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents


def from_asinh(y):
    return 3e-3 * np.sinh(y * np.arcsinh(1 / 3e-3))


INVERSES = {
    "linear0_1": lambda y: y,
    "linear-1_1": lambda y: (y + 1) / 2,
    "asinh": from_asinh,
    "log_scale": lambda y: np.expm1((y + 1) / 2 * np.log1p(1000)) / 1000,
}


@needs_shared
@pytest.mark.parametrize("case", [case for case in CASES if case != "unet"])
def test_upstreams_weights_predict_their_reference_values(case, tmp_path):
    model, package = MODELS / case / "model.json", tmp_path / "model.rf3m"
    box = "2,1.6,1.2" if case == "pbrf_gated_rect" else 1
    weights = MODELS / case / "weights.safetensors"
    run("export", weights, "--model", model, "--box", box, *RANGES, *SHIFTS, "-o", package)
    normaliser = json.loads(model.read_text())["parameters"]["normalizer"]
    check_correct(package, case, tmp_path, INVERSES[normaliser])


@needs_shared
def test_the_papers_checkpoint_predicts_its_reference_values(tmp_path, python_for_rfnn):
    published, package = SHARED / "reference" / "published", tmp_path / "PBRF.rf3m"
    run("export", published / "PBRF.pt", "--box", 1, "--distance_range", "0.35,0.75", "-o", package)
    check_correct(package, published, tmp_path)


@needs_shared
def test_an_older_unet_needs_no_frame_and_predicts_as_the_current_one(tmp_path):
    current, older = MODELS / "unet" / "model.rf3m", tmp_path / "older.rf3m"
    data = current.read_bytes()
    trunk = data[data.index(text("trunk")) + len(text("trunk")) + 8 :]
    older.write_bytes(older_package({"trunk": trunk}, typed=True, box=True))
    run("convert", older)
    flux, _ = predict(older, tmp_path, "9,6,3", *UNET_BEAM)
    np.testing.assert_allclose(flux, predict(current, tmp_path, "9,6,3", *UNET_BEAM)[0], atol=1e-6)


@needs_shared
def test_upstreams_unet_gives_scatter_that_follows_the_beam(tmp_path):
    case, package = MODELS / "unet", tmp_path / "unet.rf3m"
    weights = [case / "weights.safetensors", "--model", case / "model.json"]
    assert "--no_shadow" in refusal("export", *weights, "--box", 1, "-o", package)
    run("export", *weights, "--box", 1, "--no_shadow", "-o", package)
    assert "scatter" in run("info", package).stdout
    flux, spectrum = predict(package, tmp_path, "9,6,3", *UNET_BEAM)
    turned, _ = predict(package, tmp_path, "9,6,3", "--direction", "1,0,0", *UNET_BEAM[2:])
    assert flux.min() >= 0 and flux.max() <= 1 and np.abs(flux - turned).max() > 0.01
    np.testing.assert_allclose(spectrum.sum(axis=-1), 1, atol=1e-5)


@pytest.mark.parametrize("normaliser", INVERSES)
def test_a_whole_models_half_weights_give_flux_and_only_true_ratios_a_dose(normaliser, tmp_path):
    weights = {
        f"backbone_model.{name}": w.astype(np.float16) for name, w in small_weights().items()
    }
    weights |= {"_nonfinite_loss_count": np.zeros(1), "_normalizer.scale": np.ones(1)}
    path = write_model(tmp_path, weights, normalizer=normaliser)
    run("export", path, "--box", 1, "-o", tmp_path / "net.rf3m")
    flux, _ = predict(tmp_path / "net.rf3m", tmp_path, 2, "--direction", "0,0,1")
    np.testing.assert_allclose(flux, INVERSES[normaliser](0.25), rtol=1e-5)
    kerma = ["predict", tmp_path / "net.rf3m", "--direction", "0,0,1", "--grid", 2]
    kerma += ["--quantities", "air_kerma", "-o", tmp_path / "kerma.npy"]
    is_steepened = normaliser == "log_scale"
    if is_steepened:
        assert "cannot undo the normalizer" in refusal(*kerma)
        kerma.append("--insist")
    assert ("ratios are not physical" in run(*kerma).stderr) == is_steepened


def test_weights_that_do_not_fit_are_named(tmp_path):
    def refused(weights, *flags):
        return refusal("export", write_model(tmp_path, weights), *flags, "-o", tmp_path / "x.rf3m")

    weights = small_weights()
    assert "--box" in refused(weights)
    renamed = {name.replace("block2.3.b", "block2.5.b"): w for name, w in weights.items()}
    assert "1 missing: block2.3.bias; 1 surplus: block2.5.bias" in refused(renamed, "--box", 1)
    turned = weights | {"block1.0.weight": weights["block1.0.weight"].T.copy()}
    assert "block1.0.weight is 71 x 8 and not 8 x 71" in refused(turned, "--box", 1)
    diverged = weights | {"block1.0.bias": np.full(8, np.inf, np.float32)}
    assert '"block1.0.bias" is not finite' in refused(diverged, "--box", 1)
    assert not (tmp_path / "x.rf3m").exists()


def test_the_papers_keys_and_tensors_mean_what_the_later_ones_do(tmp_path):
    """Its latent has the direction, the spectrum, the cone and the distance, in that order."""
    random = np.random.default_rng(2)
    shapes = {"beam_encoder.1": (8, 4 + 6 + 3 + 3), "spectra_encoder.spectra_conv_project": (6, 6)}
    for name in ("distance_encoder", "opening_angle_encoder"):
        shapes |= {f"{name}.0": (3, 1), f"{name}.2": (3, 3)}
    shapes |= dict.fromkeys(["block2.5", "block2.7"], (8, 8)) | {"flux_decoder.0": (1, 8)}
    later = small_weights()
    for name, shape in shapes.items():
        later[f"{name}.weight"] = random.normal(size=shape).astype(np.float32) / 2
        later[f"{name}.bias"] = random.random(shape[0], np.float32) / 2
    paper = {name.replace("flux_decoder.0", "fluence_decoder"): w for name, w in later.items()}
    order = [*range(4), *range(7, 16), *range(4, 7)]
    paper["beam_encoder.1.weight"] = later["beam_encoder.1.weight"].take(order, axis=1)
    paper["positional_direction_encoding._sht.params"] = np.zeros(0, np.float32)
    both = {"d_model": 8, "scalar_encoding_dims": 3, "normalizer": "log_1e+5"}
    paper_keys = both | {"location_encoding_dims": 10, "direction_encoding_dims": 2}
    paper_keys |= {"in_spectra_dim": 6, "fluence_loss": "FluenceLoss", "training_seed": 3640990597}
    later_keys = both | {
        "flux_head_hidden": 0,
        "flux_activation": "sigmoid",
        "direction_encoding_params": {"type": "spherical_harmonics", "degree": 2},
        "spectra_encoding_params": {"type": "projector", "in_spectra_dim": 6, "out_spectra_dim": 6},
        "conditioning_params": {"type": "None", "use_beam_shape": True},
    }

    def export(command, weights, keys):
        model, path = {"model_name": "PBRFNet", "parameters": keys}, tmp_path / "net.safetensors"
        path.with_suffix(".config").write_text(json.dumps(model))
        save_file(weights, path)
        return command("export", path, "--box", 1, *RANGES, "-o", tmp_path / "net.rf3m")

    beam = ["--direction", "0,0.6,-0.8", "--distance", 0.9, "--cone", 12, *UNET_BEAM[-4:]]
    fields = []
    for weights, keys in (paper, paper_keys), (later, later_keys):
        export(run, weights, keys)
        fields.append(predict(tmp_path / "net.rf3m", tmp_path, 4, *beam)[0])
    assert np.ptp(fields[0]) > 0.1 * fields[0].max()
    np.testing.assert_allclose(*fields, rtol=1e-3)
    assert "missing: fluence_decoder.weight" in export(refusal, later, paper_keys)
    assert "missing: flux_decoder.0.weight" in export(refusal, paper, later_keys)
    assert "does not go with the paper's keys" in export(refusal, paper, paper_keys | later_keys)
    assert "but not Gated" in export(refusal, paper, paper_keys | {"conditioning": "Gated"})


@needs_shared
def test_ranges_come_from_the_flags_the_definition_the_statistics_or_the_fields(dataset, tmp_path):
    data, case = shutil.copytree(dataset, tmp_path / "data"), MODELS / "pbrf_recipe"
    package = tmp_path / "model.rf3m"
    export = ["export", case / "weights.safetensors", "--model", case / "model.json", "-o", package]

    def distances(*flags):
        notes = run(*export, *flags).stderr
        header = package.read_bytes()
        at = header.index(text("distance")) + len(text("distance")) + 5
        return struct.unpack_from("<2f", header, at), notes

    assert "--distance_range" in refusal(*export, "--box", 1)
    seen = run_json("info", data)["beams"]["distance_m"]
    found, notes = distances("--dataset_path", data)
    assert "from the dataset's fields" in notes
    assert found == pytest.approx((seen["min"], seen["max"]), 1e-4)
    (data / "statistics.json").write_text('{"tube_distances_m": {"Min": 0.25, "Max": 2}}')
    assert distances("--dataset_path", data)[0] == (0.25, 2)
    parameters = [{"name": "source_distance", "range": [0.5, 4]}]
    definition = {"Metaparameters": {"WorldDim": [1, 1, 1]}, "Parameters": parameters}
    (tmp_path / "made.json").write_text(json.dumps(definition))
    made = ["--definition", tmp_path / "made.json"]
    assert distances(*made)[0] == (0.5, 4)
    assert distances(*made, "--dataset_path", data)[0] == (0.5, 4)
    assert distances(*made, "--dataset_path", data, "--distance_range", "0.125,1")[0] == (0.125, 1)
    assert "relative" in run("info", package).stdout
    run("evaluate", package, data, "--true_peak")


def test_a_runs_best_checkpoint_gives_the_runs_package(package, tmp_path):
    best = package.with_name("best.safetensors")
    run("export", best, "-o", tmp_path / "best.rf3m")
    assert (tmp_path / "best.rf3m").read_bytes() == package.read_bytes()
    run("export", package.with_name("last.safetensors"), "-o", tmp_path / "last.rf3m")
    run("info", tmp_path / "last.rf3m")
    assert "leave those out" in refusal("export", best, "--box", 1, "-o", tmp_path / "x.rf3m")


@needs_shared
def test_a_translation_has_a_stated_range_or_stays_in_metres(dataset, tmp_path):
    case, package = MODELS / "tpbrf_mlp_token", tmp_path / "model.rf3m"
    export = ["export", case / "weights.safetensors", "--model", case / "model.json", "-o", package]
    export += ["--box", 1, *RANGES]
    assert "--translation_range" in refusal(*export)
    assert "lack the patient's translation" in refusal(*export, *SHIFTS, "--dataset_path", dataset)
    beam = ["--direction", "0,0,1", "--distance", 0.8, "--cone", 20, *UNET_BEAM[-4:]]
    run(*export, *SHIFTS)
    ranged, _ = predict(package, tmp_path, 3, *beam, "--translation", "0.125,-0.25,0")
    run(*export, "--translation_range", "none")
    plain, _ = predict(package, tmp_path, 3, *beam, "--translation", "0.75,0.25,0")
    np.testing.assert_array_equal(ranged, plain)
