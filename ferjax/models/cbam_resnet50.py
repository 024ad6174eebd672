"""ResNet-50 (He et al. 2016) with CBAM in every block, after Xie Yincheng, Li Xi, Li Tian and Li Congcong."""

import flax.linen as nn
import jax

from ferjax.layers import CBAM, BatchNorm, Conv, Dense, Mode, max_pool
from ferjax.layers.recomputation import recomputed
from ferjax.models.network import Network, Output


class Bottleneck(nn.Module):
    width: int
    stride: int
    attention: bool

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> jax.Array:
        y = BatchNorm(relu=True)(Conv(self.width, 1)(x), mode)
        y = BatchNorm(relu=True)(Conv(self.width, 3, self.stride)(y), mode)

        @recomputed
        def scaled(block: Bottleneck, y: jax.Array) -> jax.Array:
            y = BatchNorm(initial_scale=0.1)(y, mode)  # a block starts near the identity
            return CBAM()(y) if block.attention else y

        y = scaled(self, Conv(4 * self.width, 1)(y))
        if x.shape[-1] != y.shape[-1] or self.stride > 1:
            x = BatchNorm()(Conv(4 * self.width, 1, self.stride)(x), mode)
        return nn.relu(x + y)


class CBAMResNet50(Network):
    width: int = 64
    depths: tuple[int, ...] = (3, 4, 6, 3)
    attention: bool = True
    small_stem: bool = False  # 3x3 at stride 1, in place of 7x7 at stride 2

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        stem = Conv(self.width, 3) if self.small_stem else Conv(self.width, 7, stride=2)
        x = max_pool(BatchNorm(relu=True)(stem(x), mode), 3, 2, padding=1)
        for stage, depth in enumerate(self.depths):
            for block in range(depth):
                stride = 2 if stage > 0 and block == 0 else 1
                x = Bottleneck(self.width * 2**stage, stride, self.attention)(x, mode)
        x = x.mean((1, 2))
        return Output(Dense(self.classes, name="head")(x), features=x)
