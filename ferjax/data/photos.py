"""Labelled pictures of any size into a `Dataset`, cropped by the same code as at prediction."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ferjax.data.dataset import Dataset, Part, number_classes
from ferjax.data.framing import Cropper
from ferjax.data.notes import examples
from ferjax.errors import FerjaxError
from ferjax.manifest import FACE_SIZE


class Tag(NamedTuple):
    """What a source says about one picture."""

    origin: str  # for messages
    label: str
    part: Part = Part.UNASSIGNED
    subject: str | None = None


def read_photos(name: str, pictures: Iterable[tuple[Tag, np.ndarray]], sample: Iterable[np.ndarray]) -> Dataset:
    """Pictures are RGB, uint8 [h, w, 3]. `sample` yields a few of them again, and is read only if need be."""
    from tqdm import tqdm

    cropper = Cropper(sample)
    pixels = bytearray()
    kept: dict[int, Tag] = {}
    faceless: list[Tag] = []
    for row, (tag, rgb) in enumerate(tqdm(pictures, f"Reading {name}", unit=" images", delay=2, disable=None)):
        if (face := cropper.crop(rgb)) is None:
            faceless.append(tag)
        else:
            pixels += face.tobytes()
            kept[row] = tag
    tags = list(kept.values())
    classes, labels = number_classes([tag.label for tag in tags])
    if lost := [tag for tag in faceless if tag.label not in classes]:
        raise FerjaxError(f"{name}: found no face in any photo of {lost[0].label!r}, such as {lost[0].origin}.")
    if not tags:
        raise FerjaxError(f"{name}: holds no labelled images.")
    notes = cropper.notes()
    if faceless:
        some = examples([tag.origin for tag in faceless])
        notes.append(f"{len(faceless):,} of {len(faceless) + len(tags):,} photos had no face and are left out: {some}")
    people = [f"subject {tag.subject}" if tag.subject else f"row {row}" for row, tag in kept.items()]
    subjects = np.unique(people, return_inverse=True)[1].astype(np.int32)
    return Dataset(
        name=name,
        classes=classes,
        images=np.frombuffer(pixels, np.uint8).reshape(-1, FACE_SIZE, FACE_SIZE),
        labels=labels,
        parts=np.array([tag.part for tag in tags], np.int8),
        index=np.array(list(kept), np.int64),
        subjects=subjects if any(tag.subject for tag in tags) else None,
        notes=tuple(notes),
    )
