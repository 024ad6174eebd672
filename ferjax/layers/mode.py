"""How layers are being run: for training or not, and across devices or not."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp


@dataclass(frozen=True)
class Mode:
    train: bool
    axis_name: str | None = None  # the `pmap` axis over which the batch is split

    def batch_mean(self, local_means: Any) -> Any:
        """Turn means over this device's examples into means over the whole batch."""
        return local_means if self.axis_name is None else jax.lax.pmean(local_means, self.axis_name)

    def example_keys(self, key: jax.Array, count: int) -> jax.Array:
        """A key for each of this device's examples, which depends only on its place in the whole batch."""
        first = 0 if self.axis_name is None else jax.lax.axis_index(self.axis_name) * count
        return jax.vmap(jax.random.fold_in, (None, 0))(key, first + jnp.arange(count))


EVALUATE = Mode(train=False)
