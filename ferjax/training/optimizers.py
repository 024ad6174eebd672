"""Learning-rate schedules and optimisers, from Optax's parts."""

import math
from collections import Counter
from typing import Any

import jax
import optax

from ferjax.config import Optimizer
from ferjax.models.network import HEADS
from ferjax.training.muon import scale_by_muon

_WARM_UP = 0.03  # of the linear schedule's steps


def schedule(how: Optimizer, steps: int, recipe_epochs: int) -> optax.Schedule:
    """The rate at each step, for a run of `steps` that stands for the whole recipe."""
    if how.schedule == "linear":
        rise = math.ceil(_WARM_UP * steps)
        up = optax.linear_schedule(how.learning_rate / (rise + 1), how.learning_rate, rise)
        return optax.join_schedules([up, optax.linear_schedule(how.learning_rate, 0, steps - rise)], [rise])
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


def optimizer(how: Optimizer, rate: optax.Schedule) -> optax.GradientTransformation:
    parts = [optax.clip(how.clip)] if how.clip else []
    if how.name == "sgd":
        parts += [optax.add_decayed_weights(how.weight_decay), optax.trace(how.momentum)]
    else:
        parts += [optax.scale_by_adam(b1=how.momentum) if how.name == "adam" else _muon(how)]
        parts += [optax.add_decayed_weights(how.weight_decay, _kernels)] if how.weight_decay else []
    return optax.chain(*parts, optax.scale_by_learning_rate(rate))


def trainable(params: dict[str, Any], freeze_trunk: bool) -> dict[str, Any]:
    return {name: value for name, value in params.items() if name in HEADS or not freeze_trunk}
