"""Convolution layers. On a CPU each shape goes to the form that is fastest for it; the parameters are the same."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax

from ferjax.layers import direct, winograd
from ferjax.layers.forms import operand_type, use_fast_path
from ferjax.layers.products import pointwise
from ferjax.layers.windows import Window

_FEW_CHANNELS = 8
_FEWEST_MIXED_CHANNELS = 16  # with fewer, the products are too small a part of the work to be worth rounding


def convolve(x: jax.Array, kernel: jax.Array, stride: int = 1, padding: int = 0) -> jax.Array:
    """Correlate [n, h, w, in] with [size, size, in, out], after `padding` zeros on every side."""
    size, _, inputs, outputs = kernel.shape
    window = Window(size, stride, padding)
    if not use_fast_path(x):
        return direct.stock(x, kernel, window)
    pixels = x.shape[1] * x.shape[2]
    if size == 1:
        return pointwise(window.taps(x)[0], kernel[0, 0])
    if inputs * outputs <= _FEW_CHANNELS and pixels <= 24 * 24:
        return direct.as_one_matrix(x, kernel, window)
    if inputs < _FEW_CHANNELS:
        return direct.of_few_channels(x, kernel, window)
    if size == 3 and stride == 1 and padding <= 1 and pixels > 4:
        dtype = operand_type() if min(inputs, outputs) >= _FEWEST_MIXED_CHANNELS else jnp.float32
        return winograd.convolve_3x3(x, kernel, padding, dtype)
    return direct.tap_by_tap(x, kernel, window)


def convolve_depthwise(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Correlate each channel of [n, h, w, c] with its own filter in [size, size, 1, c]. The map keeps its size."""
    if use_fast_path(x):
        return direct.depthwise(x, kernel)
    pads = Window(len(kernel), 1, len(kernel) // 2).pads[1:3]
    return lax.conv_general_dilated(
        x, kernel, (1, 1), pads, dimension_numbers=direct.LAYOUT, feature_group_count=x.shape[-1]
    )


class Conv(nn.Module):
    """A square convolution that computes in its input's type. By default it pads by (size - 1) // 2."""

    features: int
    size: int = 3
    stride: int = 1
    padding: int | None = None
    use_bias: bool = False
    gain: float = 2.0  # the kernel starts with variance gain / fan-in

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        initializer = nn.initializers.variance_scaling(self.gain, "fan_in", "normal")
        kernel = self.param("kernel", initializer, (self.size, self.size, x.shape[-1], self.features))
        padding = (self.size - 1) // 2 if self.padding is None else self.padding
        y = convolve(x, kernel.astype(x.dtype), self.stride, padding)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.features,)).astype(x.dtype)
        return y


class DepthwiseConv(nn.Module):
    size: int = 3
    gain: float = 2.0

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        initializer = nn.initializers.variance_scaling(self.gain, "fan_in", "normal")
        kernel = self.param("kernel", initializer, (self.size, self.size, 1, x.shape[-1]))
        return convolve_depthwise(x, kernel.astype(x.dtype))
