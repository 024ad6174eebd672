"""Which form the layers take: JAX's own operations, or forms that train and predict faster."""

from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp

_STOCK, _FAST, _MIXED = range(3)
_form = jax.make_user_context(_STOCK)  # JAX's caches tell its values apart


def fast_operations(wanted: bool = True, *, mixed: bool = False) -> AbstractContextManager[None]:
    """Layers traced in this block take their fastest forms, which have reverse-mode derivatives only.

    If `mixed`, a CPU's large matrix products round their operands to bfloat16. They still sum in float32.
    """
    return _form((_MIXED if mixed else _FAST) if wanted else _STOCK)


def is_fast() -> bool:
    return _form.value != _STOCK


def operand_type() -> Any:
    """What a CPU rounds the operands of large products to."""
    return jnp.bfloat16 if _form.value == _MIXED else jnp.float32


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def unfused[Arrays](arrays: Arrays) -> Arrays:
    """On a CPU, keep XLA from merging what makes these arrays with what reads them. Accelerators gain by merging."""
    return jax.lax.optimization_barrier(arrays) if on_cpu() else arrays


def use_fast_path(x: jax.Array) -> bool:
    """Whether to take a form that is tuned for a CPU."""
    return is_fast() and x.dtype == jnp.float32 and on_cpu()
