"""A network with its weights and manifest: what a run produces, and what prediction and export start from."""

import functools
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ferjax.errors import FerjaxError, unknown_name
from ferjax.files import replacing
from ferjax.layers import EVALUATE, fast_operations
from ferjax.layers.compilation import compiler_options, releasing_freed_memory
from ferjax.manifest import FACE_SIZE, Manifest, Preprocessing
from ferjax.models import Network, architectures
from ferjax.models.preprocessing import preprocess

Variables = dict[str, Any]  # Flax's collections: "params", and "batch_stats" where there is BatchNorm
_BATCH, _THREADS = 32, 4  # one small batch cannot keep several cores busy, so a few run at once


@functools.lru_cache(maxsize=4)
def variable_shapes(network: Network, preprocessing: Preprocessing) -> Variables:
    face = jnp.zeros((1, preprocessing.crop, preprocessing.crop, 1))
    return jax.eval_shape(lambda: network.init(jax.random.key(0), face, EVALUATE))


def map_batches(function: Callable[[np.ndarray], Any], rows: np.ndarray) -> np.ndarray:
    """Apply a compiled function of [batch, ...] to any number of rows, padding so that few sizes are compiled."""
    size = 4 if 0 < len(rows) <= 4 else _BATCH

    def one(start: int) -> np.ndarray:
        batch = rows[start : start + size]
        padded = np.pad(batch, [(0, size - len(batch))] + [(0, 0)] * (rows.ndim - 1))
        return np.asarray(function(padded))[: len(batch)]

    first = one(0)  # compiles
    with ThreadPoolExecutor(_THREADS) as pool:
        return np.concatenate([first, *pool.map(one, range(size, len(rows), size))])


@dataclass(frozen=True, eq=False)
class TrainedModel:
    manifest: Manifest
    network: Network
    variables: Variables

    @classmethod
    def random(
        cls, network: Network, labels: Sequence[str], preprocessing: Preprocessing | None = None, seed: int = 0
    ) -> "TrainedModel":
        """The network before any training, with one output for each label."""
        network, preprocessing = network.clone(classes=len(labels)), preprocessing or Preprocessing()
        face = jnp.zeros((1, preprocessing.crop, preprocessing.crop, 1))
        initialize: Any = jax.jit(lambda key: network.init(key, face, EVALUATE))
        with releasing_freed_memory():
            variables = jax.block_until_ready(initialize(jax.random.key(seed, impl="rbg")))
            initialize.clear_cache()  # the program can be as large as the weights
        name = network.architecture()
        return cls(Manifest(name, name, network.options(), tuple(labels), preprocessing), network, variables)

    @property
    def parameters(self) -> int:
        return sum(leaf.size for leaf in jax.tree.leaves(self.variables["params"]))

    def probabilities(self, pixels: jax.Array, variables: Variables | None = None) -> jax.Array:
        """The whole model as a pure function: float32 [n, 48, 48, 1] in 0-255 -> [n, labels]."""
        x = preprocess(pixels, self.manifest.preprocessing)
        output: Any = self.network.apply(variables or self.variables, x, EVALUATE)
        return jax.nn.softmax(output.logits / self.manifest.temperature)

    def classify(self, faces: np.ndarray) -> np.ndarray:
        """uint8 [n, 48, 48] -> float32 [n, labels]."""
        return map_batches(self._compiled, faces.reshape(-1, FACE_SIZE, FACE_SIZE, 1))

    @functools.cached_property
    def _compiled(self) -> Callable[[np.ndarray], jax.Array]:
        def run(variables: Variables, faces: jax.Array) -> jax.Array:
            with fast_operations():
                return self.probabilities(faces.astype(jnp.float32), variables)

        compiled = jax.jit(run, compiler_options=compiler_options())
        return functools.partial(compiled, jax.device_put(self.variables))

    def save(self, path: Path, dtype: type[np.floating] = np.float32) -> None:
        """One NumPy archive of plain arrays, with the manifest as JSON text. Opening it runs no code."""
        arrays: dict[str, Any] = flatten_dict(jax.tree.map(lambda a: np.asarray(a, dtype), self.variables), sep="/")
        with replacing(path) as scratch:
            np.savez(scratch, manifest=self.manifest.to_json(), **arrays)

    @classmethod
    def load(cls, path: Path) -> "TrainedModel":
        if path.suffix.lower() == ".onnx":
            raise FerjaxError(f"{path} is an exported model. Give its run directory or a shipped name instead.")
        try:
            with np.load(path, allow_pickle=False) as archive:
                manifest = Manifest.from_json(str(archive["manifest"]))
                arrays = {name: archive[name].astype(np.float32) for name in archive.files if name != "manifest"}
            known = architectures()
            if manifest.architecture not in known:
                raise unknown_name("architecture", manifest.architecture, known)
            options: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in manifest.options.items()}
            network = known[manifest.architecture](**options)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise FerjaxError(f"{path} is not a ferjax model, or is damaged.") from error
        expected = flatten_dict(variable_shapes(network, manifest.preprocessing), sep="/")
        if {name: a.shape for name, a in arrays.items()} != {name: a.shape for name, a in expected.items()}:
            raise FerjaxError(f"{path}: its weights do not fit the {manifest.architecture} network that it names.")
        return cls(manifest, network, unflatten_dict(arrays, sep="/"))
