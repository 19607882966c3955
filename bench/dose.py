"""Predicted gray against long simulations in the room scene, and the error of converting entries.

It trains the room preset on examples/room.json, and judges it on beams that another seed draws
from the same ranges. The simulations take an hour and a half of one core, and are kept.
"""

import csv
import io
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from common import ROOT, WORK, print_table, rfnn
from numpy.typing import NDArray
from radfiled3d.store import FieldStore

ROOM = WORK / "room"
DEFINITION = ROOT / "examples" / "room.json"
STAFF = ROOT / "examples" / "staff.csv"
VOXEL_M = 0.16
LONG_PHOTONS = 2e8
LONG_BEAMS = 4
LONG_SEED = 100
SCREEN_X_M, SCREEN_Y_M, SCREEN_Z_M = 0.88, (0.08, 1.2), (-0.88, 1.04)
# Air's mass energy-absorption coefficient, NIST SRD 126: keV, cm^2/g.
AIR_KEV = [1, 2, 10, 15, 20, 30, 40, 50, 60, 80, 100, 150]
AIR = [3599, 526.2, 4.742, 1.334, 0.5389, 0.1537, 0.06833, 0.04098, 0.03041, 0.02407, 0.02325,
       0.02496]  # fmt: skip

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]


def gray_cm2(kev: Array) -> Array:
    coefficient = np.exp(np.interp(np.log(kev), np.log(AIR_KEV), np.log(AIR)))
    return np.asarray(kev * coefficient * 1.602177e-13)


def layer(path: Path, channel: str, name: str) -> Array:
    field = FieldStore.load(str(path))
    return np.array(field.get_channel(channel).get_layer_as_ndarray(name), np.float64)


def both_channels(path: Path, name: str) -> Array:
    return (layer(path, "direct_beam", name) + layer(path, "scatter_field", name))[..., 0]


def tube_of(path: Path) -> Any:
    metadata: Any = FieldStore.load_metadata(str(path))
    return metadata.simulation.tube


def describe(path: Path) -> str:
    tube = tube_of(path)
    way = tube.radiation_direction
    phi, theta = np.degrees([np.arcsin(-way.x), np.arctan2(way.y, -way.z)])
    voltage = tube.tube_id.split(",")[0]
    return f"{voltage}, φ {phi:.0f}°, θ {theta:.0f}°, cone {tube.opening_angle_deg:.1f}°"


def simulated_gray(path: Path) -> Array:
    """For 1 Gy cm^2, worked out here and not by rfnn."""
    tube = tube_of(path)
    cosine = np.cos(np.radians(tube.opening_angle_deg))
    secant = -np.log(cosine) / (1 - cosine)
    mean_gray_cm2 = np.average(gray_cm2(np.arange(1.0, 150)), weights=tube.spectrum[1:, 1])
    weights = gray_cm2((np.arange(32) + 0.5) * 150 / 32)
    direct, scatter = (
        layer(path, name, "fluence")[..., 0] * (layer(path, name, "spectrum") @ weights)
        for name in ("direct_beam", "scatter_field")
    )
    return np.asarray((direct + scatter) / (mean_gray_cm2 * secant))


def train(fields: Path, preset: str, package: Path) -> Path:
    logs = package.with_suffix("")
    shutil.rmtree(logs, ignore_errors=True)
    paths = ["--dataset_path", fields, "--logs_path", logs, "-o", package]
    rfnn("train", *paths, "--preset", preset, "--seed", 1)
    return package


def hide_fluence(source: Path, target: Path) -> Path:
    """A few fields will do: without track lengths the conversion is not learnt."""
    target.mkdir(exist_ok=True)
    for path in sorted(source.glob("fields/*.rf3"))[:64]:
        (target / path.name).write_bytes(path.read_bytes().replace(b"fluence\0", b"hidden_\0"))
    return target


def predict(package: Path, long: Path, *options: object) -> str:
    return rfnn("predict", package, "--like", long, *options)


def print_staff(package: Path, longs: list[Path]) -> None:
    staff = list(csv.DictReader(io.StringIO(STAFF.read_text())))
    places_m = np.array([[float(row[f"{axis}_m"]) for row in staff] for axis in "xyz"])
    rows, noises = [], []
    for long in longs:
        simulated = simulated_gray(long)
        middle = np.array(simulated.shape)[:, None] // 2
        cells = tuple(np.rint(places_m / VOXEL_M).astype(int) + middle)
        table = io.StringIO(predict(package, long, "--dap", "1Gycm2", "--points", STAFF))
        grays = [float(row["air_kerma [Gy]"]) for row in csv.DictReader(table)]
        texts = [
            f"{100 * (gray / truth - 1):+.1f} % ({1e6 * truth:.3g})"
            for gray, truth in zip(grays, simulated[cells], strict=True)
        ]
        rows.append([describe(long), *texts])
        noises.append(100 / np.sqrt(both_channels(long, "flux")[cells] * LONG_PHOTONS))
    spans = [f"{column.min():.1f} to {column.max():.1f} %" for column in np.transpose(noises)]
    header = ["Error (µGy for 1 Gy·cm²)", *(row["name"] for row in staff)]
    print_table(header, [*rows, ["counting noise", *spans]])


def regions_at(x: Array, y: Array, z: Array, is_free: Mask) -> dict[str, Mask]:
    """Seen from the isocentre. What lies within 0.25 m of the screen's edge belongs to none."""
    to_screen = SCREEN_X_M / np.maximum(x, VOXEL_M)
    beyond_edge_m = np.maximum.reduce(
        [
            np.abs(v * to_screen - np.mean(span)) - np.ptp(span) / 2
            for v, span in [(y, SCREEN_Y_M), (z, SCREEN_Z_M)]
        ]
    )
    standing = (np.hypot(x, y) > 0.6) & is_free
    unshielded = standing & ((x < SCREEN_X_M - VOXEL_M / 4) | (beyond_edge_m > 0.25))
    return {
        "unshielded": unshielded,
        "unshielded, 0.1 to 0.7 m above the isocentre": unshielded & (z < -0.1) & (z > -0.7),
        "behind the screen": standing & (x > SCREEN_X_M + VOXEL_M) & (beyond_edge_m < -0.25),
    }


def voxel_centres(counts: tuple[int, ...]) -> Array:
    return np.array(
        np.meshgrid(*((np.arange(n) - n // 2) * VOXEL_M for n in counts), indexing="ij")
    )


def regions(long: Path) -> dict[str, Mask]:
    flux = both_channels(long, "flux")
    x, y, z = voxel_centres(flux.shape)
    in_beam = layer(long, "direct_beam", "flux")[..., 0] > flux / 2
    return regions_at(x, y, z, ~in_beam & (layer(long, "geometry", "density")[..., 0] == 0))


def spread(errors: list[Array]) -> list[str]:
    return [f"{100 * e:.1f} %" for e in np.percentile(np.abs(np.concatenate(errors)), [50, 95])]


def print_regions(package: Path, longs: list[Path]) -> None:
    errors = defaultdict(list)
    for long in longs:
        out = ROOM / "prediction.rf3"
        predict(package, long, "--dap", "1Gycm2", "--quantities", "air_kerma", "-o", out)
        gray, truth = layer(out, "prediction", "air_kerma")[..., 0], simulated_gray(long)
        for name, mask in regions(long).items():
            errors[name].append(gray[mask] / truth[mask] - 1)
    rows = []
    for name, found in errors.items():
        within = np.abs(np.concatenate(found)) <= 0.05
        rows.append([name, str(within.size), *spread(found), f"{100 * within.mean():.1f} %"])
    print_table(["Voxels", "Count", "Median error", "95th percentile", "Within 5 %"], rows)


def print_conversions(packages: list[Path], longs: list[Path]) -> None:
    errors = defaultdict(list)
    for long in longs:
        fluence, flux = both_channels(long, "fluence"), both_channels(long, "flux")
        ratios = {"a constant 1.5": np.full(flux.shape, 1 / (1.5 * (100 * VOXEL_M) ** 2))}
        for package in packages:
            out = ROOM / "prediction.rf3"
            predict(package, long, "--quantities", "flux,fluence", "-o", out)
            ratio = layer(out, "prediction", "fluence") / layer(out, "prediction", "flux")
            ratios[package.stem] = ratio[..., 0]
        counted = (flux * LONG_PHOTONS >= 2000) & np.isfinite(list(ratios.values())).all(axis=0)
        for name, ratio in ratios.items():
            errors[name].append(ratio[counted] * flux[counted] / fluence[counted] - 1)
    rows = [[name, *spread(found)] for name, found in errors.items()]
    print_table(["Fluence from entries", "Median error", "95th percentile"], rows)


def main() -> None:
    data, long = ROOM / "data", ROOM / "long"
    rfnn("simulate", DEFINITION, "-o", data)
    draws = ["--fields", LONG_BEAMS, "--seed", LONG_SEED]
    rfnn("simulate", DEFINITION, *draws, "--particles", LONG_PHOTONS, "-o", long)
    longs = sorted(long.glob("fields/*.rf3"))
    learnt = train(data, "room", ROOM / "learnt.rf3m")
    print_staff(learnt, longs)
    print_regions(learnt, longs)
    converted = train(hide_fluence(data, ROOM / "entries"), "small", ROOM / "converted.rf3m")
    print_conversions([learnt, converted], longs)


if __name__ == "__main__":
    main()
