"""A dataset's fields as arrays."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _c, _handles
from ._c import AnyPath, Floats
from .beams import Beam, beam_from_c, inputs_from_c
from .errors import SettingsError, UntrustedError

Index: TypeAlias = int | slice | list[int] | NDArray[np.integer] | NDArray[np.bool]


class Dataset:
    """A folder of fields, a zip file of them, or one .rf3 file. Opening reads only their headers.

    The quantities are those of a Model but for "error", and are what a model is scored against: the
    direct beam and the scatter together. `dataset[i]` has the flux and the spectrum of field i.
    """

    def __init__(self, path: AnyPath) -> None:
        self.path = os.path.abspath(path)
        self._open()
        info = _c.lib.rfnn_inspector_get_info(self._native)
        self.names = [_c.string(name) for name in _c.items(info.names, info.field_count)]
        self.grid: tuple[int, ...] = tuple(info.grid.counts)
        self.voxel_m: tuple[float, ...] = tuple(info.grid.voxel_m)
        self.box_m = tuple(n * edge for n, edge in zip(self.grid, self.voxel_m, strict=True))
        self.bins: int = info.energy.bins
        self.bin_width_ev: float = info.energy.bin_width_ev
        self.scene_inputs = inputs_from_c(info.scene_inputs, info.scene_input_count)
        self._per_dap: bool = info.per_dap

    def _open(self) -> None:
        arguments = _c.ffi.NULL, self.path, _c.ffi.NULL  # no model, and no options
        self._native = _c.make("rfnn_inspector", _c.lib.rfnn_inspector_open, *arguments)
        self._process, self._lock = os.getpid(), threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.path,)

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} fields on {self.grid} voxels: {self.path}>"

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Index) -> dict[str, Floats]:
        return self.read(index)

    @cached_property
    def beams(self) -> list[Beam]:
        beams = _c.lib.rfnn_inspector_get_info(self._native).beams
        return [beam_from_c(beam, {}) for beam in _c.items(beams, len(self))]

    def inputs(self, names: str | Sequence[str]) -> NDArray[np.float64]:
        """[field, name]: named inputs of the beam or the scene, or "lao" and "cranial".

        It is NaN where a field does not state one.
        """
        names = [names] if isinstance(names, str) else names
        defaults = {i.name: i.default for i in self.scene_inputs}
        rows = [{"name": str(name), "default_value": defaults.get(name, np.nan)} for name in names]
        wanted, get = _c.new("rfnn_named_input[]", rows), _c.lib.rfnn_beam_get
        for row, name in zip(wanted, names, strict=True):
            of_scene = _c.lib.rfnn_input_kind_of(row.name) == _c.lib.RFNN_INPUT_SCENE
            if of_scene and name not in defaults:
                raise SettingsError(f"the fields have no input {name!r}; see scene_inputs")
        beams = _c.lib.rfnn_inspector_get_info(self._native).beams
        values = [get(beams + f, wanted + i) for f in range(len(self)) for i in range(len(rows))]
        return np.reshape(values, (len(self), len(rows)))

    def read(
        self,
        index: Index = slice(None),
        quantities: str | Sequence[str] = ("flux", "spectrum"),
        *,
        dap_gy_cm2: ArrayLike | None = None,
    ) -> dict[str, Floats]:
        """Arrays [x, y, z], or [x, y, z, bin]. Several fields, by default all, add a first axis.

        Fluence and dose are for one primary photon or for that dose-area product, of which each
        field may have its own. They are NaN in solids. A field that cannot be right raises
        UntrustedError for them.
        """
        kinds = _handles.output_kinds(quantities, dap_gy_cm2 is not None)
        if "error" in kinds:
            raise SettingsError('a dataset has no "error"; read_field gives the stored noise')
        if dap_gy_cm2 is not None and not self._per_dap:
            raise SettingsError("dap_gy_cm2 needs each field's tube spectrum, and one lacks it")
        chosen = np.arange(len(self))[index]
        daps = _handles.daps_for(chosen.size, dap_gy_cm2)
        if not all(0 <= dap < np.inf for dap in daps):
            raise SettingsError(f"dap_gy_cm2 must be finite and not negative, not {dap_gy_cm2!r}")
        is_many = chosen.ndim > 0
        shape = chosen.size, *self.grid[::-1]
        arrays = {n: np.empty(shape + (self.bins,) * (n == "spectrum"), np.float32) for n in kinds}
        if self._process != os.getpid():  # a forked process must not share a zip file's position
            self._open()
        with self._lock:
            for row, field in enumerate(chosen.ravel().tolist()):
                targets = {kinds[n]: a[row] for n, a in arrays.items()}
                self._copy(field, targets, None if dap_gy_cm2 is None else daps[row])
        return {n: a.swapaxes(1, 3) if is_many else a[0].swapaxes(0, 2) for n, a in arrays.items()}

    def _copy(self, field: int, targets: dict[int, Floats], dap_gy_cm2: float | None) -> None:
        result = _c.new("rfnn_inspection **")
        _c.call(_c.lib.rfnn_inspect, self._native, field, result)
        found = result[0]
        for kind, target in targets.items():
            stored = _c.view(found.truth[kind], target.size).reshape(target.shape)
            if kind < _c.lib.RFNN_OUTPUT_FLUENCE:
                target[...] = stored
            elif found.dose_refusal:
                raise UntrustedError(_c.string(found.dose_refusal))
            else:
                factor = 1 / found.primaries if dap_gy_cm2 is None else dap_gy_cm2
                np.multiply(stored, factor, out=target)
