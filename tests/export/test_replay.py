"""Single operations and folds, replayed in TensorFlow and compared with JAX."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from ferjax.errors import FerjaxError
from ferjax.export.folding import fold
from ferjax.export.graph import ordered
from ferjax.export.precision import can_calibrate
from ferjax.export.tracing import trace
from ferjax.manifest import GREY_48

RANDOM = np.random.default_rng(0)
KERNEL = RANDOM.normal(size=(3, 3, 1, 4)).astype(np.float32)
MIXED = np.array([1.5, -2.0, 0.0, 0.5], np.float32)
PIXELS = RANDOM.random((3, 48, 48, 1), np.float32)


def conv(x, stride=1, padding="SAME", **options):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, KERNEL, (stride, stride), padding, dimension_numbers=layout, **options)


def shared_convolution(x):
    y = conv(x)
    return y + nn.relu(y * MIXED + 1)


def running_sum(x):
    total, steps = lax.scan(lambda c, w: (c * w + 1, c), x[:, 0, 0, 0], MIXED, reverse=True)
    return jnp.concatenate([total[:, None], steps.T], 1)


FUNCTIONS = {
    "strided, padded evenly": lambda x: conv(x, 2, ((1, 1), (1, 1))),
    "strided, padded as TensorFlow does": lambda x: conv(x, 2),
    "dilated": lambda x: conv(x, rhs_dilation=(2, 2)),
    "depthwise": lambda x: conv(conv(x), feature_group_count=4),
    "scales of any sign after a max pool": lambda x: nn.relu(
        nn.max_pool(conv(x), (2, 2), (2, 2)) * MIXED + MIXED[::-1]
    ),
    "a convolution that is read twice": shared_convolution,
    "a scale after the activation": lambda x: (nn.relu(conv(x)) - MIXED) / 3 * MIXED,
    "a constant less the input": lambda x: MIXED - conv(x),
    "padded max pool of negatives": lambda x: nn.max_pool(-x - 1, (3, 3), (2, 2), ((1, 1), (1, 1))),
    "padded average pool": lambda x: nn.avg_pool(x, (3, 3), (1, 1), "SAME"),
    "a sum divided by another number": lambda x: x.sum((1, 2)) / 2000,
    "softmax over an earlier axis": lambda x: nn.softmax(x, 1),
    "activations": lambda x: nn.gelu(x - 0.5) + nn.silu(x) + nn.leaky_relu(x - 0.5) + jnp.abs(x - 0.5) ** -1 * 1e-9,
    "slices, flips and pads": lambda x: jnp.pad(jnp.flip(x[:, 3:40:2, -5:], 1), ((0, 0), (1, 2), (0, 1), (0, 0))),
    "a choice between constants": lambda x: jnp.where((x > 0.3) & ~(x >= 0.6), 1.0, 2.0),
    "positions": lambda x: (x.argmin(1) + x.argmax(2)).astype(jnp.float32) + jnp.cumsum(x, 1)[:, 7],
    "products": lambda x: jnp.einsum("nijc,nkic->nkj", x, x) + jnp.einsum("nijc,ki->nkj", x, PIXELS[0, ..., 0]),
    "a constant for each image": lambda x: jnp.concatenate([x[:, 0, :, 0], jnp.ones((len(x), 2))], 1),
    "scan": running_sum,
    "a scan with a constant": lambda x: lax.scan(lambda c, w: (c * w + x, None), x, MIXED)[0],
    "erf and its tails": lambda x: lax.erf(12 * x - 6) + 2 * lax.erfc(8 * x - 4),
    "exact GELU": lambda x: nn.gelu(12 * x - 6, approximate=False),
    "what is nearly GELU": lambda x: 0.5 * x * lax.erfc(-x * 0.7),
    "activations with logarithms": lambda x: nn.softplus(200 * x - 100) + nn.elu(200 * x - 100),
    "a variance": lambda x: nn.standardize(conv(x), (1, 2)),
    "means over different axes": lambda x: jnp.square(x).mean(1) - jnp.square(x.mean(2)),
    "grouped": lambda x: lax.conv_general_dilated(
        conv(x), KERNEL.repeat(2, 2), (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC"), 2
    ),
    "along one axis": lambda x: lax.conv_general_dilated(
        x[:, 0], KERNEL[0], (2,), ((2, 0),), None, (3,), ("NWC", "WIO", "NWC")
    ),
    "weights first": lambda x: lax.dot_general(PIXELS[:2, :, :5, 0].T, conv(x)[:, :, :2], (((1,), (1,)), ((2,), (2,)))),
    "tiles": lambda x: jnp.tile(x[:, 0], (1, 2, 4)) + jnp.tile(MIXED, (len(x), 96, 1)),
    "unstacked": lambda x: jnp.subtract(*jnp.unstack(x[:, :2], axis=1)),
    "fixed positions": lambda x: x[:, np.array([5, -1, 5])],
    "a call without a result": lambda x: jax.debug.callback(lambda _: None, x) or 2 * x,
}


def replayed(function):
    import tensorflow as tf

    from ferjax.export.replay import replay, require_convertible

    output = fold(trace(function, GREY_48))
    require_convertible(output)
    signature = [tf.TensorSpec([None, 48, 48, 1])]
    return tf.function(lambda x: replay(output, x), input_signature=signature, autograph=False)(PIXELS).numpy()


@pytest.mark.usefixtures("extra")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_tensorflow_agrees_with_jax(name):
    np.testing.assert_allclose(replayed(FUNCTIONS[name]), jax.jit(FUNCTIONS[name])(PIXELS), atol=2e-5, rtol=1e-5)


@pytest.mark.usefixtures("extra")
@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: jnp.sort(x, 1), "sort"),
        (lambda x: lax.while_loop(lambda y: y.max() > 0.1, lambda y: y / 2, x), "while"),
        (lambda x: lax.map(jnp.tanh, x), "scan over the batch"),
        (lambda x: conv(x, padding=((1, 1), (1, 1)), lhs_dilation=(2, 2)), "conv_general_dilated"),
        (lambda x: nn.max_pool(x[..., None], (1, 2, 1)), "reduce_window"),
        (lambda x: x[:, x[0, 0, :, 0].astype(int)], "gather"),
        (lambda x: jnp.tanh(x.astype(jnp.bfloat16)).astype(jnp.float32), "arithmetic in bfloat16"),
    ],
)
def test_an_operation_that_cannot_be_converted_is_named(function, name):
    with pytest.raises(FerjaxError, match=f"cannot be converted: {name}"):
        replayed(function)


def test_batch_norm_and_means_are_folded():
    def layer(x):
        return nn.softmax(nn.relu((conv(x) - MIXED) * lax.rsqrt(MIXED**2 + 1) + MIXED).mean((1, 2)))

    operations = [node.operation for node in ordered(fold(trace(layer, GREY_48)))]
    assert operations == ["pixels", "conv", "relu", "mean", "reshape", "softmax"]


def test_preprocessing_is_not_made_a_layer():
    operations = [node.operation for node in ordered(fold(trace(lambda x: (x - MIXED) / 3, GREY_48)))]
    assert operations == ["pixels", "constant", "sub", "constant", "div"]


@pytest.mark.parametrize(("position", "calibrated"), [(0, True), (1, False), (2, True)])
def test_only_a_norm_among_the_layers_rules_out_calibration(position, calibrated):
    def network(x):
        for layer in range(3):
            x = conv(nn.standardize(x, (1, 2)) if layer == position else x)[..., :1]
        return x

    assert can_calibrate(fold(trace(network, GREY_48))) == calibrated
