"""Making packages of runs."""

import json
import math
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from .. import _c
from .._c import AnyPath
from ..training import Run
from . import packages
from .metadata import ModelDomain


class ModelPackager:
    """Packages the best weights of a run, or one of its checkpoints, as `rfnn export` does.

    The run fixes the energy bins and the precision: if those arguments are given, they must agree.
    `test_metrics` are stored beside the run's own. `datamodule` is not used.
    """

    def __init__(
        self,
        model: Run | AnyPath,
        datamodule: object = None,
        test_metrics: Mapping[str, float] | None = None,
        *,
        dataset_path: AnyPath | None = None,
        max_energy_eV: float | None = None,
        spectra_bins: int | None = None,
        export_fp16: bool | None = None,
        mu_tr_file: AnyPath | None = None,
    ) -> None:
        path = Path(model.folder if isinstance(model, Run) else model).resolve()
        self._checkpoint = path / "models" / "best.safetensors" if path.is_dir() else path
        self._metrics = {name: float(value) for name, value in (test_metrics or {}).items()}
        self._paths = {"dataset_path": dataset_path, "mu_tr_file": mu_tr_file}
        self._claims = max_energy_eV, spectra_bins, export_fp16

    def to_bytes(self) -> bytes:
        """The package has been loaded, and has predicted."""
        with tempfile.TemporaryDirectory() as folder:
            made = Path(folder, "model.rf3m")
            options = _c.new("rfnn_train_options *", {**self._paths, "output_path": made})
            _c.call(_c.lib.rfnn_train_export, self._checkpoint, options)
            data = made.read_bytes()
        header = packages.header_of(data)
        self._check_claims(header.domain)
        if not self._metrics:
            return data
        header = replace(header, metrics={**header.metrics, **self._metrics})
        return packages.serialise(header, packages.graphs_of(data))

    def save(self, path: AnyPath) -> AnyPath:
        models = self._checkpoint.parent
        own = [*models.glob("*.safetensors"), models.parent / "run.json"]
        _c.check_output(path, self._checkpoint, *own, *self._paths.values())
        data = self.to_bytes()
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        _c.save(path, data)
        return path

    def _check_claims(self, domain: ModelDomain) -> None:
        record = json.loads((self._checkpoint.parents[1] / "run.json").read_bytes())
        training = record["config"]["training"]
        precisions = training["precision"], record["model"]["parameters"].get("precision")
        actual = {
            "max_energy_eV": domain.spectrum_max_energy_ev,
            "spectra_bins": domain.spectrum_bins,
            "export_fp16": training["mixed_precision"] or "fp16" in precisions,
        }
        for name, claim in zip(actual, self._claims, strict=True):
            if claim is not None and not math.isclose(claim, actual[name], rel_tol=1e-3):
                raise ValueError(f"{name} is {claim}, but the run has {actual[name]}; leave it out")
