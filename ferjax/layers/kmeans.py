"""Lloyd's k-means on many small sets of points at once."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ferjax.layers.forms import use_fast_path


class _State(NamedTuple):
    weights: jax.Array  # [n, k, count]: each centre, as a mean of points
    assignment: jax.Array  # [n, count]
    previous: jax.Array
    iteration: Any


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
    clusters = np.arange(k, dtype=np.float32)[:, None]

    def improve(state: _State) -> _State:
        inner = jnp.matmul(state.weights, gram, precision="highest")
        distances = jnp.sum(inner * state.weights, -1, keepdims=True) - 2 * inner
        if use_fast_path(fixed):  # `argmin` is not vectorised on a CPU, and two minima give the same answer
            assignment = jnp.where(distances <= distances.min(1, keepdims=True), clusters, np.float32(k)).min(1)
        else:  # exports find what they must not round by looking for this operation
            assignment = jnp.argmin(distances, 1).astype(jnp.float32)
        members = (assignment[:, None] == clusters).astype(jnp.float32)
        sizes = members.sum(-1, keepdims=True)
        weights = jnp.where(sizes > 0, members * (1 / jnp.maximum(sizes, 1)), state.weights)
        return _State(weights, assignment, state.assignment, state.iteration + 1)

    start = (np.arange(count) == clusters * count // k).astype(np.float32)
    state = _State(jnp.broadcast_to(start, (n, k, count)), -jnp.ones((n, count)), jnp.zeros((n, count)), 0)
    if use_fast_path(fixed):  # stopping once nothing moves gives the same result, but an export cannot unroll it
        state = lax.while_loop(
            lambda s: (s.iteration < iterations) & jnp.any(s.assignment != s.previous), improve, state
        )
    else:
        for _ in range(iterations):
            state = improve(state)
    return state.weights.astype(points.dtype) @ points, state.assignment.astype(jnp.int32)
