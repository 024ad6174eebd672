"""The training step and the validation pass, as pure functions of one replica's state."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from ferjax.config import Config
from ferjax.layers import EVALUATE, Mode, fast_operations
from ferjax.models.network import LOSSES
from ferjax.models.preprocessing import preprocess
from ferjax.models.variables import Variables
from ferjax.training.augment import augment
from ferjax.training.losses import example_losses
from ferjax.training.optimizers import trainable


class State(NamedTuple):
    step: Any  # a scalar
    variables: Variables
    optimizer: optax.OptState
    average: Variables | None  # a moving average of `variables`

    @property
    def model(self) -> Variables:
        return self.average or self.variables


class DeviceData(NamedTuple):
    """What stays on each device for the whole of training."""

    inputs: Any  # uint8 faces [n, 48, 48], or features [n, size], which are used as they are
    targets: Any  # [n, classes]
    class_weights: Any
    seed: Any


@dataclass(frozen=True, eq=False)
class Learner:
    network: nn.Module
    config: Config
    optimizer: optax.GradientTransformation
    axis_name: str | None
    dtype: Any

    def _network_input(self, x: jax.Array) -> jax.Array:
        x = preprocess(x[..., None], self.config.preprocessing) if x.ndim == 3 else x
        return jax.lax.optimization_barrier(x.astype(self.dtype))

    def _batch(self, data: DeviceData, rows: jax.Array, keys: jax.Array) -> tuple[jax.Array, jax.Array]:
        """`rows` is [2, n]: the examples, and their partners for mixup."""
        how = self.config.augment
        x, targets = data.inputs[rows[0]].astype(jnp.float32), data.targets[rows[0]]
        if x.ndim == 3:
            if how.mixup:
                draws = jax.vmap(lambda key: jax.random.uniform(jax.random.fold_in(key, 1)))(keys)[:, None]
                share = jnp.where(draws < how.mixup, 0.5 * draws / how.mixup, 0)
                x += share[..., None] * (data.inputs[rows[1]] - x)
                targets += share * (data.targets[rows[1]] - targets)
            x = jax.vmap(functools.partial(augment, how=how, crop=self.config.preprocessing.crop))(keys, x)
        return self._network_input(jax.lax.optimization_barrier(x)), targets

    def step(self, state: State, data: DeviceData, rows: jax.Array) -> tuple[State, jax.Array]:
        """One update. Also returns the whole batch's loss and accuracy."""
        config, variables = self.config, state.variables
        mode = Mode(train=not config.freeze_trunk, axis_name=self.axis_name)
        augment_key, dropout_key = jax.random.split(jax.random.fold_in(jax.random.key(data.seed), state.step))
        x, targets = self._batch(data, rows, mode.example_keys(augment_key, rows.shape[1]))

        def loss_of(params: dict[str, Any]) -> tuple[jax.Array, Any]:
            current = variables | {"params": variables["params"] | params}
            output, statistics = self.network.apply(
                current, x, mode, rngs={"dropout": dropout_key}, mutable=["batch_stats", LOSSES]
            )
            loss = example_losses(output, targets, data.class_weights, state.step, config.loss).mean()
            statistics = dict(statistics)
            for sown in jax.tree.leaves(statistics.pop(LOSSES, ())):
                loss += jnp.mean(sown, dtype=jnp.float32)
            return loss, (statistics, jnp.mean(output.logits.argmax(-1) == targets.argmax(-1)))

        params = trainable(variables["params"], config.freeze_trunk)
        with fast_operations():
            (loss, (statistics, accuracy)), gradients = jax.value_and_grad(loss_of, has_aux=True)(params)
        gradients, measures = mode.batch_mean((gradients, jnp.stack([loss, accuracy])))
        updates, moments = self.optimizer.update(gradients, state.optimizer, params)
        variables = variables | statistics | {"params": variables["params"] | optax.apply_updates(params, updates)}
        average = None
        if state.average:
            decay = jnp.minimum(config.optimizer.average, (1 + state.step) / (10 + state.step))  # forgets the start
            average = optax.incremental_update(variables, state.average, 1 - decay)
        return State(state.step + 1, variables, moments, average), measures

    def steps(self, state: State, data: DeviceData, rows: jax.Array, count: jax.Array) -> tuple[State, jax.Array]:
        """The first `count` steps of `rows` [most, 2, n] in one program, with [most, 2] losses and accuracies."""

        def one(index: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            state, measures = self.step(carry[0], data, rows[index])
            return state, carry[1].at[index].set(measures)

        return jax.lax.fori_loop(0, count, one, (state, jnp.zeros((len(rows), 2))))

    def logits(self, variables: Variables, inputs: jax.Array, rows: jax.Array) -> jax.Array:
        """[batches, n] rows -> [batches, n, classes]."""

        def one(batch: jax.Array) -> jax.Array:
            x = self._network_input(inputs[batch].astype(jnp.float32))
            with fast_operations():
                output: Any = self.network.apply(variables, x, EVALUATE)
            return output.logits.astype(jnp.float32)

        return jax.lax.map(one, rows)
