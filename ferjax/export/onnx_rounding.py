"""Float16 and int8 forms of an ONNX model."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ferjax.export.precision import Role, Step, roundable
from ferjax.faces.runtime import onnxruntime  # noqa: F401  (first, to turn its telemetry off)

_LAYERS = ("Conv", "Gemm", "MatMul")
_BETWEEN = ("Relu", "MaxPool", "AveragePool", "Add", "Concat", "Reshape", "Pad")


def store_weights(model: onnx.ModelProto, precision: str) -> None:
    """As float16 or int8, each with its way back to float32, which a runtime takes once, on loading: the same speed."""
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for name, layer in {node.input[1]: node for node in _roundable(model) if node.op_type in _LAYERS}.items():
        weights, stored = numpy_helper.to_array(tensors[name]), f"{name}_{precision}"
        if precision == "int8":
            scale = _int8_scale(weights, layer)
            weights, widened = np.rint(weights / scale), f"{name}_widened"
            model.graph.initializer.append(numpy_helper.from_array(scale, f"{name}_scale"))
            model.graph.node.insert(0, helper.make_node("Mul", [widened, f"{name}_scale"], [name]))
        else:
            widened = name
        tensors[name].CopyFrom(numpy_helper.from_array(weights.astype(precision), stored))
        model.graph.node.insert(0, helper.make_node("Cast", [stored], [widened], to=onnx.TensorProto.FLOAT))


def _int8_scale(weights: np.ndarray, layer: onnx.NodeProto) -> np.ndarray:
    """One for each output channel."""
    outputs_first = layer.op_type == "Conv" or any(each.name == "transB" and each.i for each in layer.attribute)
    inputs = tuple(range(1, weights.ndim)) if outputs_first else -2
    return np.maximum(np.abs(weights).max(inputs, keepdims=True) / 127, np.finfo(np.float32).tiny)


def quantize(model: onnx.ModelProto, calibration: Iterator[dict[str, np.ndarray]], scratch: Path) -> onnx.ModelProto:
    """Int8 weights and activations, so that the layers compute in integers.

    The first and last layers are left out: they are small, and rounding the pixels or the logits costs accuracy.
    """
    from onnxruntime import quantization

    layers = [node.name for node in model.graph.node if _role(node, model) is Role.LAYER]
    nodes = _roundable(model, left_out=(*layers[:1], *layers[-1:]))
    if not nodes:
        return model

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(calibration, None)

    onnx.save(model, scratch)
    quantization.quantize_static(
        scratch,
        scratch,
        Reader(),
        op_types_to_quantize=[*_LAYERS, *_BETWEEN],
        nodes_to_quantize=[node.name for node in nodes],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,  # with all 8 bits, sums saturate on x86 processors that lack VNNI
    )
    return onnx.load(scratch)


def _role(node: onnx.NodeProto, model: onnx.ModelProto) -> Role:
    if node.op_type in _LAYERS and any(tensor.name == node.input[1] for tensor in model.graph.initializer):
        return Role.LAYER
    if node.op_type in ("ArgMin", "ArgMax"):
        return Role.CHOICE
    return Role.BETWEEN if node.op_type in _BETWEEN else Role.OTHER


def _roundable(model: onnx.ModelProto, left_out: tuple[str, ...] = ()) -> list[onnx.NodeProto]:
    makers = {output: node.name for node in model.graph.node for output in node.output}
    steps = [
        Step(
            node.name,
            Role.OTHER if node.name in left_out else _role(node, model),
            tuple(makers[name] for name in node.input if name in makers),
        )
        for node in model.graph.node
    ]
    chosen = roundable(steps)
    return [node for node in model.graph.node if node.name in chosen]
