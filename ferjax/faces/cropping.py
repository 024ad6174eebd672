"""Faces as the models see them: square, upright, and framed as in FER2013."""

import math

import cv2
import numpy as np

from ferjax.faces.detector import Detector
from ferjax.faces.geometry import Square, cut
from ferjax.manifest import GREY_48, FaceShape

# Where a face lies in a FER2013 crop, in fractions of the crop's side from its top left corner. These are medians
# over training faces, from `benchmarks/crop_geometry.py`. Across, the face is centred.
EYE_HEIGHT = 0.38  # of the line between the centres of the eyes
EYE_DISTANCE = 0.37  # between those centres
MOUTH_HEIGHT = 0.76  # of the line between the corners of the mouth
BOX_HEIGHT = 0.52  # of the centre of YuNet's box
BOX_SIZE = 0.93  # the square root of that box's area


def square_of_face(points: np.ndarray) -> Square:
    """Where FER2013 would crop a face, given YuNet's `points` [7, 2].

    They are the box's centre and its size, then the eyes, the nose and the mouth's corners, each pair left to right.
    The side comes from the box, since the eyes draw together when the head turns.
    """
    centre, size, left_eye, right_eye, _, left_corner, right_corner = points.astype(float)
    eyes, mouth = (left_eye + right_eye) / 2, (left_corner + right_corner) / 2
    across, down = right_eye - left_eye + right_corner - left_corner, mouth - eyes
    tilt = (math.atan2(across[1], across[0]) + math.atan2(-down[0], down[1])) / 2
    x, y = (2 * centre + eyes + mouth) / 4
    height = (2 * BOX_HEIGHT + EYE_HEIGHT + MOUTH_HEIGHT) / 4
    side = math.sqrt(size.prod()) / BOX_SIZE
    return Square(*Square(float(x), float(y), side, tilt).offset(0, 0.5 - height), side, tilt)


def crop_face(rgb: np.ndarray, square: Square, shape: FaceShape = GREY_48) -> np.ndarray:
    """uint8 [h, w, 3] -> uint8 `shape.array`."""
    return _in_channels(cut(rgb, square, shape.size), shape)


def resize_crop(pixels: np.ndarray, shape: FaceShape = GREY_48) -> np.ndarray:
    """An image that is already a tight crop, uint8 [h, w] or [h, w, 3], as uint8 `shape.array`."""
    method = cv2.INTER_AREA if min(pixels.shape[:2]) >= shape.size else cv2.INTER_CUBIC
    return _in_channels(cv2.resize(pixels, (shape.size, shape.size), interpolation=method), shape)


def _in_channels(face: np.ndarray, shape: FaceShape) -> np.ndarray:
    if face.shape == shape.array:
        return face
    return cv2.cvtColor(face, cv2.COLOR_RGB2GRAY if shape.channels == 1 else cv2.COLOR_GRAY2RGB)


def main_faces(rgb: np.ndarray, detector: Detector) -> list[Square]:
    """The faces that a photo may be of, the largest first.

    What only the thorough search finds is small or cut by the edge, so it counts only where there is nothing else.
    """
    detections = detector.detect(rgb, thorough=False) or detector.detect(rgb)
    return sorted((detection.square for detection in detections), key=lambda square: -square.side)
