"""The search for faces of any size, which every detector shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from ferjax.inference.geometry import Detection, Square, rescale

_FIRST_SCAN = 640 * 360  # pixels
_LEVELS_FOR_NOTHING = 2  # finer scans before an image is taken to have no face
_SAME_FACE = 0.6  # overlap


class Detector(ABC):
    """Scans a reduced image for candidates, then takes a close look at each. Threads may share one."""

    name: str
    smallest: int  # the side, in pixels, from which `scan` finds a face reliably

    @abstractmethod
    def scan(self, rgb: np.ndarray) -> list[Square]:
        """Rough places that may hold a face, the likeliest first."""

    @abstractmethod
    def inspect(self, rgb: np.ndarray, near: Square) -> Detection | None:
        """The face at about this place, size and tilt, if there is one."""

    def confirm(self, rgb: np.ndarray, candidate: Square) -> Detection | None:
        """`inspect`, for a place that is known only roughly."""
        return self.inspect(rgb, candidate)

    def detect(
        self, rgb: np.ndarray, min_face: int = 0, known: Sequence[Detection] = (), *, persistent: bool = True
    ) -> list[Detection]:
        """Every face, left to right; the `known` ones are among them without a second look.

        With `min_face`, the search is fine enough for faces with that side, and smaller ones are left out. Without,
        it goes on to finer scales while some face is so small that its like may be missed; if `persistent`, also
        while it has found none.
        """
        found = list(known)
        for level, scale in enumerate(_scales(rgb.shape[0] * rgb.shape[1])):
            for small in self.scan(rescale(rgb, scale)):
                candidate = Square(small.x / scale, small.y / scale, small.side / scale, small.tilt)
                if _is_new(candidate, found) and (face := self.confirm(rgb, candidate)) and _is_new(face.square, found):
                    found.append(face)
            wanted = min_face or min((face.square.side for face in found), default=0)
            if wanted * scale >= self.smallest or (not wanted and (level == _LEVELS_FOR_NOTHING or not persistent)):
                break
        return sorted((face for face in found if face.square.side >= min_face), key=lambda face: face.square.x)

    def follow(self, rgb: np.ndarray, expected: Iterable[Square]) -> list[Detection]:
        """The distinct faces at about the `expected` places; far quicker than `detect`."""
        found: list[Detection] = []
        for square in expected:
            if (face := self.inspect(rgb, square)) and _is_new(face.square, found):
                found.append(face)
        return found


def _scales(pixels: int) -> list[float]:
    """Doubling, three times at most, up to the image's own size.

    A small image is enlarged too: that finds half of the blurred and turned faces that are missed at its own size.
    """
    first = math.sqrt(_FIRST_SCAN / pixels)
    if first > 0.5:
        return [min(first, 1), 2 * min(first, 1)]
    return sorted({min(first * 2**level, 1) for level in range(4)})


def _is_new(square: Square, found: list[Detection]) -> bool:
    return all(square.overlap(face.square) < _SAME_FACE for face in found)
