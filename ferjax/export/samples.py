"""The images that exports are checked and calibrated on."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ferjax import data
from ferjax.data.catalogue import known_sets
from ferjax.data.drawn import draw_faces
from ferjax.files import cache_directory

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
    """A published set, from the places where `data.load` would look before it downloads."""
    if name == "demo":
        return data.load(name)
    name = "fer2013" if name == "ferplus" else name  # the same images
    for place in filter(None, (os.environ.get("FERJAX_DATA"), str(cache_directory("downloads")))):
        folder = Path(place).expanduser()
        if path := known_sets([folder, *sorted(folder.glob("*"))]).get(name):
            return data.load(name, path)
    return None
