"""No image that a model has learnt from reaches its test score."""

import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from ferjax import data
from ferjax.cli import main
from ferjax.data.drawn import draw_faces

QUICK = ("max_steps=2", "batch_size=16", "checkpoint_seconds=99")
FACES = draw_faces(61, seed=5)[0]


def write(folder, numbers, suffix="png"):
    for number in numbers:
        (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(FACES[number]).save(folder / "ab"[number % 2] / f"{99 - number}.{suffix}")
    return folder


def numbers(folder, index):
    """Which of FACES lie at these places in the folder."""
    dataset = data.load(None, str(folder))
    images = dataset.images[np.isin(dataset.index, list(index))].astype(int)
    return {int(np.abs(FACES - image).sum((1, 2)).argmin()) for image in images}


def side(run, folder, part):
    return numbers(folder, json.loads((run.path / "split.json").read_text())[part])


@pytest.fixture(scope="module")
def first(Run, tmp_path_factory):
    """A run on 60 faces, and those of them that it trained on."""
    root = tmp_path_factory.mktemp("first")
    run = Run(root / "run", *QUICK, data=write(root / "faces", range(60))).finished()
    return run, side(run, root / "faces", "train")


def scored(model, folder, out, *words):
    assert main(["evaluate", str(model), "--data", str(folder), "--out", str(out), *words]) == 0
    with (out / "predictions.csv").open() as file:
        index = [int(row["index"]) for row in csv.DictReader(file)]
    return numbers(folder, index), json.loads((out / "results.json").read_text())


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_one_more_photo_does_not_bring_the_training_images_into_the_score(first, tmp_path, suffix):
    (run, trained), folder = first, write(tmp_path / "more", range(61), suffix)
    for model in (run.path, shutil.copy(run.path / "model.npz", tmp_path / "alone.npz")):
        found, results = scored(model, folder, tmp_path / "out")
        assert found == set(range(61)) - trained
        assert results["notes"][-1].startswith(f"{len(trained)} images are left out")
    found, results = scored(run.path, folder, tmp_path / "out", "--split", "all")
    assert (len(found), results["test"]["unseen"]["n"]) == (61, 61 - len(trained))


def test_a_chain_of_starting_models_keeps_all_their_images_out_of_the_test(Run, first, tmp_path, capsys):
    (run, trained), folder = first, write(tmp_path / "more", range(61))
    second = Run(tmp_path / "second", *QUICK, f"init_from={run.path}", data=write(tmp_path / "few", range(48, 61)))
    trained = trained | side(second.finished(), tmp_path / "few", "train")
    third = Run(tmp_path / "third", *QUICK, f"init_from={second.path}", "seed=3", data=folder).finished()
    assert len(side(third, folder, "test")) >= 8
    assert trained.isdisjoint(side(third, folder, "test") | side(third, folder, "validation"))
    assert "Classes: a (31), b (30)." in capsys.readouterr().err


def test_a_shipped_model_is_not_said_to_know_another_set_s_training_images(tmp_path):
    assert main(["evaluate", "nano", "--data", "demo", "--split", "all", "--out", str(tmp_path)]) == 0
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["test"]["unseen"]["n"] == results["test"]["n"]
    assert not [note for note in results["notes"] if "trained on" in note]
