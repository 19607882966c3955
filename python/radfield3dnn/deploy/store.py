"""Loading and saving packages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _c
from .._c import AnyPath
from . import packages
from .devices import Backend, ExecutionOptions, backend_from_string
from .metadata import ModelDomain, ModelInterface, ModelProvenance, PackageMetadata
from .predictors import VolumeFieldPredictor, VoxelFieldPredictor

Choice = bool | str | Backend | ExecutionOptions


def _load(data: bytes, choice: Choice, **more: Any) -> VolumeFieldPredictor:
    if isinstance(choice, int) and not isinstance(choice, Backend):
        choice = Backend.Cuda if choice else Backend.Cpu
    if isinstance(choice, str):
        choice = backend_from_string(choice)
    is_voxelwise = packages.header_of(data).interface.is_voxelwise
    kind = VoxelFieldPredictor if is_voxelwise else VolumeFieldPredictor
    return kind._of_package(data, choice, **more)


def load_rf3m(
    path: AnyPath,
    backend: Choice = "cpu",
    *,
    threads: int = 0,
    extrapolate: bool = False,
    insist: bool = False,
) -> VolumeFieldPredictor:
    """A VoxelFieldPredictor if the model takes positions. A missing GPU is an error.

    With `insist`, it gives AIR_KERMA even if the model's dose is in doubt.
    """
    with packages.reading(path) as data:
        return _load(data, backend, threads=threads, extrapolate=extrapolate, insist=insist)


class ModelStore:
    @staticmethod
    def load(
        path: AnyPath,
        use_cuda: Choice = False,
        *,
        exec: ExecutionOptions | None = None,
        backend: Backend | None = None,
    ) -> VolumeFieldPredictor:
        """The second argument may also be a Backend or ExecutionOptions."""
        return load_rf3m(path, exec or (use_cuda if backend is None else backend))

    @staticmethod
    def load_from_memory(data: bytes, use_cuda: Choice = False) -> VolumeFieldPredictor:
        return _load(bytes(data), use_cuda)

    @staticmethod
    def read_graphs(path: AnyPath) -> dict[str, bytes]:
        with packages.reading(path) as data:
            return packages.graphs_of(data)


def save_to_memory(
    graphs: Mapping[str, bytes],
    interface: ModelInterface,
    domain: ModelDomain,
    provenance: ModelProvenance,
    metrics: Mapping[str, float],
) -> bytes:
    return packages.serialise(PackageMetadata(interface, domain, provenance, dict(metrics)), graphs)


def save(
    path: AnyPath,
    graphs: Mapping[str, bytes],
    interface: ModelInterface,
    domain: ModelDomain,
    provenance: ModelProvenance,
    metrics: Mapping[str, float],
) -> None:
    """The file appears only once it is whole."""
    if Path(path).exists():  # which run the graphs come from is not known
        _c.check_output(path)
    _c.save(path, save_to_memory(graphs, interface, domain, provenance, metrics))
