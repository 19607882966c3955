"""A config whose model has a space of choices, and the ordinary config of each choice."""

import copy
import json
from pathlib import Path
from typing import Any

from .. import _c
from .._c import AnyPath
from ..configs import Config, path_and_text, read_json
from ..errors import Error, SettingsError

Choices = dict[str, str]
"""Each is its JSON text, since Optuna takes no lists or objects."""

# The keys that begin so may differ between the machines of a study, and from day to day.
FREE_KEYS = (
    "training.model_config",
    "training.logger",
    "training.debug_probe",
    "training.validate_gt",
    "dataset.path",
    "dataset.definition_file",
    "dataset.cache",
    "tune.",
)


class StudyMismatchError(Error):
    """The settings differ from the study's, so their scores would not compare."""


def save_json(path: Path, tree: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _c.save(path, json.dumps(tree, indent=2, ensure_ascii=False).encode() + b"\n")


class Recipe:
    def __init__(self, config: Config, dataset_path: AnyPath | None) -> None:
        lib, (path, text) = _c.lib, path_and_text(config, "config")
        outline = read_json(lib.rfnn_train_outline, _c.converted(path), _c.converted(text))
        self._config, self._model = outline["config"], outline["model"] or {}
        self.mlflow_tracking_uri: str | None = outline["mlflow_tracking_uri"]
        """With its password, which the configs that are written lack."""
        self.n_trials: int = self._config["tune"]["n_trials"]

        self.space: dict[str, list[str]] = {}
        for name, choices in sorted((self._model.get("hyperparameter_space") or {}).items()):
            if not isinstance(choices, list) or not choices:
                raise SettingsError(f"{path}: hyperparameter_space.{name} must list its choices")
            self.space[name] = list(dict.fromkeys(map(json.dumps, choices)))
        if not self.space:
            raise SettingsError(f"{path}: tuning needs a model_config with a hyperparameter_space")

        dataset = self._config["dataset"]
        dataset["path"] = dataset_path or dataset["path"]
        if not dataset["path"]:
            raise SettingsError("tuning needs --dataset_path or dataset.path")
        for key in "path", "definition_file", "cache_dir":
            dataset[key] = dataset[key] and str(Path(dataset[key]).resolve())
        _c.call(lib.rfnn_dataset_describe, dataset["path"], _c.new("rfnn_dataset_info *"))
        usual = f"{self._model['model_name']}-{Path(dataset['path']).name.removesuffix('.zip')}"
        self.name: str = self._config["training"]["logger"]["run_name"] or usual

    def settings(self) -> dict[str, Any]:
        """All that makes one trial's score comparable with another's."""
        keys = {f"{s}.{k}": v for s, section in self._config.items() for k, v in section.items()}
        fixed = {key: value for key, value in keys.items() if not key.startswith(FREE_KEYS)}
        return {"model": self._model} | fixed

    def write(self, folder: Path, choices: Choices, run_name: str | None) -> Path:
        """A model.json and a config.yaml, whose path is given."""
        config, name = copy.deepcopy(self._config), "model.json"
        # A relative path would first be looked for in the working folder.
        config["training"]["model_config"] = str((folder / name).resolve())
        config["training"]["logger"]["run_name"] = run_name
        save_json(folder / name, self._model_with(choices))
        save_json(folder / "config.yaml", config)
        return folder / "config.yaml"

    def _model_with(self, choices: Choices) -> dict[str, Any]:
        model = self._model
        parameters = copy.deepcopy(model.get("parameters") or model.get("hyper_parameters") or {})
        for name in sorted(choices, key=lambda name: name.count(".")):
            *parents, key = name.split(".")
            section = parameters
            for parent in parents:
                section = section.setdefault(parent, {})
                if not isinstance(section, dict):
                    raise SettingsError(f"hyperparameter_space.{name}: {parent} has no keys")
            section[key] = json.loads(choices[name])
        return {"model_name": model["model_name"], "parameters": parameters}
