"""Muon (Jordan et al. 2024): momentum, with each kernel's update made nearly orthogonal."""

import jax
import jax.numpy as jnp
import optax

from ferjax.layers.forms import on_cpu
from ferjax.layers.products import transposed

_COEFFICIENTS = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5


def orthogonalize(update: jax.Array) -> jax.Array:
    """Push the singular values of [..., outputs], seen as a matrix X with a column for each output, towards 1.

    Newton-Schulz repeats X <- X p(X'X) for a quadratic p. Every factor is a polynomial in the first X'X, so this
    iterates on that small matrix and multiplies X once, which is 2.5 times less work for a 3x3 kernel.
    """
    x = update.reshape(-1, update.shape[-1])
    x /= jnp.linalg.norm(x) + 1e-8
    a, b, c = _COEFFICIENTS
    with jax.default_matmul_precision("highest"):
        gram, identity = (transposed(x) if on_cpu() else x.T) @ x, jnp.eye(x.shape[1])
        product = identity
        for _ in range(_ITERATIONS):
            factor = a * identity + b * gram + c * gram @ gram
            gram, product = factor @ gram @ factor, product @ factor
        return (x @ product).reshape(update.shape)


def scale_by_muon(momentum: float) -> optax.GradientTransformation:
    orthogonal = optax.stateless_with_tree_map(lambda update, _: orthogonalize(update))
    return optax.chain(optax.trace(momentum, nesterov=True), orthogonal)
