"""OpenCV's bundled Haar cascade, for when YuNet cannot be had. It finds upright, frontal faces, and gives no score."""

import threading
from pathlib import Path

import cv2
import numpy as np
from cv2 import data

from ferjax.inference.detector import Detector
from ferjax.inference.geometry import Detection, Square, cut

CASCADE_SIZE = 1.02  # the side of its box over that of a FER2013 crop, from `benchmarks/crop_geometry.py`

_FACE = 48  # pixels; each face is inspected at this size, in a patch twice as wide


class Cascade(Detector):
    name = "cascade"
    smallest = 36

    def __init__(self) -> None:
        self._of_thread = threading.local()  # a classifier keeps the image that it is working on

    def scan(self, rgb: np.ndarray) -> list[Square]:
        return self._find(rgb, step=1.1, neighbours=3)

    def inspect(self, rgb: np.ndarray, near: Square) -> Detection | None:
        patch = cut(rgb, Square(near.x, near.y, 2 * near.side), 2 * _FACE)
        found = self._find(patch, step=1.06, neighbours=3, smallest=_FACE * 3 // 4)
        if not found:
            return None
        face = found[0]
        return Detection(
            Square(*near.offset(face.x / _FACE - 1, face.y / _FACE - 1), near.side * face.side / _FACE), None
        )

    def _find(self, rgb: np.ndarray, *, step: float, neighbours: int, smallest: int = 0) -> list[Square]:
        if not hasattr(self._of_thread, "classifier"):
            file = Path(data.haarcascades, "haarcascade_frontalface_alt2.xml")
            self._of_thread.classifier = cv2.CascadeClassifier(str(file))
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        boxes, votes = self._of_thread.classifier.detectMultiScale2(
            grey, step, neighbours, minSize=(smallest, smallest)
        )
        ranked = sorted(zip(votes, np.asarray(boxes).tolist(), strict=True), reverse=True)
        return [Square(x + side / 2, y + side / 2, side / CASCADE_SIZE) for _, (x, y, side, _) in ranked]
