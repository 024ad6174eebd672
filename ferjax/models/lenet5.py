"""LeNet-5 (LeCun et al. 1998) with ReLU and max pooling: the baseline in the Xception paper's table."""

import flax.linen as nn
import jax

from ferjax.layers import Conv, Dense, Mode, max_pool
from ferjax.models.network import Network, Output


class LeNet5(Network):
    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        for features in (6, 16):
            x = max_pool(nn.relu(Conv(features, 5, padding=0, use_bias=True)(x)))
        x = x.reshape(x.shape[0], -1)
        for features in (120, 84):
            x = nn.relu(Dense(features)(x))
        return Output(Dense(self.classes, name="head")(x), features=x)
