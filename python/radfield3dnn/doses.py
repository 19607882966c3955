"""The dose of a procedure at points, by Monte Carlo or from a model, as `rfnn dose` gives it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._c import AnyPath, Floats
from ._watch import Watch
from .beams import NamedInput
from .configs import Config
from .errors import Error, SettingsError
from .procedures import Assumption, Exposure, as_procedure, assumptions_of
from .simulation import energy_axis, inputs_of, open_scene, segment_counts
from .staff import NativePoints, Point, Points, staff_of


class Estimate(NamedTuple):
    value: NDArray[np.float64]
    error: NDArray[np.float64]
    """One standard error, in the value's unit."""


@cache
def _column(*member: str | int) -> int:
    """Where a member of rfnn_point_dose lies, counted in doubles."""
    return int(_c.ffi.offsetof("rfnn_point_dose", *member)) // 8


class _Quantity:
    """Gives one rfnn_estimate of each row, as views."""

    def __init__(self, *member: str | int) -> None:
        self._member = member

    def __get__(self, doses: "PointDoses", _owner: object = None) -> Estimate:
        if doses is None:
            return self
        column = _column(*self._member)
        return Estimate(doses._rows[..., column], doses._rows[..., column + 1])


@dataclass(frozen=True, eq=False, repr=False)
class PointDoses:
    """The last axis of each array runs over the points. Inside a solid the values are NaN."""

    _rows: NDArray[np.float64]
    """Each is an rfnn_point_dose."""

    fluence_per_cm2 = _Quantity("fluence_per_cm2")
    air_kerma_gy = _Quantity("air_kerma_gy")
    ambient_dose_sv = _Quantity("ambient_dose_sv")
    """H*(10)."""
    hp10_sv = _Quantity("over_lead_sv", 0)
    hp3_sv = _Quantity("over_lead_sv", 1)
    hp007_sv = _Quantity("over_lead_sv", 2)
    """These three are outside the lead. They and the rest are NaN if a point faces nowhere."""
    hp10_under_lead_sv = _Quantity("under_lead_sv", 0)
    hp3_under_lead_sv = _Quantity("under_lead_sv", 1)
    hp007_under_lead_sv = _Quantity("under_lead_sv", 2)
    effective_dose_sv = _Quantity("under_lead_sv", 3)
    """An estimate for the whole person as they are dressed. It is given at the chest alone."""
    effective_dose_without_lead_sv = _Quantity("over_lead_sv", 3)

    def to_dict(self) -> dict[str, Estimate]:
        """Every quantity, by its name."""
        names = (name for name, kind in vars(PointDoses).items() if isinstance(kind, _Quantity))
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"{type(self).__name__}(air_kerma_gy={self.air_kerma_gy}, ...)"


def room_for_doses(*shape: int) -> tuple[PointDoses, Any]:
    """Doses that are not filled in yet, and their array of rfnn_point_dose."""
    rows = np.empty((*shape, _column("solid") + 1))
    return PointDoses(rows), _c.ffi.from_buffer("rfnn_point_dose[]", rows)


def doses_from_c(pointer: Any, *shape: int) -> PointDoses:
    doses, room = room_for_doses(*shape)
    _c.ffi.memmove(room, pointer, doses._rows.nbytes)
    return doses


@dataclass(frozen=True, eq=False, repr=False)
class Dose(PointDoses):
    """The sum over a procedure's exposures."""

    _points: NativePoints
    inside: list[str | None]
    """For each point, the solid that holds it in some exposure."""
    absorbed_j: dict[str, tuple[float, float]]
    """By each solid, with one standard error."""
    photons: int
    by_exposure: PointDoses | None
    """[exposure, point], with `one_by_one`."""
    by_procedure: PointDoses | None
    """[procedure, point], for several files."""
    assumptions: list[Assumption]
    fluence_bins_per_cm2: Estimate | None
    """[point, energy] with `energy_bins`; with segments, [point, energy, polar, azimuth]."""
    outside_domain_share: float
    """Of the dose-area product, for `Model.predict_dose`; otherwise 0."""

    @property
    def points(self) -> list[Point]:
        return list(self._points.points)

    @property
    def names(self) -> list[str | None]:
        return [point.name for point in self._points.points]

    @property
    def positions_m(self) -> Floats:
        return self._points.positions_m.copy()


@dataclass(frozen=True)
class DoseProgress:
    photons: int
    precision_percent: float
    """The largest relative standard error so far; infinite at first."""
    share: float
    """Of the work that is done, from 0 to 1."""
    seconds_left: float


class PrecisionError(Error):
    """The time ran out. `dose` is the result so far, with its true errors."""

    dose: Dose


def estimate_from_c(pointer: Any, shape: Sequence[int]) -> Estimate:
    """Copies an array of rfnn_estimate."""
    pairs = np.frombuffer(_c.ffi.buffer(pointer, 16 * math.prod(shape))).reshape(*shape, 2)
    return Estimate(pairs[..., 0].copy(), pairs[..., 1].copy())


def _by_procedure(native: Any) -> PointDoses:
    parts = _c.items(native.parts, native.part_count)
    return PointDoses(np.stack([doses_from_c(p.points, p.point_count)._rows for p in parts]))


def _dose_from_c(native: Any, points: NativePoints, procedure: Any, bins: Sequence[int]) -> Dose:
    count, each = native.point_count, native.by_exposure
    rows = doses_from_c(native.points, count)._rows
    inside: list[str | None] = [None] * count
    for point in np.flatnonzero(rows[:, _column("solid")].view(np.uint64)).tolist():
        inside[point] = _c.string(native.points[point].solid)
    return Dose(
        rows,
        points,
        inside=inside,
        absorbed_j={
            _c.string(solid.name): (solid.absorbed_j.value, solid.absorbed_j.error)
            for solid in _c.items(native.solids, native.solid_count)
        },
        photons=native.photons,
        by_exposure=doses_from_c(each, procedure.count, count) if each else None,
        by_procedure=_by_procedure(native) if native.part_count else None,
        assumptions=assumptions_of(procedure),
        fluence_bins_per_cm2=estimate_from_c(native.fluence_bins, [count, *bins]) if bins else None,
        outside_domain_share=native.outside_domain_share,
    )


class _DoseJob:
    """The arguments that the library's doses of a procedure share.

    A model may have no scene. It then gives the points, and its own inputs.
    """

    def __init__(
        self,
        scene: Config | None,
        procedure: AnyPath | Exposure | Iterable[Exposure] | Iterable[AnyPath],
        points: Points | NativePoints | None,
        precision_percent: float,
        progress: Callable[[DoseProgress], object] | None,
        request: dict[str, Any],
        options: dict[str, Any],
        model_inputs: Sequence[NamedInput] = (),
    ) -> None:
        if not 0 < precision_percent < 100:
            raise SettingsError(
                f"precision_percent must lie between 0 and 100, not {precision_percent}"
            )
        self.scene: Any = None if scene is None else open_scene(scene)
        if points is None and not (points := staff_of(self.scene)):
            raise SettingsError("the scene has no staff: give points")
        self.points = points if isinstance(points, NativePoints) else NativePoints(points)
        self._packed = as_procedure(
            procedure, inputs_of(self.scene) if self.scene else model_inputs
        )
        self.procedure = self._packed.pointer

        def read(p: Any) -> DoseProgress:
            return DoseProgress(p.photons, 100 * p.precision, p.share, p.seconds_left)

        self._watch = Watch("bool(void *, const rfnn_dose_progress *)", read, progress)
        members = {
            "points": self.points.pointer,
            "point_count": self.points.count,
            "precision": precision_percent / 100,
            "progress": self._watch.callback,
        }
        self.request = _c.new("rfnn_dose_request *", members | request)
        self._options = _c.new("rfnn_simulate_options *", options)

    def run(self, kind: str, simulate: Any, *own: Any) -> Any:
        arguments = _c.converted(self.scene), self.procedure, self.request, *own, self._options
        with self._watch:
            return _c.make(kind, simulate, *arguments)

    def read(self, native: Any, bins: Sequence[int] = ()) -> Dose:
        """Warns of what the note has, or raises it if the dose lacks the precision."""
        dose = _dose_from_c(native, self.points, self.procedure, bins)
        if not native.is_precise:
            failure = PrecisionError(_c.string(native.note).strip())
            failure.dose = dose
            raise failure
        _c.warn(native.note, stacklevel=3)
        return dose


def simulate_dose(
    scene: Config,
    procedure: AnyPath | Exposure | Iterable[Exposure] | Iterable[AnyPath],
    points: Points | None = None,
    *,
    precision_percent: float = 2.0,
    max_time_s: float = 0.0,
    one_by_one: bool = False,
    energy_bins: int = 0,
    max_energy_ev: float = 150e3,
    angular_segments: Sequence[int] | None = None,
    seed: int = 0,
    threads: int = 0,
    backend: str = "cpu",
    kernels: str | None = None,
    progress: Callable[[DoseProgress], object] | None = None,
) -> Dose:
    """Simulates until the air kerma at every point has that relative standard error.

    `procedure` is exposures, or what `read_procedure` takes: dose reports, lists and folders.
    `points` is Points, positions [n, 3] in metres
    from the isocentre, a mapping of names to either, or the path of a list. By default they are the
    scene's staff. `angular_segments` counts azimuths and polar angles. A warning names points in
    solids and beams that miss the patient.
    If the time runs out first, it raises PrecisionError. Ctrl-C stops the call.
    """
    segments = segment_counts(angular_segments)
    energy_bins = energy_bins or int(any(segments))
    bins = [energy_bins, *(segments[::-1] if any(segments) else [])] if energy_bins else []
    request = {
        "max_time_s": max_time_s,
        "one_by_one": one_by_one,
        "energy": energy_axis(energy_bins, max_energy_ev),
        "angular_segments": segments,
    }
    options = {"seed": seed, "threads": threads, "backend": backend, "kernels": kernels}
    job = _DoseJob(scene, procedure, points, precision_percent, progress, request, options)
    with job.scene, job.run("rfnn_dose", _c.lib.rfnn_simulate_dose) as native:
        return job.read(native, bins)
