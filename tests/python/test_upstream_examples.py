"""The commands and examples of radfield3d-nn's README, and what its callers expect of `deploy`.

The examples are read from ../shared. test_training_keys.py has its YAML with every key, and
tests/wheel its pip install.
"""

import importlib
import json
import re
import shlex
import shutil
import sys

import numpy as np
import pytest
from helpers import BUILD, ROOT, SHARED, graphs_of, need_package, needs_shared, run, run_json
from test_migrating import older_package

need_package()

import radfield3dnn as rf  # noqa: E402
import rfnn_deploy  # noqa: E402
from radfield3dnn import deploy  # noqa: E402
from rfnn_deploy import ModelOutput  # noqa: E402

RECIPE = SHARED / "reference" / "models" / "pbrf_recipe" / "model.rf3m"


def printed(start, end):
    """The README's text from the one to the other."""
    (readme,) = (SHARED / "seeds").glob("000_*.txt")
    return re.search(f"{re.escape(start)}.*?{re.escape(end)}", readme.read_text(), re.S)[0]


def python(*arguments, status=0):
    return run(*arguments, status=status, program=sys.executable)


@pytest.fixture
def folder(tmp_path, monkeypatch, python_for_rfnn):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT / "tests" / "python" / "stand_ins")])
    return tmp_path


@needs_shared
@pytest.mark.parametrize("task", ["train", "tune"])
def test_the_training_command_with_the_reference_recipe(task, dataset, folder):
    recipe = json.loads(printed('{\n"model_name"', "5.0e-4}\n}\n}"))
    space = {"hyperparameter_space": {"trunk_depth": [2, 3]}} if task == "tune" else {}
    (folder / "model.json").write_text(json.dumps(recipe | space))
    (folder / "config.yaml").write_text(
        "training: {model_config: model.json, epochs: 1, test_mode: true}\ntune: {n_trials: 1}"
    )
    line = printed("python run_network_task.py --task train", "config.yaml").replace("\\\n", "")
    own = {
        "run_network_task.py": ROOT / "run_network_task.py",
        "train": task,
        "/data/dataset": dataset,
        "/logs": folder / "logs",
        "/data/mu_tr.txt": SHARED / "reference" / "scoring" / "mu_tr_air.txt",
    }
    python(*(own.get(word, word) for word in shlex.split(line)[1:]))
    package = next(folder.glob("logs/**/*.rf3m"))
    assert deploy.read_metadata(package).domain.spectrum_bins == 32


@needs_shared
def test_the_python_example(folder):
    example = printed("import numpy as np", "predict_voxels(roi)").replace('"cuda"', '"cpu"')
    shutil.copy(RECIPE, "PBRFNet.rf3m")
    # A cube of as many voxels a side as there are bins does not show which axis is the bins.
    with pytest.raises(deploy.BindingError, match="pass bins_first=True"):
        exec(example, {})
    for changed in (
        example.replace("SPECTRUM, spec)", "SPECTRUM, spec, bins_first=True)"),
        example.replace("32, 32, 32", "24, 24, 24"),
    ):
        exec(changed, names := {})
        assert abs(names["spec"].numpy().sum(0) - 1).max() < 1e-4
        assert names["flux"].numpy().min() > 0


PROGRAM = """%(preamble)s
#include <fstream>
// The emulated GPU has no runtime library.
static rfnn_device *gpu;
static void cudaMalloc(float **data, size_t bytes) {
    rfnn_cuda_target *target;
    rfnn::call(rfnn_cuda_allocate, gpu, bytes, &target);
    *data = static_cast<float *>(rfnn_cuda_target_buffer(target).data);
}
int main(int count, char **) {
%(example)s
    std::ofstream("flux").write(reinterpret_cast<char *>(flux.data()), 4 * flux.size());
    if (count == 1)
        return 0;
    %(by_name)s
    gpu = rfnn_model_get_device(rfnn_predictor_get_model(pred->native().get()));
    pred->set_voxel_grid({2, 2, 2});
    const size_t n = pred->required_elements(ModelOutput::Flux);
%(on_cuda)s
    pred->bind_global_parameter(ModelInput::TubeSpectrum, host(spectrum), true);
    pred->bind_global_parameter(ModelInput::BeamDirection, host(direction), true);
    pred->bind_global_parameter(ModelInput::SourceDistance, host(distance), true);
    pred->predict_volume();
    std::ofstream("corners").write(reinterpret_cast<char *>(d_flux), 4 * n);
    return 0;
    %(with_options)s
}
"""


@needs_shared
def test_the_cpp_example(folder, monkeypatch):
    parts = {
        "preamble": printed("#include <radfield3d-nn/", "V1::ModelStore;"),
        "example": printed("// 1 — LOAD", "predict_voxels(roi);\n}"),
        "by_name": "pred = " + printed('ModelStore::load("PBRFNet.rf3m", backend_from', ";"),
        "with_options": printed('ModelStore::load("PBRFNet.rf3m", Exec', ";"),
        "on_cuda": printed("float* d_flux", "/*device_id=*/0});"),
    }
    (folder / "example.cpp").write_text(PROGRAM % parts)
    flags = "-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-Wl,-rpath,{BUILD}"
    run("example.cpp", *flags, f"-L{BUILD}", "-lrfnn", "-o", "example", program="c++")
    shutil.copy(RECIPE, "PBRFNet.rf3m")
    emulator = BUILD / "tests" / "cuda" / "emulator"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(emulator))
    output = run(*["cuda"] * emulator.is_dir(), program=folder / "example").stdout
    assert output == "running on CPUExecutionProvider (Cpu)\n"

    tube = rf.Spectrum([2] + [1] * 149)
    expected = rf.Model(RECIPE).predict(rf.Beam((0, 0, -1), 0.8, tube), 32, "flux")["flux"].T
    np.testing.assert_allclose(np.fromfile("flux", np.float32), expected.ravel(), rtol=1e-4)
    if emulator.is_dir():
        corners = expected[::31, ::31, ::31].ravel()
        np.testing.assert_allclose(np.fromfile("corners", np.float32), corners, rtol=1e-2)


@needs_shared
def test_the_packagers_example(package, folder):
    example = printed("from radfield3dnn.deploy import ModelPackager", '.save("PBRFNet.rf3m")')
    exec(example, {"model": package.parents[1], "datamodule": None, "test_metrics": {"mine": 2}})
    assert deploy.read_metadata("PBRFNet.rf3m").metrics["mine"] == 2


def test_the_script_that_converts_packages_writes_only_when_told(package, folder):
    graphs = {name: graph for name, graph in graphs_of(package).items() if name != "fluence"}
    original = older_package(graphs, typed=True, box=True)
    (folder / "old.rf3m").write_bytes(original)
    script = ROOT / "scripts" / "convert_rf3m.py"
    assert "--frame" in python(script, folder, "--write", status=2).stderr
    python(script, folder, "--frame", "centred")
    assert (folder / "old.rf3m").read_bytes() == original
    python(script, folder, "--write", "--frame", "centred")
    assert (folder / "old.rf3m.bak").read_bytes() == original and run_json("info", "old.rf3m")


def test_every_module_has_the_same_names():
    for name in "rfnn_deploy", *(f"{deploy.__name__}.{m}" for m in ("onnx_runtime", "rfnn_deploy")):
        module = importlib.import_module(name)
        assert all(getattr(module, entry) is getattr(deploy, entry) for entry in deploy.__all__)
    assert deploy.model_packager.ModelPackager is deploy.ModelPackager
    assert deploy.onnx_runtime.rfnn_deploy.save is rfnn_deploy.save


@needs_shared
def test_air_kerma_of_an_unknown_normaliser_takes_insisting():
    kerma = np.zeros(8, np.float32)
    predictor = deploy.load_rf3m(RECIPE)
    assert not predictor.interface.gives(ModelOutput.AIR_KERMA)
    with pytest.raises(rf.UntrustedError, match="normalizer"):
        predictor.bind_output_layer(ModelOutput.AIR_KERMA, kerma)
    assert deploy.load_rf3m(RECIPE, insist=True).interface.gives(ModelOutput.AIR_KERMA)
