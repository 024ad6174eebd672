"""A run directory written in format version 1, which every later release must open. Never regenerate it."""

import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from ferjax.cli import main
from ferjax.config_files import load_config
from ferjax.data import load
from ferjax.experiments.protocols import trials
from ferjax.experiments.trial import face_task
from ferjax.manifest import locate
from ferjax.models.trained import TrainedModel
from ferjax.training.checkpoints import Checkpoints
from ferjax.training.trainer import Trainer

RUN = Path(__file__).with_name("version1")
RAMP = np.arange(48 * 48).reshape(1, 48, 48).astype(np.uint8)


def test_its_model_gives_the_probabilities_that_it_gave():
    assert TrainedModel.load(locate(RUN)).classify(RAMP)[0] == pytest.approx(
        [0.00854, 0.03879, 0.06744, 0.20783, 0.01318, 0.49368, 0.17053], abs=1e-4
    )


def test_its_checkpoint_restores(tmp_path):
    model = TrainedModel.load(locate(RUN))
    config = load_config(str(RUN.parents[1] / "experiments" / "tiny.py"))
    state = Trainer(face_task(trials(config, load("demo"))[0])).initial_state(model.variables)
    checkpoints = Checkpoints(shutil.copytree(RUN / "checkpoints", tmp_path / "checkpoints"))
    (state, best), progress = checkpoints.restore((state, model.variables))
    assert state.step == progress["step"] == 3
    jax.tree.map(np.testing.assert_array_equal, best, model.variables)


def test_its_results_compare(tmp_path, capsys):
    assert main(["compare", str(RUN), "--out", str(tmp_path / "plot.png")]) == 0
    assert "14.29%" in capsys.readouterr().out
