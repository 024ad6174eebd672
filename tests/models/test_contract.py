"""What every architecture must do. One that is missing from the table fails."""

import jax
import numpy as np
import pytest

from ferjax import data, layers
from ferjax.config import Config
from ferjax.experiments import protocols
from ferjax.layers import EVALUATE, Mode
from ferjax.manifest import Preprocessing
from ferjax.models.naming import architectures
from ferjax.models.variables import variable_shapes
from ferjax.training.checking import check_task

# The parameter count with default fields, and fields that make it small enough to compile quickly.
NETWORKS = {
    "cbam_resnet50": (26_048_663, {"width": 8, "depths": (1, 1)}),
    "compact": (1_349_767, {"stem": 8, "widths": (8, 8), "depths": (0, 1), "dropout": 0.1}),
    "dinov2": (21_391_111, {"heads": 1, "depth": 2, "drop_path": 0.5}),
    "dual_channel": (35_682_176, {"width": 4, "first_channel": (8, 8), "second_channel": (4,), "fusion": 8}),
    "feature_clustering": (1_339_054, {"width": 4, "hidden": 8, "clusters": 5}),
    "lenet5": (168_971, {}),
    "resnet": (23_516_103, {"width": 8, "depths": (1, 1), "bottleneck": False}),
    "shallow_cnn": (630_375, {"width": 4}),
    "xception_mlp": (23_169_327, {"scale": 0.03, "middle_blocks": 1, "hidden": (8,), "gated": True}),
}
SLOW_TO_COMPILE = ("cbam_resnet50", "feature_clustering", "xception_mlp")
FACES = np.random.default_rng(0).standard_normal((6, 48, 48, 1), np.float32)
every_network = pytest.mark.parametrize("name", architectures())


def count(network, without=()):
    params = variable_shapes(network, Preprocessing())["params"]
    return sum(leaf.size for name in params if name not in without for leaf in jax.tree.leaves(params[name]))


@every_network
def test_parameter_count(name):
    assert count(architectures()[name]()) == NETWORKS[name][0]


def test_published_parameter_counts():
    assert count(architectures()["xception_mlp"](hidden=()), without=["head"]) == 20_806_952
    two_more_input_channels = 2 * 7 * 7 * 64
    assert (
        count(architectures()["cbam_resnet50"](classes=1000, attention=False)) == 25_557_032 - two_more_input_channels
    )


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW_TO_COMPILE)) for name in architectures()]
)
def test_contract(name):
    network = architectures()[name](classes=5, **NETWORKS[name][1])
    variables = jax.jit(lambda key: network.init(key, FACES, EVALUATE))(jax.random.key(0, impl="rbg"))

    def loss(params, key):
        output, _ = network.apply(
            variables | {"params": params}, FACES, Mode(train=True), rngs={"dropout": key}, mutable=["batch_stats"]
        )
        return -jax.nn.log_softmax(output.logits)[np.arange(6), np.arange(6) % 5].mean()

    train = jax.jit(jax.value_and_grad(loss))
    with layers.fast_operations():
        first, again, other = (train(variables["params"], jax.random.key(seed)) for seed in (1, 1, 2))
    jax.tree.map(np.testing.assert_array_equal, first, again)
    assert (first[0] != other[0]) == any("drop" in field for field in network.options())
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(first))
    assert np.mean([np.any(leaf) for leaf in jax.tree.leaves(first[1])]) > 0.8  # gradients reach the whole network

    evaluate = jax.jit(lambda faces: network.apply(variables, faces, EVALUATE).logits)
    with layers.fast_operations():
        logits, among_others = evaluate(FACES), evaluate(np.concatenate([9 * FACES[1:], FACES[:1]]))[-1]
    assert logits.shape == (6, 5)
    np.testing.assert_allclose(among_others, logits[0], atol=1e-4 * np.abs(logits).max())

    stock = evaluate(FACES)
    np.testing.assert_allclose(logits, stock, atol=1e-4 * np.abs(stock).max())

    rounded = jax.jit(lambda faces: network.apply(variables, faces.astype("bfloat16"), EVALUATE).logits)
    with layers.fast_operations():  # as on an accelerator
        error = np.abs(np.float32(rounded(FACES)) - stock).mean()
    assert 0 < error < 0.1 * np.abs(stock).mean()


@every_network
def test_a_run_accepts_it(name):
    config = Config(architectures()[name](**NETWORKS[name][1]))
    assert check_task(protocols.trials(config, data.load("demo"))[0].task) == {}


@every_network
def test_it_takes_colour_at_another_size(name):
    how, network = Preprocessing(size=80, channels=3, crop=44), architectures()[name](**NETWORKS[name][1])
    variables, faces = variable_shapes(network, how), jax.ShapeDtypeStruct((2, 74, 74, 3), "float32")
    output = jax.eval_shape(lambda *arguments: network.apply(*arguments, EVALUATE), variables, faces)
    assert (output.logits.shape, output.features.ndim) == ((2, 7), 2)
    first_layers = [leaf.shape[-2] for leaf in jax.tree.leaves(variables) if leaf.ndim > 1]
    assert {3, 3 * 14 * 14} & set(first_layers)  # a convolution of three channels, or their patches
