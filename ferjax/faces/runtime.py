"""ONNX Runtime, with its telemetry off."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import onnxruntime

onnxruntime.disable_telemetry_events()


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    """From bytes, so that a model cannot name other files to be read."""
    options = onnxruntime.SessionOptions()
    # Layers this small gain little from being split. Whole batches, photos and decoding run side by side instead.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # its errors arrive as exceptions too
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
