"""Xception (Chollet 2017) followed by a perceptron, after Han Baojin and Ren Fuji."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ferjax.layers import BatchNorm, Conv, Dense, DepthwiseConv, Mode, max_pool
from ferjax.models.network import Network, Output


def _separable(x: jax.Array, features: int, mode: Mode, *, ends_branch: bool = False) -> jax.Array:
    """A residual branch ends without ReLU, and starts out faint, so that the network learns from its first steps."""
    norm = BatchNorm(initial_scale=0.1) if ends_branch else BatchNorm(relu=True)
    return norm(Conv(features, 1)(DepthwiseConv()(x)), mode)


class Block(nn.Module):
    """Separable convolutions, each after a ReLU, around which runs a residual connection."""

    widths: tuple[int, ...]
    downsample: bool

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> jax.Array:
        y = nn.relu(x)
        for number, features in enumerate(self.widths, 1):
            y = _separable(y, features, mode, ends_branch=number == len(self.widths))
        if self.downsample:
            return max_pool(y, 3, 2, padding=1) + BatchNorm()(Conv(self.widths[-1], 1, stride=2)(x), mode)
        return y + x


class XceptionMLP(Network):
    scale: float = 1.0  # of every convolution's width
    middle_blocks: int = 8
    hidden: tuple[int, ...] = (1024, 256)  # the perceptron's layers before its last
    gated: bool = False  # the perceptron's softmax rescales the features, in place of classifying them

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        def widths(*published: int) -> tuple[int, ...]:
            return tuple(round(self.scale * width) for width in published)

        x = jnp.concatenate([x, x, x], -1)  # Xception as published takes three channels
        for features, stride in zip(widths(32, 64), (2, 1), strict=True):
            x = BatchNorm(relu=True)(Conv(features, 3, stride, padding=0)(x), mode)
        for features in (128, 256, 728):  # entry flow
            x = Block(widths(features, features), downsample=True)(x, mode)
        for _ in range(self.middle_blocks):
            x = Block(widths(728, 728, 728), downsample=False)(x, mode)
        x = Block(widths(728, 1024), downsample=True)(x, mode)  # exit flow
        for features in widths(1536, 2048):
            x = _separable(x, features, mode)

        x = pooled = x.mean((1, 2))
        for number, features in enumerate(self.hidden):
            x = nn.relu(Dense(features, gain=2.0, name=f"perceptron_{number}")(x))
        if self.gated:
            count = pooled.shape[-1]
            x = pooled * count * nn.softmax(Dense(count, name="perceptron_gate")(x))  # the weights average 1
        return Output(Dense(self.classes, name="head")(x))
