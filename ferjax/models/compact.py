"""ferjax's own network, built for accuracy per second of training and per millisecond of inference.

It has only dense 3x3 convolutions, max pools and ReLU, which are what CPUs and phones run fastest.
"""

import flax.linen as nn
import jax

from ferjax.layers import BatchNorm, Conv, Dense, Dropout, Mode, max_pool
from ferjax.models.network import Network, Output
from ferjax.ranges import Fraction


class Compact(Network):
    stem: int = 32
    widths: tuple[int, ...] = (64, 128, 192)
    depths: tuple[int, ...] = (2, 2, 2)  # convolutions in each stage's residual branch
    dropout: Fraction = 0.0
    pooled: bool = True  # classify the last maps' averages; otherwise all of their values

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        x = BatchNorm(relu=True)(Conv(self.stem, 4, stride=2)(x), mode)
        for width, depth in zip(self.widths, self.depths, strict=True):
            x = branch = BatchNorm(relu=True)(max_pool(Conv(width)(x)), mode)
            for _ in range(depth):
                branch = BatchNorm(relu=True)(Conv(width)(branch), mode)
            x = x + branch if depth else x
        x = Dropout(self.dropout)(x.mean((1, 2)) if self.pooled else x.reshape(x.shape[0], -1), mode)
        return Output(Dense(self.classes, name="head")(x), features=x)
