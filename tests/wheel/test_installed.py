import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import ROOT, command

import radfield3dnn as rf
import rfnn_deploy

PACKAGE = Path(rf.__file__).parent


def test_it_is_installed_and_typed():
    assert PACKAGE.is_relative_to(sys.prefix) and (PACKAGE / "py.typed").exists()
    assert Path(rfnn_deploy.__file__).parents[1] == PACKAGE.parent


def test_the_commands_train_and_predict(dataset, make_config, tmp_path):
    paths = "--dataset_path", dataset, "--logs_path", tmp_path
    command("run_network_task", "--task", "train", *paths, "--seed", 42, make_config())
    (package,) = tmp_path.glob("*/models/*.rf3m")
    like, output = dataset / "fields" / "0001.rf3", tmp_path / "field.rf3"
    command("rfnn", "predict", package, "--like", like, "-o", output)
    assert rf.read_field(output)["prediction", "flux"].max() > 0
    for backend in "cpu", "ort", "vulkan":
        options = "--grid", 4, "--runs", 1, "--json", "--backend", backend
        assert json.loads(command("rfnn", "bench", package, *options).stdout)["backend"] == backend


def test_the_reader_of_dicom_is_found(tmp_path):
    (tmp_path / "cut.dcm").write_bytes(bytes(128) + b"DICM")
    cause = "the DICOM file is cut short"
    assert cause in command("rfnn", "info", tmp_path / "cut.dcm", status=1).stderr
    with pytest.raises(RuntimeError, match=cause):
        rf.read_dose_report(tmp_path / "cut.dcm")


def test_an_install_from_source_has_mpi(dataset, make_config, tmp_path):
    if not shutil.which("mpicc") or PACKAGE.with_name("radfield3dnn.libs").exists():
        pytest.skip("it needs MPI, and a wheel has none")
    mpirun = (
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "-n",
        2,
    )
    paths = "--dataset_path", dataset, "--logs_path", tmp_path
    assert "2 ranks" in command(*mpirun, "rfnn", "train", make_config(), *paths).stderr


def test_a_wheel_carries_its_libraries():
    if not (carried := PACKAGE.with_name("radfield3dnn.libs")).exists():
        (tags,) = PACKAGE.parent.glob("radfield3dnn-*.dist-info/WHEEL")
        assert "manylinux" not in tags.read_text()
        pytest.skip("installed from source, so it uses the system's libraries")
    for program in PACKAGE / "rfnn", *PACKAGE.glob("*.so"):
        found = dict(re.findall(r"(\S+) => (\S+)", command("ldd", program).stdout))
        foreign = {
            n for n, path in found.items() if Path(path).resolve().parent != carried.resolve()
        }
        assert {n.split(".")[0] for n in foreign} <= {
            "libc",
            "libm",
            "libpthread",
            "libstdc++",
            "libgcc_s",
            "libz",
        }


@pytest.mark.parametrize("page", ["python.md", "dose-page.md", "tuning.md", "your-data.md"])
def test_the_examples_in_the_docs_run(page, dataset, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if page == "tuning.md":
        shutil.copytree(dataset, tmp_path / "runs" / "supine")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "guide" / page).read_text(), re.S)
    assert blocks
    command(sys.executable, "-c", "\n".join(blocks), cwd=tmp_path)
