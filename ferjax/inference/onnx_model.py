"""An exported model, run by ONNX Runtime."""

import json
from pathlib import Path

import numpy as np

from ferjax.errors import FerjaxError
from ferjax.faces.runtime import onnxruntime, open_session
from ferjax.inference.parallel import map_ahead
from ferjax.manifest import FaceShape

_BATCH = 32


class OnnxModel:
    """Takes float32 pixels in 0-255, [batch, size, size, channels], and names its classes in the metadata `labels`."""

    def __init__(self, path: Path) -> None:
        content = Path(path).read_bytes()
        try:
            self._session = open_session(content)
        except Exception as error:  # its exceptions share no narrower base
            raise FerjaxError(f"{path}: not an ONNX model that can be loaded ({str(error).splitlines()[0]})") from error
        self.labels = _labels(self._session, path)
        self._input, self.shape = _input(self._session, path)
        if self._session.get_outputs()[0].shape[1:] != [len(self.labels)]:
            raise FerjaxError(f"{path}: its output is not one probability for each of its {len(self.labels)} labels.")

    def classify(self, crops: np.ndarray) -> np.ndarray:
        """uint8 [n, *shape.array] -> float32 [n, len(labels)]."""
        crops = self.shape.checked(np.asarray(crops))
        if len(crops) == 0:
            return np.zeros((0, len(self.labels)), np.float32)
        if len(crops) <= _BATCH:
            return self._session.run(None, {self._input: crops.astype(np.float32)})[0]
        batches = (crops[start : start + _BATCH] for start in range(0, len(crops), _BATCH))
        return np.concatenate(list(map_ahead(self.classify, batches)))


def _labels(session: onnxruntime.InferenceSession, path: Path) -> tuple[str, ...]:
    try:
        labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    except (KeyError, ValueError):
        labels = None
    if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        raise FerjaxError(f"{path}: its metadata has no JSON list of `labels`. Use a file written by `ferjax export`.")
    return tuple(labels)


def _input(session: onnxruntime.InferenceSession, path: Path) -> tuple[str, FaceShape]:
    match [(each.name, each.type, each.shape) for each in session.get_inputs()]:
        case [(name, "tensor(float)", [str() | None, int(size), width, 1 | 3 as channels])] if width == size:
            return name, FaceShape(size, channels)
    raise FerjaxError(f"{path}: its input is not float32 [batch, size, size, 1 or 3] with a free batch size.")
