"""The training step, as a pure function of one replica's state and its share of a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax.traverse_util import flatten_dict, unflatten_dict

from ferjax.layers import EVALUATE, Mode, fast_operations
from ferjax.layers.dropout import SHARED_STREAM
from ferjax.layers.forms import unfused
from ferjax.models.network import LOSSES, Output
from ferjax.models.variables import Variables

LOSS_PARAMETERS = "(loss)"  # where a loss's own parameters lie among the network's while they train


class State(NamedTuple):
    step: Any  # a scalar
    variables: Variables
    optimizer: optax.OptState
    average: Variables | None  # a moving average of `variables`

    @property
    def model(self) -> Variables:
        variables = self.average or self.variables
        return variables | {"params": {name: p for name, p in variables["params"].items() if name != LOSS_PARAMETERS}}


class Examples(NamedTuple):
    inputs: Any  # [n, ...]
    targets: Any  # [n, classes]


class Batch(NamedTuple):
    examples: Examples
    partners: Examples  # others of the batch, to mix in
    class_weights: Any
    seed: Any
    teachers: Any = ()  # the weights that `Step.teach` takes


Teach = Callable[[Any, Examples, Any], jax.Array]  # (teachers' weights, augmented faces, a dtype) -> new targets


def _with_parameters(variables: Variables, some: dict[str, Any]) -> Variables:
    return variables | {"params": unflatten_dict(flatten_dict(variables["params"]) | flatten_dict(some))}


@dataclass(frozen=True, eq=False)
class Step:
    network: nn.Module
    loss: nn.Module  # (output, targets, class weights, step) -> [n]
    optimizer: optax.GradientTransformation
    augment: Callable[[jax.Array, Examples, Examples], Examples]  # (a key for each, examples, partners)
    preprocess: Callable[[jax.Array], jax.Array]
    trained_layers: frozenset[tuple[str, ...]] | None = None  # by path, or None for all
    as_in_prediction: bool = False  # no dropout, and BatchNorm keeps its statistics
    average: float = 0.0  # the decay of the weights' moving average
    axis_name: str | None = None
    dtype: Any = jnp.float32  # of the network's activations
    float32_layers: frozenset[tuple[str, ...]] = frozenset()  # by path: those that give the logits
    mixed: bool = False  # whether a CPU rounds the operands of large products to bfloat16
    teach: Teach | None = None

    def initial_state(self, variables: Variables, example: jax.Array, key: jax.Array) -> State:
        if jax.tree.leaves(own := self.loss_parameters(variables, example, key)):
            variables = variables | {"params": variables["params"] | {LOSS_PARAMETERS: own}}
        moments = self.optimizer.init(self.trainable(variables))
        return State(jnp.zeros((), jnp.int32), variables, moments, variables if self.average else None)

    def loss_parameters(self, variables: Variables, example: jax.Array, key: jax.Array) -> Any:
        if not self.loss.has_parameters:
            return {}
        output, _ = self.forward(variables, example, Mode(train=True), key)
        targets = jax.nn.softmax(output.logits)
        return self.loss.init(key, output, targets, jnp.ones(targets.shape[-1]), 0).get("params", {})

    def trainable(self, variables: Variables) -> dict[str, Any]:
        params, chosen = variables["params"], self.trained_layers
        if chosen is None:
            return params
        flat = flatten_dict(params)
        return unflatten_dict({path: flat[path] for path in flat if path[:-1] in chosen or path[0] == LOSS_PARAMETERS})

    def updates(self, gradients: Any, moments: optax.OptState, params: Any, loss: jax.Array) -> tuple[Any, Any]:
        return optax.with_extra_args_support(self.optimizer).update(gradients, moments, params, value=loss)

    def _network_input(self, inputs: jax.Array) -> jax.Array:
        return unfused(self.preprocess(inputs.astype(jnp.float32)).astype(self.dtype))

    def _logits_in_float32(self, method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if self.float32_layers and context.method_name == "__call__" and context.module.path in self.float32_layers:
            args = [a.astype(jnp.float32) if getattr(a, "dtype", None) == self.dtype else a for a in args]
        return method(*args, **kwargs)

    def forward(self, variables: Variables, x: jax.Array, mode: Mode, key: jax.Array) -> tuple[Output, Variables]:
        """The network's output, and its new statistics and sown losses.

        Flax serves a stream of any name from `params`. Plain Flax layers draw for a whole array at once, so each
        device needs keys of its own for them.
        """
        own = jax.random.split(jax.random.fold_in(key, jax.lax.axis_index(mode.axis_name) if mode.axis_name else 0))
        rngs = {SHARED_STREAM: key, "dropout": own[0], "params": own[1]}

        def over_the_whole_batch(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
            if isinstance(context.module, nn.BatchNorm) and context.module.axis_name is None:
                object.__setattr__(context.module, "axis_name", mode.axis_name)
            return method(*args, **kwargs)

        with nn.intercept_methods(over_the_whole_batch), nn.intercept_methods(self._logits_in_float32):
            result: Any = self.network.apply(variables, x, mode, rngs=rngs, mutable=["batch_stats", LOSSES])
        return result

    def __call__(self, state: State, batch: Batch) -> tuple[State, jax.Array]:
        """One update. Also returns the whole batch's loss and accuracy."""
        variables, mode = state.variables, Mode(train=not self.as_in_prediction, axis_name=self.axis_name)
        augment_key, key = jax.random.split(jax.random.fold_in(jax.random.key(batch.seed), state.step))
        keys = mode.example_keys(augment_key, len(batch.examples.targets))
        inputs, targets = self.augment(keys, batch.examples, batch.partners)
        x = self._network_input(unfused(inputs))
        if self.teach:
            with fast_operations(mixed=self.mixed):
                targets = self.teach(batch.teachers, Examples(inputs, targets), self.dtype)

        def loss_of(params: dict[str, Any]) -> tuple[jax.Array, Any]:
            output, statistics = self.forward(_with_parameters(variables, params), x, mode, key)
            own = {"params": params.get(LOSS_PARAMETERS, {})}
            losses = self.loss.apply(own, output, targets, batch.class_weights, state.step)
            terms = jax.tree.leaves((losses, statistics.pop(LOSSES, ())))
            loss = jnp.sum(jnp.stack([jnp.mean(term, dtype=jnp.float32) for term in terms]))
            return loss, (statistics, jnp.mean(output.logits.argmax(-1) == targets.argmax(-1)))

        params = self.trainable(variables)
        with fast_operations(mixed=self.mixed):
            (loss, (statistics, accuracy)), gradients = jax.value_and_grad(loss_of, has_aux=True)(params)
        gradients, measures = mode.batch_mean((gradients, jnp.stack([loss, accuracy])))
        updates, moments = self.updates(gradients, state.optimizer, params, measures[0])
        variables = _with_parameters(variables | statistics, optax.apply_updates(params, updates))
        average = None
        if state.average:
            decay = jnp.minimum(self.average, (1 + state.step) / (10 + state.step))  # forgets the start
            average = optax.incremental_update(variables, state.average, 1 - decay)
        return State(state.step + 1, variables, moments, average), measures

    def logits(self, variables: Variables, inputs: jax.Array) -> jax.Array:
        with fast_operations(mixed=self.mixed), nn.intercept_methods(self._logits_in_float32):
            output: Any = self.network.apply(variables, self._network_input(inputs), EVALUATE)
        return output.logits.astype(jnp.float32)
