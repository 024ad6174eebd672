"""One hold-out run, from the command to the files."""

import csv
import json
import shutil

import filelock
import jax.numpy as jnp
import numpy as np
import pytest

from ferjax import data
from ferjax.cli import main
from ferjax.loading import load_classifier
from ferjax.training import optimizers


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file() and file.name != ".lock"}


def test_a_run_learns_and_leaves_its_files(trained):
    results, history = trained.results, trained.history
    assert results["test"]["accuracy"] > 0.4  # chance is 1 in 7
    assert (results["format_version"], results["epochs"], results["shortened"]) == (2, 3, False)
    assert results["parameters"] == sum(a.size for name, a in trained.weights.items() if name.startswith("params"))
    assert results["wall_seconds"] > 3 * 2048 / results["train_images_per_second"] > 0
    assert [(row["epoch"], row["step"]) for row in history] == [(1, 32), (2, 64), (3, 96)]
    assert [row["learning_rate"] for row in history] == pytest.approx([0.02, 0.02, 0.002])
    assert sorted(path.name for path in (trained.path / "checkpoints").iterdir()) == ["32", "64", "96"]
    assert "not a benchmark" in (trained.path / "report.html").read_text()
    assert b"validation_accuracy" in next((trained.path / "tensorboard").glob("events.*")).read_bytes()


def test_every_test_image_counts_exactly_once(trained):
    with (trained.path / "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    demo = data.load("demo")
    assert [int(row["index"]) for row in rows] == demo.index[demo.parts == data.Part.TEST].tolist()
    assert trained.results["test"]["n"] == len(rows)
    assert trained.results["test"]["accuracy"] == np.mean([row["label"] == row["predicted"] for row in rows])


def change_rate(monkeypatch, step, rate):
    monkeypatch.setattr(optimizers, "schedule", lambda *_: lambda now: jnp.where(now < step, 0.02, rate))


def test_the_model_is_the_best_on_validation_not_the_last(Run, tmp_path, monkeypatch):
    change_rate(monkeypatch, 88, -0.02)  # the last steps climb the loss
    run = Run(tmp_path).finished()
    accuracies = [row["validation_accuracy"] for row in run.history]
    assert accuracies[-1] < max(accuracies)
    assert run.results["validation"]["accuracy"] == pytest.approx(max(accuracies))


def test_evaluate_gives_the_run_s_own_score(trained, tmp_path):
    assert main(["evaluate", str(trained.path), "--out", str(tmp_path)]) == 0
    assert json.loads((tmp_path / "results.json").read_text())["test"] == trained.results["test"]


def test_a_finished_run_prints_its_result_and_changes_nothing(trained, capsys):
    before = contents(trained.path)
    assert trained.train() == 0
    assert f"{trained.results['test']['accuracy']:.2%}" in capsys.readouterr().out
    assert contents(trained.path) == before


def test_another_config_or_other_data_overwrites_nothing(Run, trained, laboratory, capsys):
    before = contents(trained.path)
    assert Run(trained.path, "optimizer.learning_rate=0.5").train() == 1
    assert "optimizer.learning_rate is 0.02 there and 0.5 here" in capsys.readouterr().err
    assert Run(trained.path, data=laboratory).train() == 1
    assert "its data (demo) differs" in capsys.readouterr().err
    assert contents(trained.path) == before


@pytest.mark.parametrize("name", ["results.json", "config.json"])
def test_someone_else_s_files_are_left_alone(Run, tmp_path, capsys, name):
    (tmp_path / name).write_text("{}")
    assert Run(tmp_path).train() == 1
    assert "Choose another --workdir" in capsys.readouterr().err
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_second_process_is_turned_away(Run, tmp_path, capsys):
    with filelock.FileLock(tmp_path / ".lock"):
        assert Run(tmp_path).train() == 1
    assert "Another process is training" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("override", "source", "message"),
    [
        ("seed=1", "missing.csv", "missing.csv"),
        ("model.depths=1,1", None, "cannot be built"),
        ("init_from=compcat", None, "Unknown model"),
        ("clustering.clusters=4", None, "Unknown config field"),
    ],
)
def test_a_bad_start_writes_nothing(Run, tmp_path, capsys, override, source, message):
    assert Run(tmp_path / "run", override, data=source).train() == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_loss_that_is_not_finite_stops_the_run(Run, tmp_path, capsys, monkeypatch):
    change_rate(monkeypatch, 40, np.nan)  # spoils the 41st update
    run = Run(tmp_path)
    assert run.train() == 1
    assert "diverged at step 42" in capsys.readouterr().err
    assert all(np.isfinite(array).all() for array in run.weights.values())
    assert (tmp_path / "checkpoints" / "32").is_dir() and not (tmp_path / "results.json").exists()


def flip_a_bit_of_the_largest_file(checkpoint):
    file = max((path for path in checkpoint.rglob("d/*")), key=lambda path: path.stat().st_size)
    damaged = bytearray(file.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    file.write_bytes(damaged)


@pytest.mark.parametrize("damage", [flip_a_bit_of_the_largest_file, lambda path: shutil.rmtree(path / "record")])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(Run, trained, tmp_path, capsys, damage):
    run = Run(shutil.copytree(trained.path, tmp_path / "run"))
    (run.path / "results.json").unlink()
    damage(run.path / "checkpoints" / "96")
    assert run.train() == 0
    assert "step 96 is damaged. Going back to step 64" in capsys.readouterr().err
    np.testing.assert_equal(run.weights, trained.weights)


def test_max_steps_cuts_the_run_and_scales_its_schedule(Run, tmp_path):
    run = Run(tmp_path, "max_steps=8").finished()
    assert (run.results["epochs"], run.results["shortened"], run.results["test"]["n"]) == (0.25, True, 350)
    assert [(row["step"], row["learning_rate"]) for row in run.history] == [(8, pytest.approx(0.002))]


def test_fewer_images_than_a_batch_that_no_device_count_divides(Run, laboratory, tmp_path):
    run = Run(tmp_path, "batch_size=127", "epochs=10", "checkpoint_seconds=99", f"dataset={laboratory}").finished()
    assert run.history[-1]["step"] == 10
    assert run.history[-1]["loss"] < 0.7 * run.history[0]["loss"]
    assert load_classifier(tmp_path).labels == ("angry", "happy", "contempt")
