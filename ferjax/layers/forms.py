"""Which form the layers take: JAX's own operations, or forms that train and predict faster."""

from contextlib import AbstractContextManager

import jax
import jax.numpy as jnp

_fast = jax.make_user_context(False)  # JAX's caches tell its values apart


def fast_operations(wanted: bool = True) -> AbstractContextManager[None]:
    """Layers traced in this block take their fastest forms, which have reverse-mode derivatives only."""
    return _fast(wanted)


def is_fast() -> bool:
    return _fast.value


def use_fast_path(x: jax.Array) -> bool:
    """Whether to take a form that is tuned for a CPU."""
    return is_fast() and x.dtype == jnp.float32 and jax.default_backend() == "cpu"
