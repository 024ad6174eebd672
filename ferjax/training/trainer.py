"""A network in training: its state and data on the devices, and the compiled programs that act on them."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from ferjax.config import Config
from ferjax.layers import EVALUATE
from ferjax.layers.compilation import releasing_freed_memory
from ferjax.models.variables import Variables, variable_shapes
from ferjax.training import optimizers
from ferjax.training.devices import AXIS, Replicas
from ferjax.training.losses import class_weights
from ferjax.training.sampling import Sampler
from ferjax.training.step import DeviceData, Learner, State

MOST_STEPS_PER_CALL = 256
_CPU_VALIDATION_BATCH, _VALIDATION_BATCH = 32, 256


@dataclass(frozen=True, eq=False)
class Task:
    """One network to train, on one split."""

    config: Config
    network: Any  # a Flax module, called as a `Network` is
    inputs: np.ndarray  # uint8 faces [n, 48, 48], or features [n, size]
    labels: np.ndarray  # [n]
    targets: np.ndarray  # [n, classes]
    train: np.ndarray  # positions
    validation: np.ndarray

    @property
    def sampler(self) -> Sampler:
        config, classes = self.config, self.targets.shape[1]
        labels = self.labels[self.train]
        return Sampler(self.train, labels, classes, config.batch_size, config.augment.oversample, config.seed)

    @property
    def shapes(self) -> Variables:
        if self.inputs.ndim == 3:
            return variable_shapes(self.network, self.config.preprocessing)
        return jax.eval_shape(lambda x: self.network.init(jax.random.key(0), x, EVALUATE), self.inputs[:1].astype("f"))

    @property
    def replicas(self) -> Replicas:
        params = variable_shapes(self.config.model, self.config.preprocessing)["params"]
        return Replicas.choose(self.config.batch_size, sum(leaf.size for leaf in jax.tree.leaves(params)))

    @property
    def steps(self) -> int:
        full = self.config.epochs * self.sampler.steps_per_epoch
        return min(full, self.config.max_steps or full)


class Trainer:
    def __init__(self, task: Task) -> None:
        config = task.config
        self.task, self.sampler, self.replicas = task, task.sampler, task.replicas
        self.rate = optimizers.schedule(config.optimizer, task.steps, config.recipe_epochs or config.epochs)
        self.learner = Learner(
            task.network,
            config,
            optimizers.optimizer(config.optimizer, self.rate),
            AXIS if self.replicas.total > 1 else None,
            self.replicas.compute_dtype,
        )
        counts = self.sampler.counts
        weights = class_weights(counts) if config.loss.class_weights else np.ones(len(counts), np.float32)
        data = DeviceData(task.inputs, task.targets, weights, np.uint32(config.seed))
        self._data = self.replicas.replicate(data, read_only=True)
        self._logits: Any = None

    def compile(self) -> None:
        """Call this before there are weights, since it can take as much memory as training does."""
        nothing = np.zeros((0, self.task.config.batch_size), np.int32)
        arguments = self.replicas.shapes(self.initial_state(self.task.shapes)), *self._arguments(nothing)
        self._steps = self.replicas.compile(self.learner.steps, *arguments, donate_first=True)

    def start(self, state: State) -> None:
        self._state, self._warm = self.replicas.replicate(state), False

    @property
    def state(self) -> State:
        """Valid until the next `advance`."""
        return self.replicas.first(self._state)

    def _arguments(self, rows: np.ndarray) -> tuple[Any, ...]:
        padded = np.pad(rows, ((0, MOST_STEPS_PER_CALL - len(rows)), (0, 0)))
        paired = np.stack([self.replicas.share(padded), self.replicas.share(np.roll(padded, 1, 1))], 2)
        return self._data, paired, np.full(len(paired), len(rows), np.int32)

    def advance(self, rows: np.ndarray) -> np.ndarray:
        """Take one step for each batch of `rows` [steps, batch]. Returns [steps, 2] losses and accuracies."""
        # XLA builds its matrix products as it first runs them.
        with nullcontext() if self._warm else releasing_freed_memory():
            self._state, measures = self._steps(self._state, *self._arguments(rows))
            self._warm = True
            return self.replicas.first(measures)[: len(rows)]

    def validation_logits(self) -> np.ndarray:
        """[len(task.validation), classes]. The last batch is padded, and the padding's results are dropped."""
        replicas, (variables, inputs) = self.replicas.widened((self._state.model, self._data.inputs))
        rows, devices = self.task.validation, len(replicas.devices)
        most = _CPU_VALIDATION_BATCH if jax.default_backend() == "cpu" else _VALIDATION_BATCH
        size = min(most, math.ceil(len(rows) / devices))
        padded = np.pad(rows, (0, -len(rows) % (devices * size))).astype(np.int32).reshape(devices, -1, size)
        arguments = variables, inputs, padded
        self._logits = self._logits or replicas.compile(self.learner.logits, *arguments)
        return np.asarray(self._logits(*arguments)).reshape(padded.size, -1)[: len(rows)]

    def initial_state(self, variables: Variables) -> State:
        """Every optimiser here starts from zeros, and NumPy's take no memory until they are written."""
        params = optimizers.trainable(variables["params"], self.task.config.freeze_trunk)
        moments = jax.tree.map(
            lambda a: np.zeros(a.shape, a.dtype), jax.eval_shape(self.learner.optimizer.init, params)
        )
        average = variables if self.task.config.optimizer.average else None
        return State(np.zeros((), np.int32), variables, moments, average)
