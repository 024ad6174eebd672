"""From 0-255 pixels to a network's input. Part of every model's graph, so it is exported with it."""

import jax
import jax.numpy as jnp
import numpy as np

from ferjax.manifest import Preprocessing


def equalize(pixels: jax.Array) -> jax.Array:
    """Histogram equalisation: each level goes to its rank among the channel's pixels, stretched to 0-255.

    A level is two digits of base 16. The histogram and the look-up are then matrix products, which every export
    has, of 16 numbers for each pixel where a plain comparison with every level needs 256.
    """
    n, height, width, channels = pixels.shape
    levels = jnp.floor(pixels + 0.5).transpose(0, 3, 1, 2).reshape(n * channels, height * width, 1)
    digits, high = np.arange(16, dtype=np.float32), jnp.floor(levels / 16)
    high, low = ((digit == digits).astype(jnp.float32) for digit in (high, levels - 16 * high))
    counts = jnp.einsum("iph,ipl->ihl", high, low, precision="highest").reshape(-1, 256)
    cumulative = jnp.cumsum(counts, 1).reshape(-1, 16, 16) * (1 / (height * width))
    ranks = jnp.sum(jnp.einsum("iph,ihl->ipl", high, cumulative, precision="highest") * low, -1)
    lowest = ranks.min(1, keepdims=True)
    stretched = 255 * (ranks - lowest) / jnp.maximum(1 - lowest, 0.5 / (height * width))
    return stretched.reshape(n, channels, height, width).transpose(0, 2, 3, 1)


def preprocess(pixels: jax.Array, how: Preprocessing) -> jax.Array:
    """float32 [n, size, size, channels] in 0-255 -> [n, side, side, channels]."""
    if how.side < how.size:
        pixels = pixels[:, how.margin : how.margin + how.side, how.margin : how.margin + how.side]
    x = (equalize(pixels) if how.equalize else pixels) * (1 / 255)
    if how.standardize:
        x -= x.mean((1, 2, 3), keepdims=True)
        x *= jax.lax.rsqrt((x * x).mean((1, 2, 3), keepdims=True) + 1e-4)  # a blank image stays zero
    if how.mean:
        x -= np.array(how.mean, np.float32)
    return x / np.array(how.deviation, np.float32) if how.deviation else x
