"""GELU (Hendrycks and Gimpel 2016)."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from ferjax.layers.forms import operand_type, use_fast_path
from ferjax.layers.products import rounded


def gelu(x: jax.Array) -> jax.Array:
    """x P(x), where P is the standard normal distribution's cumulative function."""
    return _gelu(x, operand_type()) if use_fast_path(x) else jax.nn.gelu(x, approximate=False)


def _cumulative(x: jax.Array) -> jax.Array:
    return 0.5 + 0.5 * lax.erf(x * math.sqrt(0.5))  # JAX's GELU uses erfc, which takes several times as long


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _gelu(x: jax.Array, dtype: Any) -> jax.Array:
    """The gradient keeps only x, in `dtype`."""
    return x * _cumulative(x)


def _backward(dtype: Any, x: jax.Array, dy: jax.Array) -> tuple[jax.Array]:
    x, dy = lax.optimization_barrier((x, dy))  # or XLA keeps P(x) from the forward pass, which costs more
    x = x.astype(dy.dtype)
    return (dy * (_cumulative(x) + x * jnp.exp(-0.5 * x * x) * (2 * math.pi) ** -0.5),)


_gelu.defvjp(lambda x, dtype: lax.optimization_barrier((_gelu(x, dtype), rounded(x, dtype))), _backward)
