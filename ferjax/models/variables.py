"""A network's variables: making them, and their shapes."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict

from ferjax.layers import EVALUATE
from ferjax.manifest import Preprocessing
from ferjax.models.network import LOSSES, Network

Variables = dict[str, Any]  # Flax's collections: "params", and "batch_stats" where there is BatchNorm
SOWN = (LOSSES, "intermediates")


def _blank(preprocessing: Preprocessing) -> jax.Array:
    return jnp.zeros((1, preprocessing.side, preprocessing.side, preprocessing.channels))


def initialize(network: Network, preprocessing: Preprocessing, key: jax.Array) -> Variables:
    return dict(network.init(key, _blank(preprocessing), EVALUATE, mutable=nn.DenyList(SOWN)))


@functools.lru_cache(maxsize=4)
def variable_shapes(network: Network, preprocessing: Preprocessing) -> Variables:
    return jax.eval_shape(lambda: initialize(network, preprocessing, jax.random.key(0)))


def value_count(arrays: Any) -> int:
    """How many numbers a tree of arrays, or of their shapes, holds."""
    return sum(getattr(leaf, "size", 0) for leaf in jax.tree.leaves(arrays))


def layer_names(network: Network, preprocessing: Preprocessing) -> list[str]:
    """The network's own submodules that have parameters, in the order in which it runs them."""
    names: list[str] = []  # taken while it is traced, since JAX sorts the keys of what a function returns
    jax.eval_shape(lambda: names.extend(initialize(network, preprocessing, jax.random.key(0))["params"]))
    return names


def activation_count(network: Network, preprocessing: Preprocessing) -> int:
    """How many values the network's submodules put out for one face."""
    sizes: list[int] = []

    def count(method: Callable[..., Any], args: Any, kwargs: Any, _: Any) -> Any:
        output = method(*args, **kwargs)
        sizes.append(value_count(output))
        return output

    with nn.intercept_methods(count):
        jax.eval_shape(lambda: initialize(network, preprocessing, jax.random.key(0)))
    return sum(sizes)


def class_axes(network: Network, preprocessing: Preprocessing) -> dict[tuple[str, ...], int]:
    """The variables that have a row or column for each class, with that axis. They are the network's last layers."""
    ours, wider = (
        flatten_dict(variable_shapes(network.clone(classes=network.classes + more), preprocessing)) for more in (0, 1)
    )
    sizes = {path: enumerate(zip(leaf.shape, wider[path].shape, strict=True)) for path, leaf in ours.items()}
    return {path: axis for path in ours for axis, pair in sizes[path] if pair == (network.classes, network.classes + 1)}
