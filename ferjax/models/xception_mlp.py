"""Xception (Chollet 2017) followed by a perceptron, after Han Baojin and Ren Fuji."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from ferjax.layers import BatchNorm, Conv, Dense, DepthwiseConv, Mode, max_pool
from ferjax.layers.recomputation import recomputed
from ferjax.models.network import Network, Output

# BatchNorm undoes a kernel's size, so smaller ones turn faster under SGD. The recipe has only a few hundred steps.
_conv, _depthwise = functools.partial(Conv, gain=0.1), functools.partial(DepthwiseConv, gain=0.1)


def _separable(owner: nn.Module, x: jax.Array, widths: tuple[int, ...], mode: Mode) -> jax.Array:
    """Separable convolutions of these widths, with BatchNorm and ReLU between them."""
    between = recomputed(lambda _, x: _depthwise()(BatchNorm(relu=True)(x, mode)))
    for number, features in enumerate(widths):
        x = _conv(features, 1)(between(owner, x) if number else _depthwise()(x))
    return x


class Block(nn.Module):
    """Separable convolutions, each after a ReLU, around which runs a residual connection."""

    widths: tuple[int, ...]
    downsample: bool

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> jax.Array:
        y = _separable(self, nn.relu(x), self.widths, mode)
        if not self.downsample:
            return x + BatchNorm(initial_scale=0.1)(y, mode)  # the block starts near the identity
        y = max_pool(BatchNorm()(y, mode), 3, 2, padding=1)
        # This shortcut sees one pixel in four, so here it is the one that starts faint.
        return y + BatchNorm(initial_scale=0.3)(_conv(self.widths[-1], 1, stride=2)(x), mode)


class XceptionMLP(Network):
    scale: float = 1.0  # of every convolution's width
    middle_blocks: int = 8
    hidden: tuple[int, ...] = (1024, 256)  # the perceptron's layers before its last
    gated: bool = False  # the perceptron's softmax rescales the features, in place of classifying them

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        def widths(*published: int) -> tuple[int, ...]:
            return tuple(round(self.scale * width) for width in published)

        x = jnp.concatenate([x, x, x], -1) if x.shape[-1] == 1 else x  # Xception as published takes three channels
        for features, stride in zip(widths(32, 64), (2, 1), strict=True):
            x = BatchNorm(relu=True)(_conv(features, 3, stride, padding=0)(x), mode)
        for features in (128, 256, 728):  # entry flow
            x = Block(widths(features, features), downsample=True)(x, mode)
        for _ in range(self.middle_blocks):
            x = Block(widths(728, 728, 728), downsample=False)(x, mode)
        x = Block(widths(728, 1024), downsample=True)(x, mode)  # exit flow
        x = _separable(self, x, widths(1536, 2048), mode)
        x = BatchNorm(relu=True)(x, mode)

        x = pooled = x.mean((1, 2))
        for number, features in enumerate(self.hidden):
            x = nn.relu(Dense(features, gain=2.0, name=f"perceptron_{number}")(x))
        if self.gated:
            count = pooled.shape[-1]
            x = pooled * count * nn.softmax(Dense(count, name="perceptron_gate")(x))  # the weights average 1
        return Output(Dense(self.classes, name="head")(x), features=x)
