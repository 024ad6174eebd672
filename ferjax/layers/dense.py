"""Fully connected layers: plain, and Maxout (Goodfellow et al. 2013)."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from ferjax.layers.forms import use_fast_path
from ferjax.layers.products import pointwise, tied


class Dense(nn.Module):
    """x W + b, computed in the type of x. A `scale` for each output multiplies W and b, which is less work."""

    features: int
    gain: float = 1 / 3  # W starts with variance gain / fan-in. With more, stacked Maxout layers start too loud

    @nn.compact
    def __call__(self, x: jax.Array, scale: jax.Array | None = None) -> jax.Array:
        initializer = nn.initializers.variance_scaling(self.gain, "fan_in", "uniform")
        kernel = self.param("kernel", initializer, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        if scale is not None:
            kernel, bias = kernel * scale, bias * scale
        kernel, (x, bias) = kernel.astype(x.dtype), tied(x, bias.astype(x.dtype))
        return (pointwise(x, kernel) if use_fast_path(x) else x @ kernel) + bias


def maxout(z: jax.Array, pieces: int) -> jax.Array:
    """h[i] = max over j of z[j units + i]:  [..., pieces * units] -> [..., units]."""
    return functools.reduce(jnp.maximum, jnp.split(z, pieces, axis=-1))


class Maxout(nn.Module):
    """Each unit is the largest of `pieces` affine functions: h[i] = max over j of (x W[j] + b[j])[i]."""

    features: int
    pieces: int = 5

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return maxout(Dense(self.features * self.pieces, name="pieces")(x), self.pieces)
