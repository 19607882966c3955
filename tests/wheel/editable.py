"""After pip install -e, the sources are the checkout's and the compiled parts lie elsewhere.

Its name keeps it from running with the others.
"""

import sys
from pathlib import Path

from conftest import ROOT, command

import rfnn_deploy


def test_the_commands_and_the_modules_work():
    assert Path(rfnn_deploy.__file__).is_relative_to(ROOT)
    assert rfnn_deploy.ModelStore.load("lab").is_voxelwise
    assert "lab" in command("rfnn", "info", "lab").stdout
    for task in ["run_network_task"], [sys.executable, ROOT / "run_network_task.py"]:
        assert "--dataset_path" in command(*task, "--help").stdout
