"""scripts/convert_checkpoint.py and its copy in `rfnn export`, on files as torch.save writes."""

import io
import os
import pickle
import sys
import types
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
from helpers import ROOT, refusal, run
from safetensors.numpy import load_file

STORED = np.arange(12, dtype="<f4")


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.fixture
def torch(monkeypatch):
    """The two names that a checkpoint's tensors refer to."""
    names = {"torch": "FloatStorage", "torch._utils": "_rebuild_tensor_v2"}
    found = []
    for module, name in names.items():
        monkeypatch.setitem(sys.modules, module, types.ModuleType(module))
        found.append(type(name, (), {"__module__": module}))
        setattr(sys.modules[module], name, found[-1])
    storage, rebuild = found

    class Pickler(pickle.Pickler):
        def persistent_id(self, thing):
            return ("storage", storage, "0", "cpu", 12) if thing is STORED else None

    def save(content, path):
        pickled = io.BytesIO()
        Pickler(pickled, protocol=2).dump(content)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", pickled.getvalue())
            archive.writestr("archive/data/0", STORED.tobytes())

    return types.SimpleNamespace(
        save=save, view=lambda *layout: Call(rebuild, STORED, *layout, False, OrderedDict())
    )


def convert(*arguments, status=0):
    script = ROOT / "scripts" / "convert_checkpoint.py"
    return run(script, *arguments, program=sys.executable, status=status).stderr


def test_it_takes_the_weights_and_calls_nothing_else(torch, tmp_path):
    state = {
        "net._orig_mod.weight": torch.view(0, (3, 4), (4, 1)),
        "turned": torch.view(1, (2, 3), (1, 4)),
        "scalar": torch.view(7, (), ()),
    }
    checkpoint = tmp_path / "PBRFNet-loss=0.125.ckpt"
    torch.save({"state_dict": state, "hook": Call(os.mkdir, str(tmp_path / "called"))}, checkpoint)
    assert "--model" in convert(checkpoint, status=1)
    checkpoint.with_suffix(".config").write_text('{"model_name": "PBRFNet"}')
    convert(checkpoint)
    assert not (tmp_path / "called").exists()
    assert checkpoint.with_suffix(".json").read_text() == '{"model_name": "PBRFNet"}'
    weights = load_file(checkpoint.with_suffix(".safetensors"))
    assert {name: values.tolist() for name, values in weights.items()} == {
        "net.weight": STORED.reshape(3, 4).tolist(),
        "turned": [[1, 5, 9], [2, 6, 10]],
        "scalar": 7,
    }


def test_it_refuses_bad_files_and_replaces_nothing(torch, tmp_path):
    weights, output = tmp_path / "model.pt", tmp_path / "model.safetensors"
    (tmp_path / "model.json").write_text("{}")
    weights.write_text("no archive")
    assert "cannot be read" in convert(weights, status=1)
    torch.save({"weight": torch.view(1, (3, 4), (4, 1))}, weights)
    assert "does not lie in its storage" in convert(weights, status=1)
    torch.save({"weight": torch.view(0, (3, 4), (4, 1))}, weights)
    output.write_text("mine")
    assert "exists" in convert(weights, status=1)
    assert output.read_text() == "mine"


def test_export_reads_a_checkpoint_itself(torch, tmp_path, python_for_rfnn, monkeypatch):
    def refused():
        return refusal("export", checkpoint, "--box", 1, "-o", tmp_path / "net.rf3m")

    checkpoint = tmp_path / "-it's $(false).ckpt"
    assert "No such file" in refused()
    checkpoint.write_text("no archive")
    assert "cannot be read as a checkpoint" in refused()
    state = {"block1.0.bias": torch.view(0, (12,), (1,)), "params": torch.view(12, (0,), (1,))}
    torch.save({"state_dict": state, "hook": Call(os.mkdir, str(tmp_path / "called"))}, checkpoint)
    assert "--model" in refused()
    checkpoint.with_suffix(".config").write_text('{"model_name": "SRBFNet"}')
    assert "0 surplus; 1 of another shape: block1.0.bias is 1 x 12 and not 1 x 256" in refused()
    assert set(tmp_path.iterdir()) == {checkpoint, checkpoint.with_suffix(".config")}
    monkeypatch.setenv("RFNN_PYTHON", str(tmp_path / "no-python"))
    assert "needs Python" in refused()
