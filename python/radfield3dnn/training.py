"""Training and scoring."""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _c, _handles
from ._c import AnyPath
from ._flags import in_python_terms
from ._watch import Watch, counting
from .configs import Config, path_and_text
from .models import Model

REPORT_INTERVAL_S = 0.1


@dataclass(frozen=True)
class Evaluation:
    """Scores by their keys. 1 is best, and NaN means that there was nothing to score."""

    means: dict[str, float]
    unseen_means: dict[str, float]
    """Without the fields that the model was trained or validated on."""
    ceilings: dict[str, float]
    """What a perfect model would score, given the counting noise."""
    monitor: str
    """The key that training goes by."""
    fields: dict[str, dict[str, float]]
    seen: list[str]
    outside_domain: list[str]
    typical_errors: dict[str, float]
    """Each accuracy of air kerma as a relative error beyond the noise; NaN for the other keys."""


@dataclass(frozen=True)
class Run:
    folder: Path
    package: Path
    seed: int
    steps: int
    test: Evaluation
    best_score: float
    """Of the validation whose weights the package has."""
    dose_refusal: str
    """Why the package gives no dose; empty if it gives one."""


@dataclass(frozen=True)
class TrainingProgress:
    """What is not known yet is NaN."""

    note: str
    """Something to tell the user; mostly empty."""
    fraction: float
    seconds_left: float
    epoch: int
    epochs: int
    loss: float
    score: float
    """Of the latest validation."""
    best_score: float
    validated: bool
    """The score is new."""
    folder: Path | None


def _evaluation_from_c(e: Any) -> Evaluation:
    keys = [_c.string(key) for key in e.keys[0 : e.metric_count]]
    fields = list(e.fields[0 : e.field_count])

    def named(values: Any) -> dict[str, float]:
        return dict(zip(keys, values[0 : len(keys)], strict=True))

    return Evaluation(
        named(e.means),
        named(e.unseen_means),
        named(e.ceilings),
        keys[e.monitor],
        {_c.string(f.name): named(f.scores) for f in fields},
        [_c.string(f.name) for f in fields if f.seen],
        [_c.string(f.name) for f in fields if f.outside_domain],
        named(e.typical_errors),
    )


def evaluate(
    package: AnyPath | Model,
    dataset: AnyPath,
    *,
    backend: str = "cpu",
    threads: int = 0,
    mu_tr_file: AnyPath | None = None,
    true_peak: bool = False,
    as_upstream: bool = False,
    progress: Callable[[int, int], object] | None = None,
) -> Evaluation:
    """As `rfnn evaluate`. `progress` gets the fields done, and their number in all.

    A Model is scored on its own back end.
    """
    watch = counting(progress)
    model = (
        package._native
        if isinstance(package, Model)
        else _handles.open_model(package, backend=backend)
    )
    members = {"threads": threads, "mu_tr_file": mu_tr_file, "progress": watch.callback}
    members.update(true_peak=true_peak, as_upstream=as_upstream)
    options = _c.new("rfnn_evaluate_options *", members)
    with watch, _c.make("rfnn_evaluation", _c.lib.rfnn_evaluate, model, dataset, options) as made:
        return _evaluation_from_c(made)


def _progress_from_c(p: Any) -> tuple[TrainingProgress, str]:
    numbers = p.fraction, p.seconds_left, p.epoch, p.epochs, p.loss, p.score, p.best_score
    folder = Path(_c.string(p.run_folder)) if p.run_folder else None
    note = in_python_terms(_c.string(p.note))
    return TrainingProgress(note, *numbers, p.validated, folder), _c.string(p.tracker)


def _watch_training(
    show: Callable[[tuple[TrainingProgress, str]], object],
) -> Watch[tuple[TrainingProgress, str]]:
    """Shows all news with the tracker's settings, and other reports about ten times a second."""
    last_s, had_folder = 0.0, False

    def read(p: Any) -> tuple[TrainingProgress, str] | None:
        nonlocal last_s, had_folder
        is_news = p.note or p.validated or bool(p.run_folder) != had_folder
        if not is_news and time.monotonic() - last_s < REPORT_INTERVAL_S:
            return None
        last_s, had_folder = time.monotonic(), bool(p.run_folder)
        return _progress_from_c(p)

    return Watch("bool(void *, const rfnn_train_progress *)", read, show)


def _start_tracker(folder: Path, settings: str, address: str | None, stack: ExitStack) -> None:
    """In a process of its own, which follows the run's files until its input ends."""
    command = [sys.executable, "-P", "-m", "radfield3dnn.trackers", "--follow", "--", str(folder)]
    environment = {**os.environ, "RFNN_TRACKER": settings}
    if address:
        environment["MLFLOW_TRACKING_URI"] = address
    try:
        tracker = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
        # Not as a context, which would wait only a moment after Ctrl-C.
        stack.callback(tracker.communicate)
    except OSError as failure:
        warnings.warn(f"training goes on without its tracker: {failure}", stacklevel=1)


def train(
    config: Config | None = None,
    *,
    dataset_path: AnyPath | None = None,
    logs_path: AnyPath,
    output: AnyPath | None = None,
    preset: str | None = None,
    seed: int | None = None,
    resume: bool = False,
    max_time_s: float = 0.0,
    mu_tr_file: AnyPath | None = None,
    threads: int = 0,
    backend: str = "cpu",
    kernels: str | None = None,
    progress: Callable[[TrainingProgress], object] | None = None,
    mlflow_tracking_uri: str | None = None,
) -> Run:
    """As `rfnn train`. In a config that is a dict, `training.model_config` may be one too.

    `progress` is called on this thread, at every validation and note and about ten times a second.
    Ctrl-C, or an exception from it, saves a checkpoint for `resume` and is then raised.
    `mlflow_tracking_uri` acts as MLFLOW_TRACKING_URI would, so an address in the config wins.
    """
    members: dict[str, Any] = {"preset": preset, "mu_tr_file": mu_tr_file}
    members["config_path"], members["config_text"] = path_and_text(config, "config")
    members.update(dataset_path=dataset_path, logs_path=logs_path, output_path=output)
    members.update(has_seed=seed is not None, seed=seed or 0, resume=resume, max_time_s=max_time_s)
    members.update(backend=backend, kernels=kernels, threads=threads)
    stack, is_tracked = ExitStack(), False

    def show(report: tuple[TrainingProgress, str]) -> None:
        nonlocal is_tracked
        state, tracker = report
        if tracker and state.folder and not is_tracked:
            is_tracked = True
            _start_tracker(state.folder, tracker, mlflow_tracking_uri, stack)
        if progress:
            progress(state)

    watch = _watch_training(show)
    options = _c.new("rfnn_train_options *", {**members, "progress": watch.callback})
    with stack, watch, _c.make("rfnn_train_result", _c.lib.rfnn_train, options) as r:
        paths = Path(_c.string(r.run_folder)), Path(_c.string(r.package_path))
        test, refusal = _evaluation_from_c(r.test), _c.string(r.dose_refusal)
        run = Run(*paths, r.seed, r.steps, test, r.best_score, refusal)
    if run.dose_refusal:
        warnings.warn(f"{run.package}: {run.dose_refusal}", stacklevel=2)
    return run
