"""The records behind the README and docs/results.md."""

import csv
import importlib
import json
from pathlib import Path

import pytest

from ferjax.config_files import load_config
from ferjax.data.drawn import draw_faces
from ferjax.experiments import run_experiment

ROOT = Path(__file__).parents[1]
PREDICTIONS = sorted((ROOT / "docs" / "results").glob("*/predictions.csv"))
CLASSES = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
RATE_FIELDS = ("learning_rate", "head_ratio", "warm_up_steps")


@pytest.fixture(scope="module")
def private_test(real_data):
    with (real_data / "fer2013.csv").open(newline="") as file:
        rows = enumerate(csv.DictReader(file))
        return {index: CLASSES[int(row["emotion"])] for index, row in rows if row["Usage"] == "PrivateTest"}


@pytest.mark.parametrize("path", PREDICTIONS, ids=lambda path: path.parent.name)
def test_the_kept_predictions_give_the_stated_accuracy(path, private_test):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    predicted = {int(row["index"]): row["predicted"] for row in rows}
    assert all(int(row["correct"]) == (row["predicted"] == private_test[int(row["index"])]) for row in rows)
    stated = json.loads(path.with_name("results.json").read_bytes())["test"]["accuracy"]
    assert predicted.keys() == private_test.keys()
    assert len(predicted.items() & private_test.items()) / len(predicted) == pytest.approx(stated)


@pytest.mark.slow
def test_the_kept_mirror_score_is_the_same_whichever_views_the_run_used(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    results = importlib.import_module("results")
    monkeypatch.setattr(results, "RECORDS", tmp_path / "records")
    usages = ["Training", "PublicTest", "PrivateTest"] * 300
    with (tmp_path / "fer2013.csv").open("w") as file:
        print("emotion,pixels,Usage", file=file)
        for image, label, usage in zip(*draw_faces(len(usages), seed=1), usages, strict=True):
            print(label, " ".join(map(str, image.ravel())), usage, sep=",", file=file)
    monkeypatch.setenv("FERJAX_DATA", str(tmp_path))
    own, kept = {}, {}
    for views in ("single", "mirror"):
        overrides = ["dataset=fer2013", f"protocol.views={views}"]
        run = run_experiment(load_config(str(ROOT / "tests/experiments/tiny.py"), overrides), workdir=tmp_path / views)
        results.keep(tmp_path / views)
        own[views] = {part: run[part]["accuracy"] for part in ("validation", "test")}
        kept[views] = json.loads((results.RECORDS / run["name"] / "mirror.json").read_bytes())
    assert kept["single"] == kept["mirror"] == own["mirror"] != own["single"]


def test_the_readme_gives_the_recorded_figures(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    assert importlib.import_module("headlines").headlines() in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("config", ["pretrained:fer2013", "pretrained:finetune"])
def test_dinov2_is_tuned_at_the_rates_that_validated_best(config):
    trials = json.loads((ROOT / "docs" / "rates.json").read_bytes())[config]
    best, used = max(trials, key=lambda trial: trial["validation_accuracy"][-1]), load_config(config).optimizer
    assert all(getattr(used, field) == best[field] for field in RATE_FIELDS)


@pytest.mark.parametrize("trials", ["pretrained:fer2013", "pretrained:finetune"])
def test_the_default_rates_of_dinov2_learnt_in_a_short_run(trials):
    used, tried = load_config("pretrained").optimizer, json.loads((ROOT / "docs" / "rates.json").read_bytes())[trials]
    (own,) = [trial for trial in tried if all(getattr(used, field) == trial[field] for field in RATE_FIELDS)]
    assert own["validation_accuracy"][-1] > max(trial["validation_accuracy"][-1] for trial in tried) - 0.1
