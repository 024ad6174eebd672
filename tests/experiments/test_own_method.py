"""A researcher's own method: the tutorial as it is written, and what can go wrong beside it."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ferjax import FerjaxError, Recognizer
from ferjax.cli import main
from ferjax.config import Config, Loss, Optimizer, Preprocessing
from ferjax.config_files import load_config
from ferjax.data import Dataset
from ferjax.experiments import run_experiment
from ferjax.layers import Mode
from ferjax.models import Network, Output
from ferjax.models.trained import TrainedModel
from ferjax.training import loop
from ferjax.training.step import LOSS_PARAMETERS, Step

TUTORIAL = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
METHOD, FROM_ARRAYS, _ = re.findall(r"```python\n(.*?)```", TUTORIAL, re.S)
COMMANDS = [shlex.split(line)[1:] for line in re.search(r"```sh\n(.*?)```", TUTORIAL, re.S)[1].splitlines()]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(METHOD)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def noise(shape, count=60):
    faces = np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)
    return faces, ["happy", "sad", "calm"] * (count // 3)


@pytest.mark.slow
def test_the_tutorial(folder, capsys):
    train, evaluate, export, evaluate_export = COMMANDS
    assert main(train) == main(evaluate) == 0
    accuracy = json.loads((folder / "runs/mine/results.json").read_text())["test"]["accuracy"]
    assert accuracy > 0.5  # chance is 1 in 7
    assert re.findall(r"accuracy +(\S+) on", capsys.readouterr().out) == [f"{accuracy:.2%}"] * 2
    assert main(["evaluate", "runs/mine"]) == 1
    assert "Add --code with the path of mine.py" in capsys.readouterr().err

    (folder / "mine.py").write_text(METHOD.replace("0.003", "0.004").replace("distances", "lengths"))
    assert main(train) == 1
    assert "different run: the code of config.loss has changed.\n" in capsys.readouterr().err

    pytest.importorskip("tf2onnx", reason="the rest of the tutorial needs the export extra")
    (folder / "mine.py").write_text(METHOD)
    assert main(export) == main(evaluate_export) == 0
    assert re.findall(r"accuracy +(\S+) on", capsys.readouterr().out) == [f"{accuracy:.2%}"]
    face = noise((64, 64, 3))[0][0]
    own, exported = Recognizer("runs/mine", code="mine.py"), Recognizer("exported")
    assert own(face, cropped=True)[0].confidence == pytest.approx(exported(face, cropped=True)[0].confidence, abs=1e-4)


@pytest.mark.slow
def test_a_stopped_run_on_arrays_ends_as_an_unbroken_one(folder, monkeypatch):
    faces, names = noise((64, 64, 3))
    method = METHOD.replace("epochs=5", "epochs=3, checkpoint_seconds=0")
    noisy = "optax.chain(optax.add_noise(0.01, 0.5, key=1), optax.contrib.muon(0.01))"  # states that are not zeros
    (folder / "mine.py").write_text(re.sub(r"optax.adamw.*", f"{noisy},", method))
    save, centres = loop._Loop.save, []

    def save_and_stop(self):
        save(self)
        centres.append(np.array(self.trainer.state.variables["params"][LOSS_PARAMETERS]["function"]["centres"]))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop._Loop, "save", save_and_stop)
        exec(FROM_ARRAYS, {"faces": faces, "names": names})
    exec(FROM_ARRAYS, {"faces": faces, "names": names})
    run_experiment(load_config("mine.py"), Dataset.from_arrays(faces, names), "unbroken")
    continued, unbroken = (TrainedModel.load(Path(run, "model.npz"), "mine.py") for run in ("runs/arrays", "unbroken"))
    jax.tree.map(np.testing.assert_array_equal, continued.variables, unbroken.variables)
    assert centres[0].shape == (3, 32) and centres[0].all()
    assert main(["evaluate", "runs/arrays", "--code", "mine.py"]) == 1  # it must not take FER2013 for its data


def test_configs_in_two_folders_each_import_the_file_beside_them(tmp_path):
    for width in (3, 5):
        (tmp_path / str(width)).mkdir()
        (tmp_path / str(width) / "parts.py").write_text(METHOD.replace("int = 16", f"int = {width}"))
        (tmp_path / str(width) / "config.py").write_text("from parts import get_config\n")
        model = load_config(str(tmp_path / str(width) / "config.py")).model
        assert (model.width, model.architecture()) == (width, "parts.py:Mine")


class Linear(Network):
    outputs: int = 0

    @nn.compact
    def __call__(self, x, mode):
        x = nn.Dropout(0.5, deterministic=not mode.train)(nn.BatchNorm(not mode.train)(x[:, 0, :, 0]))
        return Output(nn.Dense(self.outputs or self.classes)(x), features=x)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": Linear(outputs=7)}, r"logits \(2, 7\).*self.classes"),
        ({"loss": lambda output, targets: (output.logits - targets) ** 2}, "config.loss .*one loss for each"),
        ({"augment": lambda key, image: image[4:]}, "config.augment .*shape that it takes"),
        ({"optimizer": optax.adam(0.1)}, "lambda steps"),
        ({"optimizer": Optimizer(learning_rate=0.5, function=lambda steps: optax.sgd(1))}, "rate would have no effect"),
        ({"preprocessing": Preprocessing(size=64)}, r"faces are \(48, 48, 1\)"),
    ],
)
def test_a_faulty_part_is_named_before_anything_is_written(tmp_path, fields, message):
    with pytest.raises(FerjaxError, match=message):
        run_experiment(Config(**{"model": Linear()} | fields), Dataset.from_arrays(*noise((48, 48))), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_an_own_loss_takes_class_weights_and_smoothing():
    from ferjax.training.losses import Objective

    how = Loss(label_smoothing=0.2, function=lambda output, targets: targets[:, 0])
    found = Objective(how.function, how).apply({}, Output(jnp.zeros((2, 2))), jnp.eye(2), jnp.array([1.0, 3.0]), 0)
    np.testing.assert_allclose(found, [0.9, 0.3], rtol=1e-6)


def test_plain_flax_layers_see_the_whole_batch_and_draw_apart_on_each_device():
    x = np.random.default_rng(0).standard_normal((8, 1, 64, 1), np.float32) + np.arange(8.0)[:, None, None, None]
    variables, step = Linear().init(jax.random.key(0), x, Mode(False)), Step(Linear(), None, None, None, None)

    def forward(x, axis_name=None):
        return step.forward(variables, x, Mode(True, axis_name), jax.random.key(1))

    output, halves = jax.vmap(lambda half: forward(half, "devices"), axis_name="devices")(x.reshape(2, 4, 1, 64, 1))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, [b, b], rtol=1e-5), halves, forward(x)[1])
    assert 0.3 < np.mean((output.features[0] == 0) == (output.features[1] == 0)) < 0.7


class Body(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.classes, name="last")(nn.Dense(5, name="first")(x[:, 0, :, 0] / 9))


class Wrapped(Network):
    anything: Any = None

    @nn.compact
    def __call__(self, x, mode):
        return Output(Body(self.classes, name="body")(x))


def test_a_frozen_trunk_is_all_but_the_last_layer_wherever_that_lies(tmp_path):
    before = TrainedModel.random(Wrapped(), ["happy", "sad", "calm"])
    before.save(tmp_path / "start.npz")
    config = Config(Wrapped(), max_steps=1, init_from=str(tmp_path / "start.npz"), freeze_trunk=True)
    run_experiment(config, Dataset.from_arrays(*noise((48, 48))), tmp_path / "run")
    after = TrainedModel.load(tmp_path / "run" / "model.npz", Wrapped)
    moved = jax.tree.map(lambda a, b: bool((a != b).any()), before.variables, after.variables)["params"]["body"]
    assert moved == {"first": {"kernel": False, "bias": False}, "last": {"kernel": True, "bias": True}}
