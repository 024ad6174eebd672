"""A fitted PCA and RBF support vector machine as a layer, so that it is stored as plain arrays like any weights."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


class KernelSVM(nn.Module):
    """One machine for each pair of classes, as in LIBSVM. A class scores its wins, and its margins break ties.

    The kernel is exp(-|z - v|^2): its width is folded into the projection.
    """

    classes: int
    components: int
    support_vectors: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        first, second = np.eye(self.classes, dtype=np.float32)[np.array(np.triu_indices(self.classes, 1))]

        def fitted(name: str, *shape: int) -> jax.Array:
            return self.param(name, nn.initializers.normal(), shape)

        z = (x - fitted("mean", x.shape[-1])) @ fitted("projection", x.shape[-1], self.components)
        vectors = fitted("vectors", self.support_vectors, self.components)
        kernel = jnp.exp(2 * z @ vectors.T - jnp.sum(z * z, -1, keepdims=True) - jnp.sum(vectors * vectors, -1))
        margins = kernel @ fitted("coefficients", self.support_vectors, len(first)) + fitted("intercepts", len(first))
        wins = (margins > 0) @ first + (margins <= 0) @ second
        total = margins @ (first - second)
        return wins + total / (3 * (jnp.abs(total) + 1))
