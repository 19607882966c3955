"""Owners of the library's models and predictors."""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _c
from ._c import AnyPath, Floats
from .errors import BindingError, SettingsError


@functools.cache
def input_names() -> list[str]:
    """By rfnn_input_kind."""
    return [_c.string(_c.lib.rfnn_input_name(kind)) for kind in range(_c.lib.RFNN_INPUT_COUNT)]


@functools.cache
def output_names() -> list[str]:
    """By rfnn_output_kind."""
    return [_c.string(_c.lib.rfnn_output_name(kind)) for kind in range(_c.lib.RFNN_OUTPUT_COUNT)]


def output_kinds(quantities: str | Iterable[str], has_dap: bool = False) -> Mapping[str, int]:
    return _kinds_of((quantities,) if isinstance(quantities, str) else tuple(quantities), has_dap)


@functools.lru_cache
def _kinds_of(quantities: tuple[str, ...], has_dap: bool) -> Mapping[str, int]:
    kinds = {name: kind for kind, name in enumerate(output_names())}
    try:
        chosen = {name: kinds[name] for name in quantities}
    except KeyError as name:
        raise SettingsError(f"there is no quantity {name}; choose from {list(kinds)}") from None
    if not chosen:
        raise SettingsError(f"give a quantity; choose from {list(kinds)}")
    if has_dap and chosen.keys() <= {"flux", "spectrum"}:
        raise SettingsError("flux and spectrum do not depend on dap_gy_cm2; ask for a dose")
    return chosen


def daps_for(count: int, dap_gy_cm2: Any) -> tuple[float, ...]:
    """One for each beam or field; 0 for None."""
    if dap_gy_cm2 is None or isinstance(dap_gy_cm2, (float, int)):
        return (dap_gy_cm2 or 0,) * count
    daps = np.asarray(dap_gy_cm2, float)
    if daps.shape not in ((), (count,)):
        raise SettingsError(f"dap_gy_cm2 is one number or {count}, not of shape {daps.shape}")
    return tuple(np.broadcast_to(daps, count).tolist())


def open_cuda(ordinal: int, cache_folder: AnyPath | None) -> Any:
    members = {"ordinal": _c.new("int *", ordinal), "cache_folder": cache_folder}
    options = _c.new("rfnn_cuda_options *", members)
    return _c.make("rfnn_device", _c.lib.rfnn_cuda_open, options, end=_c.lib.rfnn_cuda_close)


def open_model(source: AnyPath | bytes, device: Any = None, **members: AnyPath | None) -> Any:
    lib, options = _c.lib, _c.new("rfnn_model_options *", {**members, "device": device})
    if isinstance(source, bytes):
        arguments = source, len(source), options
        return _c.make("rfnn_model", lib.rfnn_model_open_memory, *arguments, parent=device)
    return _c.make("rfnn_model", lib.rfnn_model_open, source, options, parent=device)


def open_predictor(model: Any, **members: int) -> Any:
    options = _c.new("rfnn_predictor_options *", members)
    return _c.make("rfnn_predictor", _c.lib.rfnn_predictor_create, model, options, parent=model)


def set_grid(
    predictor: Any, counts: Iterable[int], refusal: type[Exception] = BindingError
) -> tuple[int, ...]:
    try:
        x, y, z = grid = tuple(operator.index(count) for count in counts)
        native = _c.new("int[3]", [x, y, z])
    except (TypeError, ValueError, OverflowError):
        raise refusal(f"a grid is three whole numbers of voxels, not {counts!r}") from None
    _c.call(_c.lib.rfnn_predictor_set_grid, predictor, native, refusal=refusal)
    return grid


def buffer(array: Floats | None) -> list[Any]:
    return [_c.ffi.NULL, 0] if array is None else [_c.address(array), array.nbytes]


def positions(values: Any) -> Floats:
    points = _c.floats(values)
    if points.ndim != 2 or points.shape[1] != 3:
        raise SettingsError(f"positions must be [n, 3], not of shape {points.shape}")
    return points


def run_into_new(
    predictor: Any, names: Sequence[str], rows: int, run: Any, *arguments: object
) -> dict[str, Floats]:
    """The named outputs of one run, as [rows], or [rows, bins] for the spectrum."""
    lib = _c.lib
    bins = lib.rfnn_model_get_info(lib.rfnn_predictor_get_model(predictor)).energy.bins
    arrays = {n: np.empty((rows, bins) if n == "spectrum" else rows, np.float32) for n in names}
    try:
        for name, array in arrays.items():
            kind = output_names().index(name)
            _c.call(lib.rfnn_predictor_bind_output, predictor, kind, buffer(array))
        _c.call(run, predictor, *arguments)
    finally:
        for kind in range(lib.RFNN_OUTPUT_COUNT):
            lib.rfnn_predictor_bind_output(predictor, kind, buffer(None), _c.ffi.NULL)
    return arrays
