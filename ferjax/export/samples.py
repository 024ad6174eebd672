"""The images that exports are checked and calibrated on."""

from dataclasses import dataclass

import numpy as np

from ferjax import data
from ferjax.data.drawn import draw_faces
from ferjax.data.sources import find_local
from ferjax.faces.cropping import resize_crop
from ferjax.manifest import GREY_48, FaceShape

_CHECKED = 300
_CALIBRATED = 512


@dataclass(frozen=True, eq=False)
class Samples:
    check: np.ndarray  # uint8 [n, *shape.array]
    calibration: np.ndarray  # uint8 [m, *shape.array], training images only; empty if the data has none
    origin: str


def find_samples(
    trained_on: str, source: str | None, shape: FaceShape = GREY_48, classes: str | None = None
) -> Samples:
    """From `source`; or else from the model's own data, if that needs no download; or else generated."""
    dataset = _own(trained_on, shape) if source is None else data.load(None, source, shape=shape, classes=classes)
    if dataset is None:
        faces = _generated(_CHECKED + _CALIBRATED, shape)
        return Samples(faces[:_CHECKED], faces[_CHECKED:], "generated faces, since no --data was given")
    order = np.random.default_rng(0).permutation(len(dataset))
    parts = dataset.parts[order]
    training = order[np.isin(parts, (data.Part.TRAIN, data.Part.UNASSIGNED))][:_CALIBRATED]
    validation = order[parts == data.Part.VALIDATION]
    check = (validation if len(validation) >= _CHECKED else order)[-_CHECKED:]
    return Samples(dataset.images[check], dataset.images[training], dataset.name)


def _generated(count: int, shape: FaceShape) -> np.ndarray:
    """Drawn faces. In colour each has a tint of its own, since equal channels would hide a mix-up of their order."""
    faces = np.stack([resize_crop(face, shape) for face in draw_faces(count, seed=0)[0]])
    if shape.channels > 1:
        tints = np.random.default_rng(0).uniform(0.6, 1, (count, shape.channels))
        return np.stack([(face * tint).astype(np.uint8) for face, tint in zip(faces, tints, strict=True)])
    return faces


def _own(name: str, shape: FaceShape) -> data.Dataset | None:
    """The model's own data, unless that would take a download."""
    if name == "demo":
        return data.load(name, shape=shape)
    name = "fer2013" if name == "ferplus" else name  # the same images
    return data.load(name, path, shape=shape) if (path := find_local(name)) else None
