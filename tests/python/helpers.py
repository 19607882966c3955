"""What the Python tests share."""

import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("RFNN_BUILD", ROOT / "build"))
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(
    not (SHARED / "reference").is_dir(), reason="the reference data in ../shared are not here"
)
needs_vulkan = pytest.mark.skipif(
    not (BUILD / "tests" / "test_vulkan_fields").exists(), reason="the build has no Vulkan"
)
slow = pytest.mark.skipif(
    "RFNN_ALSO_ON" not in os.environ,
    reason="slow without a GPU: see docs/internals/tests.md",
)


def python_examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), flags=re.M | re.S)


def need_package():
    """Skips the calling module."""
    pytest.importorskip("radfield3dnn._native", reason="the build has no Python package")


def run(*arguments, status=0, program=BUILD / "rfnn"):
    result = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    assert "VUID-" not in result.stdout + result.stderr, result.stdout + result.stderr
    return result


def run_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def refusal(*arguments, status=1):
    """The one line that a failing command ends with."""
    result = run(*arguments, status=status)
    assert result.stdout == ""
    (message,) = [line for line in result.stderr.splitlines() if line.startswith("rfnn: ")]
    return message


def shared_tool(name, *arguments):
    return run("-B", SHARED / "tools" / name, *arguments, program=sys.executable).stdout


def graphs_of(package):
    """The ONNX bytes in a package, which end it: a count, then names and lengths."""
    data = package.read_bytes()
    firsts = [struct.pack("<I", len(name)) + name for name in (b"beam_encoder", b"fluence")]
    at = (
        data.index(firsts[0])
        if firsts[0] in data
        else data.rindex(firsts[1], 0, data.index(b"rfnn\x1a"))
    )
    graphs = {}
    while at < len(data):
        (length,) = struct.unpack_from("<I", data, at)
        name = data[at + 4 : at + 4 + length].decode()
        (size,) = struct.unpack_from("<Q", data, at + 4 + length)
        at += 12 + length
        graphs[name] = data[at : at + size]
        at += size
    return graphs
