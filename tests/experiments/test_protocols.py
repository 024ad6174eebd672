"""Folds, repeats, transfer and the clustering pipeline, on tiny models."""

import csv
import json

import numpy as np
import pytest

from ferjax import data
from ferjax.cli import main
from ferjax.config_files import load_config
from ferjax.experiments import protocols, run_directory
from ferjax.experiments.adjustment import adjusted
from ferjax.models.lenet5 import LeNet5
from ferjax.models.trained import TrainedModel

QUICK = ("max_steps=2", "batch_size=16", "checkpoint_seconds=99")
CLUSTERING = (*QUICK, "model.width=4", "model.hidden=8")


def planned(laboratory, spec):
    config = load_config(spec)
    dataset = protocols.prepare(data.load(None, str(laboratory)), config.protocol, config.seed)
    return dataset, protocols.trials(config, dataset)


def test_default_folds_keep_subjects_and_noisy_copies_off_the_test_side(laboratory):
    dataset, trials = planned(laboratory, "xception_mlp:jaffe")
    assert (len(dataset), len(trials)) == (3 * 108, 10)
    for trial in trials:
        seen = trial.task.sampler.rows
        assert not np.isin(dataset.subjects[trial.split.test], dataset.subjects[seen]).any()
    tested = np.concatenate([dataset.images[trial.split.test] for trial in trials])
    originals = data.load(None, str(laboratory)).images
    assert sorted(image.tobytes() for image in tested) == sorted(image.tobytes() for image in originals)


def test_the_papers_folds_say_that_they_share_subjects(laboratory):
    assert all(trial.split.shares_subjects for trial in planned(laboratory, "xception_mlp:paper_folds")[1])


def test_folds_are_pooled_and_continue_where_they_stopped(Run, laboratory, tmp_path, monkeypatch):
    run = Run(tmp_path, *QUICK, "protocol.folds=3", "protocol.views=ten_crop", data=laboratory)
    fit, stages = run_directory.fit, []

    def fit_until_stopped(*arguments, stage, **options):
        stages.append(stage)
        if len(stages) == 2:
            raise KeyboardInterrupt
        return fit(*arguments, stage=stage, **options)

    monkeypatch.setattr(run_directory, "fit", fit_until_stopped)
    assert run.train() == 130
    results = run.finished().results
    assert stages == ["fold-1", "fold-2", "fold-2", "fold-3"]
    assert [row["stage"] for row in run.history] == ["fold-1", "fold-2", "fold-3"]
    assert (results["test"]["n"], results["validation"]["n"], results["shares_subjects"]) == (108, 0, False)
    assert results["runs"]["mean"] == pytest.approx(results["test"]["accuracy"])  # the folds are equal in size
    assert results["runs"]["std"] == pytest.approx(np.std(results["runs"]["accuracies"], ddof=1))
    for number, accuracy in enumerate(results["runs"]["accuracies"], 1):
        assert main(["evaluate", str(tmp_path / f"fold-{number}"), "--out", str(tmp_path / "again")]) == 0
        again = json.loads((tmp_path / "again" / "results.json").read_text())["test"]
        assert (again["accuracy"], again["n"]) == (accuracy, 36)


@pytest.mark.slow
def test_repeats_differ_in_seed(Run, tmp_path):
    run = Run(tmp_path, *QUICK, "protocol.repeats=2", "protocol.views=mirror").finished()
    assert (run.results["runs"]["kind"], run.results["test"]["n"]) == ("repeats", 700)
    assert len({row["loss"] for row in run.history}) == 2


def test_a_model_is_tested_unchanged_on_the_classes_that_it_shares(Run, trained, laboratory, tmp_path):
    run = Run(tmp_path, "epochs=0", f"init_from={trained.path}", data=laboratory).finished()
    np.testing.assert_equal(run.weights, trained.weights)
    assert list(run.results["test"]["left_out_classes"]) == ["contempt"]
    assert run.results["test"]["n"] == 2 * run.results["test"]["left_out"]


@pytest.mark.parametrize("frozen", [True, False])
def test_fine_tuning_on_new_classes(Run, trained, laboratory, tmp_path, frozen):
    overrides = f"init_from={trained.path}", f"freeze_trunk={frozen}", "optimizer.learning_rate=1e-4"
    before, after = trained.weights, Run(tmp_path, *QUICK, *overrides, data=laboratory).finished().weights
    assert {np.array_equal(after[name], before[name]) for name in before if "head" not in name} == {frozen}
    moved = after["params/head/kernel"][:, :2] - before["params/head/kernel"][:, [0, 3]]  # angry and happy, by name
    assert 0 < np.abs(moved).max() < 0.005


def test_a_source_gives_the_layers_that_match_and_the_others_are_named(Run, trained, tmp_path, capsys):
    overrides = f"init_from={trained.path}", "model.widths=16", "optimizer.learning_rate=0"
    run = Run(tmp_path / "wider", *QUICK, *overrides).finished()
    np.testing.assert_array_equal(run.weights["params/Conv_0/kernel"], trained.weights["params/Conv_0/kernel"])
    assert "which start at random: BatchNorm_1, Conv_1, head." in run.results["notes"][-1]
    assert "which start at random" in capsys.readouterr().err
    assert Run(tmp_path / "frozen", *overrides, "freeze_trunk=true").train() == 1
    assert "no match for BatchNorm_1, Conv_1, head, and a frozen trunk" in capsys.readouterr().err
    assert Run(tmp_path / "other", *overrides, "model.stem=16").train() == 1
    assert "none of the layers" in capsys.readouterr().err


def test_calibration_changes_confidence_and_not_the_answers(Run, trained, tmp_path):
    run = Run(tmp_path, "protocol.calibrate=true").finished()
    assert run.results["test"]["accuracy"] == trained.results["test"]["accuracy"]
    assert run.results["validation"]["calibration_error"] < trained.results["validation"]["calibration_error"]


def test_prior_correction_raises_the_rare_classes():
    dataset = data.load("demo").keep_classes(["happy", "sad"])
    rare, common = (np.flatnonzero(dataset.labels == label) for label in (0, 1))
    split = data.Split(np.concatenate([rare[:10], common[:90]]), rare[:0], rare[10:], "uneven")
    config = load_config("demo", ["protocol.prior_correction=0.5"])
    model = TrainedModel.random(LeNet5(), dataset.classes)
    corrected = adjusted(model, protocols.Trial(config, dataset, split))
    odds = [np.divide(*m.classify(dataset.images[:1])[0]) for m in (corrected, model)]
    assert odds[0] / odds[1] == pytest.approx(9**0.5, rel=1e-4)
    config.protocol.class_offsets = (0.5, -0.5)
    shifted = adjusted(model, protocols.Trial(config, dataset, split))
    assert np.divide(*shifted.classify(dataset.images[:1])[0]) / odds[0] == pytest.approx(np.e, rel=1e-4)


@pytest.mark.slow
def test_the_clustering_sweep_keeps_the_k_that_validates_best(Run, laboratory, tmp_path):
    overrides = *CLUSTERING, "clustering.clusters=3,8", "clustering.csv=true"
    run = Run(tmp_path, *overrides, config="feature_clustering", data=laboratory).finished()
    cnn, *clustered = run.results["stages"]
    assert [stage["name"] for stage in (cnn, *clustered)] == ["CNN alone", "K = 3, dense", "K = 8, dense"]
    best = int(np.argmax([stage["validation"] for stage in clustered]))
    k = TrainedModel.load(tmp_path / "model.npz").network.clusters
    assert (k, run.results["test"]["accuracy"]) == ((3, 8)[best], clustered[best]["test"])
    # The joined model agrees with the classifier that was trained on stored centres.
    assert clustered[best]["validation"] == run.history[1 + best]["validation_accuracy"]
    with (tmp_path / "clustered.csv").open() as file:
        header, *rows = csv.reader(file)
    assert (header[:2], len(header), len(rows)) == (["label", "pixel0"], 1 + k * 144, 108)
    assert "Accuracy against K" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_the_svm_is_stored_as_plain_arrays(Run, laboratory, tmp_path):
    overrides = *CLUSTERING, "clustering.clusters=5"
    run = Run(tmp_path, *overrides, config="feature_clustering:svm", data=laboratory).finished()
    model, dataset = TrainedModel.load(tmp_path / "model.npz"), data.load(None, str(laboratory))
    rows = np.isin(dataset.index, json.loads((tmp_path / "split.json").read_text())["test"])
    assert (
        np.mean(model.classify(dataset.images[rows]).argmax(-1) == dataset.labels[rows])
        == run.results["test"]["accuracy"]
    )
    assert "SVM" in model.network.export_refusal
