"""A trained model through TensorFlow to Core ML, ONNX and TFLite."""

from ferjax.export.exporting import FORMATS, PRECISIONS, Exported, export

__all__ = ["FORMATS", "PRECISIONS", "Exported", "export"]
