"""Which devices train, and the `pmap` that spreads a step over them."""

import functools
import logging
import os
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

from ferjax.errors import FerjaxError
from ferjax.layers.compilation import cache_compilations, compiler_options, releasing_freed_memory
from ferjax.layers.forms import on_cpu

logger = logging.getLogger(__name__)

AXIS = "batch"
_MOST_CPU_DEVICES = 8  # each holds its own copy of the weights; XLA's threads use any further cores
_FEWEST_CPU_EXAMPLES = 8
# Every replica repeats the optimiser's work and memory, and large products spread well over threads anyway.
_LARGE_NETWORK, _CORES_FOR_A_LARGE_NETWORK = 10_000_000, 4


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _cpu_has_bfloat16() -> bool:
    """AVX-512 BF16, AMX or Arm's BF16, by Linux's list of the processor's features."""
    features = Path("/proc/cpuinfo")
    return features.exists() and not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(features.read_text().split())


def has_bfloat16(device: Any) -> bool:
    """NVIDIA's cards have it from compute capability 8.0, so a T4 or a V100 does not."""
    if device.platform == "cpu":
        return _cpu_has_bfloat16()
    capability = str(getattr(device, "compute_capability", ""))  # an AMD card has a name here, and a TPU nothing
    return not capability[:1].isdigit() or float(capability) >= 8


def start_jax() -> None:
    """Call before any computation: give the CPU one device for each core, and turn the compilation cache on."""
    cache_compilations()
    chosen = jax.config.jax_num_cpu_devices > 0
    if not chosen and "device_count" not in os.environ.get("XLA_FLAGS", ""):
        try:
            jax.config.update("jax_num_cpu_devices", min(_cores(), _MOST_CPU_DEVICES))
        except RuntimeError:
            logger.debug("JAX has already started, so its devices stay as they are.")


def join_hosts(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Start `jax.distributed`. What is left out is detected, as on a TPU pod or under Slurm."""
    # JAX listens on every interface, since a host's own name may lead to none that the others can reach.
    local = coordinator if coordinator and coordinator.startswith(("localhost:", "127.", "[::1]")) else None
    listening = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or local
    try:
        jax.distributed.initialize(coordinator, processes, process_id, coordinator_bind_address=listening)
    except ValueError as error:
        raise FerjaxError(
            f"Cannot join the other hosts: {error} Give --coordinator, --processes and --process-id."
        ) from error


def is_first_host() -> bool:
    return jax.process_index() == 0


def largest_on_any_host(*values: int) -> list[int]:
    """Lets hosts agree on a decision. It also waits for all of them."""
    if jax.process_count() == 1:
        return list(values)
    return np.max(multihost_utils.process_allgather(np.array(values)), 0).tolist()


@dataclass(frozen=True)
class Replicas:
    """This host's devices that share each batch. Arrays on them have a leading axis of one entry for each."""

    devices: Sequence[Any]
    bfloat16: bool = False

    @classmethod
    def choose(cls, batch_size: int, parameters: int, precision: str = "auto") -> "Replicas":
        """As many local devices as divide the batch. Across hosts, all of them must."""
        devices = jax.local_devices()
        bfloat16 = has_bfloat16(devices[0]) if precision == "auto" else precision == "bfloat16"
        if jax.process_count() > 1:
            if batch_size % jax.device_count():
                raise FerjaxError(f"config.batch_size={batch_size} must be a multiple of {jax.device_count()} devices.")
            return cls(devices, bfloat16)
        most = len(devices)
        if on_cpu():
            spare = _cores() // _CORES_FOR_A_LARGE_NETWORK if parameters > _LARGE_NETWORK else most
            most = max(min(most, spare, batch_size // _FEWEST_CPU_EXAMPLES), 1)
        count = max(count for count in range(1, most + 1) if batch_size % count == 0)
        if count < most and not on_cpu():
            logger.warning("Using %d of %d devices, since they must divide the batch of %d.", count, most, batch_size)
        return cls(devices[:count], bfloat16)

    @property
    def total(self) -> int:
        """The number of replicas on all hosts."""
        return len(self.devices) * jax.process_count()

    @property
    def have_spare_cores(self) -> bool:
        """Whether each is a CPU device with several cores to keep busy."""
        return on_cpu() and _cores() >= 2 * len(self.devices)

    @property
    def compute_dtype(self) -> Any:
        """Of activations. A CPU has no arithmetic in bfloat16 but its matrix products."""
        return jnp.bfloat16 if self.bfloat16 and not on_cpu() else jnp.float32

    def describe(self) -> str:
        precision = "mixed precision" if self.bfloat16 else "float32"
        if on_cpu():
            devices = f" as {self.total} devices" if self.total > 1 else ""
            return f"{_cores() * jax.process_count()}-core {platform.machine()} CPU{devices}, {precision}"
        return f"{self.total} x {self.devices[0].device_kind}, {precision}"

    def shapes(self, tree: Any) -> Any:
        """What `replicate` would return, without the memory."""
        sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(self.devices), AXIS), jax.P(AXIS))
        count = len(self.devices)
        return jax.tree.map(lambda a: jax.ShapeDtypeStruct((count, *a.shape), a.dtype, sharding=sharding), tree)

    def replicate(self, tree: Any, *, read_only: bool = False) -> Any:
        """A copy on each device. CPU devices share one copy of what is `read_only`."""

        def place(leaf: Any, like: jax.ShapeDtypeStruct) -> jax.Array:
            # A CPU device borrows NumPy's memory if that is aligned as its own is. It cannot update that in place.
            aligned = jax.device_put(np.asarray(leaf)[None], self.devices[0])
            if read_only and on_cpu():
                copies = [jax.device_put(np.asarray(aligned), device) for device in self.devices]
            else:
                copies = jax.block_until_ready([jax.device_put(aligned, d, may_alias=False) for d in self.devices])
            return jax.make_array_from_single_device_arrays(like.shape, like.sharding, copies)

        return jax.tree.map(place, tree, self.shapes(tree))

    def widened(self, replicated: Any) -> tuple["Replicas", Any]:
        """For work that changes nothing: every CPU device, since they can share memory, and the arrays on those."""
        if not on_cpu() or len(self.devices) == jax.local_device_count():
            return self, replicated
        wider = Replicas(jax.local_devices(), self.bfloat16)
        return wider, wider.replicate(self.first(replicated), read_only=True)

    @staticmethod
    def first(tree: Any) -> Any:
        """One replica, as NumPy arrays. On a CPU they share its memory, so copy what must outlive the next step."""
        return jax.tree.map(lambda leaf: np.asarray(leaf.addressable_data(0)).reshape(leaf.shape[1:]), tree)

    def share(self, rows: np.ndarray) -> np.ndarray:
        """[steps, whole batch] -> this host's [devices, steps, batch on one device]."""
        parts = rows.reshape(len(rows), jax.process_count(), len(self.devices), -1)
        return parts[:, jax.process_index()].swapaxes(0, 1)

    def lower(self, function: Callable[..., Any], *arguments: Any, donate_first: bool = False) -> "Program":
        """`pmap` a function, and trace it for arguments like these."""
        donated = (0,) if donate_first else ()
        if jax.process_count() > 1:  # only the plain call joins each host's arrays into global ones
            return Program(jax.pmap(function, AXIS, donate_argnums=donated), None)
        mapped = jax.pmap(function, AXIS, devices=self.devices, donate_argnums=donated)
        with releasing_freed_memory():
            return Program(mapped, mapped.lower(*arguments))


@dataclass(frozen=True)
class Program:
    mapped: Callable[..., Any]
    lowered: Any  # None across hosts

    def is_slow_in_a_loop(self) -> bool:
        """Whether it has a kernel's gradient by XLA's own convolution, as plain Flax layers do, and runs on a CPU.

        XLA rearranges such a convolution for its fast routine only outside loops. Inside one it is many times slower.
        """
        if self.lowered is None or not on_cpu():
            return False
        return "dim_numbers = [f, " in self.lowered.as_text()  # a kernel's gradient has features in the batch's place

    def compile(self, *, concurrent: bool = False) -> Callable[..., Any]:
        if self.lowered is None:
            return self.mapped
        with releasing_freed_memory():
            return self.lowered.compile(compiler_options(concurrent=concurrent))
