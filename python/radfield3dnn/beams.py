"""Beams in metric units, around the isocentre."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _c
from ._c import Floats
from .errors import SettingsError
from .spectra import Spectrum as Spectrum


@dataclass(frozen=True)
class NamedInput:
    """A number that may differ between exposures, such as the patient's width."""

    name: str
    unit: str
    min: float
    max: float
    default: float


@dataclass(frozen=True, eq=False)
class Beam:
    """What a model does not take may be left out. Give at most one of the three shapes."""

    direction: Sequence[float] | Floats | None = None
    """Of travel; of any length."""
    distance_m: float | None = None
    """From the source to the isocentre."""
    spectrum: Spectrum | None = None
    cone_deg: float | None = None
    """The half angle."""
    rectangle_m: Sequence[float] | None = None
    """The full width and height at the isocentre."""
    ellipsoid_deg: Sequence[float] | None = None
    """The two full angles."""
    translation_m: Sequence[float] | None = None
    """The patient's shift."""
    roll_deg: float | None = None
    """Of the opening, anticlockwise as the source sees it."""
    lao_deg: float | None = None
    cranial_deg: float | None = None
    """A C-arm's angles, which give both the direction and a gantry's roll."""
    inputs: Mapping[str, float] = field(default_factory=dict)
    """By the names of a model's `scene_inputs` or `beam_inputs`, or "lao" and "cranial".

    They override the members above.
    """

    def with_inputs(self, **inputs: float) -> Self:
        """A copy with these named inputs too, such as screen_turn=60 or lao=30.

        The distance goes to its member, and so do the angles unless the beam has a `direction`.
        """
        members = {"distance": "distance_m"}
        if self.direction is None and self.roll_deg is None:
            members.update(lao="lao_deg", cranial="cranial_deg")
        named = {**self.inputs, **inputs}
        own: dict[str, Any] = {m: named.pop(name) for name, m in members.items() if name in named}
        return replace(self, inputs=named, **own)


def c_arm_direction(lao_deg: float, cranial_deg: float = 0.0) -> tuple[float, ...]:
    """The beam's direction at a C-arm's displayed angles; RAO and caudal are negative."""
    direction = _c.new("float[3]")
    _c.lib.rfnn_direction_from_c_arm(lao_deg, cranial_deg, direction)
    return tuple(direction)


def numbers(values: ArrayLike, count: int, name: str) -> list[float]:
    try:
        given = np.asarray(values, float)
    except (TypeError, ValueError):
        raise SettingsError(f"{name} takes numbers, not {values!r}") from None
    if given.size != count:
        raise SettingsError(f"{name} takes {count} values, not {given.size}")
    return list(given.ravel().tolist())


@dataclass(slots=True)
class NativeProcedure:
    pointer: Any
    """To an rfnn_procedure."""
    kept: Any
    """The memory that it points to."""


def pack_beams(
    beams: tuple[Beam, ...],
    daps_gy_cm2: tuple[float, ...],
    inputs: Mapping[str, float] | None = None,
) -> NativeProcedure:
    """Every beam also gets the `inputs`."""
    kept = _c.direct.pack(beams, daps_gy_cm2, list(inputs.items()) if inputs else [])
    return NativeProcedure(_c.ffi.from_buffer("rfnn_procedure *", kept[0]), kept)


class NativeBeam:
    """An rfnn_beam, and the memory that it points to."""

    def __init__(self, beam: Beam) -> None:
        self._procedure = pack_beams((beam,), (0,))
        self.pointer = _c.ffi.addressof(self._procedure.pointer.exposures[0], "beam")


SHAPES = {1: ("rectangle_m", 2), 2: ("cone_deg", 1), 3: ("ellipsoid_deg", 2)}  # by rfnn_collimation


def shape_of(collimation: int, opening: Sequence[float]) -> dict[str, Any]:
    """As an argument of Beam."""
    if collimation not in SHAPES:
        return {}
    name, count = SHAPES[collimation]
    return {name: tuple(opening) if count == 2 else opening[0]}


def beam_from_c(beam: Any, spectra: dict[Any, Spectrum]) -> Beam:
    """Beams that share a spectrum in C share its copy, which is kept in `spectra`."""
    tube = beam.spectrum
    if tube.bins and tube.photons not in spectra:
        spectra[tube.photons] = Spectrum._from_c(tube)
    return Beam(
        tuple(beam.direction) if any(beam.direction) else None,
        beam.distance_m or None,
        spectra[tube.photons] if tube.bins else None,
        translation_m=tuple(beam.translation_m) if beam.has_translation else None,
        roll_deg=beam.roll_deg or None,
        inputs={_c.string(v.name): v.value for v in _c.items(beam.values, beam.value_count)},
        **shape_of(beam.collimation, beam.opening),
    )


def inputs_from_c(pointer: Any, count: int) -> tuple[NamedInput, ...]:
    return tuple(
        NamedInput(_c.string(i.name), _c.string(i.unit), i.range.min, i.range.max, i.default_value)
        for i in _c.items(pointer, count)
    )


def native_inputs(inputs: Sequence[NamedInput]) -> dict[str, Any]:
    """As the two members of a struct."""
    rows = [[str(i.name), i.unit or "", [i.min, i.max], i.default] for i in inputs]
    return {"scene_inputs": _c.new("rfnn_named_input[]", rows), "scene_input_count": len(rows)}
