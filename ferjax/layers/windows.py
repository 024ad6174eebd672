"""The geometry of a square window that slides over feature maps, shared by convolution and pooling."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import lax


@dataclass(frozen=True)
class Window:
    size: int
    stride: int
    padding: int  # on every side

    @property
    def pads(self) -> tuple[tuple[int, int], ...]:
        return (0, 0), (self.padding, self.padding), (self.padding, self.padding), (0, 0)

    def output_size(self, size: int) -> int:
        return (size + 2 * self.padding - self.size) // self.stride + 1

    def taps(self, x: jax.Array, fill: float = 0.0) -> list[jax.Array]:
        """For each place in the window, row by row, what it sees: [n, h, w, c] -> size^2 of [n, out h, out w, c]."""
        n, height, width, channels = x.shape
        rows, columns = ((self.output_size(size) - 1) * self.stride + 1 for size in (height, width))
        if self.padding:
            x = lax.optimization_barrier(jnp.pad(x, self.pads, constant_values=fill))  # a fused pad is not vectorised
        return [
            lax.slice(x, (0, i, j, 0), (n, i + rows, j + columns, channels), (1, self.stride, self.stride, 1))
            for i in range(self.size)
            for j in range(self.size)
        ]
