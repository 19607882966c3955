"""Runs a study's trials, and leaves its results."""

import csv
import hashlib
import io
import json
import math
import re
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _c
from .._c import AnyPath
from ..configs import Config
from ..errors import DivergenceError, Error, SettingsError
from ..training import TrainingProgress, train
from .recipe import Recipe, StudyMismatchError

if TYPE_CHECKING:
    from optuna import Trial

    from .study import Study


@dataclass(frozen=True)
class Best:
    trial: int
    score: float
    """Its best validation score."""
    choices: dict[str, Any]
    config: Path
    package: Path


class _Pruned(Exception):
    pass


def _decoded(choices: dict[str, str]) -> dict[str, Any]:
    return {name: json.loads(text) for name, text in choices.items()}


def _run(recipe: Recipe, study: "Study", trial: "Trial", options: dict[str, Any]) -> str:
    """Ends the trial, unless that would be no fault of its choices, and says how it went."""
    from optuna.trial import TrialState

    folder = study.folder_of(number := trial.user_attrs["number"])
    name, best, percent, began = f"{recipe.name}-trial-{number}", math.nan, -1, False
    resume = (folder / name / "run.json").exists()

    def watch(progress: TrainingProgress) -> None:
        nonlocal best, percent, began
        if progress.folder and not began:
            began = True
            record = json.loads((progress.folder / "run.json").read_bytes())
            study.pin({"dataset": record["data"], "split": record["split"]})
        best = progress.best_score
        if progress.validated and percent < (now := round(100 * progress.fraction)):
            trial.report(best, percent := now)
            if now < 100 and trial.should_prune():
                raise _Pruned

    try:
        config = recipe.write(folder, trial.params, name)
        with warnings.catch_warnings():  # the trial's own line says if its package gives no dose
            warnings.filterwarnings("ignore", re.escape(str(folder)))
            run = train(
                config, logs_path=folder, seed=study.seed, resume=resume, progress=watch, **options
            )
    except StudyMismatchError:
        if not resume:  # it has only its run.json, which would tie the trial to these fields
            shutil.rmtree(folder / name)
        raise
    except KeyboardInterrupt:
        raise KeyboardInterrupt("the same call goes on from the trial's checkpoint") from None
    except _Pruned:
        study.optuna.tell(trial, state=TrialState.PRUNED)
        return f"pruned at {percent} %, with {best:.4f}"
    except (DivergenceError, SettingsError) as failure:
        is_about_choices = str(failure).startswith(str(folder.resolve() / "model.json"))
        if isinstance(failure, SettingsError) and not is_about_choices:
            raise
        trial.set_user_attr("failure", str(failure))
        study.optuna.tell(trial, state=TrialState.FAIL)
        return f"failed: {failure}"
    trial.set_user_attr("package", str(run.package.relative_to(folder)))
    trial.set_user_attr("test", {k: v for k, v in run.test.means.items() if math.isfinite(v)})
    study.optuna.tell(trial, run.best_score)
    return f"{run.best_score:.4f}" + (run.dose_refusal and f"; {run.dose_refusal}")


def _cell(value: object) -> object:
    """Text that a spreadsheet would take for a formula gets a quote."""
    text = value if isinstance(value, str) else json.dumps(value)
    return "'" + text if isinstance(value, str) and text[:1] in tuple("=+-@\t\r") else text


def _write_table(study: "Study") -> None:
    rows = [
        {"trial_id": number, "state": trial.state.name.lower(), "val_score": trial.value}
        | {f"test_{key}": value for key, value in trial.user_attrs.get("test", {}).items()}
        | {f"param_{name}": _cell(choice) for name, choice in _decoded(trial.params).items()}
        for number, trial in sorted(study.trials().items())
    ]
    table = io.StringIO()
    keys = dict.fromkeys(key for row in rows for key in row)
    writer = csv.DictWriter(table, sorted(keys, key=lambda key: key.startswith("test_")))
    writer.writeheader()
    writer.writerows(rows)
    _c.save(study.table, table.getvalue().encode())


def _write_best(recipe: Recipe, study: "Study") -> Best | None:
    scored = {n: trial for n, trial in study.trials().items() if trial.value is not None}
    finished = {n: trial for n, trial in scored.items() if "package" in trial.user_attrs}
    if not finished:
        return None
    number = max(finished, key=lambda number: finished[number].value or 0.0)
    trial, folder = finished[number], study.folder / "best"
    config = recipe.write(folder, trial.params, None)
    package = study.folder_of(number) / trial.user_attrs["package"]
    _c.save(folder / "model.rf3m", package.read_bytes())
    return Best(number, trial.value or 0.0, _decoded(trial.params), config, folder / "model.rf3m")


def _search(
    recipe: Recipe, study: "Study", options: dict[str, Any], progress: Callable[[str], object]
) -> Best | None:
    while claim := study.claim():
        trial, lock = claim
        with lock:
            label = f"trial {trial.user_attrs['number']}"
            progress(f"{label}: {json.dumps(_decoded(trial.params))}")
            outcome = _run(recipe, study, trial, options)
        with study.locked():
            _write_table(study)
            _write_best(recipe, study)
        progress(f"{label}: {outcome}")
    with study.locked():
        best, trials = _write_best(recipe, study), list(study.trials().values())
    if not best and all(trial.state.is_finished() for trial in trials):
        raise Error(f"every trial failed; the first: {trials[0].user_attrs.get('failure')}")
    return best


def tune(
    config: Config,
    *,
    dataset_path: AnyPath | None = None,
    logs_path: AnyPath,
    seed: int | None = None,
    max_time_s: float = 0.0,
    mu_tr_file: AnyPath | None = None,
    threads: int = 0,
    backend: str = "cpu",
    kernels: str | None = None,
    progress: Callable[[str], object] = lambda line: None,
) -> Best | None:
    """Runs trials until the study has `tune.n_trials`, and gives the best that has finished.

    That is None only while other processes still run all that might. `max_time_s` is for each
    trial. `progress` gets a line as each begins and ends.
    """
    from .study import Study

    recipe = Recipe(config, dataset_path)
    table = mu_tr_file and hashlib.sha256(Path(mu_tr_file).read_bytes()).hexdigest()
    arguments = {"--max_time": max_time_s, "--mu_tr_file": table}
    arguments |= {} if seed is None else {"seed": seed}
    study = Study(recipe, Path(logs_path, recipe.name, "optuna_studies"), arguments)
    options = {"max_time_s": max_time_s, "mu_tr_file": mu_tr_file, "threads": threads}
    options.update(backend=backend, kernels=kernels, mlflow_tracking_uri=recipe.mlflow_tracking_uri)
    try:
        return _search(recipe, study, options, progress)
    except RuntimeError:
        study.discard_unless_begun()
        raise
