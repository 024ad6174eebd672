"""Each way of running the steps gives the same weights: data resident or streamed, in one call or several."""

import flax.linen as nn
import jax
import numpy as np
import pytest

from ferjax.config import Augment, Config, Optimizer, Preprocessing
from ferjax.models import Network, Output
from ferjax.models.compact import Compact
from ferjax.models.trained import TrainedModel
from ferjax.training import feeding
from ferjax.training.devices import Program
from ferjax.training.loop import fit
from ferjax.training.task import Task
from ferjax.training.trainer import Trainer


@pytest.mark.slow
def test_both_feeders_give_the_same_weights_and_scores(tmp_path, monkeypatch):
    monkeypatch.setattr(feeding, "_STREAMED_BYTES", 1)  # several calls to an epoch, and to a validation pass
    random, how = np.random.default_rng(0), Preprocessing(size=20, channels=3)
    np.save(tmp_path / "faces.npy", random.integers(0, 256, (160, 20, 20, 3), np.uint8))
    faces, labels = np.load(tmp_path / "faces.npy", mmap_mode="r"), random.integers(0, 2, 160)
    model = TrainedModel.random(Compact(stem=4, widths=(4,), depths=(0,)), "ab", how)

    def trained(resident_gb, kind):
        augment, optimizer = Augment(shift=2, mixup=0.5), Optimizer(learning_rate=0.01)
        config = Config(model.network, epochs=2, batch_size=8, preprocessing=how, augment=augment, optimizer=optimizer)
        config.resident_gb = resident_gb
        task = Task(
            config, model.network, faces, labels, np.eye(2, dtype="f")[labels], np.arange(89), np.arange(89, 160)
        )
        assert isinstance(feeding.feeder(task, task.replicas), kind)
        return fit(task, lambda: model.variables, tmp_path / kind.__name__)

    (resident, first), (streamed, second) = trained(1, feeding.Resident), trained(0, feeding.Streamed)
    jax.tree.map(np.testing.assert_array_equal, resident, streamed)
    assert not np.array_equal(resident["params"]["head"]["kernel"], model.variables["params"]["head"]["kernel"])
    assert [row["validation_loss"] for row in first.history] == pytest.approx(
        [r["validation_loss"] for r in second.history]
    )


class Plain(Network):
    @nn.compact
    def __call__(self, x, mode):
        return Output(nn.Conv(self.classes, (3, 3))(x).mean((1, 2)))


@pytest.mark.slow
def test_plain_convolutions_train_outside_xla_s_loop_and_give_the_same_steps(monkeypatch):
    faces, rows = np.random.default_rng(0).integers(0, 256, (12, 48, 48, 1), np.uint8), np.arange(12)

    def trained(network):
        model = TrainedModel.random(network, "ab")
        config = Config(model.network, batch_size=4, optimizer=Optimizer(learning_rate=0.1))
        trainer = Trainer(Task(config, model.network, faces, rows % 2, np.eye(2, dtype="f")[rows % 2], rows, rows))
        trainer.compile()
        trainer.begin(model.variables)
        return trainer.looped, trainer.advance(rows.reshape(3, 4))

    assert trained(Compact(stem=8, widths=(8,), depths=(0,)))[0]
    looped, apart = trained(Plain())
    monkeypatch.setattr(Program, "is_slow_in_a_loop", lambda _: False)
    assert not looped and len(set(apart[:, 0])) == 3
    np.testing.assert_allclose(apart, trained(Plain())[1], rtol=1e-4)
