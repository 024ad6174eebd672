"""The images that exports are checked and calibrated on."""

from dataclasses import dataclass

import numpy as np

from ferjax import data
from ferjax.data.drawn import draw_faces
from ferjax.data.sources import find_local

_CHECKED = 300
_CALIBRATED = 512


@dataclass(frozen=True, eq=False)
class Samples:
    check: np.ndarray  # uint8 [n, 48, 48]
    calibration: np.ndarray  # uint8 [m, 48, 48], training images only; empty if the data has none
    origin: str


def find_samples(trained_on: str, source: str | None) -> Samples:
    """From `source`; or else from the model's own data, if that needs no download; or else generated."""
    dataset = data.load(None, source) if source is not None else _own(trained_on)
    if dataset is None:
        faces, _ = draw_faces(_CHECKED + _CALIBRATED, seed=0)
        return Samples(faces[:_CHECKED], faces[_CHECKED:], "generated faces, since no --data was given")
    order = np.random.default_rng(0).permutation(len(dataset))
    parts = dataset.parts[order]
    training = order[np.isin(parts, (data.Part.TRAIN, data.Part.UNASSIGNED))][:_CALIBRATED]
    validation = order[parts == data.Part.VALIDATION]
    check = (validation if len(validation) >= _CHECKED else order)[-_CHECKED:]
    return Samples(dataset.images[check], dataset.images[training], dataset.name)


def _own(name: str) -> data.Dataset | None:
    """The model's own data, unless that would take a download."""
    if name == "demo":
        return data.load(name)
    name = "fer2013" if name == "ferplus" else name  # the same images
    return data.load(name, path) if (path := find_local(name)) else None
