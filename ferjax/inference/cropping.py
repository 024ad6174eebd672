"""Faces as the models see them: 48x48, grey, upright, framed as in FER2013."""

import cv2
import numpy as np

from ferjax.inference.detection import Detector
from ferjax.inference.geometry import Square, cut
from ferjax.manifest import FACE_SIZE


def crop_face(rgb: np.ndarray, square: Square) -> np.ndarray:
    """uint8 [h, w, 3] -> uint8 [48, 48]."""
    return cv2.cvtColor(cut(rgb, square, FACE_SIZE), cv2.COLOR_RGB2GRAY)


def resize_crop(pixels: np.ndarray) -> np.ndarray:
    """An image that is already a tight crop, uint8 [h, w] or [h, w, 3], as uint8 [48, 48]."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    shrinking = min(grey.shape) >= FACE_SIZE
    return cv2.resize(grey, (FACE_SIZE, FACE_SIZE), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def largest_face(rgb: np.ndarray, detector: Detector) -> np.ndarray | None:
    """The photo's main face as uint8 [48, 48], cropped exactly as for prediction; None if it has no face."""
    squares = [detection.square for detection in detector.detect(rgb)]
    return crop_face(rgb, max(squares, key=lambda square: square.side)) if squares else None
