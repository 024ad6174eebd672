"""The dual-channel network of Zhang Linlin, Chen Zhiyu and Zhang Xiao: one trunk, two dense channels, a fusion."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ferjax.layers import AngularDense, BatchNorm, Conv, Dense, Dropout, Maxout, Mode, average_pool, max_pool
from ferjax.models.network import Network, Output
from ferjax.ranges import Fraction


class DualChannel(Network):
    width: int = 32
    multiples: tuple[int, ...] = (1, 2, 2, 4, 4)  # of `width`, for each of the five convolutions
    stride: int = 1  # of the first convolution
    max_pools: tuple[int, ...] = (1,)  # the convolutions, counted from 1, that a max pool follows
    average_pools: tuple[int, ...] = (3, 5)
    first_channel: tuple[int, ...] = (1024, 1024)
    second_channel: tuple[int, ...] = (256, 256)  # empty for the single-channel network
    fusion: int = 256
    maxout_pieces: int = 5  # 0 for ReLU
    angular: bool = True  # the A-Softmax head; its margin is the loss's `angular_margin`
    convolution_dropout: Fraction = 0.2  # the paper gives keep probabilities: 0.8 and 0.5
    dense_dropout: Fraction = 0.5

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        x = self._trunk(x, mode).reshape(x.shape[0], -1)
        channels = [self._channel(x, widths, mode) for widths in (self.first_channel, self.second_channel) if widths]
        # No ReLU follows the fusion, since angles need the whole sphere.
        fused = Dense(self.fusion, name="fusion")(jnp.concatenate(channels, -1))
        if not self.angular:
            return Output(Dense(self.classes, name="head")(fused), features=fused)
        logits, norms = AngularDense(self.classes, name="head")(fused)
        return Output(logits, feature_norms=norms, features=fused)

    def _trunk(self, x: jax.Array, mode: Mode) -> jax.Array:
        for number, multiple in enumerate(self.multiples, 1):
            size, stride, normalized = *((5, self.stride) if number == 1 else (3, 1)), number in (3, 5)
            # The kernels start small, so that Adam's low rate can still turn them.
            x = Conv(multiple * self.width, size, stride, use_bias=not normalized, gain=0.2)(x)
            x = nn.relu(max_pool(x) if number in self.max_pools else x)  # ReLU and max pooling commute
            if normalized:
                x = BatchNorm()(x, mode)  # after the ReLU, so that the dense layers' input is centred
            if number in self.average_pools:
                x = average_pool(x)
            if number in self.max_pools + self.average_pools:
                x = Dropout(self.convolution_dropout)(x, mode)
        return x

    def _channel(self, x: jax.Array, widths: tuple[int, ...], mode: Mode) -> jax.Array:
        for width in widths:
            x = Maxout(width, self.maxout_pieces)(x) if self.maxout_pieces else nn.relu(Dense(width)(x))
            x = Dropout(self.dense_dropout)(x, mode)
        return x
