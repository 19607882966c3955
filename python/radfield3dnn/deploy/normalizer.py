"""From metric values to those that a model was trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _c
from .._c import Floats
from ..beams import Beam, NativeBeam, Spectrum, numbers, shape_of
from ..errors import BindingError, DomainError, IncompleteSetupError
from .bindings import INPUTS, input_widths
from .metadata import CollimationType, ModelInput

if TYPE_CHECKING:
    from .predictors import VolumeFieldPredictor


class Unit(IntEnum):
    Normalized = 0
    Metres = 1
    Millimetres = 2
    Degrees = 3
    Radians = 4


LENGTHS = {None: 1.0, Unit.Metres: 1.0, Unit.Millimetres: 1e-3}
ANGLES = {None: 1.0, Unit.Degrees: 1.0, Unit.Radians: 180 / math.pi}
PURE_NUMBERS = {None: 1.0, Unit.Metres: 1.0}


@dataclass(eq=False)
class BeamParameters:
    direction: Sequence[float] | Floats
    origin: Sequence[float] | Floats = (0.5, 0.5, 0.5)
    """The source, from 0 to 1 across the box. Only its distance from the centre counts. The centre
    itself stands for the shortest distance that the model learnt."""
    spectrum: Sequence[float] | Floats = ()
    """In the bins of `input_spectrum_layout`."""
    rect: Sequence[float] | Floats = (0.0, 0.0)
    """The width and height in metres, at the isocentre."""
    opening_angle: float | Sequence[float] | None = None
    """In degrees: a cone's half angle, or an ellipsoid's two full angles."""
    translation: Sequence[float] | None = None
    """The patient's shift in metres."""


def _tube_spectrum(info: Any, photons: ArrayLike) -> Spectrum:
    return Spectrum(photons, info.tube_binning.first_edge_ev, info.tube_binning.bin_width_ev)


def _metric_beam(info: Any, given: BeamParameters) -> Beam:
    bins = input_widths(info).get(ModelInput.TUBE_SPECTRUM)
    if bins and np.size(given.spectrum) != bins:
        raise RuntimeError(f"the model takes {bins} spectrum bins, not {np.size(given.spectrum)}")
    source_m = (np.array(numbers(given.origin, 3, "origin")) - 0.5) * list(info.box_m)
    angles = [] if given.opening_angle is None else np.ravel(given.opening_angle).tolist()
    return Beam(
        given.direction,
        float(np.linalg.norm(source_m)),
        _tube_spectrum(info, given.spectrum) if bins else None,
        angles[0] if len(angles) == 1 else None,
        list(given.rect) if any(given.rect) else None,
        angles if len(angles) > 1 else None,
        given.translation,
    )


def normalise(model: Any, beam: Beam, kind: int, extrapolate: bool) -> Floats:
    """Checks one part of a beam, and gives its values; none if the model does not use it."""
    native = NativeBeam(beam)
    values = np.empty(_c.lib.rfnn_model_get_info(model).input_floats[kind], np.float32)
    room = _c.address(values), values.size
    _c.call(_c.lib.rfnn_model_normalise, model, native.pointer, kind, extrapolate, *room)
    return values


def beam_inputs(model: Any, given: BeamParameters, extrapolate: bool) -> list[Floats]:
    """The normalised values of each of INPUTS."""
    info = _c.lib.rfnn_model_get_info(model)
    beam = _metric_beam(info, given)
    is_at_centre = all(coordinate == 0.5 for coordinate in given.origin)
    return [
        np.zeros(info.input_floats[kind], np.float32)
        if is_at_centre and flag == ModelInput.SOURCE_DISTANCE
        else normalise(model, beam, kind, extrapolate)
        for kind, flag in enumerate(INPUTS)
    ]


def default_inputs(model: Any, extrapolate: bool) -> dict[int, Floats]:
    """By rfnn_input_kind, those that radfield3d-nn lacks: a roll of 0, and the scene's defaults."""
    kinds = range(len(INPUTS), _c.lib.RFNN_INPUT_LAYOUT)
    try:
        inputs = {kind: normalise(model, Beam(), kind, extrapolate) for kind in kinds}
    except DomainError as failure:
        raise DomainError(
            f"{failure}; radfield3dnn.deploy cannot set that input, so use radfield3dnn.Model"
        ) from None
    return {kind: values for kind, values in inputs.items() if values.size}


class ParameterNormalizer:
    """A value outside the model's domain raises DomainError, unless the predictor extrapolates."""

    def __init__(self, predictor: "VolumeFieldPredictor") -> None:
        self._predictor = predictor

    def normalize(self, flag: ModelInput, values: ArrayLike, unit: Unit | None = None) -> Floats:
        """Without a unit, lengths are in metres and angles in degrees."""
        predictor, given = self._predictor, np.array(values, np.float32).ravel()
        predictor._check_takes(flag)
        if given.size != (count := predictor.required_elements(flag)):
            raise BindingError(f"{flag.name} takes {count} values, not {given.size}")
        if unit == Unit.Normalized or flag not in INPUTS:
            return given
        beam = self._beam_with(flag, given, unit)
        result = normalise(predictor._model, beam, INPUTS.index(flag), predictor._extrapolate)
        return result if result.size else given

    def write(self, flag: ModelInput, values: ArrayLike, unit: Unit | None = None) -> None:
        """Stores the result in the bound buffer, or in the copy that was made of it."""
        result = self.normalize(flag, values, unit)
        bound = self._predictor._bindings.inputs.get(flag)
        if not bound:
            raise IncompleteSetupError(f"bind a buffer to {flag.name} before writing to it")
        if bound.host is None or not bound.writable:
            raise BindingError(
                f"the {flag.name} buffer is {'on CUDA' if bound.writable else 'read-only'}; "
                "fill it yourself with the result of normalize()"
            )
        bound.host.flat[: result.size] = result

    def _beam_with(self, flag: ModelInput, values: Floats, unit: Unit | None) -> Beam:
        info = self._predictor._info

        def scaled(factors: dict[Unit | None, float]) -> list[float]:
            if unit not in factors:
                raise BindingError(f"{flag.name} cannot be given in {Unit(unit or 0).name}")
            return [float(value) * factors[unit] for value in values]

        match flag:
            case ModelInput.BEAM_DIRECTION:
                return Beam(direction=scaled(PURE_NUMBERS))
            case ModelInput.TUBE_SPECTRUM:
                return Beam(spectrum=_tube_spectrum(info, scaled(PURE_NUMBERS)))
            case ModelInput.SOURCE_DISTANCE:
                return Beam(distance_m=scaled(LENGTHS)[0])
            case ModelInput.PATIENT_TRANSLATION_3D:
                return Beam(translation_m=scaled(LENGTHS))
        is_rectangle = info.collimation == CollimationType.Rectangle
        return Beam(**shape_of(info.collimation, scaled(LENGTHS if is_rectangle else ANGLES)))
