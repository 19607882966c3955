"""All that `rfnn dose --report` works out: doses, savings and a map, with the page and the plan."""

import os
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._c import AnyPath
from .commands import command_path
from .configs import Config
from .doses import Dose, DoseProgress, Estimate, PointDoses, _DoseJob, doses_from_c, estimate_from_c
from .errors import FileError, SettingsError
from .procedures import Exposure
from .staff import Points


@dataclass(frozen=True, eq=False)
class DoseMap:
    """Arrays are [x, y]. They are NaN in a cell that a solid reaches into in any exposure."""

    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    """The cells' centres, from the isocentre."""
    z_m: float
    height_m: float
    """Above the floor."""
    air_kerma_gy: Estimate
    ambient_dose_sv: Estimate
    photons: int


@dataclass(frozen=True, eq=False)
class Saving:
    name: str
    """A shield's, "all shields" or "step back"."""
    was_taken: bool
    """If so, `with_it` is the procedure's own dose. Otherwise `without_it` is."""
    lead_mm: float
    """What a single shield is tried at, if it was not in use; otherwise 0."""
    without_it: PointDoses
    with_it: PointDoses
    saved: PointDoses
    """Their difference, with the noise of both. It is NaN where there is no room for the step."""


@dataclass(frozen=True, eq=False)
class Study:
    dose: Dose
    """With `by_exposure`."""
    savings: list[Saving]
    map: DoseMap
    _content: bytes = field(repr=False)

    def write(self, path: AnyPath) -> None:
        """Writes the page as .html, or the floor plan as .png or .svg."""
        if Path(path).suffix.lower() not in (".html", ".png", ".svg"):
            raise SettingsError(f"{path}: the name must end in .html, .png or .svg")
        _c.check_output(path)
        command = [command_path(), Path("--draw_for_python"), Path(path)]
        done = subprocess.run(command, input=self._content, capture_output=True, check=False)
        if done.returncode:
            raise FileError(os.fsdecode(done.stderr).removeprefix("rfnn: ").strip())


def _map_from_c(native: Any) -> DoseMap:
    counts = list(native.counts)
    x_m, y_m = (native.low_m[a] + (np.arange(counts[a]) + 0.5) * native.cell_m for a in (0, 1))
    kerma, ambient = (
        Estimate(*(half.T for half in estimate_from_c(pointer, counts[::-1])))
        for pointer in (native.air_kerma_gy, native.ambient_dose_sv)
    )
    return DoseMap(x_m, y_m, native.z_m, native.height_m, kerma, ambient, native.photons)


def _saving_from_c(row: Any, points: int) -> Saving:
    members = ("without", "with", "saved")
    doses = (doses_from_c(getattr(row, name), points) for name in members)
    return Saving(_c.string(row.name), row.was_taken, row.lead_mm, *doses)


def _describe(job: _DoseJob, **results: Any) -> bytes:
    members = {"scene": job.scene, "procedure": job.procedure, "points": job.request.points}
    page = _c.new("rfnn_dose_page *", members | {"point_count": job.points.count} | results)
    with _c.make("char", _c.lib.rfnn_dose_page_describe, page, end=_c.lib.rfnn_dose_page_free) as j:
        return bytes(_c.ffi.string(j))


def study_dose(
    scene: Config,
    procedure: AnyPath | Exposure | Iterable[Exposure] | Iterable[AnyPath],
    points: Points | None = None,
    *,
    height_m: float = 1.3,
    precision_percent: float = 2.0,
    max_time_s: float = 0.0,
    seed: int = 0,
    threads: int = 0,
    backend: str = "cpu",
    progress: Callable[[DoseProgress], object] | None = None,
) -> Study:
    """Simulates a map at that height above the floor, the dose, and what protection saves.

    The rest is as for `simulate_dose`. Each of the three has the time allowed, and `progress`
    starts again for each.
    """
    if not height_m > 0:
        raise SettingsError(f"height_m must be metres above the floor, not {height_m}")
    job = _DoseJob(
        scene,
        procedure,
        points,
        precision_percent,
        progress,
        request={"max_time_s": max_time_s, "one_by_one": True},
        options={"seed": seed, "threads": threads, "backend": backend},
    )
    if job.points.count > (most := _c.lib.RFNN_PAGE_MAX_POINTS):
        raise SettingsError(f"a study has up to {most} points, not {job.points.count}")
    wanted = _c.new("rfnn_dose_map_options *", {"height_m": height_m})
    with (
        job.scene,
        job.run("rfnn_dose_map", _c.lib.rfnn_simulate_dose_map, wanted) as mapped,
        job.run("rfnn_dose", _c.lib.rfnn_simulate_dose) as summed,
    ):
        dose = job.read(summed)
        with job.run("rfnn_savings", _c.lib.rfnn_simulate_savings, summed) as saved:
            rows = [_saving_from_c(r, job.points.count) for r in _c.items(saved.rows, saved.count)]
            content = _describe(job, map=mapped, dose=summed, savings=saved)
        return Study(dose, rows, _map_from_c(mapped), content)
