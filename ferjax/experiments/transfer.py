"""Starting from a trained model: `config.init_from`."""

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ferjax.config import Config
from ferjax.errors import FerjaxError
from ferjax.manifest import locate
from ferjax.models import Network
from ferjax.models.network import HEADS
from ferjax.models.trained import TrainedModel
from ferjax.models.variables import Variables, variable_shapes


def load_source(config: Config) -> TrainedModel:
    """The model that `init_from` names, once it is known to fit the config's network."""
    try:
        source = TrainedModel.load(locate(config.init_from), type(config.model))
    except FerjaxError as error:
        raise FerjaxError(f"config.init_from: {error}") from error
    if config.epochs == 0:
        return source
    theirs, ours = source.network, config.model.clone(classes=source.network.classes)
    if type(theirs) is not type(ours):
        raise _misfit(config, f"it is a {theirs.architecture()} network, and this is a {ours.architecture()}")
    if source.manifest.preprocessing != config.preprocessing:
        raise _misfit(config, f"it has {source.manifest.preprocessing}, and this has {config.preprocessing}")
    if not config.clustering.clusters and _shapes(ours, config) != _shapes(theirs, config):
        changed = [f"model.{name}={value}" for name, value in theirs.options().items() if value != getattr(ours, name)]
        raise _misfit(config, f"it has {', '.join(changed)}")
    return source


def _misfit(config: Config, reason: str) -> FerjaxError:
    return FerjaxError(f"config.init_from={config.init_from} does not fit this config: {reason}.")


def _shapes(network: Network, config: Config) -> dict[tuple[str, ...], tuple[int, ...]]:
    return {path: leaf.shape for path, leaf in flatten_dict(variable_shapes(network, config.preprocessing)).items()}


def carry_over(source: TrainedModel, fresh: TrainedModel) -> Variables:
    """The source's weights in `fresh`'s network. A class keeps its column by name; a new class starts at random."""
    theirs, labels = flatten_dict(source.variables), source.manifest.labels
    shared = [(new, labels.index(name)) for new, name in enumerate(fresh.manifest.labels) if name in labels]
    merged = {path: np.array(leaf) for path, leaf in flatten_dict(fresh.variables).items()}
    for path, leaf in merged.items():
        if path in theirs and path[1] in HEADS and theirs[path].shape[:-1] == leaf.shape[:-1]:
            for new, old in shared:
                leaf[..., new] = theirs[path][..., old]
        elif path in theirs and theirs[path].shape == leaf.shape:  # all but a clustering pipeline's classifier
            leaf[...] = theirs[path]
    return unflatten_dict(merged)
