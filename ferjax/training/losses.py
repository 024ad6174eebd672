"""Cross-entropy, with class weights, soft labels, an angular margin and an auxiliary classifier; or a user's loss."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from ferjax.config import Loss
from ferjax.layers import angular_margin, margin_blend
from ferjax.models import Output


def class_weights(counts: np.ndarray) -> np.ndarray:
    """(largest class's count) / (this class's count). A class with no example gets 1."""
    return np.where(counts > 0, counts.max() / np.maximum(counts, 1), 1).astype(np.float32)


def example_losses(output: Output, targets: jax.Array, weights: jax.Array, step: jax.Array, how: Loss) -> jax.Array:
    """-sum over c of weights[c] targets[c] log softmax(logits)[c], for each example, summed over the classifiers."""
    logits = output.logits.astype(jnp.float32)
    if output.feature_norms is not None:
        blend = margin_blend(step, decay=how.blend_decay, floor=how.blend_floor)
        true_class = jax.nn.one_hot(targets.argmax(-1), targets.shape[-1])
        logits = angular_margin(logits, output.feature_norms, true_class, how.angular_margin, blend)
    weighted = weights * optax.smooth_labels(targets, how.label_smoothing)
    losses = optax.softmax_cross_entropy(logits, weighted)
    if output.auxiliary_logits is not None:
        losses += optax.softmax_cross_entropy(output.auxiliary_logits.astype(jnp.float32), weighted)
    return losses


class Objective(nn.Module):
    """A config's loss for each example. It is a module, so that a user's loss can be one, with its own parameters."""

    function: Callable[[Output, jax.Array], jax.Array] | None
    how: Loss

    @property
    def has_parameters(self) -> bool:
        return isinstance(self.function, nn.Module)

    def __call__(self, output: Output, targets: jax.Array, weights: jax.Array, step: jax.Array) -> jax.Array:
        if self.function is None:
            return example_losses(output, targets, weights, step, self.how)
        output = jax.tree.map(lambda array: array.astype(jnp.float32), output)
        losses = self.function(output, optax.smooth_labels(targets, self.how.label_smoothing))
        if jnp.shape(losses) != (len(targets),):
            raise ValueError(f"it must give one loss for each of {len(targets)} examples, not {jnp.shape(losses)}.")
        return losses * (targets @ weights)
