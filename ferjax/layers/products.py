"""Matrix products as a CPU runs them fastest, in float32 or with bfloat16 operands."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.layout import Layout, with_layout_constraint

from ferjax.layers.forms import operand_type, use_fast_path

# Rounding is a pass over each operand, which pays only if every side of the product is at least this long.
_SHORTEST_MIXED_SIDE = 64
_Pair = tuple[jax.Array, jax.Array]


def transposed(x: jax.Array, axes: tuple[int, ...] | None = None) -> jax.Array:
    """Put the axes in this order in memory, or swap the last two.

    XLA's fast product cannot transpose its left operand, or any in bfloat16. It copies in blocks only if nothing is
    merged with the copy.
    """
    x = lax.optimization_barrier(x)
    moved = x.transpose(axes) if axes else x.mT
    return lax.optimization_barrier(with_layout_constraint(moved, Layout(tuple(range(x.ndim)))))


def together(dx: jax.Array, d_weights: jax.Array) -> _Pair:
    """XLA would put off every weight's gradient until the end, and keep what each is made from until then."""
    return lax.optimization_barrier((dx, d_weights))


@jax.custom_vjp
def _tied(x: jax.Array, weights: Any) -> tuple[jax.Array, Any]:
    return x, weights


_tied.defvjp(lambda x, weights: ((x, weights), None), lambda _, gradients: together(*gradients))


def tied(x: jax.Array, weights: Any) -> tuple[jax.Array, Any]:
    """A layer's input and weights as they are, but with gradients that are worked out `together`."""
    return _tied(x, weights) if use_fast_path(x) else (x, weights)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def rounded(x: jax.Array, dtype: Any) -> jax.Array:
    """float32 in `dtype`. bfloat16 is its upper 16 bits, and rounding ties away from zero is quicker than `astype`."""
    if dtype == x.dtype:
        return x
    upper = (lax.bitcast_convert_type(x, jnp.uint32) + 0x8000) >> 16
    return lax.bitcast_convert_type(upper.astype(jnp.uint16), jnp.bfloat16)


rounded.defjvp(lambda dtype, x, dx: (rounded(*x, dtype), dx[0].astype(dtype)))


def product(a: jax.Array, b: jax.Array) -> jax.Array:
    """a @ b in float32. XLA uses the processor's bfloat16 instructions only for such a result."""
    return jnp.matmul(a, b, preferred_element_type=jnp.float32)


def pointwise(x: jax.Array, matrix: jax.Array) -> jax.Array:
    """float32 [..., in] @ [in, out]."""
    rows = x.reshape(-1, x.shape[-1])
    dtype = operand_type() if min(len(rows), *matrix.shape) >= _SHORTEST_MIXED_SIDE else jnp.float32
    return _pointwise(rows, matrix, dtype).reshape(*x.shape[:-1], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _pointwise(rows: jax.Array, matrix: jax.Array, dtype: Any) -> jax.Array:
    return _forward(rows, matrix, dtype)[0]


def _forward(rows: jax.Array, matrix: jax.Array, dtype: Any) -> tuple[jax.Array, _Pair]:
    operands = rounded(rows, dtype), rounded(matrix, dtype)
    return product(*operands), operands


def _backward(dtype: Any, saved: _Pair, dy: jax.Array) -> _Pair:
    (rows, matrix), dy = saved, rounded(dy, dtype)
    fewer_to_move = dy.size + matrix.size < rows.size
    d_matrix = transposed(product(transposed(dy), rows)) if fewer_to_move else product(transposed(rows), dy)
    if dtype == jnp.float32:
        return together(dy @ matrix.T, d_matrix)
    fewer_to_move = dy.size + rows.size < matrix.size
    dx = transposed(product(matrix, transposed(dy))) if fewer_to_move else product(dy, transposed(matrix))
    return together(dx, d_matrix)


_pointwise.defvjp(_forward, _backward)
