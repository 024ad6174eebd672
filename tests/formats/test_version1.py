"""Runs and exports written in format version 1, which every later release must open. Never regenerate them."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from ferjax.cli import main
from ferjax.config_files import load_config
from ferjax.data import load
from ferjax.experiments.protocols import trials
from ferjax.loading import load_classifier
from ferjax.manifest import locate
from ferjax.models.trained import TrainedModel
from ferjax.training.checkpoints import Checkpoints
from ferjax.training.trainer import Trainer
from tests.formats.write_version1 import RUNS, write_faces

RUN = Path(__file__).with_name("version1")
RAMP = np.arange(48 * 48).reshape(1, 48, 48).astype(np.uint8)


def test_its_model_gives_the_probabilities_that_it_gave():
    assert TrainedModel.load(locate(RUN)).classify(RAMP)[0] == pytest.approx(
        [0.00854, 0.03879, 0.06744, 0.20783, 0.01318, 0.49368, 0.17053], abs=1e-4
    )


def test_its_checkpoint_restores(tmp_path):
    model = TrainedModel.load(locate(RUN))
    config = load_config(str(RUN.parents[1] / "experiments" / "tiny.py"))
    state = Trainer(trials(config, load("demo"))[0].task).state_shapes
    checkpoints = Checkpoints(shutil.copytree(RUN / "checkpoints", tmp_path / "checkpoints"))
    (state, best), progress = checkpoints.restore((state, model.variables))
    assert state.step == progress["step"] == 3
    jax.tree.map(np.testing.assert_array_equal, best, model.variables)


def test_its_results_compare(tmp_path, capsys):
    assert main(["compare", str(RUN), "--out", str(tmp_path / "plot.png")]) == 0
    assert "14.29%" in capsys.readouterr().out


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The stopped and finished runs, with their data, in the current folder."""
    shutil.unpack_archive(RUN.with_suffix(".zip"), tmp_path)
    write_faces(tmp_path / "faces")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def read(path):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize("name", RUNS)
def test_a_stopped_run_ends_as_the_unbroken_one_did(stored, name, capsys):
    assert main(["train", "--config", f"stopped/{name}/config.json"]) == 0
    assert ("Continuing from step 3 of 6" in capsys.readouterr().err) == (name != "clustering")
    continued, unbroken = (TrainedModel.load(locate(stored / kind / name)) for kind in ("stopped", "finished"))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), continued.variables, unbroken.variables)
    assert read(f"stopped/{name}/split.json")["test"] == read(f"finished/{name}/split.json")["test"]


def test_a_run_under_other_defaults_says_how_to_continue(stored, capsys):
    assert main(["train", "--config", "dual_channel:tuned", "--data", "faces", "--workdir", "stopped/adam"]) == 1
    assert f"ferjax train --config {Path('stopped/adam/config.json')}" in capsys.readouterr().err


def test_its_export_and_its_weights_agree(stored):
    faces = load(None, "faces").images
    exported, weights = load_classifier("exported"), load_classifier("finished/muon")
    np.testing.assert_allclose(exported.classify(faces), weights.classify(faces), atol=1e-5)


def test_a_finished_run_scores_as_it_did_and_knows_its_training_images(stored, capsys):
    assert main(["evaluate", "finished/muon", "--out", "again"]) == 0
    again, first = read("again/results.json")["test"], read("finished/muon/results.json")["test"]
    assert again["confusion"] == first["confusion"]
    assert again["unseen"]["n"] < first["unseen"]["n"]  # that split had near copies on both sides

    next(Path("faces/a").iterdir()).unlink()
    assert main(["evaluate", "finished/muon"]) == 1
    assert (
        main(["train", "--config", "finished/muon/config.json", "--workdir", "new", "--config.init_from=finished/muon"])
        == 1
    )
    assert capsys.readouterr().err.count("cannot be told") == 2
