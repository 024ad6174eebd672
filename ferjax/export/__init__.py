"""A trained model through TensorFlow to Core ML, ONNX and TFLite."""
