"""From 0-255 pixels to a network's input. Part of every model's graph, so it is exported with it."""

import jax
import jax.numpy as jnp

from ferjax.manifest import Preprocessing


def equalize(pixels: jax.Array) -> jax.Array:
    """Histogram equalisation: each level goes to its rank among the image's pixels, stretched to 0-255."""
    flat = pixels.reshape(pixels.shape[0], -1, 1)
    levels = jnp.arange(256, dtype=pixels.dtype)
    within = (flat < levels + 0.5).astype(pixels.dtype)  # [n, pixels, levels]
    cumulative = within.mean(1, keepdims=True)
    ranks = jnp.min(cumulative + 2 * (1 - within), -1)
    lowest = ranks.min(1, keepdims=True)
    return (255 * (ranks - lowest) / jnp.maximum(1 - lowest, 1e-4)).reshape(pixels.shape)


def preprocess(pixels: jax.Array, how: Preprocessing) -> jax.Array:
    """float32 [n, side, side, 1] in 0-255 -> [n, crop, crop, 1]."""
    margin = (pixels.shape[1] - how.crop) // 2
    if margin:
        pixels = pixels[:, margin : margin + how.crop, margin : margin + how.crop]
    x = (equalize(pixels) if how.equalize else pixels) * (1 / 255)
    if how.standardize:
        x -= x.mean((1, 2, 3), keepdims=True)
        x *= jax.lax.rsqrt((x * x).mean((1, 2, 3), keepdims=True) + 1e-4)  # a blank image stays zero
    return x
