"""Each call from Python, over the C call that it makes, in CPU time on one thread.

The C call is caught on its way and repeated with the same arguments, or timed once if it changes
its input. The cost of crossing into C is taken off. Each figure is the least of several rounds.

usage: PYTHONPATH=build/python .venv/bin/python bench/from_python.py [WORDS OF A CASE]
"""

import itertools
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import BUILD, ROOT, rewrite_docs, run, table

import radfield3dnn as rf
from radfield3dnn import _c, modules
from radfield3dnn.deploy import ModelInput, ModelOutput, load_rf3m

ROUNDS, ROUND_S = 7, 0.01


class Case(NamedTuple):
    call: str
    size: str
    run: Callable[[], object]
    in_c: str
    """The C functions that do the work."""
    repeats: bool = True
    """Whether a repeat does the same work."""
    through_cffi: Callable[[], object] | None = None
    """Makes the same C call where it can be caught, if `run` makes it from C."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count > 1)


def seconds_each(work: Callable[[], object], times: int) -> float:
    started_s = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - started_s) / times


def freeing(function: Any, arguments: tuple[Any, ...]) -> Callable[[], object]:
    """The call, and then that which ends its result, if it makes one."""
    once, result = partial(function, *arguments), _c.ffi.typeof(function).args[-2].cname
    if not result.endswith(" * *"):
        return once
    kind = result.removesuffix(" * *").removeprefix("struct ")
    end = getattr(_c.lib, f"{kind}_close", None) or getattr(_c.lib, f"{kind}_free")
    return lambda: once() and end(arguments[-2][0])


def seconds_in_c(case: Case, times: int) -> float:
    spent_s, idle = 0.0, partial(_c.lib.rfnn_input_name, 0)

    def repeat(function: Any, *arguments: Any) -> bool:
        nonlocal spent_s
        once = partial(function, *arguments)
        work, count = (freeing(function, arguments), times) if case.repeats else (once, 1)
        spent_s += seconds_each(work, count) - seconds_each(idle, count)
        return not case.repeats or once()

    functions = {name: getattr(_c.lib, name) for name in case.in_c.split()}
    try:
        for name, function in functions.items():
            setattr(_c.lib, name, partial(repeat, function))
        (case.through_cffi or case.run)()
    finally:
        for name, function in functions.items():
            setattr(_c.lib, name, function)
    return spent_s


def points_case(size: str, model: rf.Model, beams: Any, *arguments: Any, **dap: Any) -> Case:
    rows = [beams] if isinstance(beams, rf.Beam) else beams
    work, listed = (partial(model.predict_points, b, *arguments, **dap) for b in (beams, rows))
    return Case("predict_points", size, work, "rfnn_predict_procedure", through_cffi=listed)


def model_cases() -> Iterator[Case]:
    model, random = rf.Model("lab", threads=1), np.random.default_rng(1)
    tube = rf.Spectrum.from_tube(85, "Al:3,Cu:0.1")
    beam = rf.Beam(lao_deg=30, distance_m=0.765, rectangle_m=(0.15, 0.15), spectrum=tube)
    beams = [beam.with_inputs(lao=a, screen_turn=a + 40) for a in random.uniform(-30, 30, 1000)]
    exposures = [rf.Exposure(one, 1) for one in beams]
    places_m, meters = random.uniform(-1, 1, (20000, 3)), model.dosimeters()
    screen = {"screen_x": 0.3, "screen_y": -0.4, "screen_z": 0, "screen_turn": 45}
    in_c, reading = "rfnn_predict_procedure", "rfnn_dosimeters_read_procedure"
    yield Case("Model", "lab", lambda: rf.Model("lab", threads=1), "rfnn_model_open")
    for side in 1, 32:
        work = partial(model.predict, beam, side, "air_kerma", dap_gy_cm2=1)
        yield Case("predict", f"{side}³ voxels", work, in_c)
    for given, size, count in (
        (beam, "a beam", 1),
        (beam, "a beam", 20000),
        (beams, "1,000 beams", 1),
    ):
        where = f"{size} at {counted(count, 'point')}"
        yield points_case(where, model, given, places_m[:count], "air_kerma", dap_gy_cm2=1)
    for count in 1, 1000:
        some, size = exposures[:count], counted(count, "exposure")
        yield Case(
            "predict_procedure", size, partial(model.predict_procedure, some, places_m[:12]), in_c
        )
        yield Case("predict_dose", size, partial(model.predict_dose, some), "rfnn_predict_dose")
        yield Case("Dosimeters.read", size, partial(meters.read, some), reading)
    for count in 1, 100:
        size = f"{counted(count, 'exposure')} by 4 inputs"
        yield Case(
            "Dosimeters.differentiate",
            size,
            partial(meters.differentiate, exposures[:count], screen),
            reading,
        )
    simulate = partial(rf.simulate_dose, "room", rf.Exposure(beam, 1), [[1, -1, 0]], threads=1)
    yield Case(
        "simulate_dose",
        "a point to 5 %",
        partial(simulate, precision_percent=5),
        "rfnn_scene_open rfnn_simulate_dose",
    )
    for side, photons in (8, 1000), (48, 100_000):
        field = partial(
            rf.simulate_field, "torso", beam, [side] * 3, [1 / side] * 3, photons, threads=1
        )
        yield Case(
            "simulate_field", f"{side}³ voxels", field, "rfnn_scene_open rfnn_simulate_field"
        )


def file_cases(folder: Path) -> Iterator[Case]:
    yield Case(
        "Spectrum.from_tube", "", lambda: rf.Spectrum.from_tube(85, "Al:3"), "rfnn_tube_create"
    )
    table_kev = np.column_stack([np.arange(10, 120), np.ones(110)])
    np.savetxt(folder / "tube.csv", table_kev, header="keV,photons", delimiter=",", comments="")
    yield Case(
        "Spectrum.from_file",
        "110 rows",
        partial(rf.Spectrum.from_file, folder / "tube.csv"),
        "rfnn_spectrum_file_read",
    )
    header, *rows = (ROOT / "examples" / "procedure.csv").read_text().splitlines(keepends=True)
    for copies in 1, 3000:
        (path := folder / f"{copies}.csv").write_text(header + "".join(rows * copies))
        yield Case(
            "read_procedure",
            counted(len(rows) * copies, "row"),
            partial(rf.read_procedure, path, ()),
            "rfnn_procedure_read",
        )
    for side in 8, 48:
        size, fields = f"{side}³ voxels", folder / str(side)
        run(BUILD / "tests" / "make_dataset", fields, 7, side)
        dataset, first = rf.Dataset(fields), fields / "fields" / "0000.rf3"
        field, arrays = rf.read_field(first), dataset[0]
        yield Case("Dataset.read", f"7 fields of {size}", dataset.read, "rfnn_inspect", False)
        yield Case(
            "read_field",
            size,
            partial(rf.read_field, first),
            "rfnn_field_open rfnn_layer_read_bytes",
            False,
        )
        yield Case(
            "write_field",
            size,
            partial(rf.write_field, folder / "a.rf3", field),
            "rfnn_field_create rfnn_field_lend_layer rfnn_field_save",
            False,
        )
        yield Case(
            "write_vti",
            size,
            partial(rf.write_vti, folder / "a.vti", arrays, (1, 1, 1)),
            "rfnn_volume_write_vti",
        )
    logs = (folder / f"run{number}" for number in itertools.count())
    config = {"training": {"steps": 100}, "dataset": {"path": folder / "8"}}

    def train() -> rf.Run:
        return rf.train(config, preset="tiny", logs_path=next(logs), threads=1, seed=1)

    yield Case("train", "100 steps", train, "rfnn_train", False)
    package = train().package
    small, beam = rf.Model(package, threads=1), rf.Dataset(folder / "8").beams[0]
    yield points_case("a tiny BeamNet at 1 point", small, beam, np.zeros((1, 3)), "flux")
    yield Case(
        "evaluate",
        "7 fields of 8³ voxels",
        partial(rf.evaluate, package, folder / "8", threads=1),
        "rfnn_model_open rfnn_evaluate",
    )


def run_through_cffi(network: modules.Network, inputs: _c.Floats, outputs: _c.Floats) -> None:
    network._call(_c.lib.rfnn_network_run, _c.pointer(inputs), len(inputs), _c.pointer(outputs))


def module_cases() -> Iterator[Case]:
    model = modules.chain(modules.frequency(2, 6), modules.mlp(24, 3))
    network, trainer = modules.Network(model, threads=1), modules.Trainer(model, threads=1)
    for count in 1, 64, 16384:
        inputs, targets = np.ones((count, 2), np.float32), np.ones((count, 3), np.float32)
        yield Case(
            "Network",
            counted(count, "sample"),
            partial(network, inputs),
            "rfnn_network_run",
            through_cffi=partial(run_through_cffi, network, inputs, np.empty_like(targets)),
        )
        yield Case(
            "Trainer.train",
            counted(count, "sample"),
            partial(trainer.train, inputs, targets),
            "rfnn_network_train",
        )


def bound_cases() -> Iterator[Case]:
    for side in 1, 32:
        predictor = load_rf3m(ROOT / "models" / "lab.rf3m", threads=1)
        predictor.set_voxel_grid((side, side, side))
        usual = {ModelInput.BEAM_DIRECTION: (0, 0, -1), ModelInput.BEAM_COLLIMATION: 0.02}
        for flag in predictor.interface.inputs & ~ModelInput.POSITION:
            values = np.full(predictor.required_elements(flag), usual.get(flag, 0.5), np.float32)
            predictor.bind_global_parameter(flag, values)
        predictor.bind_output_layer(ModelOutput.FLUX, np.zeros(side**3, np.float32))
        work = predictor.predict_volume
        yield Case("deploy: predict_volume", f"{side}³ voxels", work, "rfnn_predictor_run")


def measure(case: Case) -> list[str]:
    case.run()
    times = 1 + int(ROUND_S / seconds_each(case.run, 1))
    pairs = [(seconds_in_c(case, times), seconds_each(case.run, times)) for _ in range(ROUNDS)]
    c, python = map(min, zip(*pairs, strict=True))
    shown = f"{1e6 * c:.3g} µs" if c < 1e-3 else f"{1e3 * c:.3g} ms"
    return [f"`{case.call}`", case.size, shown, f"{python / c:.2f}"]


def main(words: str) -> None:
    warnings.simplefilter("ignore")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for case in itertools.chain(
            model_cases(), bound_cases(), file_cases(Path(folder)), module_cases()
        ):
            if words in case.call:
                rows.append(measure(case))
                print(*rows[-1], file=sys.stderr)
    if not words:
        rewrite_docs("python", table(["Call", "For", "In C", "Python over C"], rows))


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
