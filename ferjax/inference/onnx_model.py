"""An exported model, run by ONNX Runtime."""

import json
import os
from pathlib import Path

import numpy as np

from ferjax.errors import FerjaxError
from ferjax.manifest import FACE_SIZE

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import onnxruntime

onnxruntime.disable_telemetry_events()

_BATCH = 32


def open_session(model: bytes, threads: int = 0) -> onnxruntime.InferenceSession:
    """From bytes, so that a model cannot name other files to be read. Zero threads means one for each core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # its errors arrive as exceptions too
    # Idle threads would otherwise spin, on the cores that decoding and detection need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxModel:
    """Takes float32 pixels in 0-255, [batch, 48, 48, 1], and names its classes under the metadata key `labels`."""

    def __init__(self, path: Path) -> None:
        content = Path(path).read_bytes()
        try:
            self._session = open_session(content)
        except Exception as error:  # its exceptions share no narrower base
            raise FerjaxError(f"{path}: not an ONNX model that can be loaded ({str(error).splitlines()[0]})") from error
        self.labels = _labels(self._session, path)
        self._input = _input_name(self._session, path)
        if self._session.get_outputs()[0].shape[1:] != [len(self.labels)]:
            raise FerjaxError(f"{path}: its output is not one probability for each of its {len(self.labels)} labels.")

    def classify(self, crops: np.ndarray) -> np.ndarray:
        """uint8 [n, 48, 48] -> float32 [n, len(labels)]."""
        probabilities = np.empty((len(crops), len(self.labels)), np.float32)
        for start in range(0, len(crops), _BATCH):
            pixels = crops[start : start + _BATCH, :, :, None].astype(np.float32)
            probabilities[start : start + _BATCH] = self._session.run(None, {self._input: pixels})[0]
        return probabilities


def _labels(session: onnxruntime.InferenceSession, path: Path) -> tuple[str, ...]:
    try:
        labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    except (KeyError, ValueError):
        labels = None
    if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        raise FerjaxError(f"{path}: its metadata has no JSON list of `labels`. Use a file written by `ferjax export`.")
    return tuple(labels)


def _input_name(session: onnxruntime.InferenceSession, path: Path) -> str:
    match session.get_inputs():
        case [only] if only.type == "tensor(float)" and only.shape[1:] == [FACE_SIZE, FACE_SIZE, 1]:
            if not isinstance(only.shape[0], int):
                return only.name
    raise FerjaxError(f"{path}: its input is not float32 [batch, {FACE_SIZE}, {FACE_SIZE}, 1] with a free batch size.")
