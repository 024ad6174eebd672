"""OpenCV's bundled Haar cascades, for when YuNet cannot be had. They find frontal faces, and give no confidence."""

import math
import threading
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from cv2 import data

from ferjax.faces.detector import GREY, Detector
from ferjax.faces.geometry import Detection, Square, cut

CASCADE_SIZE = 1.02  # the side of its box over that of a FER2013 crop, from `benchmarks/crop_geometry.py`

_MAIN, _SECOND = "haarcascade_frontalface_alt2.xml", "haarcascade_frontalface_alt.xml"
_FACE = 48  # pixels; each face is inspected at this size, in a patch twice as wide
_TILT = math.radians(12)  # it sees a face within about half of this from upright
_LONGEST = 5  # the shape of the longest image that is tilted too; the corners of a longer one would dwarf it
_MOST_VOTES = 100  # a score is the windows that took a face for one, as a share of these
_SECOND_SCORE = 0.07


class Cascade(Detector):
    name = "cascade"
    smallest = 36
    sure = 0.25
    upright = 0.3
    reports_score = False

    def __init__(self) -> None:
        self._of_thread = threading.local()  # a classifier keeps the image that it is working on

    def scan(self, rgb: np.ndarray) -> list[Square]:
        return [face.square for face in self._find(rgb, _MAIN, step=1.1, neighbours=3)]

    def scan_tilted(self, rgb: np.ndarray) -> list[Square]:
        tilts = (0, -_TILT, _TILT) if max(rgb.shape[:2]) < _LONGEST * min(rgb.shape[:2]) else (0,)
        return [square for tilt in tilts for square in self._scan_at(rgb, tilt)]

    def inspect(self, rgb: np.ndarray, near: Square, fill: int | None = None) -> Detection | None:
        return self._look(rgb, near, fill, _MAIN)

    def confirm(self, rgb: np.ndarray, candidate: Square, fill: int | None = None) -> Detection | None:
        """A doubtful face counts only if a second cascade, which makes other mistakes, sees it too."""
        face = self.inspect(rgb, candidate, fill)
        if face is None or face.score >= self.sure:
            return face
        nearby = (replace(face.square, tilt=face.square.tilt + step * _TILT / 3) for step in (0, -1, 1))
        opinions = filter(None, (self._look(rgb, square, fill, _SECOND) for square in nearby))
        return face if any(opinion.score >= _SECOND_SCORE for opinion in opinions) else None

    def _look(self, rgb: np.ndarray, near: Square, fill: int | None, cascade: str) -> Detection | None:
        patch = cut(rgb, replace(near, side=2 * near.side), 2 * _FACE, fill)
        if not (found := self._find(patch, cascade, step=1.06, neighbours=3, smallest=_FACE * 3 // 4)):
            return None
        face = found[0].square
        centre = near.offset(face.x / _FACE - 1, face.y / _FACE - 1)
        return Detection(Square(*centre, near.side * face.side / _FACE, near.tilt), found[0].score)

    def _scan_at(self, rgb: np.ndarray, tilt: float) -> list[Square]:
        height, width = rgb.shape[:2]
        cosine, sine = math.cos(tilt), abs(math.sin(tilt))
        size = np.array([width * cosine + height * sine, width * sine + height * cosine]).round().astype(int)
        to_view = cv2.getRotationMatrix2D((width / 2, height / 2), math.degrees(tilt), 1)
        to_view[:, 2] += (size - (width, height)) / 2
        view = cv2.warpAffine(rgb, to_view, size.tolist(), borderValue=(GREY,) * 3) if tilt else rgb
        to_image = cv2.invertAffineTransform(to_view)
        squares = (face.square for face in self._find(view, _MAIN, step=1.1, neighbours=1))
        places = ((to_image @ (square.x, square.y, 1), square.side) for square in squares)
        return [Square(float(x), float(y), side, tilt) for (x, y), side in places]

    def _find(
        self, rgb: np.ndarray, cascade: str, *, step: float, neighbours: int, smallest: int = 0
    ) -> list[Detection]:
        loaded = vars(self._of_thread)
        if cascade not in loaded:
            loaded[cascade] = cv2.CascadeClassifier(str(Path(data.haarcascades, cascade)))
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        boxes, votes = loaded[cascade].detectMultiScale2(grey, step, neighbours, minSize=(smallest, smallest))
        ranked = sorted(zip(np.asarray(votes).tolist(), np.asarray(boxes).tolist(), strict=True), reverse=True)
        return [
            Detection(Square(x + side / 2, y + side / 2, side / CASCADE_SIZE), min(count / _MOST_VOTES, 1))
            for count, (x, y, side, _) in ranked
        ]
