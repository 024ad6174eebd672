"""What one stage of training is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ferjax.config import Config
from ferjax.layers import EVALUATE
from ferjax.models.variables import Variables, activation_count, value_count, variable_shapes
from ferjax.training.devices import Replicas
from ferjax.training.sampling import Sampler
from ferjax.training.step import Teach


@dataclass(frozen=True, eq=False)
class Task:
    """One network to train, on one split."""

    config: Config
    network: Any  # a Flax module, called as a `Network` is
    inputs: np.ndarray  # uint8 faces [n, size, size, channels], which may be a memory map
    labels: np.ndarray  # [n]
    targets: np.ndarray  # [n, classes]
    train: np.ndarray  # positions
    validation: np.ndarray
    raw: bool = False  # the inputs are not faces, and go to the network without augmentation or preprocessing
    teach: Teach | None = None  # changes the targets of each batch of faces
    teachers: Any = ()  # the weights that it takes

    @property
    def sampler(self) -> Sampler:
        config, classes = self.config, self.targets.shape[1]
        labels = self.labels[self.train]
        return Sampler(self.train, labels, classes, config.batch_size, config.augment.oversample, config.seed)

    @property
    def example(self) -> jax.ShapeDtypeStruct:
        """A batch of two, as the network gets it."""
        how = self.config.preprocessing
        shape = self.inputs.shape[1:] if self.raw else (how.side, how.side, how.channels)
        return jax.ShapeDtypeStruct((2, *shape), jnp.float32)

    @cached_property
    def shapes(self) -> Variables:
        if self.raw:
            return jax.eval_shape(lambda x: self.network.init(jax.random.key(0), x, EVALUATE), self.example)
        return variable_shapes(self.network, self.config.preprocessing)

    @cached_property
    def activations(self) -> int:
        """How many values the network works out for one example."""
        return self.inputs[0].size if self.raw else activation_count(self.network, self.config.preprocessing)

    @property
    def replicas(self) -> Replicas:
        params = variable_shapes(self.config.model, self.config.preprocessing)["params"]
        return Replicas.choose(self.config.batch_size, value_count(params), self.config.precision)

    @property
    def steps(self) -> int:
        full = self.config.epochs * self.sampler.steps_per_epoch
        return min(full, self.config.max_steps or full)
