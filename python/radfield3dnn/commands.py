"""The commands `rfnn` and `run_network_task`."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from ._c import find_libraries


def command_path() -> Path:
    """It lies beside the extension, which an editable install keeps apart from the sources."""
    extension = find_spec("._native", __package__)
    if not extension or not extension.origin:
        raise ImportError("radfield3dnn has not been built; run pip install -e . in its repository")
    return Path(extension.origin).with_name("rfnn")


def become(*arguments: str) -> NoReturn:
    """Replaces this process by `rfnn` with these arguments."""
    find_libraries()
    os.environ.setdefault("RFNN_PYTHON", sys.executable)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execv(command_path(), ["rfnn", *arguments])


def rfnn() -> NoReturn:
    become(*sys.argv[1:])


def run_network_task() -> NoReturn:
    """radfield3d-nn's command line is a part of that of `rfnn train`."""
    become("train", *sys.argv[1:])
