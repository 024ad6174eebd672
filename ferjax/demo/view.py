"""A picture and its faces' probabilities as HTML. The picture travels inside it, so no frame is written to disk."""

import base64
import dataclasses
from collections.abc import Sequence
from html import escape

import cv2
import numpy as np

from ferjax.faces.geometry import rescale
from ferjax.inference.drawing import colour, draw
from ferjax.inference.results import Face

_LONGEST_SIDE = 1280

STYLE = """
.faces-picture { display: block; margin: 0 auto !important; max-width: 100%; max-height: 24rem; border-radius: 6px; }
.faces { display: flex; flex-wrap: wrap; justify-content: center; gap: 1rem 2rem; margin-top: 1rem; }
.face { flex: 0 1 16rem; display: grid; grid-template-columns: auto 1fr 2.6em; gap: 2px 8px; align-items: center; }
.face b { grid-column: 1 / -1; }
.face .bar { height: 0.9em; border-radius: 3px; box-shadow: inset 0 0 0 1px #0002; }
.face .percent { text-align: right; font-variant-numeric: tabular-nums; }
"""


def render(rgb: np.ndarray, faces: Sequence[Face]) -> str:
    numbered = [dataclasses.replace(face, track=face.track or place) for place, face in enumerate(faces, 1)]
    picture = rescale(draw(rgb, numbered), min(1, _LONGEST_SIDE / max(rgb.shape)))
    jpeg = base64.b64encode(cv2.imencode(".jpg", picture[:, :, ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].data).decode()
    return (
        f'<img class="faces-picture" alt="Faces, each in a box" decoding="sync" src="data:image/jpeg;base64,{jpeg}">'
        f'<div class="faces">{"".join(map(_bars, numbered)) or "No face found."}</div>'
    )


def message(text: str) -> str:
    return f'<div class="faces">{escape(text)}</div>'


def _bars(face: Face) -> str:
    rows = (
        f"<span>{escape(label)}</span>"
        f'<div class="bar" style="width: {share:.1%}; background: {colour(label, face.probabilities)}"></div>'
        f'<span class="percent">{share:.0%}</span>'
        for label, share in face.probabilities.items()
    )
    return f'<div class="face"><b>{face.track}: {escape(face.label)}</b>{"".join(rows)}</div>'
