import csv
import json
import subprocess

import pytest
from conftest import SMALL_PBRFNET
from helpers import BUILD, need_package, refusal, run

need_package()

import radfield3dnn as rf  # noqa: E402

RATE = "training_params.learning_rate"
pytestmark = pytest.mark.usefixtures("python_for_rfnn")


def recipe(folder, space, trials, epochs=3):
    (folder / "model.json").write_text(json.dumps(SMALL_PBRFNET | {"hyperparameter_space": space}))
    (folder / "tune.yaml").write_text(
        f"training: {{model_config: model.json, epochs: {epochs}, batch_size: 2}}\n"
        f"tune: {{n_trials: {trials}}}"
    )
    return folder / "tune.yaml"


def study_in(logs):
    return logs / "PBRFNet-ball" / "optuna_studies"


def rows_of(logs):
    return list(csv.DictReader((study_in(logs) / "optuna_study_results.csv").open()))


def test_processes_share_a_study_and_its_best_config_trains_the_best_package(tmp_path, dataset):
    encoding = SMALL_PBRFNET["parameters"]["location_encoding_params"]
    space = {
        RATE: [1e-5, 1e-2],
        "location_encoding_params": [encoding, encoding | {"pos_enc_dim": 4}],
    }
    command = [
        BUILD / "rfnn",
        "train",
        recipe(tmp_path, space, 50),
        "--task",
        "tune",
        "--threads",
        "1",
    ]
    command += ["--dataset_path", dataset, "--logs_path", tmp_path]
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = [worker.communicate()[0] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0] and "best: trial" in "".join(outputs)

    rows, study = rows_of(tmp_path), study_in(tmp_path)
    assert len({(row[f"param_{RATE}"], row["param_location_encoding_params"]) for row in rows}) == 4
    assert [row["state"] for row in rows] == ["complete"] * 4
    records = [json.loads(path.read_text()) for path in study.glob("trials/*/*/run.json")]
    assert len(records) == 4 and all(r["split"] == records[0]["split"] for r in records)
    best = json.loads((study / "best" / "model.json").read_text())["parameters"]
    winner = max(rows, key=lambda row: float(row["val_score"]))
    assert best["training_params"] == {
        "learning_rate": float(winner[f"param_{RATE}"]),
        "max_lr": 0.01,
    }
    again = tmp_path / "again.rf3m"
    run(
        "train",
        study / "best" / "config.yaml",
        "--logs_path",
        tmp_path / "b",
        "--seed",
        records[0]["seed"],
        "-o",
        again,
    )
    assert again.read_bytes() == (study / "best" / "model.rf3m").read_bytes()


def test_a_study_resumes_grows_and_keeps_its_terms(tmp_path, dataset):
    space, options = {"d_model": [8, 12, 16, 20]}, {"dataset_path": dataset, "logs_path": tmp_path}

    def stop_in_the_second(line):
        if line.startswith("trial 1"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rf.tune(recipe(tmp_path, space, 2), **options, seed=4, progress=stop_in_the_second)
    lines = []
    best = rf.tune(recipe(tmp_path, space, 3), **options, progress=lines.append)
    assert [line[:7] for line in lines] == ["trial 1"] * 2 + ["trial 2"] * 2
    assert best.score == max(float(row["val_score"]) for row in rows_of(tmp_path))
    with pytest.raises(RuntimeError, match="began with another seed"):
        rf.tune(recipe(tmp_path, space, 4), **options, seed=5)
    with pytest.raises(RuntimeError, match="began with another training.epochs"):
        rf.tune(recipe(tmp_path, space, 4, epochs=4), **options)


def test_a_trial_that_was_cut_off_after_its_package_keeps_its_score(tmp_path, dataset, monkeypatch):
    config, options = (
        recipe(tmp_path, {"d_model": [8]}, 1),
        {"dataset_path": dataset, "logs_path": tmp_path},
    )
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("optuna.Study.tell", lambda *_: 1 / 0)
        rf.tune(config, **options)
    assert 0 < rf.tune(config, **options).score < 1


def test_a_refusal_leaves_a_study_fit_to_go_on(tmp_path, dataset):
    space, other = {"d_model": [8, 12]}, tmp_path / "other" / "ball"
    run(other, 16, 8, program=BUILD / "tests" / "make_dataset")
    config = recipe(tmp_path, space, 1)
    config.write_text(config.read_text() + "\ndataset: {use_translation: true}")
    with pytest.raises(RuntimeError, match="translation"):
        rf.tune(config, dataset_path=dataset, logs_path=tmp_path)
    rf.tune(recipe(tmp_path, space, 1), dataset_path=dataset, logs_path=tmp_path)
    config = recipe(tmp_path, space, 2)
    with pytest.raises(RuntimeError, match="another dataset"):
        rf.tune(config, dataset_path=other, logs_path=tmp_path)
    with pytest.raises(RuntimeError, match="another max_time_s"):
        rf.tune(config, dataset_path=dataset, logs_path=tmp_path, max_time_s=9)
    rf.tune(config, dataset_path=dataset, logs_path=tmp_path)
    assert [row["state"] for row in rows_of(tmp_path)] == ["complete"] * 2


def test_poor_trials_are_pruned_and_impossible_ones_fail_alone(tmp_path, dataset):
    space = {RATE: [1e-2, 8e-3, 6e-3, 4e-3, 2e-3, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, "=fast"]}
    rf.tune(recipe(tmp_path, space, 12, epochs=6), dataset_path=dataset, logs_path=tmp_path, seed=1)
    states = {row[f"param_{RATE}"]: row["state"] for row in rows_of(tmp_path)}
    assert states.pop("'=fast") == "fail" and set(states.values()) == {"complete", "pruned"}


def test_refusals(tmp_path, dataset, make_config, monkeypatch):
    def tuning(config):
        return refusal(
            "train", config, "--task", "TUNE", "--dataset_path", dataset, "--logs_path", tmp_path
        )

    assert "hyperparameter_space" in tuning(make_config(1))
    assert "the nearest is" in tuning(recipe(tmp_path, {"d_modle": [8, 16]}, 2))
    assert rf.tune(recipe(tmp_path, {"d_model": [8]}, 1), dataset_path=dataset, logs_path=tmp_path)
    monkeypatch.delenv("PYTHONPATH")
    assert "there is no package radfield3dnn" in tuning(make_config(1))
