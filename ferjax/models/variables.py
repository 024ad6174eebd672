"""A network's variables: making them, their shapes, and which of its collections training keeps up."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict

from ferjax.errors import FerjaxError
from ferjax.layers import EVALUATE, Mode
from ferjax.manifest import Preprocessing
from ferjax.models.network import LOSSES, Network

Variables = dict[str, Any]  # Flax's collections: "params", and "batch_stats" where there is BatchNorm
_SOWN = (LOSSES, "intermediates")


def _blank(preprocessing: Preprocessing) -> jax.Array:
    return jnp.zeros((1, preprocessing.side, preprocessing.side, preprocessing.channels))


def initialize(network: Network, preprocessing: Preprocessing, key: jax.Array) -> Variables:
    return dict(network.init(key, _blank(preprocessing), EVALUATE, mutable=nn.DenyList(_SOWN)))


@functools.lru_cache(maxsize=4)
def variable_shapes(network: Network, preprocessing: Preprocessing) -> Variables:
    return jax.eval_shape(lambda: initialize(network, preprocessing, jax.random.key(0)))


def check_nothing_is_dropped(network: Network, preprocessing: Preprocessing) -> None:
    """Flax ignores in silence what is sown into a collection that the caller did not ask for. Refuse such a network."""

    def train(variables: Variables) -> None:
        rngs = {"dropout": jax.random.key(0)}
        _, after = network.apply(variables, _blank(preprocessing), Mode(train=True), rngs=rngs, mutable=True)
        before = flatten_dict(variables)
        for (collection, *_, name), value in flatten_dict(after).items():
            kept = collection in ("batch_stats", LOSSES) or value is before.get((collection, *_, name))
            if not kept and (collection != "intermediates" or "loss" in name.lower()):
                raise FerjaxError(
                    f"The network writes {name!r} to the collection {collection!r}, which training would ignore. "
                    f"Sow a loss into {LOSSES!r}, and keep other state in 'batch_stats'."
                )

    jax.eval_shape(train, variable_shapes(network, preprocessing))
