"""TFLite (LiteRT), with built-in operators only."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from ferjax.export.precision import Role, Step, roundable
from ferjax.export.source import INPUT, OUTPUT, Classify, Source, in_batches

_ROLES = {
    schema.BuiltinOperator.CONV_2D: Role.LAYER,
    schema.BuiltinOperator.DEPTHWISE_CONV_2D: Role.LAYER,
    schema.BuiltinOperator.FULLY_CONNECTED: Role.LAYER,
    schema.BuiltinOperator.ARG_MIN: Role.CHOICE,
    schema.BuiltinOperator.ARG_MAX: Role.CHOICE,
}


def write(source: Source, path: Path) -> None:
    content = _converted(source.saved_model, "float32")
    if source.precision != "float32":
        content = _with_exact_constants(_converted(source.saved_model, source.precision), content)
    path.write_bytes(content)
    # A TFLite file carries its "associated files" as a zip archive after the model.
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.json"), json.dumps(source.manifest.labels))


def load(path: Path) -> Classify:
    run = tf.lite.Interpreter(model_content=path.read_bytes()).get_signature_runner()
    return in_batches(lambda pixels: np.array(run(**{INPUT: pixels})[OUTPUT]))


def _converted(saved_model: Path, precision: str) -> bytes:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model))
    if precision != "float32":
        # Alone, this makes int8 weights, and layers that round their inputs as they run and so need no calibration.
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    return converter.convert()


def _with_exact_constants(rounded_content: bytes, exact_content: bytes) -> bytes:
    """The converter rounds every constant that it can. Put back those of the operators that must stay exact."""
    rounded, exact = map(flatbuffer_utils.read_model_from_bytearray, (rounded_content, exact_content))
    (graph,), (exact_graph,) = rounded.subgraphs, exact.subgraphs
    may_round = roundable(_steps(exact))
    computing = [each for each in graph.operators if _code(rounded, each) != schema.BuiltinOperator.DEQUANTIZE]
    restored = set()
    for operator, exact_operator in zip(computing, exact_graph.operators, strict=True):
        if exact_operator.outputs[0] in may_round:
            continue
        for position, exact_position in zip(operator.inputs, exact_operator.inputs, strict=True):
            tensor, original = graph.tensors[position], exact_graph.tensors[exact_position]
            buffer = exact.buffers[original.buffer]
            is_constant = original.type == schema.TensorType.FLOAT32 and buffer.data is not None
            if position >= 0 and is_constant and position not in restored:
                tensor.type, tensor.quantization, tensor.buffer = original.type, None, len(rounded.buffers)
                rounded.buffers.append(buffer)
                restored.add(position)
    graph.operators = [operator for operator in graph.operators if operator.outputs[0] not in restored]
    _empty_unused_buffers(rounded)
    return flatbuffer_utils.convert_object_to_bytearray(rounded)


def _empty_unused_buffers(model: Any) -> None:
    (graph,) = model.subgraphs
    read = {position for operator in graph.operators for position in operator.inputs}
    used = {graph.tensors[position].buffer for position in read} | {entry.buffer for entry in model.metadata or ()}
    for position, buffer in enumerate(model.buffers):
        if position not in used:
            buffer.data = None


def _code(model: Any, operator: Any) -> int:
    return model.operatorCodes[operator.opcodeIndex].builtinCode


def _steps(model: Any) -> list[Step]:
    (graph,) = model.subgraphs
    return [Step(op.outputs[0], _ROLES.get(_code(model, op), Role.OTHER), tuple(op.inputs)) for op in graph.operators]
