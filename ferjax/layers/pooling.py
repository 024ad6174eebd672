"""Max and average pooling."""

import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ferjax.layers.forms import use_fast_path
from ferjax.layers.windows import Window


def max_pool(x: jax.Array, size: int = 2, stride: int = 2, padding: int = 0) -> jax.Array:
    window = Window(size, stride, padding)
    if use_fast_path(x):
        return _max_of_taps(x, window, x.shape)
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, size, size, 1), (1, stride, stride, 1), window.pads)


def average_pool(x: jax.Array) -> jax.Array:
    """The mean of each 2x2 block."""
    if use_fast_path(x) and x.shape[1] % 2 == x.shape[2] % 2 == 0:
        return _mean_of_blocks(x)
    return lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 2, 2, 1), "VALID") / 4


@jax.custom_vjp
def _mean_of_blocks(x: jax.Array) -> jax.Array:
    return functools.reduce(jnp.add, Window(2, 2, 0).taps(x)) / 4


_mean_of_blocks.defvjp(
    lambda x: (_mean_of_blocks(x), None),
    lambda _, dy: (lax.optimization_barrier(jnp.repeat(jnp.repeat(dy / 4, 2, 2), 2, 1)),),
)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _max_of_taps(x: jax.Array, window: Window, shape: tuple[int, ...]) -> jax.Array:
    return functools.reduce(jnp.maximum, window.taps(x, -jnp.inf))


def _max_forward(x: jax.Array, window: Window, shape: tuple[int, ...]) -> tuple[jax.Array, jax.Array]:
    """Keeps which tap won, so that the input need not be kept. The first wins a tie, as in XLA."""
    taps = window.taps(x, -jnp.inf)
    y = lax.optimization_barrier(functools.reduce(jnp.maximum, taps))
    winner = jnp.zeros(y.shape, jnp.int8)
    for number, tap in reversed(list(enumerate(taps))):
        winner = jnp.where(tap == y, jnp.int8(number), winner)
    return lax.optimization_barrier((y, winner))


def _max_backward(window: Window, shape: tuple[int, ...], winner: jax.Array, dy: jax.Array) -> tuple[jax.Array]:
    """See the padded input as blocks of stride x stride. A window covers `span` blocks each way."""
    n, height, width, channels = shape
    stride, span = window.stride, math.ceil(window.size / window.stride)
    rows, columns = (math.ceil((size + window.padding) / stride) for size in (height, width))
    numbers = np.full((span * stride, span * stride), -1, np.int8)
    numbers[: window.size, : window.size] = np.arange(window.size**2).reshape(window.size, window.size)
    pads = ((0, 0), (span - 1, rows - dy.shape[1]), (span - 1, columns - dy.shape[2]), (0, 0))
    blocks = Window(span, 1, 0)
    winners, dys = (blocks.taps(lax.optimization_barrier(jnp.pad(a, pads))) for a in (winner, dy))
    shifts = itertools.product(reversed(range(0, span * stride, stride)), repeat=2)
    terms = [
        jnp.where(
            won[:, :, None, :, None] == numbers[i : i + stride, None, j : j + stride, None], d[:, :, None, :, None], 0
        )
        for (i, j), won, d in zip(shifts, winners, dys, strict=True)
    ]
    dx = lax.optimization_barrier(functools.reduce(jnp.add, terms)).reshape(n, rows * stride, -1, channels)
    return (dx[:, window.padding : window.padding + height, window.padding : window.padding + width],)


_max_of_taps.defvjp(_max_forward, _max_backward)
