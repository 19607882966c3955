"""Training a model of a scene straight from photons."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _c
from ._c import AnyPath
from .errors import SettingsError
from .training import TrainingProgress, _watch_training


@dataclass(frozen=True)
class ErrorSpread:
    """Of the size of a relative error, such as 0.02."""

    median: float
    percentile_95: float


@dataclass(frozen=True)
class SceneScore:
    """The model against long simulations of set-ups that it never saw, at one kind of place."""

    places: int
    air_kerma: ErrorSpread
    hp10: ErrorSpread
    stated: ErrorSpread
    """The model's own standard error."""
    noise: ErrorSpread
    """The simulations' standard error, which is part of the first two."""
    within_two_errors: float
    """The share of the places; both errors count."""


@dataclass(frozen=True)
class SceneRun:
    folder: Path
    package: Path
    seed: int
    steps: int
    setups: int
    photons: int
    scores: dict[str, SceneScore]
    """For "unshielded", "half_shade", "shielded" and "in_beam", if the test had such places."""
    dose_refusal: str
    """Why the package gives no dose; empty if it gives one."""


def _score_from_c(s: Any) -> SceneScore:
    air_kerma, hp10, stated, noise = (
        ErrorSpread(e.median, e.percentile_95) for e in (s.air_kerma, s.hp10, s.stated, s.noise)
    )
    return SceneScore(s.places, air_kerma, hp10, stated, noise, s.within_two_errors)


def train_scene(
    scene: AnyPath,
    *,
    logs_path: AnyPath,
    output: AnyPath | None = None,
    photons: float | None = None,
    seed: int | None = None,
    resume: bool = False,
    max_time_s: float = 0.0,
    threads: int = 0,
    backend: str = "cpu",
    kernels: str | None = None,
    progress: Callable[[TrainingProgress], object] | None = None,
) -> SceneRun:
    """As `rfnn train --scene`. `scene` is a built-in scene, a scene file or a definition.

    `progress` is called on this thread, at every note and about ten times a second; such a run has
    no epochs, loss or score. Ctrl-C, or an exception from it, saves a checkpoint for `resume` and
    is then raised.
    """
    if isinstance(scene, Mapping):
        raise SettingsError("a model needs its scene's file later, so save the dict with json.dump")
    if photons is not None and not 1 <= photons < 2**64:
        raise SettingsError(f"photons is {photons}: give a number from 1 to 1e13")
    members: dict[str, Any] = {"logs_path": logs_path, "output_path": output}
    members.update(has_seed=seed is not None, seed=seed or 0, resume=resume, max_time_s=max_time_s)
    members.update(backend=backend, kernels=kernels, threads=threads)
    watch = _watch_training(lambda report: progress(report[0]) if progress else None)
    options = _c.new("rfnn_train_options *", {**members, "progress": watch.callback})
    arguments = scene, int(photons or 0), options
    with watch, _c.make("rfnn_scene_train_result", _c.lib.rfnn_train_scene, *arguments) as r:
        paths = Path(_c.string(r.run_folder)), Path(_c.string(r.package_path))
        scores = {_c.string(s.name): _score_from_c(s) for s in r.scores if s.places}
        refusal = _c.string(r.dose_refusal)
        run = SceneRun(*paths, r.seed, r.steps, r.setups, r.photons, scores, refusal)
    if run.dose_refusal:
        warnings.warn(f"{run.package}: {run.dose_refusal}", stacklevel=2)
    return run
