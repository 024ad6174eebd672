"""The shipped models: for each, its weights in float16 and the ONNX export of those weights."""
