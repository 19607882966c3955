"""Calls into the C library, which is loaded on first use. Every call releases the GIL."""

import functools
import importlib
import os
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import errors
from ._flags import in_python_terms
from .errors import SettingsError

Floats: TypeAlias = NDArray[np.float32]
AnyPath: TypeAlias = str | os.PathLike[str]
ENCODING = sys.getfilesystemencoding()
FLOAT32 = np.dtype(np.float32)


def find_libraries() -> None:
    """Tells the C library of those that pip has installed, unless the user has named others."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    for variable, package, pattern in (
        ("RFNN_ONNXRUNTIME", "onnxruntime", "capi/libonnxruntime.so*"),
        ("RFNN_NVRTC", "nvidia", "cu13/lib/libnvrtc.so.13"),
    ):
        spec = find_spec(package)
        folders = (spec and spec.submodule_search_locations) or []
        if found := [file for folder in folders for file in Path(folder).glob(pattern)]:
            os.environ.setdefault(variable, str(max(found, key=lambda file: file.name)))


@functools.cache
def _load(module: str) -> ModuleType:
    find_libraries()
    return importlib.import_module(module, __package__)


class _Lazy:
    """Stands for a native module, or for a member of one."""

    def __init__(self, module: str, *members: str) -> None:
        self._module, self._members = module, members

    def __getattr__(self, name: str) -> Any:
        value = functools.reduce(getattr, (*self._members, name), _load(self._module))
        setattr(self, name, value)
        return value


ffi, lib, direct = _Lazy("._native", "ffi"), _Lazy("._native", "lib"), _Lazy("._direct")


_referents: WeakKeyDictionary[Any, object] = WeakKeyDictionary()


def encoded(text: str) -> bytes:
    if "\0" in text:
        raise SettingsError(f"{text!r} has a null character")
    return text.encode(ENCODING, "surrogateescape")


def converted(value: Any) -> Any:
    """With C strings for texts and paths, and NULL for None."""
    if isinstance(value, str):
        return ffi.new("char[]", encoded(value))
    if isinstance(value, (int, float, ffi.CData)):
        return value
    if isinstance(value, dict):
        return {name: converted(member) for name, member in value.items()}
    if isinstance(value, list):
        return [converted(item) for item in value]
    if hasattr(value, "__fspath__"):
        return ffi.new("char[]", encoded(os.fsdecode(value)))
    return ffi.NULL if value is None else value


def new(kind: str, value: object = None) -> Any:
    """The result keeps alive the strings and other C data in `value`."""
    if value is None:
        return ffi.new(kind)
    result = ffi.new(kind, value := converted(value))
    _referents[result] = value
    return result


def items(pointer: Any, count: int) -> list[Any]:
    return [pointer[index] for index in range(count)]


def string(pointer: Any) -> str:
    return str(ffi.string(pointer), ENCODING, "surrogateescape") if pointer else ""


def floats(values: ArrayLike) -> Floats:
    array = np.asarray(values, FLOAT32, "C")
    return array if array.flags.aligned else array.copy()


def pointer(array: Floats) -> Any:
    """To a contiguous array, which it keeps alive; a struct that it is put into does not."""
    return ffi.from_buffer("float[]", array)


def view(pointer: Any, count: int) -> Floats:
    """Of the library's floats. It does not keep them alive."""
    return np.frombuffer(ffi.buffer(pointer, 4 * count) if count else b"", np.float32)


def warn(note: Any, stacklevel: int = 2) -> None:
    """Of each line of a C text, which may be NULL."""
    for line in string(note).strip().splitlines():
        warnings.warn(in_python_terms(line), stacklevel=stacklevel + 1)


def address(array: NDArray[Any], kind: str = "float *") -> Any:
    """It does not keep the array alive."""
    return ffi.cast(kind, array.ctypes.data)


def exception(error: Any, refusal: type[Exception] = SettingsError, remedy: str = "") -> Exception:
    kinds: dict[int, type[Exception]] = {
        lib.RFNN_ERROR_ARGUMENT: refusal,
        lib.RFNN_ERROR_IO: errors.FileError,
        lib.RFNN_ERROR_FORMAT: errors.FormatError,
        lib.RFNN_ERROR_UNSUPPORTED: errors.UnsupportedError,
        lib.RFNN_ERROR_DOMAIN: errors.DomainError,
        lib.RFNN_ERROR_NUMERIC: errors.DivergenceError,
        lib.RFNN_ERROR_MEMORY: MemoryError,
        lib.RFNN_ERROR_DEVICE: errors.DeviceError,
        lib.RFNN_ERROR_UNTRUSTED: errors.UntrustedError,
    }
    return kinds.get(error.status, errors.Error)(string(error.message) + remedy)


def model_exception(error: Any) -> Exception:
    """With the argument of Model that overrides the refusal, if there is one."""
    overrides = {lib.RFNN_ERROR_DOMAIN: "extrapolate", lib.RFNN_ERROR_UNTRUSTED: "insist"}
    name = overrides.get(error.status)
    return exception(error, remedy=f"; Model(..., {name}=True) goes ahead" if name else "")


def _argument(value: Any) -> Any:
    """None is a caller's mistake, which the library would take for a pointer."""
    if value is None or (type(value) is list and any(item is None for item in value)):
        raise TypeError("None was given where a path, a name or a number is needed")
    return converted(value)


def call(function: Any, *arguments: object, refusal: type[Exception] = SettingsError) -> None:
    """Calls a function whose last argument is the error."""
    error = ffi.new("rfnn_error *")
    if not function(*map(_argument, arguments), error):
        raise exception(error, refusal)


def make(kind: str, function: Any, *arguments: object, end: Any = None, parent: Any = None) -> Any:
    """Calls a function that gives a new `kind`, which ends after `with` or once it is unreachable.

    By default `end` is the kind's close or free. The parent outlasts it.
    """
    result = new(kind + " **")
    call(function, *arguments, result)
    end = end or getattr(lib, kind + "_close", None) or getattr(lib, kind + "_free")
    return ffi.gc(result[0], lambda handle, _parent=parent: end(handle))


def target(function: str, owner: Any, error: Any) -> bytes:
    """The first argument of a call in `direct`. It keeps neither the owner nor the error alive."""
    address = ffi.cast("void *", ffi.addressof(_load("._native").lib, function))
    return bytes(ffi.buffer(ffi.new("void *[]", [address, owner, error])))


def check_output(path: AnyPath, *inputs: AnyPath | None) -> None:
    """Refuses to write over an input, among a dataset's fields, or into another run's folder."""
    names = [name for name in inputs if name]
    call(lib.rfnn_output_check, path, names, len(names))


def save(path: AnyPath, data: bytes) -> None:
    """The file appears only once it is whole."""
    call(lib.rfnn_file_write, path, data, len(data))
