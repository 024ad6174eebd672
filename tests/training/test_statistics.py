"""Retaking BatchNorm's statistics, against NumPy's."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest

from ferjax import data
from ferjax.config_files import load_config
from ferjax.experiments.adjustment import adjusted
from ferjax.experiments.trial import Trial
from ferjax.layers import BatchNorm, Dense, Dropout
from ferjax.models import Network, Output
from ferjax.models.preprocessing import preprocess
from ferjax.models.trained import TrainedModel


class AfterDropout(Network):
    flax: bool = False

    @nn.compact
    def __call__(self, x, mode):
        x = Dropout(0.5)(x, mode)
        x = nn.BatchNorm(not mode.train, name="norm")(x) if self.flax else BatchNorm(name="norm")(x, mode)
        return Output(Dense(self.classes)(x.mean((1, 2))))


def trial_and_model(*overrides, flax=False):
    dataset, network = data.load("demo"), AfterDropout(flax=flax)
    config = load_config("demo", ["protocol.retake_statistics=3", "batch_size=16", "augment.noise=1", *overrides])
    rows = np.arange(len(dataset.labels))
    trial = Trial(dataclasses.replace(config, model=network), dataset, data.Split(rows[:200], rows[:0], rows[200:], ""))
    model = TrainedModel.random(network, dataset.classes, config.preprocessing)
    return trial, dataclasses.replace(model, variables=jax.tree.map(lambda a: a + 5, model.variables))


@pytest.mark.parametrize("flax", [False, True])
def test_statistics_become_those_of_plain_training_faces(flax):
    trial, model = trial_and_model(flax=flax)
    faces = trial.task.inputs[trial.task.sampler.epoch(0)[:3].ravel()].astype(np.float32)
    batches = np.asarray(preprocess(faces, trial.config.preprocessing), float).reshape(3, -1)
    after = adjusted(model, trial).variables
    np.testing.assert_allclose(after["batch_stats"]["norm"]["mean"], batches.mean(), atol=1e-4)
    np.testing.assert_allclose(after["batch_stats"]["norm"]["var"], batches.var(1).mean(), rtol=1e-3)
    jax.tree.map(np.testing.assert_array_equal, after["params"], model.variables["params"])


@pytest.mark.parametrize("override", ["freeze_trunk=true", "epochs=0"])
def test_a_trunk_that_does_not_train_keeps_its_statistics(override):
    trial, model = trial_and_model(override, "init_from=compact")
    jax.tree.map(np.testing.assert_array_equal, adjusted(model, trial).variables, model.variables)
