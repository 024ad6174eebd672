"""`ferjax evaluate`, on real files. The model is a stand-in that reads its answer from an image's first pixel."""

import csv
import json

import numpy as np
import pytest

from ferjax import loading
from ferjax.cli import main
from ferjax.data import load
from ferjax.evaluation.origin import read_origin
from ferjax.manifest import SHIPPED, Manifest

LABELS = ("happy", "angry")  # 3 and 0 in FER2013's numbering
USAGE = ["Training"] * 6 + ["PublicTest"] * 2 + ["PrivateTest"] * 4


@pytest.fixture(autouse=True)
def model(monkeypatch):
    def classify(images):
        return np.eye(2, dtype=np.float32)[images[:, 0, 0] % 2]

    monkeypatch.setattr(loading, "load_classifier", lambda name, code: loading.Classifier(LABELS, classify))


def write_faces(path, *, usage=False, emotions=(3, 0), seed=0):
    """Twelve images that the model gets right, except for the last. Mirrored, each looks happy."""
    images = np.random.default_rng(seed).integers(0, 256, (12, 48, 48))
    images[:, 0, 0], images[:, 0, -1] = [0, 1] * 5 + [0, 0], 0
    columns = {"pixels": [" ".join(map(str, image.ravel())) for image in images]}
    columns |= {"emotion": emotions * 6} if emotions else {}
    columns |= {"Usage": USAGE} if usage else {}
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


@pytest.fixture
def run(tmp_path):
    """A finished run on faces.csv, which has no split of its own."""
    source = write_faces(tmp_path / "faces.csv")
    dataset = load(None, str(source))
    folder = tmp_path / "run"
    folder.mkdir()
    np.savez(folder / "model.npz", manifest=Manifest("tiny", "none", {}, LABELS, trained_on=dataset.name).to_json())
    data = {"name": dataset.name, "source": str(source), "fingerprint": dataset.fingerprint()}
    split = {"train": [0, 1, 3, 4, 5, 6, 7], "validation": [8, 9], "test": [2, 10, 11]}
    for name, content in {
        "config": {"format_version": 1, "config": {"dataset": "fer2013"}, "data": data},
        "split": split | {"fingerprints": [dataset.fingerprint()], "description": "by hand", "views": "mirror"},
        "results": {"format_version": 1, "parameters": 42, "test": {"accuracy": 2 / 3, "n": 3}},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.fixture
def evaluate(tmp_path):
    """Run the command; give its results and the index of each image in predictions.csv."""

    def call(*words):
        out = tmp_path / "out"
        assert main(["evaluate", *map(str, words), "--out", str(out)]) == 0
        with (out / "predictions.csv").open(newline="") as file:
            index = [int(row["index"]) for row in csv.DictReader(file)]
        return json.loads((out / "results.json").read_text()), index

    return call


@pytest.fixture
def refusal(capsys):
    def call(*words):
        assert main(["evaluate", *map(str, words)]) == 1
        return capsys.readouterr().err

    return call


def test_a_run_on_its_own_data_is_scored_on_its_test_images_wherever_the_data_lies(run, evaluate, tmp_path):
    moved = write_faces(tmp_path / "moved.csv")
    for words in ([run], [run / "model.npz", "--data", moved]):
        results, index = evaluate(*words)
        assert index == [2, 10, 11]
        assert (results["test"]["accuracy"], results["validation"]["n"]) == (2 / 3, 2)
        assert (results["views"], results["split"], results["parameters"]) == ("mirror", "by hand", 42)


def test_the_runs_test_images_are_found_when_the_same_data_is_numbered_differently(run, evaluate):
    split = json.loads((run / "split.json").read_text())
    split |= {part: [number + 1 for number in split[part]] for part in ("train", "validation", "test")}
    (run / "split.json").write_text(json.dumps(split))
    assert evaluate(run)[1] == [2, 10, 11]


def test_other_splits_and_views_on_request(run, evaluate):
    results, index = evaluate(run, "--split", "validation", "--views", "single")
    assert (index, results["test"]["accuracy"], results["views"]) == ([8, 9], 1, "single")
    results, index = evaluate(run, "--split", "all")
    assert index == list(range(12))
    assert results["test"]["unseen"]["n"] == 5
    assert "was trained on 7 of these images" in results["notes"][-1]


def test_other_data_is_scored_on_its_official_test_split_or_else_whole(run, evaluate, tmp_path):
    results, index = evaluate(run, "--data", write_faces(tmp_path / "official.csv", usage=True, seed=1))
    assert (index, results["test"]["accuracy"], results["views"]) == ([8, 9, 10, 11], 3 / 4, "single")
    results, index = evaluate(run, "--data", write_faces(tmp_path / "other.csv", seed=1))
    assert (index, results["test"]["accuracy"]) == (list(range(12)), 11 / 12)
    assert (results["validation"]["n"], results["test"]["unseen"]["n"], results["notes"]) == (0, 12, [])


def test_unlabelled_data_is_predicted_on(run, evaluate, tmp_path):
    results, index = evaluate(run, "--data", write_faces(tmp_path / "test.csv", emotions=()))
    assert (index, results["test"]["accuracy"], results["test"]["unlabelled"]) == (list(range(12)), None, 12)


def test_training_images_are_not_scored_when_the_runs_data_has_changed(run, refusal, evaluate, tmp_path):
    source = write_faces(tmp_path / "faces.csv", seed=1)
    assert "has changed" in refusal(run)
    assert "has changed" in refusal(run, "--data", source)
    assert "may have seen" in evaluate(run, "--split", "all")[0]["notes"][-1]


def test_a_training_runs_files_are_never_replaced(run, refusal, tmp_path):
    published = tmp_path / "published"
    published.mkdir()
    before = (run / "results.json").read_text()
    (published / "results.json").write_text(before)
    for out in (run, published):
        assert "Choose another --out" in refusal(run, "--out", out)
        assert (out / "results.json").read_text() == before
    (run / "results.json").unlink()  # a run in progress must not be marked as finished either
    assert "Choose another --out" in refusal(run, "--out", run)


def test_an_export_knows_the_data_that_its_model_was_trained_on():
    origin = read_origin(SHIPPED / "nano.onnx")
    assert (origin.trained_on, origin.dataset, origin.split) == ("ferplus", "ferplus", None)


def test_faults_are_named(run, refusal, tmp_path):
    assert "no test split" in refusal(run, "--data", write_faces(tmp_path / "other.csv", seed=1), "--split", "test")
    assert "no class in common" in refusal(run, "--data", write_faces(tmp_path / "sad.csv", emotions=(4, 2)))
    (tmp_path / "model.onnx").touch()
    assert "Pass --data" in refusal(tmp_path / "model.onnx")
