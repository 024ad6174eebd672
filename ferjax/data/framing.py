"""Whether a picture is a tight crop, to be resized whole, or a photo whose face must be found."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ferjax.data.dataset import Dataset
from ferjax.manifest import GREY_48, FaceShape

if TYPE_CHECKING:
    from ferjax.faces.detector import Detector
    from ferjax.faces.geometry import Square

SAMPLE_SIZE = 24  # pictures that decide whether a collection is one of tight crops
_ALWAYS_A_CROP = 56  # pixels; no detector finds a face that is only part of so small a picture
_LARGEST_CROP = 512
_TIGHT = 0.8  # of the picture's shorter side, that the face fills
_LOOSEST = 0.6  # the same, for a picture that is shaped like the tight crops around it
_LEEWAY = 1.15  # times the sampled crops' size and proportions
_GLANCE = 96  # pixels on the shorter side, for a scan that takes a tenth of a search's time
_CLEAR_TO_THE_CASCADE = 0.5  # its score
_DETECTOR_NOTE = "Faces were looked for with the detector "


def detector_changed(dataset: Dataset) -> bool:
    """Whether a detector had a hand in `dataset`, and is not the one that would serve now."""
    if not (notes := [note for note in dataset.notes if note.startswith(_DETECTOR_NOTE)]):
        return False
    from ferjax.faces.detection import load_detector

    return notes != [f"{_DETECTOR_NOTE}{load_detector().name}."]


class _Shape(NamedTuple):
    height: int
    width: int

    @property
    def is_tiny(self) -> bool:
        return max(self) <= _ALWAYS_A_CROP

    @property
    def could_be_crop(self) -> bool:
        return max(self) <= min(_LARGEST_CROP, 1.5 * min(self))

    @property
    def aspect(self) -> float:
        return self.width / self.height

    def resembles(self, crops: list["_Shape"]) -> bool:
        """The more that the `crops` differ in size, the less a larger size tells."""
        aspects, sizes = [crop.aspect for crop in crops], [max(crop) for crop in crops]
        small_enough = max(self) <= max(sizes) * max(_LEEWAY, max(sizes) / min(sizes))
        return small_enough and min(aspects) / _LEEWAY <= self.aspect <= max(aspects) * _LEEWAY


class Cropper:
    """Detectors miss some faces that fill the frame, so among tight crops a picture like them is kept without one."""

    def __init__(self, sample: Iterable[np.ndarray] | None, face: FaceShape = GREY_48) -> None:
        """With no `sample` to judge by, every picture is a tight crop."""
        self._sample, self._face = sample, face
        self._detector: Detector | None = None
        self._resized = self._unseen = self._crowded = 0

    def crop(self, rgb: np.ndarray) -> np.ndarray | None:
        """The face, or None for a photo with no face."""
        from ferjax.faces.cropping import crop_face

        shape = _Shape(*rgb.shape[:2])
        if shape.is_tiny or self._sample is None:
            return self._whole(rgb)
        among_crops = shape.could_be_crop and bool(self._crops)
        usual = among_crops and shape.resembles(self._crops)
        if usual and self._fills_the_frame(rgb):
            return self._whole(rgb)
        if not (faces := self._faces(rgb)):
            self._unseen += usual
            return self._whole(rgb) if usual else None
        share = faces[0].side / min(shape)
        if usual and (share >= _LOOSEST or self._may_be_false(rgb, faces[0])):
            return self._whole(rgb)
        if among_crops and share >= _TIGHT and shape.aspect <= _LEEWAY:
            return self._whole(rgb)
        self._crowded += len(faces) > 1
        return crop_face(rgb, faces[0], self._face)

    def notes(self) -> list[str]:
        notes = [f"{_DETECTOR_NOTE}{self._detector.name}."] if self._detector else []
        if self._resized:
            unseen = f" The detector saw no face in {self._unseen:,} of them." if self._unseen else ""
            notes.append(f"{self._resized:,} images were taken to be tight crops, and resized whole.{unseen}")
        if self._crowded:
            notes.append(f"{self._crowded:,} photos show several faces, and all but the largest of each are left out.")
        return notes

    def _whole(self, rgb: np.ndarray) -> np.ndarray:
        from ferjax.faces.cropping import resize_crop

        self._resized += rgb.shape[:2] != self._face.pixels[:2]
        return resize_crop(rgb, self._face)

    def _loaded_detector(self) -> "Detector":
        from ferjax.faces.detection import load_detector

        self._detector = self._detector or load_detector()
        return self._detector

    def _faces(self, rgb: np.ndarray) -> list["Square"]:
        """The largest first."""
        from ferjax.faces.cropping import main_faces

        return main_faces(rgb, self._loaded_detector())

    def _fills_the_frame(self, rgb: np.ndarray) -> bool:
        from ferjax.faces.geometry import Square, rescale

        detector, (height, width), side = self._loaded_detector(), rgb.shape[:2], min(rgb.shape[:2])
        if any(square.side >= _TIGHT * _GLANCE for square in detector.scan(rescale(rgb, _GLANCE / side))[:1]):
            return True
        face = detector.inspect(rgb, Square(width / 2, height / 2, side))  # with the margin that a scan may need
        return face is not None and face.square.side >= _TIGHT * side

    def _may_be_false(self, rgb: np.ndarray, square: "Square") -> bool:
        """The cascade sometimes misses a face that fills the frame, and takes a part of it for one."""
        detector = self._loaded_detector()
        if detector.reports_score:
            return False
        face = detector.inspect(rgb, square)
        return face is None or face.score < _CLEAR_TO_THE_CASCADE

    @cached_property
    def _crops(self) -> list[_Shape]:
        """The shapes of the sample's tight crops, or none if most of it is photos."""
        sure, faceless, count = [], [], 0
        for rgb in self._sample or ():
            count += 1
            if not (shape := _Shape(*rgb.shape[:2])).could_be_crop:
                continue
            if shape.is_tiny or ((faces := self._faces(rgb)) and faces[0].side >= _TIGHT * min(shape)):
                sure.append(shape)
            elif not faces:
                faceless.append(shape)
        if 2 * len(sure) > count:
            return sure
        return sure + faceless if 2 * len(sure + faceless) > count else []
