"""BatchNorm's statistics, taken again on a trained network.

Training takes them under dropout and augmentation, which widen the variances that prediction then divides by.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ferjax.layers import EVALUATE, BatchNorm, Mode, fast_operations
from ferjax.layers.compilation import compiler_options
from ferjax.models.preprocessing import preprocess
from ferjax.models.trained import TrainedModel
from ferjax.models.variables import Variables


def _by_this_batch(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    """Make ferjax's BatchNorm and Flax's replace their statistics, while every other layer predicts."""
    layer = context.module
    if context.method_name != "__call__" or not isinstance(layer, BatchNorm | nn.BatchNorm):
        return method(*args, **kwargs)
    object.__setattr__(layer, "momentum", 0.0)
    if isinstance(layer, BatchNorm):
        return method(args[0], Mode(train=True))
    object.__setattr__(layer, "use_running_average", None)
    return method(args[0], use_running_average=False, mask=kwargs.get("mask"))


def retaken(model: TrainedModel, faces: np.ndarray, batches: np.ndarray) -> Variables:
    """The model's variables, with the mean statistics of these [batches, size] rows of `faces`."""

    def statistics(variables: Variables, batch: jax.Array) -> Any:
        x = preprocess(batch.astype(jnp.float32), model.manifest.preprocessing)
        with fast_operations(), nn.intercept_methods(_by_this_batch):
            return model.network.apply(variables, x, EVALUATE, mutable=["batch_stats"])[1]

    compiled, variables = jax.jit(statistics, compiler_options=compiler_options()), jax.device_put(model.variables)
    each = [compiled(variables, faces[rows]) for rows in batches]
    return model.variables | jax.tree.map(lambda *values: np.mean(values, 0), *each)
