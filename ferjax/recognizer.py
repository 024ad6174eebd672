"""Faces and their expressions in photos, video and a camera."""

from pathlib import Path

from ferjax.inference.pipeline import SMOOTHING, Pipeline
from ferjax.inference.results import Face, Result
from ferjax.loading import load_classifier
from ferjax.manifest import DEFAULT_MODEL

__all__ = ["SMOOTHING", "Face", "Recognizer", "Result"]


class Recognizer(Pipeline):
    """Finds faces and classifies their expressions.

        recognizer = ferjax.Recognizer()
        for face in recognizer("photo.jpg"):
            print(face.box, face.label, face.confidence)

    Args:
        model: a shipped name, a run directory or an exported ONNX file. Only a run directory needs JAX.
        min_face: the side, in pixels, of the smallest face to report; the search is made fine enough to find it.
        smoothing: in video, the time constant in seconds of each person's moving average; 0 turns it off.
        code: the Python file that defines the network, if that is your own. It is run.
    """

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        *,
        min_face: int = 0,
        smoothing: float = SMOOTHING,
        code: str | Path | None = None,
    ) -> None:
        loaded = load_classifier(model, code)
        super().__init__(loaded.labels, loaded.classify, shape=loaded.shape, min_face=min_face, smoothing=smoothing)
