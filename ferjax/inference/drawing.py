"""Boxes and labels on a copy of the picture."""

from collections.abc import Iterable

import cv2
import numpy as np

from ferjax.inference.results import Face
from ferjax.labels import EXPRESSIONS

# Paul Tol's "light" scheme, which stays distinct for colour-blind readers and carries black text.
_PALETTE = ("#EE8866", "#AAAA00", "#FFAABB", "#EEDD88", "#77AADD", "#44BB99", "#DDDDDD", "#99DDFF", "#BBCC33")
_FONT = cv2.FONT_HERSHEY_DUPLEX


def colour(label: str, labels: Iterable[str]) -> str:
    """As `#RRGGBB`. An expression has the same colour whichever model's `labels` it is among."""
    order = list(labels)
    order = list(EXPRESSIONS) if set(order) <= set(EXPRESSIONS) else order
    return _PALETTE[order.index(label) % len(_PALETTE)]


def draw(rgb: np.ndarray, faces: Iterable[Face]) -> np.ndarray:
    """uint8 [h, w, 3] -> the same shape."""
    canvas = rgb.copy()
    for face in faces:
        x, y, width, height = face.box
        paint = tuple(bytes.fromhex(colour(face.label, face.probabilities)[1:]))
        text = f"{face.label} {face.confidence:.0%}"
        text = text if face.track is None else f"{face.track}: {text}"
        size = min(max(width / 220, 0.35), max(rgb.shape) / 900 + 0.2)
        stroke = max(1, round(size))
        (text_width, text_height), descent = cv2.getTextSize(text, _FONT, size, stroke)
        tag_width, tag_height = text_width + 2 * descent, text_height + 2 * descent
        left, top = max(0, min(x - stroke, rgb.shape[1] - tag_width)), max(0, y - tag_height)
        # By corners: for its other form OpenCV first fails at this one, and crashes if Ctrl-C comes meanwhile.
        cv2.rectangle(canvas, (x, y), (x + width - 1, y + height - 1), paint, 2 * stroke)
        cv2.rectangle(canvas, (left, top), (left + tag_width - 1, top + tag_height - 1), paint, cv2.FILLED)
        baseline = left + descent, top + text_height + descent * 2 // 3
        cv2.putText(canvas, text, baseline, _FONT, size, (0, 0, 0), stroke, cv2.LINE_AA)
    return canvas
