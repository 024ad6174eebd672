"""A network with its weights and manifest: what a run produces, and what prediction and export start from."""

import dataclasses
import functools
import math
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ferjax import learnt
from ferjax.errors import FerjaxError
from ferjax.files import replacing
from ferjax.layers import EVALUATE, fast_operations
from ferjax.layers.compilation import compiler_options, releasing_freed_memory
from ferjax.layers.forms import on_cpu
from ferjax.manifest import FORMAT_VERSION, FaceShape, Manifest, Preprocessing
from ferjax.models import naming
from ferjax.models.network import Network
from ferjax.models.preprocessing import preprocess
from ferjax.models.variables import Variables, initialize, value_count, variable_shapes

_BATCH, _THREADS = 32, 4  # one small batch cannot keep several cores busy, so a few run at once
_ACCELERATOR_BATCH = 256  # for each device
_PROBE, _PROBE_TOLERANCE = "probe", 0.01


def map_batches(function: Callable[[np.ndarray], Any], rows: np.ndarray) -> np.ndarray:
    """Apply a compiled function of [batch, ...] to any number of rows, padding so that few sizes are compiled."""
    size = 4 if 0 < len(rows) <= 4 else _BATCH
    if not on_cpu():
        size = jax.local_device_count() * (size if len(rows) <= _ACCELERATOR_BATCH else _ACCELERATOR_BATCH)

    def one(start: int) -> np.ndarray:
        batch = rows[start : start + size]
        padded = np.pad(batch, [(0, size - len(batch))] + [(0, 0)] * (rows.ndim - 1))
        return np.asarray(function(padded))[: len(batch)]

    first = one(0)  # compiles
    with ThreadPoolExecutor(_THREADS if on_cpu() else 1) as pool:
        return np.concatenate([first, *pool.map(one, range(size, len(rows), size))])


@dataclass(frozen=True, eq=False)
class TrainedModel:
    manifest: Manifest
    network: Network
    variables: Variables
    learnt: np.ndarray | None = None  # the signatures of the images that it learnt from, if they are known

    def __post_init__(self) -> None:
        object.__setattr__(self, "manifest", dataclasses.replace(self.manifest, learnt=learnt.digest(self.learnt)))

    @classmethod
    def random(
        cls, network: Network, labels: Sequence[str], preprocessing: Preprocessing | None = None, seed: int = 0
    ) -> "TrainedModel":
        """The network before any training, with one output for each label."""
        network, preprocessing = network.clone(classes=len(labels)), preprocessing or Preprocessing()
        compiled: Any = jax.jit(functools.partial(initialize, network, preprocessing))
        with releasing_freed_memory():
            variables = jax.block_until_ready(compiled(jax.random.key(seed, impl="rbg")))
            compiled.clear_cache()  # the program can be as large as the weights
        name = network.architecture()
        return cls(Manifest(name, name, network.options(), tuple(labels), preprocessing), network, variables)

    @property
    def shape(self) -> FaceShape:
        return self.manifest.preprocessing.shape

    @property
    def parameters(self) -> int:
        return value_count(self.variables["params"])

    def probabilities(
        self, pixels: jax.Array, variables: Variables | None = None, dtype: Any = jnp.float32
    ) -> jax.Array:
        """The whole model as a pure function: float32 [n, size, size, channels] in 0-255 -> [n, labels].

        `dtype` is that of its activations.
        """
        if pixels.shape[1:] != self.shape.pixels:
            raise FerjaxError(f"This model takes a batch of pixels {self.shape.pixels}, not {pixels.shape}.")
        x = preprocess(pixels.astype(jnp.float32), self.manifest.preprocessing).astype(dtype)
        output: Any = self.network.apply(variables or self.variables, x, EVALUATE)
        return jax.nn.softmax(output.logits.astype(jnp.float32) / self.manifest.temperature)

    def classify(self, faces: np.ndarray) -> np.ndarray:
        """uint8 [n, *shape.array] -> float32 [n, labels], computed in full float32 on any device."""
        return map_batches(self._compiled, self.shape.checked(np.asarray(faces)))

    @functools.cached_property
    def _compiled(self) -> Callable[[np.ndarray], jax.Array]:
        def run(variables: Variables, faces: jax.Array) -> jax.Array:
            # Set here, since such settings hold for one thread, and any thread may be the one that traces this.
            with fast_operations(), jax.default_matmul_precision("highest"):
                return self.probabilities(faces, variables)

        mesh = jax.sharding.Mesh(np.array(jax.local_devices()[: 1 if on_cpu() else None]), "faces")
        whole, split = (jax.NamedSharding(mesh, axes) for axes in (jax.P(), jax.P("faces")))
        compiled, variables = jax.jit(run, compiler_options=compiler_options()), jax.device_put(self.variables, whole)
        return lambda faces: compiled(variables, jax.device_put(faces, split))

    def _probe(self) -> np.ndarray:
        """Its answers to four fixed patterns, which change when the network's code does."""
        places = np.linspace(0, 1, math.prod(self.shape.array)).reshape(self.shape.array)
        waves = np.sin(np.multiply.outer([7, 90, 800, 5000], places**2))
        return self.classify((128 + 100 * waves).astype(np.uint8))

    def save(self, path: Path, dtype: type[np.floating] = np.float32) -> None:
        """One NumPy archive of plain arrays, with the manifest as JSON text. Opening it runs no code."""
        arrays: dict[str, Any] = flatten_dict(jax.tree.map(lambda a: np.asarray(a, dtype), self.variables), sep="/")
        if self.learnt is not None:
            arrays[learnt.ARRAY] = self.learnt
        if not self.network.is_built_in():
            arrays[_PROBE] = self._probe()
        with replacing(path) as scratch:
            np.savez(scratch, manifest=self.manifest.to_json(), **arrays)

    @classmethod
    def load(cls, path: Path, code: str | Path | type[Network] | None = None) -> "TrainedModel":
        """A network of the user's own needs `code`: the file that defines it, which is then run, or its class."""
        if path.suffix.lower() == ".onnx":
            raise FerjaxError(f"{path} is an exported model. Give its run directory or a shipped name instead.")
        try:
            with np.load(path, allow_pickle=False) as archive:
                manifest, probe = Manifest.from_json(str(archive["manifest"])), archive.get(_PROBE)
                arrays = {name: archive[name].astype(np.float32) for name in archive.files if "/" in name}
            remembered = learnt.read_learnt(path, manifest)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise FerjaxError(f"{path} is not a ferjax model, or is damaged.") from error
        own = [code] if isinstance(code, type) else naming.networks_in(Path(code)) if code else []
        network = _network_of(path, manifest, {name: array.shape for name, array in arrays.items()}, own)
        manifest = dataclasses.replace(manifest, architecture=network.architecture(), format_version=FORMAT_VERSION)
        model = cls(manifest, network, unflatten_dict(arrays, sep="/"), remembered)
        if probe is not None and not np.allclose(model._probe(), probe, atol=_PROBE_TOLERANCE, equal_nan=True):
            raise FerjaxError(
                f"{path}: {manifest.architecture} no longer gives the answers that it gave in training. "
                "Its code has changed since: use the version that trained it."
            )
        return model


def _network_of(path: Path, manifest: Manifest, shapes: dict[str, Any], own: list[type[Network]]) -> Network:
    """The one network that has the manifest's name and fields, and weights of these shapes."""
    fitting = []
    for candidate in naming.candidates(manifest.architecture, own, exact=manifest.format_version > 1):
        with suppress(TypeError, ValueError):  # it has other fields
            network = naming.build(candidate, manifest.options)
            expected = flatten_dict(variable_shapes(network, manifest.preprocessing), sep="/")
            fitting += [network] if shapes == {name: leaf.shape for name, leaf in expected.items()} else []
    if not fitting:
        raise FerjaxError(f"{path}: its weights do not fit the {manifest.architecture} network that it names.")
    if len(fitting) > 1:
        raise FerjaxError(
            f"{path} does not say which of {', '.join(type(network).__name__ for network in fitting)} it is. "
            "Give --code a file that defines or imports only the right one."
        )
    return fitting[0]
