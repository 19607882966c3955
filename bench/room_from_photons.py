"""A scene model of examples/room.json against `rfnn dose`, for docs/validation/room.md.

The places are voxel centres in the regions of dose.py, which judges a model of a dataset.

usage: PYTHONPATH=build/python .venv/bin/python bench/room_from_photons.py
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import print_table
from dose import DEFINITION, Array, regions_at, spread, voxel_centres

import radfield3dnn as rf

PHOTONS = 5.5e7
GRID = 25, 25, 15
BEAMS, PLACES = 8, 40  # the latter in each region


def train(folder: Path) -> Path:
    started_s = time.process_time()
    done = rf.train_scene(DEFINITION, logs_path=folder, photons=PHOTONS, seed=1, threads=1)
    print(
        f"Simulating, training and testing took {time.process_time() - started_s:.0f} core-seconds."
    )
    return done.package


def draw_beam(random: np.random.Generator) -> rf.Beam:
    phi, theta = np.radians(random.uniform([-45, -25], [45, 25]))
    filters = f"Al:{random.uniform(2.5, 4):.2f},Cu:{random.uniform(0, 0.3):.2f}"
    return rf.Beam(
        direction=(-np.sin(phi), np.cos(phi) * np.sin(theta), -np.cos(phi) * np.cos(theta)),
        distance_m=random.uniform(0.6, 0.8),
        cone_deg=random.uniform(5, 9),
        spectrum=rf.Spectrum.from_tube(random.uniform(60, 120), filters),
    )


def draw_places(model: rf.Model, beam: rf.Beam, random: np.random.Generator) -> dict[str, Array]:
    centres = voxel_centres(GRID).reshape(3, -1)
    direction = np.asarray(beam.direction)
    ways = centres.T + direction * beam.distance_m
    off_axis_deg = np.degrees(np.arccos(ways @ direction / np.linalg.norm(ways, axis=1)))
    in_air = np.isfinite(model.predict_dose(rf.Exposure(beam, 1), centres.T).air_kerma_gy.value)
    x, y, z = centres
    masks = regions_at(x, y, z, in_air & (off_axis_deg > beam.cone_deg))
    return {name: random.choice(centres.T[m], PLACES, replace=False) for name, m in masks.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a package, in place of training one")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = rf.Model(options.model or train(Path(folder)), threads=1)
    random, errors, noises = (
        np.random.default_rng(options.seed),
        defaultdict(list),
        defaultdict(list),
    )
    for seed in range(BEAMS):
        exposure = rf.Exposure(draw_beam(random), 1)
        for name, places in draw_places(model, exposure.beam, random).items():
            precision = 2 if name == "behind the screen" else 0.7
            truth = rf.simulate_dose(
                "room", exposure, places, precision_percent=precision, seed=seed, threads=1
            ).air_kerma_gy
            predicted = model.predict_dose(exposure, places).air_kerma_gy
            errors[name].append(predicted.value / truth.value - 1)
            noises[name].append(truth.error / truth.value)
    rows = [
        [name, str(BEAMS * PLACES), *spread(found), spread(noises[name])[0]]
        for name, found in errors.items()
    ]
    print_table(["Places", "Count", "Median error", "95th percentile", "Median noise"], rows)


if __name__ == "__main__":
    main()
