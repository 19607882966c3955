"""Procedures: many exposures, from dose reports and lists as `rfnn dose` takes them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._c import AnyPath
from ._flags import in_python_terms
from .beams import (
    Beam,
    NamedInput,
    NativeBeam,
    NativeProcedure,
    beam_from_c,
    native_inputs,
    pack_beams,
)
from .simulation import read_scene_inputs
from .spectra import Spectrum, file_options


@dataclass(frozen=True, eq=False)
class Exposure:
    beam: Beam
    dap_gy_cm2: float
    """The dose-area product, free in air before the table."""


class Assumption(NamedTuple):
    """What a dose report could not tell, and what was taken in its place."""

    text: str
    option: str | None
    """The argument of `read_procedure` that changes it."""


class Procedure(Sequence[Exposure]):
    """The exposures that were read. A rotational run has many, and an event without dose none.

    They become Python objects only when they are looked at.
    """

    def __init__(self, native: Any) -> None:
        """`read_procedure` makes one."""
        self._native, self._count = native, int(native.count)
        parts = _c.items(native.parts, native.part_count) or [native]
        self.assumptions = assumptions_of(native)
        self.paths = [_c.string(part.list.name) for part in parts]
        """The files that have dose. Their names may hold a patient's."""
        self.part = np.repeat(np.arange(len(parts)), [part.count for part in parts])
        """For each exposure: an index into `paths`."""

    @cached_property
    def event(self) -> NDArray[np.int64]:
        """For each exposure: its event's number in the report, or its line in the list, from 1."""
        return np.array([row.line for row in _c.items(self._native.list.rows, self._count)])

    @cached_property
    def _exposures(self) -> tuple[Exposure, ...]:
        spectra: dict[Any, Spectrum] = {}
        rows = _c.items(self._native.exposures, self._count)
        return tuple(Exposure(beam_from_c(row.beam, spectra), row.dap_gy_cm2) for row in rows)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Exposure: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Exposure, ...]: ...
    def __getitem__(self, index: int | slice) -> Exposure | tuple[Exposure, ...]:
        return self._exposures[index]

    def __iter__(self) -> Iterator[Exposure]:
        return iter(self._exposures)

    def __repr__(self) -> str:
        return f"<Procedure of {self._count} exposures>"

    def __getstate__(self) -> dict[str, Any]:
        return {"event": self.event, "_exposures": self._exposures, **vars(self), "_native": None}


def pack_exposures(
    exposures: Exposure | Iterable[Exposure], inputs: Mapping[str, float] | None = None
) -> NativeProcedure:
    """Every beam also gets the `inputs`. A Procedure's keep their lines and events for messages."""
    if isinstance(exposures, Exposure):
        return pack_beams((exposures.beam,), (exposures.dap_gy_cm2,), inputs)
    read = exposures._native if type(exposures) is Procedure else None
    if read and not inputs:
        return NativeProcedure(read, None)
    try:
        rows = tuple(exposures)
        beams, daps = tuple([row.beam for row in rows]), tuple([row.dap_gy_cm2 for row in rows])
    except (AttributeError, TypeError) as cause:
        raise TypeError("give exposures, such as Exposure(beam, dap_gy_cm2=1)") from cause
    packed = pack_beams(beams, daps, inputs)
    if read:
        own = packed.pointer
        own.list, own.parts, own.part_count = read.list, read.parts, read.part_count
        packed.kept.append(read)
    return packed


def assumptions_of(native: Any) -> list[Assumption]:
    rows = _c.items(native.list.assumptions, native.list.assumption_count) if native.list else []
    texts = [[in_python_terms(_c.string(t)) for t in (row.text, row.option)] for row in rows]
    return [Assumption(text, option or None) for text, option in texts]


def read_procedure(
    path: AnyPath | Iterable[AnyPath],
    scene_inputs: Sequence[NamedInput] | None = None,
    *,
    beam: Beam | None = None,
    inputs: Mapping[str, float] | None = None,
    kvp: float = 0.0,
    filters: str | None = None,
    anode_angle_deg: float = 0.0,
    dap_gy_cm2: float | None = None,
    energy_unit: str | None = None,
    photon_column: int = 0,
    ignore_columns: Sequence[str] = (),
    patient_position: str | None = None,
    table_axes: str | None = None,
    rotation_deg: float = 0.0,
    calibration: float = 0.0,
) -> Procedure:
    """Reads a DICOM dose report, a list or a folder of reports, or several of these.

    A report sets the `scene_inputs`, by default those of `lab`, and columns may have their names.
    The keywords up to `dap_gy_cm2` supply what a file leaves out, and `filters` each element that
    it does not name. The next two are as in `Spectrum.from_file`, for the spectra that a list
    names. The last four replace what is assumed of a report. A warning tells what was ignored.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    beam = beam or Beam()
    native, named = NativeBeam(beam), {**beam.inputs, **(inputs or {})}
    if beam.direction is None and beam.roll_deg is not None:
        named.setdefault("roll", beam.roll_deg)  # so that it holds at the rows' directions
    values = _c.new("rfnn_named_value[]", [[str(name), float(v)] for name, v in named.items()])
    defaults = {"beam": native.pointer[0], "kvp": kvp, "filters": filters}
    defaults.update(has_dap=dap_gy_cm2 is not None, dap_gy_cm2=dap_gy_cm2 or 0)
    defaults.update(values=values, value_count=len(values))
    skip = ignore_columns if isinstance(ignore_columns, str) else ",".join(ignore_columns)
    members = native_inputs(read_scene_inputs("lab") if scene_inputs is None else scene_inputs)
    members.update(defaults=defaults, anode_angle_deg=anode_angle_deg, ignored_columns=skip)
    members.update(patient_position=patient_position, table_axes=table_axes)
    members.update(rotation_deg=rotation_deg, calibration=calibration)
    members.update(spectrum_file=file_options(energy_unit, photon_column))
    options = _c.new("rfnn_procedure_options *", members)
    read = _c.lib.rfnn_procedure_read
    made = _c.make("rfnn_procedure", read, paths, len(paths), options, parent=(options, native))
    _c.warn(made.note)
    return Procedure(made)


def as_procedure(
    given: AnyPath | Exposure | Iterable[Exposure] | Iterable[AnyPath],
    scene_inputs: Sequence[NamedInput],
) -> NativeProcedure:
    """Of exposures or of files."""
    if isinstance(given, Procedure | Exposure):
        return pack_exposures(given)
    items: list[Any] = [given] if isinstance(given, str | os.PathLike) else list(given)
    are_paths = items and isinstance(items[0], str | os.PathLike)
    return pack_exposures(read_procedure(items, scene_inputs) if are_paths else items)
