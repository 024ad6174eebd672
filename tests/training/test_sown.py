"""What a network sows counts, or is refused."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

from ferjax import FerjaxError
from ferjax.config import Config, Optimizer
from ferjax.experiments import run_experiment
from ferjax.models import Network, Output
from ferjax.models.trained import TrainedModel


class Sower(Network):
    collection: str = "losses"

    @nn.compact
    def __call__(self, x, mode):
        pulled = self.param("pulled", nn.initializers.ones, ())  # only the sown losses depend on it
        self.sow(self.collection, "pull_loss", pulled**2)
        self.sow(self.collection, "pull_loss", jnp.full(len(x), pulled))
        return Output(nn.Dense(self.classes, name="head")(x[:, 0, :, 0]))


def train(network, workdir):
    config = Config(network, "demo", max_steps=1, optimizer=Optimizer("sgd", learning_rate=0.1))
    run_experiment(config, workdir=workdir)
    return TrainedModel.load(workdir / "model.npz", Sower).variables


def test_sown_losses_are_added(tmp_path):
    variables = train(Sower(), tmp_path)
    assert variables.keys() == {"params"}
    np.testing.assert_allclose(variables["params"]["pulled"], 1 - 0.1 * (2 + 1), rtol=1e-6)


@pytest.mark.parametrize("collection", ["auxiliary", "intermediates"])
def test_a_loss_in_another_collection_is_refused(tmp_path, collection):
    with pytest.raises(FerjaxError, match=f"'pull_loss' to the collection '{collection}'"):
        train(Sower(collection=collection), tmp_path / "run")
    assert not (tmp_path / "run").exists()
