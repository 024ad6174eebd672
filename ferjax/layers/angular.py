"""A-Softmax (Liu et al. 2017, "SphereFace"): a classifier on angles, trained with a multiplicative margin.

logits, norms = AngularDense(classes)(features)      # predict from these logits
logits = angular_margin(logits, norms, one_hot, m=4, blend=margin_blend(step))      # and train on these
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


def _norm(x: jax.Array, axis: int) -> jax.Array:
    """The Euclidean norm, kept off zero so that its gradient is finite there."""
    return jnp.sqrt(jnp.sum(x * x, axis, keepdims=True) + 1e-12)


class AngularDense(nn.Module):
    """Unit class weights and no bias. Returns |x| cos(t) for each class, [n, classes], and |x|, [n, 1]."""

    classes: int

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (x.shape[-1], self.classes))
        x = x.astype(kernel.dtype)
        return x @ (kernel / _norm(kernel, 0)), _norm(x, -1)


def psi(cosine: jax.Array, m: int) -> jax.Array:
    """(-1)^k cos(m t) - 2k for t in [k pi / m, (k + 1) pi / m], with cos(m t) as a Chebyshev polynomial of cos(t)."""
    previous, multiple = jnp.ones_like(cosine), cosine
    for _ in range(m - 1):
        previous, multiple = multiple, 2 * cosine * multiple - previous
    k = jnp.sum(cosine[..., None] < np.cos(np.arange(1, m) * np.pi / m), -1)
    return (1 - 2 * (k % 2)) * multiple - 2 * k


def angular_margin(
    logits: jax.Array, norms: jax.Array, one_hot: jax.Array, m: int, blend: jax.Array | float = 0.0
) -> jax.Array:
    """Replace the true class's logit with |x| (psi(t) + blend cos(t)) / (1 + blend)."""
    return logits + one_hot * (norms * psi(logits / norms, m) - logits) / (1 + blend)


def margin_blend(step: jax.Array | int, start: float = 1000.0, decay: float = 0.12, floor: float = 5.0) -> jax.Array:
    """max(floor, start / (1 + decay step)): the margin comes in gradually, or training does not start."""
    return jnp.maximum(floor, start / (1 + decay * step))
