import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ferjax.config import Optimizer
from ferjax.config_files import load_config
from ferjax.training.muon import scale_by_muon
from ferjax.training.optimizers import optimizer, schedule

# Each paper's rate during its epoch e, counted from 0.
RATES = {
    "shallow_cnn:ckplus_finetune": lambda e: 0.01 * 0.2 ** ((e >= 40) + (e >= 50)),
    "cbam_resnet50": lambda e: 1e-3 * 0.8 ** max((e - 60) // 10, 0),
    "cbam_resnet50:ckplus": lambda e: 1e-3 * 0.8 ** max((e - 50) // 10, 0),
    "xception_mlp": lambda e: 0.01 * 0.8 ** max(e - 20, 0),
    "feature_clustering": lambda e: 1e-3 * 0.1 ** ((e >= 60) + (e >= 85)),
}


@pytest.mark.parametrize("name", RATES)
def test_schedules_at_the_first_and_last_step_of_every_epoch(name):
    config = load_config(name)
    rate = schedule(config.optimizer, config.epochs * 224, config.recipe_epochs)
    expected = [RATES[name](epoch) for epoch in range(config.epochs)]
    for step in (0, 223):
        np.testing.assert_allclose(rate(np.arange(config.epochs) * 224 + step), expected, rtol=1e-4)


def test_a_shortened_run_scales_its_boundaries():
    config = load_config("feature_clustering", ["epochs=20"])
    rate = schedule(config.optimizer, 20 * 224, config.recipe_epochs)
    np.testing.assert_allclose(rate(np.array([12 * 224 - 1, 12 * 224, 17 * 224])), [1e-3, 1e-4, 1e-5], rtol=1e-5)


def test_boundaries_that_meet_on_one_step_all_count():
    rate = schedule(load_config("xception_mlp").optimizer, 6, 60)
    np.testing.assert_allclose(rate(np.arange(6)), [RATES["xception_mlp"](10 * step) for step in range(6)], rtol=1e-4)


def test_the_linear_schedule_rises_and_falls_to_zero():
    rate = schedule(Optimizer(schedule="linear", learning_rate=1.0), 100, 1)
    np.testing.assert_allclose(rate(np.array([0, 3, 99, 100])), [0.25, 1, 1 / 97, 0], atol=1e-6)


def test_the_cosine_schedule_follows_half_a_wave_after_its_rise():
    rate = schedule(Optimizer(schedule="cosine", learning_rate=2.0), 100, 1)
    np.testing.assert_allclose(rate(np.arange(3, 101)), 1 + np.cos(np.pi * np.arange(98) / 97), atol=1e-6)


@pytest.mark.parametrize("shape", ["step", "linear", "cosine"])
def test_a_short_run_warms_up_no_faster_than_it_is_told_to(shape):
    plain, slowed = (schedule(Optimizer(learning_rate=2.0, schedule=shape, warm_up_steps=n), 100, 1) for n in (0, 19))
    np.testing.assert_allclose(slowed(np.array([0, 4, 9])), [0.1, 0.5, 1.0], rtol=1e-6)
    np.testing.assert_array_equal(slowed(np.arange(20, 100)), plain(np.arange(20, 100)))


def test_the_shortest_warm_up_leaves_the_whole_pretrained_recipe_as_it_was_measured():
    steps = 5322  # of six epochs on FER+
    measured, now = (load_config("pretrained", more).optimizer for more in (["optimizer.warm_up_steps=0"], []))
    np.testing.assert_array_equal(*(schedule(how, steps, 6)(np.arange(steps)) for how in (measured, now)))


def test_sgd_clips_then_decays_then_adds_momentum():
    sgd = optimizer(Optimizer("sgd", 2.0, weight_decay=0.5, clip=0.1), 10, 1)
    params, gradients = jnp.array([1.0, 0.0]), jnp.array([7.0, -0.05])
    _, state = sgd.update(gradients, sgd.init(params), params)
    np.testing.assert_allclose(sgd.update(gradients, state, params)[0], -2 * 1.9 * np.array([0.6, -0.05]), rtol=1e-6)


@pytest.mark.parametrize("shape", [(3, 3, 16, 24), (4, 4, 1, 32)])
def test_muon_equals_optax_s_reference(shape):
    kernel = np.random.default_rng(0).standard_normal(shape, np.float32)
    layout = optax.contrib.MuonDimensionNumbers((0, 1, 2), 3)
    ours, reference = scale_by_muon(0.9), optax.contrib.scale_by_muon(beta=0.9, weight_dimension_numbers=layout)
    got, expected = (muon.update(kernel, muon.init(kernel))[0] for muon in (ours, reference))
    np.testing.assert_allclose(got, expected, atol=2e-3)


def test_muon_over_several_steps_equals_its_formula():
    how = Optimizer("muon", learning_rate=0.1, weight_decay=0.5, adam_ratio=0.2)
    random, muon, adam = np.random.default_rng(0), optimizer(how, 10, 1), optax.adam(0.02)
    params = {"kernel": random.standard_normal((3, 3, 2, 4), np.float32), "bias": np.ones(4, np.float32)}
    state, adam_state, momentum = muon.init(params), adam.init(params["bias"]), 0
    for _ in range(4):
        gradients = jax.tree.map(lambda a: random.standard_normal(a.shape, np.float32), params)
        updates, state = muon.update(gradients, state, params)
        momentum = 0.9 * momentum + gradients["kernel"]
        x = (gradients["kernel"] + 0.9 * momentum).reshape(18, 4).astype(float)
        left, values, right = np.linalg.svd(x / np.linalg.norm(x), full_matrices=False)
        for _ in range(5):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        expected = -0.1 * ((left * values @ right).reshape(3, 3, 2, 4) + 0.5 * params["kernel"])
        np.testing.assert_allclose(updates["kernel"], expected, atol=1e-4)
        bias, adam_state = adam.update(gradients["bias"], adam_state)
        np.testing.assert_allclose(updates["bias"], bias, rtol=1e-5)
