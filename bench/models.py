"""The models of examples/ and BeamNet, side by side.

Each is scored on its test split by the independent scorer, with no rescaling. Training them takes
an hour of one core. Finished runs are kept, so delete their folder after changing a model.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from accuracy import SCORES, score
from common import ROOT, THREADS, WORK, bench, dataset, print_table, rfnn, time_steps

RUNS = WORK / "models"
CASES = [
    *(
        (model, "torso")
        for model in ("srbfnet", "sperfnet", "pbrfnet", "unet", "beam2scatter", "beamnet")
    ),
    *((model, "moving") for model in ("pbrfnet", "tpbrfnet", "unet", "beamnet")),
]


def prepare() -> None:
    dataset("torso")
    rfnn("simulate", ROOT / "examples" / "moving.json", "-o", WORK / "moving")
    RUNS.mkdir(exist_ok=True)
    for model, _ in CASES:
        training = {"model_config": str(ROOT / "examples" / f"{model}.json"), "batch_size": 1}
        config = {"training": training, "dataset": {"cache_to_ram": True}}
        (RUNS / f"{model}.yaml").write_text(json.dumps({} if model == "beamnet" else config))


def train(case: tuple[str, str]) -> Path:
    model, name = case
    logs = RUNS / f"{model}-{name}"
    if not any(logs.rglob("*.rf3m")):
        paths = ["--dataset_path", WORK / name, "--logs_path", logs, *["--resume"] * logs.exists()]
        rfnn("train", RUNS / f"{model}.yaml", *paths, "--seed", 1, "--threads", 1)
    return next(logs.rglob("*.rf3m"))


def main() -> None:
    prepare()
    with ThreadPoolExecutor(THREADS) as pool:
        packages = list(pool.map(train, CASES))
    rows = []
    for (model, name), package in zip(CASES, packages, strict=True):
        scores = score(package, WORK / name)
        log = (package.parents[1] / "metrics.jsonl").read_text().splitlines()
        step_s = time_steps(RUNS / f"{model}.yaml", WORK / name, 21)["step_s"]
        times = [f"{json.loads(log[-1])['step']} × {1000 * step_s:.3g}"]
        times += [f"{bench(package, 25)['median_ms']:.1f}"]
        rows.append([model, name, *(f"{scores[key]:.3f}" for key in SCORES), *times])
    print_table(["Model", "Data", *SCORES, "Steps × ms", "Prediction, ms"], rows)


if __name__ == "__main__":
    main()
