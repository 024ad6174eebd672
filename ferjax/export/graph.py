"""A model as a graph of array operations: what lies between its jaxpr and TensorFlow."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# Models are traced at this batch size. It is a prime larger than any layer, so a dimension that it divides is one
# that grows with the batch.
BATCH = 100_003

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One array. `operation` is a JAX primitive's name, or one of the few that tracing and folding add."""

    operation: str
    inputs: tuple["Node", ...]
    shape: Shape
    dtype: np.dtype
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def value(self) -> np.ndarray | None:
        """The array itself, if it depends on neither the pixels nor the batch size."""
        if self.operation == "constant":
            return self.params["value"]
        if self.operation == "broadcast" and not any(map(is_batched, self.shape)):
            narrow = self.inputs[0].value
            return None if narrow is None else np.broadcast_to(narrow, self.shape)
        return None


def is_batched(size: int) -> bool:
    return size > 0 and size % BATCH == 0


def is_layer(node: Node) -> bool:
    """A convolution or a matrix product with weights, before or after folding."""
    if node.operation in ("conv_general_dilated", "dot_general"):
        return node.inputs[1].value is not None
    return node.operation in ("conv", "dense")


def constant(value: Any, dtype: Any = None) -> Node:
    array = np.asarray(value, dtype)
    return Node("constant", (), array.shape, array.dtype, {"value": array})


def reshape(node: Node, shape: Shape) -> Node:
    if node.operation == "reshape":
        node = node.inputs[0]
    if node.shape == shape:
        return node
    if node.value is not None:
        return constant(node.value.reshape(shape))
    assert math.prod(shape) == math.prod(node.shape)
    return Node("reshape", (node,), shape, node.dtype)


def broadcast(node: Node, shape: Shape) -> Node:
    """`node`, of the same rank, repeated along its axes of size 1."""
    return node if node.shape == shape else Node("broadcast", (node,), shape, node.dtype)


def narrow(node: Node) -> Node:
    """`node` before it was broadcast, which serves wherever an operation broadcasts by itself."""
    return node.inputs[0] if node.operation == "broadcast" else node


def ordered(output: Node) -> list[Node]:
    """The nodes that `output` depends on, each after its inputs."""
    done: dict[Node, None] = {}
    stack = [output]
    while stack:
        waiting = [node for node in stack[-1].inputs if node not in done]
        if waiting:
            stack.append(waiting[0])
        else:
            done[stack.pop()] = None
    return list(done)
