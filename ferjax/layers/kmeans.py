"""Lloyd's k-means on many small sets of points at once."""

import jax
import jax.numpy as jnp
from jax import lax


def kmeans(points: jax.Array, k: int, iterations: int = 8) -> tuple[jax.Array, jax.Array]:
    """Cluster each of [n, count, size] into centres [n, k, size], and give each point's cluster, [n, count].

    Cluster j starts at point `j * count // k`, so the result is deterministic and a cluster's number means the same
    in every set. A cluster that falls empty keeps its centre. Gradients reach the points through the means.

    Every centre is a weighted mean of points, so the iterations need only the points' inner products.
    """
    n, count, _ = points.shape
    fixed = lax.stop_gradient(points).astype(jnp.float32)
    fixed -= fixed.mean(1, keepdims=True)
    gram = jnp.einsum("npd,nqd->npq", fixed, fixed, precision="highest")
    clusters = jnp.arange(k)[:, None]

    def improve(state: tuple[jax.Array, jax.Array], _: None) -> tuple[tuple[jax.Array, jax.Array], None]:
        weights, _assignment = state  # [n, k, count]
        inner = jnp.matmul(weights, gram, precision="highest")
        assignment = jnp.argmin(jnp.sum(inner * weights, -1, keepdims=True) - 2 * inner, 1)
        members = (assignment[:, None] == clusters).astype(jnp.float32)
        sizes = members.sum(-1, keepdims=True)
        return (jnp.where(sizes > 0, members / jnp.maximum(sizes, 1), weights), assignment), None

    start = jnp.broadcast_to((jnp.arange(count) == clusters * count // k).astype(jnp.float32), (n, k, count))
    (weights, assignment), _ = lax.scan(improve, (start, jnp.zeros((n, count), jnp.int32)), length=iterations)
    return weights.astype(points.dtype) @ points, assignment
