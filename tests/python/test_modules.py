"""Modules from Python, against NumPy, ONNX Runtime and finite differences."""

import pickle

import numpy as np
import pytest
from helpers import ROOT, need_package, python_examples

need_package()

import radfield3dnn as rf  # noqa: E402
from radfield3dnn import modules  # noqa: E402

RANDOM = np.random.default_rng(1)
X, Y = RANDOM.random((64, 3), np.float32), RANDOM.random((64, 2), np.float32)


def small():
    return modules.mlp(3, 2, hidden_layers=1, hidden_width=8, activation="tanh")


def by_numpy(w, x):
    return np.tanh(x @ w["0.weight"].T + w["0.bias"]) @ w["1.weight"].T + w["1.bias"]


def test_a_network_is_its_weights_here_and_in_onnx_runtime(tmp_path):
    import onnxruntime

    network = modules.Network(small(), threads=1)
    network.set_weights({"0.bias": np.arange(8) / 8})
    assert network.get_weights()["0.bias"][0, 4] == 0.5
    expected = by_numpy(network.get_weights(), X)
    np.testing.assert_allclose(network(X.reshape(8, 8, 3)), expected.reshape(8, 8, 2), atol=1e-5)
    np.testing.assert_allclose(network(X[0].tolist()), expected[0], atol=1e-5)
    network.snapshot().export_onnx(tmp_path / "a.onnx")
    (outputs,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"input": X})
    np.testing.assert_allclose(outputs, expected, atol=1e-5)
    network.snapshot().save(tmp_path / "a.rfnm")
    for again in (
        modules.Network(modules.Module.load(tmp_path / "a.rfnm")),
        pickle.loads(pickle.dumps(network)),
    ):
        np.testing.assert_array_equal(again(X), network(X))
    small().export_shader(tmp_path, "tiny", loss="l1")
    assert "tiny_train(float" in (tmp_path / "tiny.glsl").read_text()


@pytest.mark.parametrize("loss", ["l2", None])
def test_gradients_are_finite_differences(loss):
    trainer = modules.Trainer(small(), loss, threads=1, input_gradients=True)
    weights = {name: w.astype(float) for name, w in trainer.get_weights().items()}

    def objective(w, x):
        return (
            ((by_numpy(w, x) - Y) ** 2).mean(axis=1) if loss else (by_numpy(w, x) * Y).sum(axis=1)
        )

    shift = np.array([0, 1e-6, 0])
    by_input = (objective(weights, X + shift) - objective(weights, X - shift)) / 2e-6
    np.testing.assert_allclose(trainer.differentiate(X, Y)[:, 1], by_input, atol=1e-4)
    trainer.accumulate(X, Y)
    moved = weights | {"0.weight": weights["0.weight"] + 1e-7 * np.eye(8, 3, -7)}
    by_weight = (objective(moved, X) - objective(weights, X)) / 1e-7
    expected = by_weight.mean() if loss else by_weight.sum()
    assert trainer.take_gradient()["0.weight"][7, 0] == pytest.approx(expected, rel=1e-3)
    if loss:
        assert trainer.measure(X, Y).total == pytest.approx(objective(weights, X).mean(), rel=1e-5)


def test_a_pickled_trainer_goes_on_and_leaves_frozen_weights():
    trainer = modules.Trainer(small().freeze("0"), "huber", weight_decay=0.1, threads=1)
    before = trainer.get_weights()
    trainer.train(X, Y, steps=4)
    trainer.learning_rate = 0.02
    twin = pickle.loads(pickle.dumps(trainer))
    for each in trainer, twin:
        each.train(X, Y, steps=4)
    np.testing.assert_array_equal(twin(X), trainer(X))
    changed = [name for name, w in twin.get_weights().items() if (w != before[name]).any()]
    assert changed == ["1.weight", "1.bias"] and twin.checkpoint().optimiser_steps == 8


def test_terms_compute_as_numpy_does():
    def forward(x):
        inner = x.through("inner", small())
        gain = x.parameter("gain", [2, 3])
        picked = modules.where(x[0] > 0.5, (1 - x[1:]).exp(), np.array([1, 2]) / (1 + x[[2, 0]]))
        rest = abs(-x).sqrt().maximum(0.6).sum(), x.softmax()[-1], 7
        return modules.concat(inner * gain, inner.reuse(x, x * x), picked, *rest)

    module, weights = modules.build(forward, 3, 9), modules.Network(small()).get_weights()
    picked = np.where(X[:, :1] > 0.5, np.exp(1 - X[:, 1:]), [1, 2] / (1 + X[:, [2, 0]]))
    rest = np.maximum(np.sqrt(X), 0.6).sum(1), np.exp(X[:, 2]) / np.exp(X).sum(1), np.full(64, 7)
    expected = by_numpy(weights, X) * [2, 3], by_numpy(weights, X * X), picked, *rest
    np.testing.assert_allclose(modules.Network(module)(X), np.column_stack(expected), atol=1e-5)
    assert module.weight_count == small().weight_count + 2


def test_mistakes_are_named():
    kept = []
    modules.build(lambda x: kept.append(x) or x, 2, 2)
    network = modules.Trainer(small(), threads=1)
    for kind, words, mistake in [
        (rf.SettingsError, "only in the call", lambda: kept[0] + 1),
        (rf.SettingsError, "only in the call", lambda: modules.build(lambda x: x + kept[0], 2, 2)),
        (rf.SettingsError, "width", lambda: modules.build(lambda x: (x + [1, 2, 3])[0], 2, 1)),
        (ZeroDivisionError, "zero", lambda: modules.build(lambda x: 1 / 0, 2, 2)),
        (TypeError, "where", lambda: modules.build(lambda x: x if x > 0 else -x, 2, 2)),
        (rf.SettingsError, "choose from .*gelu", lambda: modules.mlp(1, 1, activation="ReLu")),
        (rf.SettingsError, "mlp", lambda: modules.chain(small(), small())),
        (rf.SettingsError, r"inputs must be \[..., 3\]", lambda: network(Y)),
        (rf.SettingsError, "differ in their samples", lambda: network.train(X, Y[1:])),
        (
            rf.SettingsError,
            r"\(8, 3\), not \(1, 3\)",
            lambda: network.set_weights({"0.weight": X[0]}),
        ),
        (rf.DivergenceError, "finite", lambda: network.train(X, Y * np.nan)),
        (rf.FormatError, "", lambda: modules.Module.load(b"no module")),
    ]:
        with pytest.raises(kind, match=words or None):
            mistake()


def test_the_manuals_examples_learn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    for code in python_examples(ROOT / "docs" / "guide" / "python-modules.md"):
        exec(code, scope)
    assert np.abs(scope["picture"] - scope["truth"](scope["pixels"])).mean() < 0.02
    assert len(scope["weighted"].take_loss().components) == 1
