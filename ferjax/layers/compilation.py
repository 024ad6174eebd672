"""How XLA should compile the layers, and where it keeps what it has compiled."""

from typing import Any

import jax

from ferjax.files import cache_directory


def compiler_options() -> dict[str, Any]:
    """Options for `jax.jit` that the CPU fast paths are tuned for. They change speed, not results."""
    if jax.default_backend() != "cpu":
        return {}
    return {
        "xla_cpu_prefer_vector_width": 512,
        # Without this pass, `optimization_barrier` lasts until after fusion, and can keep two loops apart.
        "xla_disable_hlo_passes": "cse_barrier_expander",
    }


def cache_compilations() -> None:
    """Keep compiled programs on disk, unless the user has told JAX where to keep them."""
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_directory("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
