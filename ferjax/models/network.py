"""What the training loop and the exporters know of a model."""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax

from ferjax.layers import Mode

HEADS = ("head", "auxiliary_head")  # the layers whose parameters have one column for each class


class Output(NamedTuple):
    logits: jax.Array  # [n, classes]
    auxiliary_logits: jax.Array | None = None  # a second classifier, whose loss is added
    feature_norms: jax.Array | None = None  # [n, 1], where the head is angular


class Network(nn.Module):
    """Preprocessed faces [n, height, width, 1] to an `Output`. The last layer is named `head`.

    Fields are numbers, strings or tuples of them, since they are saved as JSON with the weights.
    """

    classes: int = 7

    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        raise NotImplementedError

    @classmethod
    def architecture(cls) -> str:
        return cls.__module__.rpartition(".")[2]

    @nn.nowrap
    def options(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.name not in ("parent", "name")}

    @property
    def export_refusal(self) -> str | None:
        """Why this network cannot be exported, if it cannot."""
        return None

    @property
    def has_ties(self) -> bool:
        """Whether a rounding error can flip a discrete choice inside it, and so move its output by a step."""
        return False
