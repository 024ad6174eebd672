"""Starting from a trained model: `config.init_from`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ferjax.config import Config
from ferjax.errors import FerjaxError
from ferjax.evaluation.origin import Origin, read_origin
from ferjax.manifest import locate
from ferjax.models.trained import TrainedModel
from ferjax.models.variables import Variables, class_axes, variable_shapes

_Layer = tuple[str, ...]  # a variable's path without its collection and its own name


@dataclass(frozen=True, eq=False)
class Start:
    """The model that `init_from` names, and how it fits the config's network."""

    model: TrainedModel
    origin: Origin
    fresh_layers: frozenset[_Layer] = frozenset()  # of the config's network, which the model has no match for
    notes: tuple[str, ...] = ()

    @property
    def learnt(self) -> np.ndarray | None:
        return self.origin.learnt

    def carried_into(self, fresh: TrainedModel) -> Variables:
        """The model's weights in `fresh`'s network. A class keeps its column by name; a new class starts at random."""
        theirs, labels = flatten_dict(self.model.variables), self.model.manifest.labels
        shared = [(new, labels.index(name)) for new, name in enumerate(fresh.manifest.labels) if name in labels]
        axes = class_axes(fresh.network, fresh.manifest.preprocessing)
        merged = {path: np.array(leaf) for path, leaf in flatten_dict(fresh.variables).items()}
        for path, leaf in merged.items():
            if path[1:-1] in self.fresh_layers:
                continue
            if path in axes:
                for new, old in shared:
                    np.moveaxis(leaf, axes[path], 0)[new] = np.take(theirs[path], old, axes[path])
            else:
                leaf[...] = theirs[path] / 3 if _grey_for_colour(theirs[path].shape, leaf.shape) else theirs[path]
        return unflatten_dict(merged)


def _grey_for_colour(theirs: tuple[int, ...], ours: tuple[int, ...]) -> bool:
    """Whether a first convolution for grey serves for colour, with a third of its kernel on each channel."""
    return len(theirs) == 4 and theirs[2] == 1 and ours == (*theirs[:2], 3, theirs[3])


def load_start(config: Config, code: str | Path | None) -> Start:
    try:
        model = TrainedModel.load(locate(config.init_from), code or type(config.model))
    except FerjaxError as error:
        raise FerjaxError(f"config.init_from: {error}") from error
    origin = read_origin(config.init_from)
    if config.epochs == 0:
        return Start(model, origin)
    network, how, was = (
        config.model.clone(classes=model.network.classes),
        config.preprocessing,
        model.manifest.preprocessing,
    )
    theirs, ours = flatten_dict(model.variables), flatten_dict(variable_shapes(network, how))
    layers = {path[1:-1] for path in ours}
    fresh = {
        path[1:-1]
        for path, leaf in ours.items()
        if path not in theirs
        or not (theirs[path].shape == leaf.shape or _grey_for_colour(theirs[path].shape, leaf.shape))
    }
    if fresh == layers:
        raise _misfit(config, f"none of the layers of its {model.manifest.architecture} network matches")
    notes = []
    if changed := [f"preprocessing.{name}={value}" for name, value in vars(was).items() if value != getattr(how, name)]:
        notes.append(f"{config.init_from} was trained with {', '.join(changed)}, and this run is not.")
    if config.freeze_trunk and (changed or fresh - {path[1:-1] for path in class_axes(network, how)}):
        cause = f"it has {', '.join(changed)}" if changed else f"it has no match for {_names(fresh)}"
        raise _misfit(config, f"{cause}, and a frozen trunk cannot adapt")
    if fresh:
        notes.append(f"{config.init_from} has no match for these layers, which start at random: {_names(fresh)}.")
    if unused := {path[1:-1] for path in theirs} - layers:
        notes.append(f"These layers of {config.init_from} have no place in this network: {_names(unused)}.")
    return Start(model, origin, frozenset(fresh), tuple(notes))


def _names(layers: set[_Layer]) -> str:
    names = sorted("/".join(layer) or "its own parameters" for layer in layers)
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def _misfit(config: Config, reason: str) -> FerjaxError:
    return FerjaxError(f"config.init_from={config.init_from} does not fit this config: {reason}.")
