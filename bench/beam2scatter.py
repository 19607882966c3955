"""The paper's Beam2ScatterUNets beside PyTorch: their speed, and how true a converted one is.

Their trained weights are not at hand, so we make our own. Times are processor time on one thread.
"""

import json
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import BUILD, dataset, linked_dataset, print_table, rfnn, run
from radfiled3d.store import FieldStore
from torch import Tensor
from torch_beam2scatter import Beam2Scatter

GRID = 50
STEPS, HELD_OUT = 300, 8
MODELS = {"B2S-DS01": (256, False), "B2S-DS02": (128, True)}


def processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def each_ms(repeat: Callable[[int], object], count: int) -> float:
    """What `count` more repetitions cost, which leaves out the start."""
    marks = []
    for times in (1, 1, 1 + count):
        repeat(times)
        marks.append(processor_seconds())
    return 1000 * (marks[2] - 2 * marks[1] + marks[0]) / count


def torch_ms(network: Beam2Scatter, trains: bool) -> float:
    """In the faster memory layout. The beam is given, and the losses are plain means."""
    beam, tube = torch.rand(2, 1, GRID, GRID, GRID), torch.rand(2, 150)
    fields = 2 if trains else 1  # a batch norm on one voxel needs two
    optimiser = torch.optim.AdamW(network.train(trains).parameters())

    def repeat(times: int) -> None:
        for _ in range(times):
            with torch.set_grad_enabled(trains):
                flux, spectrum = network(beam[:fields], tube[:fields])
            if trains:
                optimiser.zero_grad()
                ((flux - 0.5).abs().mean() + spectrum.square().mean()).backward()
                optimiser.step()

    results = []
    for layout in (torch.contiguous_format, torch.channels_last_3d):
        for weight in network.parameters():
            if weight.dim() == 5:
                weight.data = weight.data.contiguous(memory_format=layout)
        results.append(each_ms(repeat, 2 if trains else 5))
    return min(results)


def convert(network: Beam2Scatter, fields: Path, package: Path, *flags: str) -> None:
    """Leaves the checkpoint and its JSON beside the package."""
    parameters = {"d_model": network.most, "use_spectra": network.steered}
    model = {
        "model_name": "Beam2ScatterUNet",
        "parameters": parameters | {"out_dims": [network.grid] * 3},
    }
    package.with_suffix(".json").write_text(json.dumps(model))
    torch.save(network.state_dict(), package.with_suffix(".pt"))
    rfnn("export", package.with_suffix(".pt"), "--dataset_path", fields, *flags, "-o", package)


def measure(network: Beam2Scatter, fields: Path, package: Path) -> list[str]:
    convert(network, fields, package, "--no_shadow")
    config = package.with_suffix(".yaml")
    config.write_text(f"training: {{model_config: {package.stem}.json, batch_size: 2}}")

    def predict(times: int) -> None:
        rfnn("bench", package, "--grid", GRID, "--threads", 1, "--runs", times)

    def train(times: int) -> None:
        with tempfile.TemporaryDirectory() as logs:
            run(BUILD / "bench" / "bench_steps", config, fields, logs, 1, times, "cpu")

    cells = []
    for repeat, trains in (predict, False), (train, True):
        ours, theirs = each_ms(repeat, 4 if trains else 20), torch_ms(network, trains)
        cells += [f"{ours:.0f}", f"{theirs:.0f} (**{theirs / ours:.1f}**)"]
    return cells


def example(path: Path) -> tuple[Tensor, Tensor, Tensor]:
    """The direct beam, the tube spectrum, and the flux that the paper's training aims at."""
    field = FieldStore.load(str(path))
    direct, scatter = (
        torch.tensor(field.get_channel(name).get_layer_as_ndarray("flux")).squeeze()[None]
        for name in ("direct_beam", "scatter_field")
    )
    metadata: Any = FieldStore.load_metadata(str(path))
    tube = torch.tensor(metadata.simulation.tube.spectrum[:, 1])
    both = direct / direct.max() + scatter / scatter.max()
    return direct / direct.max(), tube, both / both.max()


def compare(fields: Path, package: Path) -> list[str]:
    """Median relative differences from PyTorch, which is given Geant4's direct beam."""
    paths = sorted(fields.rglob("*.rf3"))
    beams, tubes, targets = map(torch.stack, zip(*map(example, paths), strict=True))
    network = Beam2Scatter(beams.shape[-1], 16, True)
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randperm(len(paths) - HELD_OUT)[:3]
        flux, target = network(beams[batch], tubes[batch])[0], targets[batch]
        optimiser.zero_grad()
        (
            ((flux + 0.01) / (target + 0.01)).log().abs() + 5 * (flux - target).abs()
        ).mean().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        theirs = network.eval()(beams[-HELD_OUT:], tubes[-HELD_OUT:])[0][:, 0].numpy()

    def predict(like: Path) -> np.ndarray:
        out = package.with_suffix(".npy")
        rfnn("predict", package, "--like", like, "--quantities", "flux", "-o", out)
        return np.asarray(np.load(out))

    results = []
    for flags in [], ["--no_shadow"]:
        convert(network, fields, package, *flags)
        results.append(np.stack([predict(like) for like in paths[-HELD_OUT:]]))
    results.append(targets[-HELD_OUT:, 0].numpy())
    return [f"{100 * np.median(np.abs(flux / theirs - 1)):.1f} %" for flux in results]


def main() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder) / "model.rf3m"
        rows = [[name, *compare(dataset(name), package)] for name in ("torso", "wide")]
        print_table(["Dataset", "Converted", "With `--no_shadow`", "Geant4's field"], rows)
        fields = linked_dataset(Path(folder) / "fields", GRID, 20)
        networks = {name: Beam2Scatter(GRID, *shape) for name, shape in MODELS.items()}
        rows = [[name, *measure(network, fields, package)] for name, network in networks.items()]
    header = ["Model", "Prediction, ms", "PyTorch, ms", "A step on two fields, ms", "PyTorch, ms"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
