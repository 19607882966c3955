"""Monte Carlo transport, into fields and datasets. Ctrl-C stops either call."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from . import _c
from ._c import AnyPath
from ._watch import Watch
from .beams import Beam, NamedInput, NativeBeam, inputs_from_c, numbers
from .configs import Config, path_and_text
from .errors import SettingsError
from .fields import Field, field_from_c

TALLIES = {"fluence_spectrum": 1, "absorbed_energy": 2, "scatter_orders": 4}  # rfnn_extra_tally


@dataclass(frozen=True)
class SimulationProgress:
    fields_done: int
    fields: int
    particles_done: int
    """Of the field in progress."""
    particles: int
    beams_past_patient: int = 0
    """Of the fields to make, those whose beam misses the patient."""


def _watch(
    progress: Callable[[SimulationProgress], object] | None, stacklevel: int
) -> Watch[SimulationProgress]:
    has_warned = False

    def read(p: Any) -> SimulationProgress:
        counts = p.fields_done, p.fields, p.particles_done, p.particles, p.beams_past_patient
        return SimulationProgress(*counts)

    def show(p: SimulationProgress) -> None:
        nonlocal has_warned
        if p.beams_past_patient and not has_warned:
            has_warned = True
            which = f" in {p.beams_past_patient} of {p.fields} fields" * (p.fields > 1)
            warnings.warn(f"the beam misses the patient{which}", stacklevel=stacklevel)
        if progress:
            progress(p)

    return Watch("rfnn_simulate_callback *", read, show)


def open_scene(scene: Config) -> Any:
    path, text = path_and_text(scene, "scene")
    options = _c.new("rfnn_scene_options *", {"text": text})
    return _c.make("rfnn_scene", _c.lib.rfnn_scene_open, path, options)


def inputs_of(scene: Any) -> tuple[NamedInput, ...]:
    count = _c.new("size_t *")
    return inputs_from_c(_c.lib.rfnn_scene_get_inputs(scene, count), count[0])


def read_scene_inputs(scene: Config) -> tuple[NamedInput, ...]:
    """What a beam's `inputs` and a list's columns may set in that scene."""
    with open_scene(scene) as opened:
        return inputs_of(opened)


def write_scene(path: AnyPath, scene: str = "lab") -> None:
    """Writes a built-in scene as a new .yaml file, for you to change. It replaces no file."""
    _c.call(_c.lib.rfnn_scene_write, scene, path)


def energy_axis(bins: int, max_energy_ev: float) -> list[float]:
    return [bins, max_energy_ev / bins if bins else 0]


def segment_counts(angular_segments: Sequence[int] | None) -> list[int]:
    given = (0, 0) if angular_segments is None else angular_segments
    return [int(count) for count in numbers(given, 2, "angular_segments")]


def _tally_bits(tallies: str | Sequence[str]) -> int:
    names = {tallies} if isinstance(tallies, str) else set(tallies)
    if unknown := names - set(TALLIES):
        raise SettingsError(f"there is no tally {min(unknown)!r}; choose from {list(TALLIES)}")
    return sum(TALLIES[name] for name in names)


def simulate_field(
    geometry: Config,
    beam: Beam,
    grid: Sequence[int],
    voxel_m: Sequence[float],
    particles: int,
    *,
    energy_bins: int = 32,
    max_energy_ev: float = 150e3,
    angular_segments: Sequence[int] | None = None,
    tallies: str | Sequence[str] = (),
    seed: int = 0,
    threads: int = 0,
    backend: str = "cpu",
    kernels: str | None = None,
    progress: Callable[[SimulationProgress], object] | None = None,
) -> Field:
    """`geometry` is "torso", "supine", "room", a scene as a file or a dict, or a mesh.

    The beam needs a spectrum and a shape. Its named inputs set the scene's. `tallies` adds
    "fluence_spectrum", "absorbed_energy" or "scatter_orders". `angular_segments` counts azimuths
    and polar angles. A warning tells of a beam that misses the patient.
    """
    lib, watch, native = _c.lib, _watch(progress, stacklevel=6), NativeBeam(beam)
    if len(grid) != 3:
        raise SettingsError(f"grid takes 3 values, not {len(grid)}")
    box = [[int(count) for count in grid], numbers(voxel_m, 3, "voxel_m")]
    members = {"beam": native.pointer[0], "grid": box, "particles": particles}
    members.update(energy=energy_axis(energy_bins, max_energy_ev), tallies=_tally_bits(tallies))
    members.update(angular_segments=segment_counts(angular_segments))
    simulation = _c.new("rfnn_simulation *", members)
    run = {"seed": seed, "threads": threads, "backend": backend, "kernels": kernels}
    options = _c.new("rfnn_simulate_options *", run | {"progress": watch.callback})

    with open_scene(geometry) as scene, watch:
        made = _c.make("rfnn_field", lib.rfnn_simulate_field, scene, simulation, options)
    return field_from_c(made)


def simulate_dataset(
    definition: Config,
    folder: AnyPath,
    *,
    fields: int = 0,
    particles: int = 0,
    seed: int = 0,
    threads: int = 0,
    mix_physics: bool = False,
    backend: str = "cpu",
    kernels: str | None = None,
    progress: Callable[[SimulationProgress], object] | None = None,
) -> None:
    """As `rfnn simulate`. Finished fields stay, and a later call makes the rest.

    `fields` and `particles` replace the definition's. `mix_physics` adds fields to a dataset that
    release 0.1.0 began, which is refused otherwise.
    """
    watch = _watch(progress, stacklevel=5)
    run = {"seed": seed, "threads": threads, "backend": backend, "kernels": kernels}
    run["progress"] = watch.callback
    path, text = path_and_text(definition, "definition")
    members = {"run": run, "samples": fields, "particles": particles, "mix_physics": mix_physics}
    options = _c.new("rfnn_simulate_dataset_options *", members | {"text": text})
    with watch:
        _c.call(_c.lib.rfnn_simulate_dataset, path, folder, options)
