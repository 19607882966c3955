"""The paper's U-Net: its weights against NumPy, its beam against the fields', and its training."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import (
    BUILD,
    SHARED,
    graphs_of,
    need_package,
    needs_shared,
    needs_vulkan,
    refusal,
    run,
    run_json,
    shared_tool,
    slow,
)
from numpy.lib.stride_tricks import sliding_window_view
from radfiled3d.store import FieldStore
from safetensors.numpy import save_file

GRID, PADDED, FRONT, BINS = 10, 16, 3, 32
WIDTHS = [32, 40, 40, 40]


class Reference:
    """The network on volumes [channel, x, y, z]. It draws each tensor when it first needs it."""

    def __init__(self, steered):
        self.steered, self.tensors, self.random = steered, {}, np.random.default_rng(3)

    def tensor(self, name, shape, low, high):
        if name not in self.tensors:
            self.tensors[name] = self.random.uniform(low, high, shape).astype(np.float32)
        return self.tensors[name].astype(np.float64)

    def layer(self, name, shape, width, terms):
        bound = np.sqrt(6 / terms)
        weight = self.tensor(f"{name}.weight", shape, -bound, bound)
        return weight, self.tensor(f"{name}.bias", width, -0.3, 0.3)

    def dense(self, name, x, width):
        weight, bias = self.layer(name, (width, len(x)), width, len(x))
        return weight @ x + bias

    def convolve(self, name, x, width, stride):
        weight, bias = self.layer(name, (width, len(x), 3, 3, 3), width, 27 * len(x))
        windows = sliding_window_view(np.pad(x, [(0, 0)] + [(1, 1)] * 3), (3, 3, 3), (1, 2, 3))
        windows = windows[:, ::stride, ::stride, ::stride]
        return np.tensordot(weight, windows, ([1, 2, 3, 4], [0, 4, 5, 6])) + channels(bias)

    def spread(self, name, x, width, side):
        """A transposed convolution: one that keeps the grid, or with a side of 2 doubles it."""
        stride, n = 4 - side, x.shape[1]
        terms = len(x) * (27 if side == 3 else 1)
        weight, bias = self.layer(name, (len(x), width, side, side, side), width, terms)
        y = np.zeros((width, *[(n - 1) * stride + side] * 3))
        for tap in np.ndindex(side, side, side):
            places = [slice(first, first + n * stride, stride) for first in tap]
            y[:, *places] += np.tensordot(weight[:, :, *tap], x, (0, 0))
        return (y[:, 1:-1, 1:-1, 1:-1] if side == 3 else y) + channels(bias)

    def norm(self, name, x):
        self.tensors[f"{name}.num_batches_tracked"] = np.array(7)
        ranges = {"running_mean": (-1, 1), "running_var": (0.5, 3), "weight": (0.5, 1.5)}
        mean, variance, gain, bias = (
            channels(self.tensor(f"{name}.{part}", len(x), *span))
            for part, span in (ranges | {"bias": (-0.3, 0.3)}).items()
        )
        return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias

    def film(self, name, x, condition):
        gain, shift = self.dense(f"{name}.gamma_beta", condition, 2 * len(x)).reshape(2, -1)
        x = self.norm(f"{name}.norm_x", x)
        return leak(x * channels(1 + np.tanh(gain)) + channels(shift))

    def encode(self, tube):
        name, width = "spectra_encoder.encoder", WIDTHS[-1]
        tube = np.interp(np.linspace(0, len(tube) - 1, 32), np.arange(len(tube)), tube)
        x = self.dense(f"{name}.0", tube / tube.sum(), width)
        gain, bias = self.layer(f"{name}.1", width, width, 6)
        x = silu((x - x.mean()) / np.sqrt(x.var() + 1e-5) * gain + bias)
        return silu(self.dense(f"{name}.3", x, width))

    def __call__(self, beam, tube):
        """The flux's logit, and the spectrum."""
        places = np.meshgrid(*[np.linspace(-1, 1, PADDED)] * 3, indexing="ij")
        x, skips = np.stack([np.pad(beam, FRONT), *places]), []
        for at, width in enumerate(WIDTHS):
            name, last = f"down_sampler.{at}.block", at == len(WIDTHS) - 1
            x = self.convolve(f"{name}.0", x, width, 1)
            x = self.convolve(f"{name}.3", leak(x if last else self.norm(f"{name}.1", x)), width, 2)
            x = x if last else self.norm(f"{name}.4", x)
            skips.append(x := x if last and self.steered else leak(x))
        if self.steered:
            x = self.film("mid_spectra_film", x, self.encode(tube))
        for at, width in enumerate([*WIDTHS[-2::-1], BINS + 1]):
            name = f"up_sampler.{at}.block"
            x = self.spread(f"{name}.0", np.concatenate([x, skips.pop()]), width, 3)
            x = self.norm(f"{name}.1", x) if at else x
            x = self.spread(f"{name}.3", leak(x) if skips else x, width, 2)
            if skips and self.steered:
                x = self.film(f"skip_films.{at}", x, self.encode(tube))
        x = self.norm(f"{name}.4", x)[:, *[slice(FRONT, FRONT + GRID)] * 3]
        spectrum = np.maximum(x[:BINS], 0)
        return x[BINS], np.moveaxis(spectrum / spectrum.sum(axis=0), 0, -1)


def channels(values):
    return values[:, None, None, None]


def leak(x):
    return np.where(x > 0, x, 0.01 * x)


def silu(x):
    return x / (1 + np.exp(-x))


def write(folder, reference, **keys):
    """The files as the paper has them."""
    reference(np.zeros([GRID] * 3), np.ones(150))
    empty = {"positional_location_encoding.encoding.params": np.zeros(0, np.float32)}
    save_file(reference.tensors | empty, folder / "net.safetensors")
    parameters = {"spectra_bins": 32, "out_dims": [GRID] * 3, "d_model": WIDTHS[-1]}
    parameters |= {"use_spectra": reference.steered, "training_seed": 3881495856} | keys
    model = {"model_name": "Beam2ScatterUNet", "parameters": parameters}
    (folder / "net.json").write_text(json.dumps(model))
    return ["export", folder / "net.safetensors", "-o", folder / "net.rf3m"]


def run_trunk(package, dataset, like):
    """By ONNX Runtime: the flux, and the beam that the first convolution is given."""
    model = onnx.load_from_string(graphs_of(package)["trunk"])
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    model.graph.output.append(onnx.ValueInfoProto(name=first.input[0]))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    beam, seen = run_json("info", like)["beam"], run_json("info", dataset)["beams"]
    distances = seen["distance_m"]
    values = {
        "direction": beam["direction"],
        "distance": (beam["distance_m"] - distances["min"]) / (distances["max"] - distances["min"]),
        "spectrum": tube_of(like),
        "beam_shape_parameters": beam.get("rectangle_m", 0),  # in a box of 1 m
    }
    feed = {p.name: np.float32(values[p.name]).reshape(1, -1) for p in session.get_inputs()}
    flux, _, volume = session.run(None, feed)
    return flux[0, 0], volume[0, 0, *[slice(FRONT, FRONT + GRID)] * 3]


def direct_flux_of(field):
    channel = FieldStore.load(str(field)).get_channel("direct_beam")
    return channel.get_layer_as_ndarray("flux").squeeze().copy()


def tube_of(field):
    photons = FieldStore.load_metadata(str(field)).simulation.tube.spectrum[:, 1]
    return photons / photons.sum()


def predict(package, like, quantity, *flags):
    out = package.with_suffix(".npy")
    run("predict", package, "--like", like, "--quantities", quantity, *flags, "-o", out)
    return np.load(out)


def sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


SPACES = {  # from the simulated flux to the input, and from the logit to linear flux
    "linear0_1": (lambda x: x / x.max(), sigmoid),
    "log_1e+5": (
        lambda x: np.log1p(1e5 * x) / np.log1p(1e5 * x.max()),
        lambda logit: np.expm1(sigmoid(logit) * np.log1p(1e5)) / 1e5,
    ),
}


@pytest.mark.parametrize(("steered", "space"), [(False, "linear0_1"), (True, "log_1e+5")])
def test_its_weights_predict_what_numpy_does(steered, space, dataset, tmp_path):
    reference, package = Reference(steered), tmp_path / "net.rf3m"
    export = write(tmp_path, reference, normalization_type=space)
    run(*export, "--dataset_path", dataset, "--no_shadow")
    like = dataset / "fields" / "0003.rf3"  # its source lies outside the box
    normalise, to_flux = SPACES[space]
    by_onnx, beam = run_trunk(package, dataset, like)
    logit, spectrum = reference(beam, tube_of(like))
    assert logit.std() > 0.3
    np.testing.assert_allclose(predict(package, like, "flux"), to_flux(logit), 2e-3, 1e-9)
    np.testing.assert_allclose(predict(package, like, "spectrum"), spectrum, atol=1e-4)
    np.testing.assert_allclose(by_onnx, to_flux(logit), 2e-3, 1e-9)

    simulated = normalise(direct_flux_of(like))
    before_the_ball = simulated > 0.9
    np.testing.assert_allclose(beam[before_the_ball], simulated[before_the_ball], atol=0.05)
    assert not run_json("info", package)["scatter_only"]
    assert "each normalised to its own peak" in run("info", package).stdout
    kerma = ["--like", like, "--quantities", "air_kerma", "-o", tmp_path / "kerma.npy"]
    assert "gives no dose" in refusal("predict", package, *kerma)


def test_python_warns_of_its_ratios_and_gives_no_dose(dataset, tmp_path):
    need_package()
    import radfield3dnn as rf

    run(*write(tmp_path, Reference(False)), "--dataset_path", dataset, "--no_shadow")
    with pytest.warns(UserWarning, match="ratios are not physical"):
        model = rf.Model(tmp_path / "net.rf3m", threads=1)
    with pytest.raises(rf.UntrustedError, match="gives no dose"):
        model.predict(rf.Dataset(dataset).beams[3], 2, "air_kerma")


@needs_shared
def test_its_beam_ends_where_geant4s_does(tmp_path, monkeypatch):
    """These fields have no geometry channel. Without the shadow the difference exceeds 0.9."""
    for name, value in {"GRID": 20, "PADDED": 32, "FRONT": 6, "WIDTHS": [2] * 5}.items():
        monkeypatch.setitem(globals(), name, value)
    fields = tmp_path / "wide"
    shared_tool("unpack_dataset.py", SHARED / "datasets" / "wide", fields)
    run(*write(tmp_path, Reference(False)), "--dataset_path", fields)
    for like in sorted(fields.rglob("*.rf3"))[:3]:
        beam, direct = run_trunk(tmp_path / "net.rf3m", fields, like)[1], direct_flux_of(like)
        assert np.abs(beam * direct.max() - direct).sum() < 0.25 * direct.sum()


def test_its_weights_need_their_dataset(dataset, solid_dataset, tmp_path):
    export = write(tmp_path, Reference(False))
    assert "give --dataset_path" in refusal(*export)
    assert "no definition, box or range" in refusal(*export, "--dataset_path", dataset, "--box", 1)
    assert "where the direct beam ends" in refusal(*export, "--dataset_path", dataset)
    run(*export, "--dataset_path", solid_dataset)
    like, package = solid_dataset / "fields" / "0002.rf3", tmp_path / "net.rf3m"
    shadowed = predict(package, like, "flux")
    run(*export, "--dataset_path", solid_dataset, "--no_shadow")
    assert np.abs(predict(package, like, "flux") - shadowed).max() > 1e-3

    export += ["--dataset_path", solid_dataset]
    write(tmp_path, Reference(False), out_dims=[50, 50, 50])
    assert "10 x 10 x 10 voxels, but the model's out_dims is 50 x 50 x 50" in refusal(*export)
    write(tmp_path, Reference(True), use_spectra=False)
    assert "surplus: mid_spectra_film.gamma_beta.bias" in refusal(*export)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The package, and a field."""
    folder = tmp_path_factory.mktemp("beam2scatter")
    run(folder / "fields", 16, 7, program=BUILD / "tests" / "make_dataset")
    parameters = {"d_model": 8, "learning_rate": 0.01, "out_dims": [50, 50, 50]}
    model = {"model_name": "Beam2ScatterUNet", "parameters": parameters}
    (folder / "m.json").write_text(json.dumps(model))
    (folder / "run.yaml").write_text("training: {model_config: m.json, epochs: 15, batch_size: 1}")
    paths = ["--dataset_path", folder / "fields", "--logs_path", folder]
    run("train", folder / "run.yaml", *paths, "--seed", 1, "--threads", 1)
    return next(folder.rglob("*.rf3m")), next(folder.rglob("0002.rf3"))


def test_it_learns_physical_flux(trained):
    info = run_json("info", trained[0])
    assert info["flux_unit"] != "relative" and info["own_grid"] == [7, 7, 7]
    assert info["metrics"]["test_airkerma_accuracy_scatter"] > 0.8


@slow
@needs_vulkan
def test_vulkan_predicts_what_the_cpu_does(trained, leaky_driver):
    on_vulkan = predict(*trained, "flux", "--backend", "vulkan")
    np.testing.assert_allclose(on_vulkan, predict(*trained, "flux"), 1e-3)
