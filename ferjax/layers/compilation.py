"""How XLA should compile the layers, in how much memory, and where it keeps what it has compiled."""

import ctypes
import functools
import logging
import platform
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from ferjax.files import cache_directory
from ferjax.layers.forms import on_cpu

logger = logging.getLogger(__name__)


@functools.cache
def _least_memory() -> dict[str, Any]:
    """Order the operations for the least memory. XLA has renamed this option, and rejects one that it does not know."""
    option: dict[str, Any] = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
    try:
        jax.jit(lambda: None).lower().compile(option)
    except jax.errors.JaxRuntimeError:
        return {"xla_cpu_enable_concurrency_optimized_scheduler": False}
    return option


def compiler_options(*, concurrent: bool = False) -> dict[str, Any]:
    """Options for `jax.jit` that the CPU fast paths are tuned for. They change speed, not results.

    If `concurrent`, XLA orders the operations so that more of them can run at once, which takes more memory.
    """
    if not on_cpu():
        return {}
    return ({} if concurrent else _least_memory()) | {
        "xla_cpu_prefer_vector_width": 512,
        # Without this pass, `optimization_barrier` lasts until after fusion, and can keep two loops apart.
        "xla_disable_hlo_passes": "cse_barrier_expander",
    }


def release_freed_memory() -> None:
    """glibc keeps what is freed in small pieces until it is asked to give it back."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def releasing_freed_memory() -> Iterator[None]:
    """For compiling, which frees hundreds of megabytes as it goes."""
    over = threading.Event()

    def release() -> None:
        while not over.wait(0.25):
            release_freed_memory()
        release_freed_memory()

    thread = threading.Thread(target=release)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def cache_compilations() -> None:
    """Keep compiled programs on disk, unless the user has told JAX where to keep them."""
    if jax.config.jax_compilation_cache_dir:
        return
    try:
        folder = cache_directory("compiled")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        logger.info("Compiled programs are not kept (%s). Set $FERJAX_CACHE to a folder that can be written.", error)
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
