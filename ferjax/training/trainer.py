"""A network in training: its state on the devices, and the compiled programs that act on it."""

import functools
import gc
import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict

from ferjax.errors import FerjaxError
from ferjax.layers.compilation import release_freed_memory, releasing_freed_memory
from ferjax.layers.forms import on_cpu
from ferjax.models.preprocessing import preprocess
from ferjax.models.variables import Variables, class_axes, layer_names, value_count
from ferjax.training import optimizers
from ferjax.training.augment import augment_batch
from ferjax.training.devices import AXIS
from ferjax.training.feeding import feeder
from ferjax.training.losses import Objective, class_weights
from ferjax.training.step import Batch, Examples, State, Step
from ferjax.training.task import Task

_CPU_VALIDATION_BATCHES, _VALIDATION_BATCH = (2, 128), 256
_FEW_ACTIVATIONS = 50e6  # in a batch. With fewer, the order of the operations makes little difference to memory


def _last_layers(task: Task) -> frozenset[tuple[str, ...]]:
    """Those with a row or column for each class."""
    return frozenset(path[1:-1] for path in class_axes(task.network, task.config.preprocessing))


def _trained_layers(task: Task) -> frozenset[tuple[str, ...]] | None:
    config, network = task.config, task.network
    if config.freeze_trunk:
        return _last_layers(task)
    if task.raw or not config.frozen_layers:
        return None
    layers = layer_names(network, config.preprocessing)
    if not (rest := layers[config.frozen_layers :]):
        raise FerjaxError(f"config.frozen_layers leaves none of the network's {len(layers)} layers to train.")
    return frozenset(path[:-1] for path in flatten_dict(task.shapes["params"]) if path[0] in rest)


def _validation_batch(task: Task) -> int:
    """On a CPU, so few examples that their activations stay in cache, but enough to be worth reading the weights."""
    if not on_cpu():
        return _VALIDATION_BATCH
    balanced = 2 * value_count(task.shapes) / task.activations
    return int(np.clip(2 ** round(math.log2(balanced)), *_CPU_VALIDATION_BATCHES))


def build_step(task: Task) -> Step:
    config, replicas, how = task.config, task.replicas, task.config.preprocessing
    by_layer = config.optimizer.layer_decay < 1 or config.optimizer.head_ratio != 1
    layers = layer_names(task.network, how) if by_layer and not task.raw else ()
    return Step(
        task.network,
        Objective(config.loss.function, config.loss),
        optimizers.optimizer(config.optimizer, task.steps, config.recipe_epochs or config.epochs, layers),
        (lambda _, examples, __: examples) if task.raw else functools.partial(augment_batch, config.augment, how),
        (lambda x: x) if task.raw else functools.partial(preprocess, how=how),
        _trained_layers(task),
        config.freeze_trunk,
        config.optimizer.average,
        AXIS if replicas.total > 1 else None,
        replicas.compute_dtype,
        frozenset() if replicas.compute_dtype == jnp.float32 or task.raw else _last_layers(task),
        replicas.bfloat16,
        None if task.raw else task.teach,
    )


class Trainer:
    def __init__(self, task: Task) -> None:
        self.task, self.sampler, self.replicas = task, task.sampler, task.replicas
        self.step, self.feeder = build_step(task), feeder(task, self.replicas)
        counts = self.sampler.counts
        weights = class_weights(counts) if task.config.loss.class_weights else np.ones(len(counts), np.float32)
        constants = weights, np.uint32(task.config.seed), task.teachers
        self._constants = self.replicas.replicate(constants, read_only=True)
        self.state_shapes: State = jax.eval_shape(self._initial_state, task.shapes, np.uint32(0))
        self._logits: Any = None

    def _initial_state(self, variables: Variables, seed: jax.Array) -> State:
        return self.step.initial_state(variables, jnp.zeros(self.task.example.shape), jax.random.key(seed))

    def _one_step(self, state: State, constants: Any, data: Examples, rows: jax.Array, index: jax.Array) -> Any:
        """The step on `rows[index]`, of [most, 2, n]: the examples, and their partners."""
        examples, partners = (Examples(data.inputs[some], data.targets[some]) for some in rows[index])
        return self.step(state, Batch(examples, partners, *constants))

    def _steps(self, state: State, constants: Any, data: Examples, rows: jax.Array, count: jax.Array) -> Any:
        """The first `count` steps in one program, with [most, 2] losses and accuracies."""

        def one(index: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            state, measures = self._one_step(carry[0], constants, data, rows, index)
            return state, carry[1].at[index].set(measures)

        return jax.lax.fori_loop(0, count, one, (state, jnp.zeros((len(rows), 2))))

    def compile(self) -> None:
        """Call this before there are weights, since it can take as much memory as training does."""
        replicas, nothing = self.replicas, np.zeros((1, self.task.config.batch_size), np.int32)
        arguments = replicas.shapes(self.state_shapes), *self._arguments(nothing), self._on_each(0)
        program = replicas.lower(self._steps, *arguments, donate_first=True)
        self.looped, self._warm = not program.is_slow_in_a_loop(), False
        if not self.looped:
            program = replicas.lower(self._one_step, *arguments, donate_first=True)
        concurrent = replicas.have_spare_cores and self.task.activations * nothing.size < _FEW_ACTIVATIONS
        self._compiled = program.compile(concurrent=concurrent)

    def begin(self, variables: Variables) -> None:
        """Start from these weights. The optimiser's state is made on the devices, so there is no second copy of it."""
        arguments = self.replicas.replicate(variables), self._constants[1]
        self._state = self.replicas.lower(self._initial_state, *arguments, donate_first=True).compile()(*arguments)

    def resume(self, state: State) -> None:
        self._state = self.replicas.replicate(state)

    @property
    def state(self) -> State:
        """Valid until the next `advance`."""
        return self.replicas.first(self._state)

    @property
    def model(self) -> Variables:
        """A copy of the weights alone."""
        return jax.tree.map(np.array, self.replicas.first(self._state.model))

    def _arguments(self, rows: np.ndarray, upcoming: Sequence[np.ndarray] = ()) -> tuple[Any, ...]:
        data, places = self.feeder.feed(list(rows), upcoming)
        padded = np.pad(places.astype(np.int32).reshape(rows.shape), ((0, self.feeder.most_steps - len(rows)), (0, 0)))
        paired = np.stack([self.replicas.share(padded), self.replicas.share(np.roll(padded, 1, 1))], 2)
        return self._constants, data, paired

    def _on_each(self, number: int) -> np.ndarray:
        return np.full(len(self.replicas.devices), number, np.int32)

    def advance(self, rows: np.ndarray, upcoming: Sequence[np.ndarray] = ()) -> np.ndarray:
        """Take one step for each batch of `rows` [steps, batch]. Returns [steps, 2] losses and accuracies.

        There may be up to `feeder.most_steps`. The batches that will follow, `upcoming`, can be read meanwhile.
        """
        # XLA builds its matrix products as it first runs them.
        with nullcontext() if self._warm else releasing_freed_memory():
            arguments, measures, self._warm = self._arguments(rows, upcoming), [], True
            for number in [len(rows)] if self.looped else range(len(rows)):
                self._state, some = self._compiled(self._state, *arguments, self._on_each(number))
                measures.append(self.replicas.first(some))
            return np.vstack(measures)[: len(rows)]

    def validation_logits(self) -> np.ndarray:
        """[len(task.validation), classes]. The last batch is padded, and the padding's results are dropped."""
        rows, compiled = self.task.validation, self._logits is not None
        parts = np.array_split(rows, math.ceil(len(rows) / self.feeder.capacity))
        following = [[part] for part in parts[1:]] + [[]]
        logits = [self._logits_of(*pair, len(parts[0])) for pair in zip(parts, following, strict=True)]
        # JAX holds the weights that devices shared until a collection, and the next step would then copy them.
        gc.collect(0 if compiled else 2)
        release_freed_memory()
        return np.concatenate(logits)

    def _logits_of(self, rows: np.ndarray, upcoming: list[np.ndarray], length: int) -> np.ndarray:
        data, places = self.feeder.feed([rows], upcoming)
        replicas, (variables, inputs) = self.replicas.widened((self._state.model, data.inputs))
        devices = len(replicas.devices)
        size = min(_validation_batch(self.task), math.ceil(length / devices))
        padded = np.pad(places, (0, length - len(rows) + -length % (devices * size))).astype(np.int32)

        def logits(variables: Variables, inputs: jax.Array, batches: jax.Array) -> jax.Array:
            return jax.lax.map(lambda batch: self.step.logits(variables, inputs[batch]), batches)

        arguments = variables, inputs, padded.reshape(devices, -1, size)
        self._logits = self._logits or replicas.lower(logits, *arguments).compile()
        return np.asarray(self._logits(*arguments)).reshape(padded.size, -1)[: len(rows)]
