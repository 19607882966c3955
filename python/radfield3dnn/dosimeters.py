"""A model's doses at fixed points, and their derivatives, for loops and optimisers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _c
from ._watch import run_exposures
from .doses import PointDoses, room_for_doses
from .procedures import Exposure, pack_exposures
from .staff import NativePoints, Point

if TYPE_CHECKING:
    from .models import Model


class Dosimeters:
    """`Model.dosimeters` makes them. They simulate nothing, so each beam must be in the domain.

    Both calls take one exposure or several, whose doses are summed unless `one_by_one` asks for a
    first axis over them. `inputs` sets named inputs in all of them, such as the screen's place.
    """

    def __init__(self, model: "Model", points: NativePoints) -> None:
        self._model, self._points, self._count = model, points, points.count
        predictor, create = model._on_points, _c.lib.rfnn_dosimeters_create
        arguments = predictor, points.pointer, points.count
        self._native = _c.make("rfnn_dosimeters", create, *arguments, parent=predictor)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dosimeters, (self._model, self._points)

    @property
    def points(self) -> list[Point]:
        return list(self._points.points)

    @property
    def names(self) -> list[str | None]:
        return [point.name for point in self.points]

    def read(
        self,
        exposures: Exposure | Iterable[Exposure],
        inputs: Mapping[str, float] | None = None,
        *,
        one_by_one: bool = False,
    ) -> PointDoses:
        """The doses, as arrays [point]."""
        return self._read(exposures, inputs, (), one_by_one)[0]

    def differentiate(
        self,
        exposures: Exposure | Iterable[Exposure],
        inputs: Mapping[str, float] | None = None,
        *,
        by: str | Sequence[str] | None = None,
        one_by_one: bool = False,
    ) -> tuple[PointDoses, PointDoses]:
        """The doses [point], and their derivatives [input, point], for each unit of the input.

        `by` names the inputs, by default those of `inputs`: any of the beam's or the scene's that
        the model takes, or "lao" and "cranial". An estimate's `error` is differentiated as its
        `value` is. Where the dose jumps, as at the thickness of an absent shield, they are NaN.
        """
        names = [by] if isinstance(by, str) else list((inputs or ()) if by is None else by)
        if not names:
            raise TypeError("name the inputs to differentiate by, in `inputs` or in `by`")
        doses, derivatives = self._read(exposures, inputs, names, one_by_one)
        return doses, derivatives

    def _read(
        self,
        exposures: Exposure | Iterable[Exposure],
        inputs: Mapping[str, float] | None,
        by: Sequence[str],
        one_by_one: bool,
    ) -> list[PointDoses]:
        packed, request = pack_exposures(exposures, inputs), _c.ffi.new("rfnn_dosimeter_request *")
        rows = (packed.pointer.count,) if one_by_one else ()
        request.one_by_one = one_by_one
        doses, request.doses = room_for_doses(*rows, self._count)
        results = [doses]
        if by:
            names = _c.new("char *[]", [str(name) for name in by])
            request.by, request.by_count = names, len(by)
            derivatives, request.derivatives = room_for_doses(*rows, len(by), self._count)
            results.append(derivatives)
        read, places = _c.lib.rfnn_dosimeters_read_procedure, self._count * (1 + 2 * len(by))
        with self._model._lock:
            run_exposures(read, self._native, packed.pointer, request, places)
        return results
