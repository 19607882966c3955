#!/usr/bin/env python3
"""Turns a radfield3d-nn checkpoint (.ckpt or .pt) into safetensors.

It writes OUT.safetensors and the model's OUT.json, or with `-o -` the tensors alone to the standard
output, which is how `rfnn export` runs its own copy. It needs no PyTorch, and runs no code from the
checkpoint: whatever its pickle names, other than tensors and dictionaries, is left inert.
"""

import argparse
import io
import json
import math
import pickle
import struct
import sys
import zipfile
from collections import OrderedDict
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple


class Kind(NamedTuple):
    name: str
    size: int


class Storage(NamedTuple):
    kind: object
    key: str


class Tensor(NamedTuple):
    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


KINDS = {
    "FloatStorage": Kind("F32", 4),
    "HalfStorage": Kind("F16", 2),
    "BFloat16Storage": Kind("BF16", 2),
    "DoubleStorage": Kind("F64", 8),
    "IntStorage": Kind("I32", 4),
    "LongStorage": Kind("I64", 8),
}
MOST_BYTES = 2 << 30  # of all tensors; a model holds half as many at most
MOST_PICKLED_BYTES = 16 << 20  # a pickle only describes the tensors


class Inert(dict[object, object]):
    """Stands in for any other class or function, and takes whatever a pickle gives one."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        pass

    def append(self, *arguments: object) -> "Inert":
        return self

    __call__ = __setstate__ = add = extend = append


class Reader(pickle._Unpickler):
    """The faster `Unpickler` takes as much memory as the largest index that a file states."""

    # So would this one opcode, which no checkpoint has.
    dispatch = pickle._Unpickler.dispatch.copy()
    del dispatch[pickle.BYTEARRAY8[0]]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: Tensor(*arguments[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *rest: tensor
        return KINDS[name] if module == "torch" and name in KINDS else Inert

    def persistent_load(self, pid: Any) -> Storage:
        return Storage(pid[1], pid[2])


def row_major(tensor: Tensor, size: int, stored: bytes) -> bytes:
    if not all(
        isinstance(n, int) and n >= 0 for n in (tensor.offset, *tensor.shape, *tensor.strides)
    ):
        raise ValueError("a tensor's layout is damaged")
    count = math.prod(tensor.shape)
    if count == 0:
        return b""
    axes = list(zip(tensor.shape, tensor.strides, strict=True))
    last = tensor.offset + sum((length - 1) * stride for length, stride in axes)
    if max(count, last + 1) * size > len(stored):
        raise ValueError("a tensor does not lie in its storage")
    if all(n == 1 or step == math.prod(tensor.shape[a + 1 :]) for a, (n, step) in enumerate(axes)):
        return stored[tensor.offset * size : (tensor.offset + count) * size]
    steps = product(*([i * stride for i in range(length)] for length, stride in axes))
    starts = ((tensor.offset + sum(step)) * size for step in steps)
    return b"".join(stored[start : start + size] for start in starts)


def read_member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    size = archive.getinfo(name).file_size
    if size > most_bytes:
        raise ValueError(f"with {name} it is larger than any model")
    with archive.open(name) as member:
        return member.read(size)


def safetensors_of(path: Path) -> bytes:
    header: dict[str, object] = {}
    data = bytearray()
    with zipfile.ZipFile(path) as archive:
        folder = archive.namelist()[0].split("/")[0]
        order = f"{folder}/byteorder"
        if order in archive.namelist() and read_member(archive, order, 8) != b"little":
            raise ValueError("it was saved on a big-endian machine")
        pickled = read_member(archive, f"{folder}/data.pkl", MOST_PICKLED_BYTES)
        content = Reader(io.BytesIO(pickled)).load()
        storages: dict[str, bytes] = {}  # tensors may share one
        room = MOST_BYTES
        for name, tensor in content.get("state_dict", content).items():
            if not isinstance(tensor, Tensor) or not isinstance(tensor.storage.kind, Kind):
                raise ValueError(f"its entry {name!r} is no tensor of numbers")
            kind, key, start = tensor.storage.kind, tensor.storage.key, len(data)
            if key not in storages:
                storages[key] = read_member(archive, f"{folder}/data/{key}", room)
                room -= len(storages[key])
            data += row_major(tensor, kind.size, storages[key])
            if len(data) > MOST_BYTES:
                raise ValueError(f"with {name} it is larger than any model")
            entry = {"dtype": kind.name, "shape": tensor.shape, "data_offsets": [start, len(data)]}
            header[name.replace("_orig_mod.", "")] = entry  # torch.compile's wrapper
    if not header:
        raise ValueError("it holds no tensors; save the model's state_dict()")
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text + data


def find_model(checkpoint: Path) -> Path:
    for suffix in (".config", ".json"):
        if checkpoint.with_suffix(suffix).is_file():
            return checkpoint.with_suffix(suffix)
    sys.exit(f"{checkpoint}: no .config or .json file lies beside it; give its JSON as --model")


def write_new(files: dict[Path, bytes]) -> None:
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            sys.exit(f"{path}: exists, with other content; give -o another name")
    for path, content in files.items():
        partial = path.with_name(path.name + ".part")
        partial.write_bytes(content)
        partial.replace(path)
        print(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--model", type=Path, help="its JSON; default: the file beside it")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT.safetensors")
    options = parser.parse_args()
    checkpoint = options.checkpoint
    output = options.output or checkpoint.with_suffix(".safetensors")
    piped = output == Path("-")
    if not piped and output.suffix != ".safetensors":
        parser.error("the name after -o must end in .safetensors")
    try:
        weights = safetensors_of(checkpoint)
    except OSError as error:
        sys.exit(f"{checkpoint}: cannot read: {error.strerror or error}")
    except KeyError:  # a member of the archive, or an opcode
        sys.exit(f"{checkpoint}: is damaged, or is no checkpoint of PyTorch")
    except Exception as error:  # a damaged pickle can raise anything
        sys.exit(f"{checkpoint}: cannot be read as a checkpoint of PyTorch 1.6 or later: {error}")
    if piped:
        sys.stdout.buffer.write(weights)
        return
    try:
        model = (options.model or find_model(checkpoint)).read_bytes()
        write_new({output: weights, output.with_suffix(".json"): model})
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")


if __name__ == "__main__":
    main()
