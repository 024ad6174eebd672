"""Boxes and tilted squares in an image. Coordinates count pixel edges: the top left pixel spans 0 to 1."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

Box = tuple[float, float, float, float]  # x, y, width, height


@dataclass(frozen=True)
class Square:
    x: float  # of the centre
    y: float
    side: float
    tilt: float = 0.0  # radians, clockwise on the screen

    def offset(self, right: float, down: float) -> tuple[float, float]:
        """The point reached from the centre along the square's own axes, in fractions of its side."""
        cosine, sine = self.side * math.cos(self.tilt), self.side * math.sin(self.tilt)
        return self.x + right * cosine - down * sine, self.y + right * sine + down * cosine

    @property
    def box(self) -> Box:
        """The upright box with the same centre and side."""
        return self.x - self.side / 2, self.y - self.side / 2, self.side, self.side


@dataclass(frozen=True)
class Detection:
    square: Square  # where FER2013 would have cropped this face
    score: float | None  # 0 to 1, from a detector that gives one


def cut(pixels: np.ndarray, square: Square, size: int) -> np.ndarray:
    """The square's content, upright, [size, size] or [size, size, 3]. Past the image's edge, the edge repeats."""
    # Interpolation alone would alias a large face, so sample it at a multiple of `size`, then average down.
    samples = size * min(max(1, round(square.side / size)), 8)
    cosine, sine = (square.side / samples * turn(square.tilt) for turn in (math.cos, math.sin))
    first = 0.5 / samples - 0.5
    x, y = square.offset(first, first)
    to_image = np.array([[cosine, -sine, x - 0.5], [sine, cosine, y - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sampled = cv2.warpAffine(pixels, to_image, (samples, samples), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(sampled, (size, size), interpolation=cv2.INTER_AREA)
