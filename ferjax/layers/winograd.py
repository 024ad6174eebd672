"""3x3 convolution with fewer multiplications, by Winograd's algorithm (Lavin and Gray 2016).

An m x m tile of output is  A' [(G k G') * (B' x B)] A,  for the (m + 2) x (m + 2) tile of input x and the kernel k.
Summed over input channels, the product in the middle is (m + 2)^2 matrix products, where the direct form needs 9 m^2.
Images go through in chunks small enough for the transformed tiles to stay in cache.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ferjax.layers.products import product, rounded, transposed

# Where the polynomials are evaluated, besides infinity. Whole numbers would magnify rounding errors twice as much.
_POINTS = {3: (0, 0.75, -0.75, 2), 4: (0, 0.625, -0.625, 1.5, -1.5)}
_CHUNK_FLOATS = 300_000
_MIN_TILES = 128  # fewer rows than this, and a matrix product spends its time reading the kernel


@functools.cache
def _transforms(tile: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Toom-Cook matrices A' [m, m + 2], G [m + 2, 3] and B' [m + 2, m + 2]."""
    points = np.array(_POINTS[tile], float)

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    scale = np.array([*(np.prod([p - q for q in points if q != p]) for p in points), 1])[:, None]
    return powers(tile).T, powers(3) / scale, np.round(np.linalg.inv(powers(tile + 2)).T * scale, 12)


def _both_axes(matrix: np.ndarray) -> np.ndarray:
    return np.kron(matrix, matrix).astype(np.float32)


@dataclass(frozen=True)
class _Tiling:
    """How an output map of `height` x `width` is cut into tiles."""

    height: int
    width: int

    @property
    def tile(self) -> int:
        return min(_POINTS, key=lambda m: math.ceil(self.height / m) * math.ceil(self.width / m) * (m + 2) ** 2)

    @property
    def grid(self) -> tuple[int, int]:
        return math.ceil(self.height / self.tile), math.ceil(self.width / self.tile)

    def _pad(self, x: jax.Array, before: int, margin: int) -> jax.Array:
        after = [
            count * self.tile + margin - before - size for count, size in zip(self.grid, x.shape[1:3], strict=True)
        ]
        return jnp.pad(x, ((0, 0), (before, after[0]), (before, after[1]), (0, 0)))

    def kernel_transform(self, *, flipped: bool) -> np.ndarray:
        """G k G' as a [points, 9] matrix. Points run column first, as `inputs` leaves them."""
        g = _transforms(self.tile)[1][:, :: -1 if flipped else 1]
        return np.einsum("ai,bj->baij", g, g).reshape(-1, 9).astype(np.float32)

    def inputs(self, x: jax.Array, padding: int) -> jax.Array:
        """B' x B: [n, h, w, c] -> [points, tiles, c]. B is sparse, so sums of slices beat a matrix product."""
        m, (rows, columns) = self.tile, self.grid
        x = self._pad(x, padding, 2)
        for axis, count in ((1, rows), (3, columns)):
            x = lax.optimization_barrier(x)  # or XLA fuses the stages, and computes the earlier one many times
            taps = [lax.slice_in_dim(x, i, i + (count - 1) * m + 1, m, axis) for i in range(m + 2)]
            x = jnp.stack([_weighted_sum(row, taps) for row in _transforms(m)[2]])
        return x.reshape((m + 2) ** 2, -1, x.shape[-1])

    def outputs(self, points: jax.Array) -> jax.Array:
        """A' p A: [points, tiles, c] -> [n, height, width, c]."""
        m, (rows, columns), channels = self.tile, self.grid, points.shape[-1]
        tiles = _both_axes(_transforms(m)[0]) @ points.reshape(len(points), -1)
        tiles = tiles.reshape(m, m, -1, rows, columns, channels).transpose(2, 3, 1, 4, 0, 5)
        return tiles.reshape(-1, rows * m, columns * m, channels)[:, : self.height, : self.width]

    def outputs_transposed(self, y: jax.Array) -> jax.Array:
        """The transpose of `outputs`, with channels before tiles: [n, height, width, c] -> [points, c, tiles]."""
        m, (_, columns), channels = self.tile, self.grid, y.shape[-1]
        tiles = transposed(self._pad(y, 0, 0).reshape(-1, m, columns, m, channels), (3, 1, 4, 0, 2))
        return (_both_axes(_transforms(m)[0]).T @ tiles.reshape(m * m, -1)).reshape((m + 2) ** 2, channels, -1)

    def chunks(self, x: jax.Array, channels: int) -> jax.Array:
        """[n, ...] -> [chunks, n / chunks, ...]."""
        tiles = math.prod(self.grid)
        wanted = max(_CHUNK_FLOATS / (tiles * (self.tile + 2) ** 2 * channels), _MIN_TILES / tiles)
        size = min((s for s in range(1, len(x) + 1) if len(x) % s == 0), key=lambda s: abs(math.log(s / wanted)))
        return x.reshape(-1, size, *x.shape[1:])


def _weighted_sum(weights: np.ndarray, terms: list[jax.Array]) -> jax.Array:
    return functools.reduce(jnp.add, [float(w) * term for w, term in zip(weights, terms, strict=True) if w])


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def convolve_3x3(x: jax.Array, kernel: jax.Array, padding: int, dtype: Any) -> jax.Array:
    """[n, h, w, in] with [3, 3, in, out], at stride 1, with `padding` zeros on every side.

    The transforms are in float32, and their results are rounded to `dtype` for the products.
    """
    tiling = _Tiling(x.shape[1] + 2 * padding - 2, x.shape[2] + 2 * padding - 2)
    transform = tiling.kernel_transform(flipped=False)
    points = rounded(jnp.tensordot(transform, kernel.reshape(9, *kernel.shape[2:]), 1), dtype)
    y = lax.map(
        lambda chunk: tiling.outputs(product(rounded(tiling.inputs(chunk, padding), dtype), points)),
        tiling.chunks(x, max(kernel.shape[2:])),
    )
    return y.reshape(-1, *y.shape[2:])


def _backward(
    padding: int, dtype: Any, saved: tuple[jax.Array, jax.Array], dy: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """dx is dy convolved with the flipped kernel, and dk is the gradient of <x, dx>. Both use one transform of dy."""
    x, kernel = saved
    tiling = _Tiling(*x.shape[1:3])
    transform = tiling.kernel_transform(flipped=True)
    points = rounded(jnp.tensordot(transform, transposed(kernel.reshape(9, *kernel.shape[2:])), 1), dtype)

    def one_chunk(index: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        """Each chunk of dx takes the place of x's, which is in cache and no longer needed."""
        total, images = carry
        x_chunk, dy_chunk = (lax.dynamic_index_in_dim(a, index, keepdims=False) for a in (images, dys))
        transformed = rounded(tiling.inputs(dy_chunk, 2 - padding), dtype)
        total += product(rounded(tiling.outputs_transposed(x_chunk), dtype), transformed)
        total, dx_points = lax.optimization_barrier((total, product(transformed, points)))
        return total, lax.dynamic_update_index_in_dim(images, tiling.outputs(dx_points), index, 0)

    xs, dys = (tiling.chunks(a, max(kernel.shape[2:])) for a in (x, dy))
    total, dx = lax.fori_loop(0, len(xs), one_chunk, (jnp.zeros((len(points), *kernel.shape[2:])), xs))
    return dx.reshape(x.shape), jnp.tensordot(transform.T, total, 1).reshape(kernel.shape)


convolve_3x3.defvjp(lambda x, kernel, *how: (convolve_3x3(x, kernel, *how), (x, kernel)), _backward)
