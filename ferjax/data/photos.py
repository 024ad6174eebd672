"""Labelled pictures of any size into a `Dataset`, cropped by the same code as at prediction."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ferjax.data.dataset import Dataset, Part, number_classes
from ferjax.errors import FerjaxError
from ferjax.manifest import FACE_SIZE

if TYPE_CHECKING:
    from ferjax.inference.detector import Detector

SAMPLE_SIZE = 24  # pictures that decide whether a collection is one of tight crops
_ALWAYS_A_CROP = 56  # pixels; no detector finds a face that is only part of so small a picture
_LARGEST_CROP = 512
_TIGHT = 0.8  # of the picture's shorter side, that the face fills
_DETECTOR_NOTE = "Faces were looked for with the detector "


class Tag(NamedTuple):
    """What a source says about one picture."""

    origin: str  # for messages
    label: str
    part: Part = Part.UNASSIGNED
    subject: str | None = None


def read_photos(name: str, pictures: Iterable[tuple[Tag, np.ndarray]], sample: Iterable[np.ndarray]) -> Dataset:
    """Pictures are RGB, uint8 [h, w, 3]. `sample` yields a few of them again, and is read only if need be."""
    from tqdm import tqdm

    cropper = _Cropper(sample)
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
        examples = ", ".join(tag.origin for tag in faceless[:3]) + (", ..." if len(faceless) > 3 else "")
        notes.append(
            f"{len(faceless):,} of {len(faceless) + len(tags):,} photos had no face and are left out: {examples}"
        )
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


def detector_changed(dataset: Dataset) -> bool:
    """Whether a detector had a hand in `dataset`, and is not the one that would serve now."""
    if not (notes := [note for note in dataset.notes if note.startswith(_DETECTOR_NOTE)]):
        return False
    from ferjax.inference.detection import load_detector

    return notes != [f"{_DETECTOR_NOTE}{load_detector().name}."]


def _crop_shaped(rgb: np.ndarray) -> bool:
    short, long = sorted(rgb.shape[:2])
    return long <= min(_LARGEST_CROP, 1.5 * short)


class _Cropper:
    """Detectors miss many faces that fill the frame, so a collection of tight crops is resized and not searched."""

    def __init__(self, sample: Iterable[np.ndarray]) -> None:
        self._sample = sample
        self._detector: Detector | None = None
        self._resized = 0

    def crop(self, rgb: np.ndarray) -> np.ndarray | None:
        from ferjax.inference.cropping import largest_face, resize_crop

        if max(rgb.shape[:2]) <= _ALWAYS_A_CROP or (_crop_shaped(rgb) and self._mostly_tight):
            self._resized += rgb.shape[:2] != (FACE_SIZE, FACE_SIZE)
            return resize_crop(rgb)
        return largest_face(rgb, self._loaded_detector())

    def notes(self) -> list[str]:
        notes = [f"{_DETECTOR_NOTE}{self._detector.name}."] if self._detector else []
        if self._resized:
            notes.append(f"{self._resized:,} images were taken to be tight crops, and resized whole.")
        return notes

    def _loaded_detector(self) -> "Detector":
        from ferjax.inference.detection import load_detector

        self._detector = self._detector or load_detector()
        return self._detector

    @cached_property
    def _mostly_tight(self) -> bool:
        votes = [_crop_shaped(rgb) and not self._has_small_face(rgb) for rgb in self._sample]
        return 2 * sum(votes) > len(votes)

    def _has_small_face(self, rgb: np.ndarray) -> bool:
        sides = [detection.square.side for detection in self._loaded_detector().detect(rgb)]
        return bool(sides) and max(sides) < _TIGHT * min(rgb.shape[:2])
