"""Which face detector serves."""

from typing import Protocol

import cv2
import numpy as np

from ferjax.inference.geometry import Detection, Square


class Detector(Protocol):
    name: str

    def detect(self, rgb: np.ndarray) -> list[Detection]: ...


class Cascade:
    name = "cascade"

    def __init__(self) -> None:
        self._cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")

    def detect(self, rgb: np.ndarray) -> list[Detection]:
        boxes = self._cascade.detectMultiScale(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 1.1, 4)
        return [Detection(Square(x + side / 2, y + side / 2, float(side)), None) for x, y, side, _ in boxes]


def load_detector() -> Detector:
    return Cascade()
