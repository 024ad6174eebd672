"""Learning-rate schedules and optimisers, from Optax's parts."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import optax

from ferjax.config import Optimizer
from ferjax.training.muon import scale_by_muon

_WARM_UP = 0.03  # of a linear or cosine schedule's steps


def schedule(how: Optimizer, steps: int, recipe_epochs: int) -> optax.Schedule:
    """The rate at each step, for a run of `steps` that stands for the whole recipe."""
    scaled = _scaled_to_the_run(how, steps, recipe_epochs)
    if not how.warm_up_steps:
        return scaled
    return lambda step: jnp.minimum(scaled(step), how.learning_rate * (step + 1) / (how.warm_up_steps + 1))


def _scaled_to_the_run(how: Optimizer, steps: int, recipe_epochs: int) -> optax.Schedule:
    if how.schedule != "step":
        rise = math.ceil(_WARM_UP * steps)
        up = optax.linear_schedule(how.learning_rate / (rise + 1), how.learning_rate, rise)
        cosine = optax.cosine_decay_schedule(how.learning_rate, max(steps - rise, 1))
        down = cosine if how.schedule == "cosine" else optax.linear_schedule(how.learning_rate, 0, steps - rise)
        return optax.join_schedules([up, down], [rise])
    # In a very short run several boundaries meet on one step.
    boundaries = Counter(math.ceil(epoch * steps / recipe_epochs) for epoch in how.decay_epochs)
    return optax.piecewise_constant_schedule(how.learning_rate, {b: how.decay_factor**n for b, n in boundaries.items()})


def _kernels(params: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf.ndim > 1, params)


def _muon(how: Optimizer) -> optax.GradientTransformation:
    """Muon for convolution kernels, and Adam for the rest."""
    adam = optax.chain(optax.scale_by_adam(), optax.scale(how.adam_ratio))
    return optax.partition(
        {"muon": scale_by_muon(how.momentum), "adam": adam},
        lambda params: jax.tree.map(lambda leaf: "muon" if leaf.ndim == 4 else "adam", params),
    )


def _by_layer(how: Optimizer, layers: Sequence[str]) -> optax.GradientTransformation:
    """Layer-wise rate decay (Clark et al. 2020). Whatever is no layer has the full rate."""
    scales = {name: how.layer_decay**distance for distance, name in enumerate(reversed(layers))}
    scales[layers[-1]] = how.head_ratio
    return optax.stateless(
        lambda updates, _: {name: optax.tree.scale(scales.get(name, 1.0), some) for name, some in updates.items()}
    )


def optimizer(
    how: Optimizer, steps: int, recipe_epochs: int, layers: Sequence[str] = ()
) -> optax.GradientTransformation:
    if how.function:
        return _with_plain_keys(how.function(steps))
    parts = [optax.clip(how.clip)] if how.clip else []
    if how.name == "sgd":
        parts += [optax.add_decayed_weights(how.weight_decay), optax.trace(how.momentum)]
    else:
        parts += [optax.scale_by_adam(b1=how.momentum) if how.name == "adam" else _muon(how)]
        parts += [optax.add_decayed_weights(how.weight_decay, _kernels)] if how.weight_decay else []
    parts += [optax.scale_by_learning_rate(schedule(how, steps, recipe_epochs))]
    return optax.chain(*parts, *([_by_layer(how, layers)] if layers else []))


def _with_plain_keys(inner: optax.GradientTransformation) -> optax.GradientTransformation:
    """The same, with any random keys in its state held as plain integers, which can be copied and saved."""

    def is_key(leaf: Any) -> bool:
        return jax.dtypes.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)

    def plain(state: optax.OptState) -> optax.OptState:
        return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if is_key(leaf) else jnp.asarray(leaf), state)

    def update(gradients: Any, state: optax.OptState, params: Any = None, **more: Any) -> tuple[Any, optax.OptState]:
        like = jax.eval_shape(inner.init, params)
        state = jax.tree.map(lambda was, leaf: jax.random.wrap_key_data(leaf) if is_key(was) else leaf, like, state)
        updates, state = optax.with_extra_args_support(inner).update(gradients, state, params, **more)
        return updates, plain(state)

    return optax.GradientTransformationExtraArgs(lambda params: plain(inner.init(params)), update)
