"""Put back together what JAX took apart, and fold BatchNorm into the weights before it.

The converters recognise a layer only if it is one TensorFlow operation. Each rule takes a node whose inputs are
already rewritten, and returns its replacement or None.
"""

import dataclasses
import math
from collections import Counter

import numpy as np

from ferjax.export.graph import Node, is_layer, ordered, reshape

_NHWC_HWIO_NHWC = ((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2))
_NWC_WIO_NWC = ((0, 2, 1), (2, 1, 0), (0, 2, 1))


def fold(output: Node) -> Node:
    nodes = ordered(output)
    uses = Counter(source for node in nodes for source in node.inputs)
    rewritten: dict[Node, Node] = {}
    shared: set[Node] = set()  # read more than once, so that nothing can be folded into them
    preprocessing: set[Node] = set()  # before the first layer. It is not made a layer, since layers are rounded
    for old in nodes:
        node = dataclasses.replace(old, inputs=tuple(rewritten[source] for source in old.inputs))
        if node.operation == "reshape":
            node = reshape(node.inputs[0], node.shape)
        node = _layer(node) or _sequence_conv(node) or _mean(node) or _softmax(node) or _gelu(node) or node
        if preprocessing.issuperset(old.inputs) and not is_layer(old):
            preprocessing.add(old)
        else:
            node = _channel_affine(node, shared) or node
        node = _variance(node) or _relu(node, shared) or node
        rewritten[old] = node
        if uses[old] > 1:
            shared.add(node)
    return rewritten[output]


def _layer(node: Node) -> Node | None:
    """A convolution or a product with known weights becomes `conv` or `dense`, with output channels last."""
    if node.operation not in ("conv_general_dilated", "dot_general") or (weights := node.inputs[1].value) is None:
        return None
    layout, source = node.params["dimension_numbers"], node.inputs[0]
    if node.operation == "conv_general_dilated":
        plain = node.params["batch_group_count"] == 1 and set(node.params["lhs_dilation"]) == {1}
        operation = "conv" if plain and tuple(layout) == _NHWC_HWIO_NHWC else None
    else:
        plain = weights.ndim == 2 and weights.dtype == np.float32
        operation = "dense" if plain and layout == (((len(source.shape) - 1,), (0,)), ((), ())) else None
    if operation is None:
        return None
    repeated = source.operation == "concatenate" and len(set(source.inputs)) == 1
    if repeated and source.inputs[0].shape[-1] * len(source.inputs) == weights.shape[-2]:  # as grey is, for colour
        weights, source = np.sum(np.split(weights, len(source.inputs), axis=-2), axis=0), source.inputs[0]
    params = node.params | {"weights": weights, "bias": np.zeros(weights.shape[-1])}
    return Node(operation, (source,), node.shape, node.dtype, params)


def _sequence_conv(node: Node) -> Node | None:
    """A convolution along one axis becomes one of an image that is one row high."""
    if node.operation != "conv_general_dilated" or tuple(node.params["dimension_numbers"]) != _NWC_WIO_NWC:
        return None
    params = {name: (1, *node.params[name]) for name in ("window_strides", "lhs_dilation", "rhs_dilation")}
    params |= {"padding": ((0, 0), *node.params["padding"]), "dimension_numbers": _NHWC_HWIO_NHWC}
    source, kernel = node.inputs
    inputs = reshape(source, (source.shape[0], 1, *source.shape[1:])), reshape(kernel, (1, *kernel.shape))
    row = _layer(Node(node.operation, inputs, (node.shape[0], 1, *node.shape[1:]), node.dtype, node.params | params))
    return row and reshape(row, node.shape)


def _with_constant(node: Node) -> tuple[Node, np.ndarray] | None:
    """(x, c) if `node` is `x OP c`, or `c OP x` where the order makes no difference."""
    if len(node.inputs) != 2 or node.dtype != np.float32:
        return None
    left, right = node.inputs
    if left.value is not None and node.operation in ("add", "mul", "max"):
        left, right = right, left
    return (left, right.value) if right.value is not None and left.shape == node.shape else None


def _channel_affine(node: Node, shared: set[Node]) -> Node | None:
    """`scale * x + shift` per channel goes into the layer that made x, or else joins its like in one `affine`."""
    if node.operation not in ("add", "sub", "mul", "div") or not (found := _with_constant(node)):
        return None
    source, operand = found
    if math.prod(operand.shape[:-1]) != 1:
        return None
    operand = operand.reshape(-1).astype(np.float64)
    scale = {"mul": operand, "div": 1 / np.where(operand == 0, np.nan, operand)}.get(node.operation, np.ones(1))
    shift = {"add": operand, "sub": -operand}.get(node.operation, np.zeros(1))
    if not (np.isfinite(scale).all() and np.isfinite(shift).all()):
        return None
    if source.operation in ("conv", "dense", "affine") and source not in shared:
        return _scaled(source, scale, shift)
    if _is_pooled_conv(source, shared):
        # The maximum commutes with a shift and with a positive scale. Only the sign of a negative one stays behind.
        sign = np.where(scale < 0, -1.0, 1.0)
        source = dataclasses.replace(source, inputs=(_scaled(source.inputs[0], sign * scale, sign * shift),))
        if (sign > 0).all():
            return source
        scale, shift = sign, np.zeros(1)
    elif operand.size == 1:
        return None
    return Node("affine", (source,), node.shape, node.dtype, {"weights": scale, "bias": shift})


def _scaled(layer: Node, scale: np.ndarray, shift: np.ndarray) -> Node:
    changes = {"weights": layer.params["weights"] * scale, "bias": layer.params["bias"] * scale + shift}
    return dataclasses.replace(layer, params=layer.params | changes)


def _is_pooled_conv(node: Node, shared: set[Node]) -> bool:
    return (
        node.operation == "reduce_window_max"
        and node.inputs[0].operation == "conv"
        and shared.isdisjoint((node, node.inputs[0]))
    )


def _mean(node: Node) -> Node | None:
    """A sum divided by its count becomes a mean. In float16 the sum alone would overflow."""
    if node.operation != "div" or not (found := _with_constant(node)):
        return None
    total, divisor = _before_reshape(found[0]), found[1]
    if total.operation == "reduce_sum":
        operation, count = "mean", math.prod(total.inputs[0].shape) // math.prod(total.shape)
    elif total.operation == "reduce_window_sum":
        operation, count = "average_pool", math.prod(total.params["window_dimensions"])
    else:
        return None
    return reshape(dataclasses.replace(total, operation=operation), node.shape) if (divisor == count).all() else None


def _relu(node: Node, shared: set[Node]) -> Node | None:
    """max(x, 0). It moves ahead of a max pool, since runtimes do it for nothing as part of a convolution."""
    if node.operation != "max" or not (found := _with_constant(node)) or found[1].any():
        return None
    source = found[0]
    if _is_pooled_conv(source, shared):
        return dataclasses.replace(source, inputs=(Node("relu", source.inputs, source.inputs[0].shape, node.dtype),))
    return Node("relu", (source,), node.shape, node.dtype)


def _softmax(node: Node) -> Node | None:
    """exp(x - c) / sum(exp(x - c)) over the last axis, where c is the same along it."""
    if node.operation != "div":
        return None
    powers, total = node.inputs
    if powers.operation != "exp" or total.operation != "reduce_sum" or total.inputs[0] is not powers:
        return None
    if tuple(total.params["axes"]) != (len(node.shape) - 1,):
        return None
    logits = powers.inputs[0]
    if logits.operation == "sub" and logits.inputs[1].shape[-1:] == (1,):
        logits = logits.inputs[0]
    return Node("softmax", (logits,), node.shape, node.dtype)


def _gelu(node: Node) -> Node | None:
    """x / 2 * erfc(-x / sqrt(2)), as JAX writes exact GELU."""
    if node.operation != "mul" or node.inputs[1].operation != "erfc":
        return None
    x, negative = _before_scale(node.inputs[0], 0.5), _before_scale(node.inputs[1].inputs[0], math.sqrt(0.5))
    if x is None or negative is None or negative.operation != "neg" or negative.inputs[0] is not x:
        return None
    return Node("gelu", (x,), node.shape, node.dtype)


def _variance(node: Node) -> Node | None:
    """mean(x^2) - mean(x)^2, as Flax's norms have it, becomes mean((x - mean(x))^2), which survives a rounded mean."""
    if node.operation != "sub" or node.inputs[1].operation != "square":
        return None
    of_squares, mean = _before_reshape(node.inputs[0]), _before_reshape(node.inputs[1].inputs[0])
    if (of_squares.operation, mean.operation) != ("mean", "mean") or of_squares.shape != mean.shape:
        return None
    squares, x = of_squares.inputs[0], mean.inputs[0]
    if squares.operation != "square" or squares.inputs[0] is not x or node.inputs[0].shape != node.inputs[1].shape:
        return None
    squares = dataclasses.replace(squares, inputs=(Node("sub", (x, mean), x.shape, x.dtype),))
    return reshape(dataclasses.replace(of_squares, inputs=(squares,)), node.shape)


def _before_scale(node: Node, scale: float) -> Node | None:
    found = _with_constant(node) if node.operation == "mul" else None
    return found[0] if found and (found[1] == np.float32(scale)).all() else None


def _before_reshape(node: Node) -> Node:
    return node.inputs[0] if node.operation == "reshape" else node
