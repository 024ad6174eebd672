"""Remove from an ONNX graph what is left of TensorFlow's channels-last layout and its ways of padding."""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ferjax.export.replay import POOL_PADDING

_CHANNELS_LAST = [0, 2, 3, 1]


def tidied(model: onnx.ModelProto) -> onnx.ModelProto:
    model = onnx.shape_inference.infer_shapes(model)
    graph = _Graph(model.graph)
    for operator, rule in (
        ("Transpose", _flatten_channels_first),
        ("Transpose", _transpose_as_reshape),
        ("Pad", _pad_in_pool),
    ):
        for node in [node for node in model.graph.node if node.op_type == operator]:
            rule(graph, node)
    return model


class _Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.proto = graph
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self.sizes = {  # of each axis after the batch
            value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim][1:] for value in graph.value_info
        }

    def readers(self, name: str) -> list[onnx.NodeProto]:
        return [node for node in self.proto.node if name in node.input]

    def only_reader(self, node: onnx.NodeProto, operator: str) -> onnx.NodeProto | None:
        readers = self.readers(node.output[0])
        return readers[0] if len(readers) == 1 and readers[0].op_type == operator else None

    def bypass(self, node: onnx.NodeProto) -> None:
        for reader in self.readers(node.output[0]):
            reader.input[:] = [node.input[0] if name == node.output[0] else name for name in reader.input]
        self.proto.node.remove(node)

    def make_reshape(self, node: onnx.NodeProto, source: str) -> None:
        """Turn `node` into a reshape of `source`, to the shape that it has now."""
        shape = numpy_helper.from_array(np.array([-1, *self.sizes[node.output[0]]], np.int64), f"{node.name}_shape")
        self.proto.initializer.append(shape)
        node.CopyFrom(helper.make_node("Reshape", [source, shape.name], list(node.output), node.name))


def _attribute(node: onnx.NodeProto, name: str, default: object = None) -> object:
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)


def _flatten_channels_first(graph: _Graph, transpose: onnx.NodeProto) -> None:
    """Maps need not be put channels last only to be flattened, if what reads them can take them as they are."""
    flatten = graph.only_reader(transpose, "Reshape")
    if flatten is None or _attribute(transpose, "perm") != _CHANNELS_LAST:
        return
    maps, flat = graph.sizes[transpose.output[0]], graph.sizes[flatten.output[0]]
    readers, back = graph.readers(flatten.output[0]), graph.only_reader(flatten, "Transpose")
    if flat == [math.prod(maps)] and all(_is_dense(graph, node) for node in readers):
        for weights in (graph.constants[node.input[1]] for node in readers):
            rows = numpy_helper.to_array(weights).reshape(*maps, -1).transpose(2, 0, 1, 3)
            weights.CopyFrom(numpy_helper.from_array(rows.reshape(weights.dims), weights.name))
        graph.bypass(transpose)
    elif back and flat == [maps[0] * maps[1], maps[2]] and _attribute(back, "perm") == [0, 2, 1]:
        graph.make_reshape(back, transpose.input[0])
        graph.proto.node.remove(flatten)
        graph.proto.node.remove(transpose)


def _is_dense(graph: _Graph, node: onnx.NodeProto) -> bool:
    """With weights of its own, that have a row for each input."""
    if node.op_type not in ("Gemm", "MatMul") or _attribute(node, "transA") or _attribute(node, "transB"):
        return False
    return node.input[1] in graph.constants and len(graph.readers(node.input[1])) == 1


def _transpose_as_reshape(graph: _Graph, transpose: onnx.NodeProto) -> None:
    """A transpose that moves only axes of size 1 moves no data."""
    order, sizes = transpose.attribute[0].ints, graph.sizes.get(transpose.output[0], [0])
    moved = [axis for axis, size in zip(order[1:], sizes, strict=False) if size > 1]
    if order[0] == 0 and all(sizes) and moved == sorted(moved):
        before = next((node for node in graph.proto.node if transpose.input[0] in node.output), None)
        if before and before.op_type == "Reshape" and graph.only_reader(before, "Transpose"):
            graph.bypass(before)
        graph.make_reshape(transpose, transpose.input[0])


def _pad_in_pool(graph: _Graph, pad: onnx.NodeProto) -> None:
    pool = graph.only_reader(pad, "MaxPool")
    if pool is None or len(pad.input) != 3 or not all(name in graph.constants for name in pad.input[1:]):
        return
    amounts, fill = (numpy_helper.to_array(graph.constants[name]) for name in pad.input[1:])
    if fill == POOL_PADDING and _attribute(pool, "pads") is None:
        pool.attribute.append(helper.make_attribute("pads", amounts.reshape(2, 4)[:, 2:].ravel().tolist()))
        graph.bypass(pad)
