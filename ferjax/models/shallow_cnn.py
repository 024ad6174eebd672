"""The shallow network of Zhang Dongxiao and Chen Yanxiang: nine 3x3 convolutions and a global average pool."""

import flax.linen as nn
import jax

from ferjax.layers import BatchNorm, Conv, Dense, Dropout, Mode, max_pool
from ferjax.models.network import Network, Output
from ferjax.ranges import Fraction


class ShallowCNN(Network):
    width: int = 32
    pool_dropout: Fraction = 0.3
    head_dropout: Fraction = 0.4

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        for multiple, depth in ((1, 3), (2, 3), (4, 2)):  # 32, 32, 32, pool; 64, 64, 64, pool; 128, 128, pool
            for _ in range(depth):
                x = BatchNorm(relu=True)(Conv(multiple * self.width)(x), mode)
            x = Dropout(self.pool_dropout)(max_pool(x), mode)
        x = BatchNorm(relu=True)(Conv(8 * self.width)(x), mode)
        x = Dropout(self.head_dropout)(x.mean((1, 2)), mode)
        return Output(Dense(self.classes, name="head")(x), features=x)
