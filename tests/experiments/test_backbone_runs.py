"""Runs that start from pretrained weights."""

import jax
import numpy as np
import optax
import pytest
from safetensors.numpy import save_file

from ferjax.config import Optimizer
from ferjax.config_files import load_config
from ferjax.models.trained import TrainedModel
from ferjax.training.optimizers import optimizer
from tests.models.timm_like import timm_like

SMALL = "model.width=4", "model.depths=1,1", "preprocessing.size=24", "max_steps=2", "batch_size=8"


def test_frozen_layers_keep_the_backbone_and_the_finished_run_needs_it_no_more(Run, tmp_path, capsys):
    file, tensors = tmp_path / "model.safetensors", timm_like()
    overrides = *SMALL, f"backbone={file}", "frozen_layers=3"
    run = Run(tmp_path / "run", *overrides, config="pretrained:resnet18,finetune", data="demo")
    assert run.train() != 0 and "there is no" in capsys.readouterr().err
    assert not run.path.exists()

    save_file(tensors, file)
    weights = run.finished().weights
    frozen, tuned = (weights[f"params/Block_{n}/Conv_0/kernel"].transpose(3, 2, 0, 1) for n in (0, 1))
    np.testing.assert_array_equal(frozen, tensors["layer1.0.conv1.weight"])
    assert 0 < np.abs(tuned - tensors["layer2.0.conv1.weight"]).max() < 0.01

    file.unlink()
    assert "Backbone: " in TrainedModel.load(run.finished().path / "model.npz").manifest.terms


def test_each_layer_learns_at_a_fraction_of_the_next_one_s_rate():
    params = dict.fromkeys(("stem", "block", "head"), np.ones(1))
    descent = optimizer(Optimizer("sgd", learning_rate=1, layer_decay=0.5), 9, 1, list(params))
    moved = optax.apply_updates(params, descent.update(params, descent.init(params), params)[0])
    assert jax.tree.map(lambda leaf: leaf.item(), moved) == {"stem": 0.75, "block": 0.5, "head": 0}


@pytest.mark.slow
def test_only_the_head_learns_faster_with_a_head_ratio(Run, tmp_path):
    save_file(tensors := timm_like(), file := tmp_path / "model.safetensors")
    one_step = "max_steps=1", "optimizer.schedule=step", "optimizer.weight_decay=0", "protocol.calibrate=False"
    overrides = *SMALL, f"backbone={file}", *one_step, "optimizer.learning_rate=0.001", "optimizer.head_ratio=20"
    weights = Run(tmp_path / "run", *overrides, config="pretrained:resnet18", data="demo").finished().weights
    moved = weights["params/Block_1/Conv_0/kernel"].transpose(3, 2, 0, 1) - tensors["layer2.0.conv1.weight"]
    # Adam's first step moves a weight by the rate, and a bias starts at zero.
    assert np.abs(moved).max() == pytest.approx(0.001, rel=0.01)
    assert np.abs(weights["params/head/bias"]).max() == pytest.approx(0.02, rel=0.01)


@pytest.mark.parametrize("variants", ["resnet18,finetune", "finetune,resnet18", "resnet50,fer2013"])
def test_a_resnet_keeps_its_own_rates_beside_other_variants(variants):
    assert load_config(f"pretrained:{variants}").optimizer == load_config("pretrained:resnet50").optimizer
