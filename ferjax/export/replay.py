"""A graph replayed as plain TensorFlow operations, which all three converters know.

jax2tf would wrap the whole model in one `XlaCallModule`, which neither coremltools nor tf2onnx can open.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ferjax.errors import FerjaxError
from ferjax.export.elementwise import FUNCTIONS, Tensor
from ferjax.export.graph import BATCH, Node, is_batched, ordered

POOL_PADDING = float(np.finfo(np.float16).min)  # below any value, in any precision
_KNOWN_AS = {"conv_general_dilated": " (a convolution that is transposed, or is not channels-last in 1D or 2D)"}


def replay(output: Node, pixels: Tensor) -> Tensor:
    tensors: dict[Node, Tensor] = {}
    for node in ordered(output):
        inputs = [tensors[source] for source in node.inputs]
        if node.operation == "pixels":
            tensors[node] = pixels
        elif node.operation == "broadcast":
            tensors[node] = _broadcast(node, inputs[0], pixels)
        elif node.operation in FUNCTIONS:
            tensors[node] = FUNCTIONS[node.operation](*inputs)
        else:
            tensors[node] = _RULES[node.operation](node, *inputs)
    return tensors[output]


def require_convertible(output: Node) -> None:
    known = {"pixels", "broadcast", *FUNCTIONS, *_RULES}
    nodes = ordered(output)
    if unknown := sorted({node.operation for node in nodes} - known):
        raise _unconvertible(", ".join(f"{name}{_KNOWN_AS.get(name, '')}" for name in unknown))
    if narrow := sorted({node.dtype.name for node in nodes} & {"bfloat16", "float16"}):
        raise _unconvertible(f"arithmetic in {narrow[0]}, where an export needs the layers' `dtype` to be float32")


def _unconvertible(operation: str) -> FerjaxError:
    return FerjaxError(f"The model uses an operation that cannot be converted: {operation}.")


def _constant(node: Node) -> Tensor:
    if any(map(is_batched, node.shape)):
        raise _unconvertible("a constant that depends on the batch size")
    return tf.constant(node.value)


def _reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    sizes = [-1 if is_batched(size) else size for size in shape]
    return x if x.shape.as_list() == [None if size < 0 else size for size in sizes] else tf.reshape(x, sizes)


def _broadcast(node: Node, x: Tensor, pixels: Tensor) -> Tensor:
    repeats = [size // old for size, old in zip(node.shape, node.inputs[0].shape, strict=True)]
    return tf.tile(x, [tf.shape(pixels)[0] * (count // BATCH) if is_batched(count) else count for count in repeats])


def _padded(x: Tensor, padding: Any, window: Any, strides: Any, fill: float, same: bool = True) -> tuple[Tensor, str]:
    """x [n, height, width, channels] and a padding mode: SAME where that means this padding, or else VALID."""
    padding = [tuple(pair) for pair in padding]
    if not np.any(padding):
        return x, "VALID"
    totals = [max((-(-n // s) - 1) * s + k - n, 0) for n, k, s in zip(x.shape[1:3], window, strides, strict=True)]
    if same and padding == [(total // 2, total - total // 2) for total in totals]:
        return x, "SAME"
    return tf.pad(x, [(0, 0), *padding, (0, 0)], constant_values=fill), "VALID"


def _biased(x: Tensor, node: Node) -> Tensor:
    bias = node.params["bias"].astype(np.float32)
    return tf.nn.bias_add(x, np.broadcast_to(bias, node.shape[-1:])) if bias.any() else x


def _conv(node: Node, x: Tensor) -> Tensor:
    weights, params = node.params["weights"].astype(np.float32), node.params
    strides, dilation, groups = params["window_strides"], params["rhs_dilation"], params["feature_group_count"]
    window = [(size - 1) * step + 1 for size, step in zip(weights.shape[:2], dilation, strict=True)]
    x, padding = _padded(x, params["padding"], window, strides, 0.0)
    options = {"strides": [1, *strides, 1], "padding": padding, "dilations": [1, *dilation, 1]}
    if groups > 1 and groups == x.shape[-1]:
        kernel = weights.reshape(*weights.shape[:2], groups, -1)
        return _biased(tf.raw_ops.DepthwiseConv2dNative(input=x, filter=kernel, **options), node)
    return _biased(tf.raw_ops.Conv2D(input=x, filter=weights, **options), node)


def _dense(node: Node, x: Tensor) -> Tensor:
    rows = _reshape(x, (math.prod(node.shape[:-1]), x.shape[-1]))
    return _reshape(_biased(tf.matmul(rows, node.params["weights"].astype(np.float32)), node), node.shape)


def _affine(node: Node, x: Tensor) -> Tensor:
    scale, shift = (node.params[name].astype(np.float32) for name in ("weights", "bias"))
    if len(node.shape) == 4:  # as a convolution, which runtimes fuse with a ReLU and run in their own layout
        kernel = np.broadcast_to(scale, node.shape[-1:]).reshape(1, 1, -1, 1)
        return _biased(tf.raw_ops.DepthwiseConv2dNative(input=x, filter=kernel, strides=[1] * 4, padding="VALID"), node)
    x = x if (scale == 1).all() else x * scale
    return x + shift if shift.any() else x


def _pool(node: Node, x: Tensor) -> Tensor:
    window, strides, padding = (node.params[name] for name in ("window_dimensions", "window_strides", "padding"))
    dilated = {*node.params["base_dilation"], *node.params["window_dilation"]} != {1}
    if len(window) != 4 or {*window[::3], *strides[::3]} != {1} or np.any(padding[::3]) or dilated:
        raise _unconvertible("reduce_window other than over height and width")
    if node.operation == "reduce_window_max":
        x, mode = _padded(x, padding[1:3], window[1:3], strides[1:3], POOL_PADDING)
        return tf.nn.max_pool2d(x, window, strides, mode)
    # SAME would leave the padding out of the average, where XLA counts it.
    x, mode = _padded(x, padding[1:3], window[1:3], strides[1:3], 0.0, same=False)
    average = tf.nn.avg_pool2d(x, window, strides, mode)
    return average if node.operation == "average_pool" else average * float(math.prod(window))


def _dot_general(node: Node, left: Tensor, right: Tensor) -> Tensor:
    """Each side is arranged as [batch, free, contracted], so that one matrix product does it."""
    contracted, batch = node.params["dimension_numbers"]
    sides = []
    for side, x in enumerate((left, right)):
        shape = node.inputs[side].shape
        free = [axis for axis in range(len(shape)) if axis not in (*batch[side], *contracted[side])]
        groups = [batch[side], *((free, contracted[side]) if side == 0 else (contracted[side], free))]
        order = [axis for group in groups for axis in group]
        x = tf.cast(x if order == sorted(order) else tf.transpose(x, order), tf.float32)
        sides.append(_reshape(x, [math.prod(shape[axis] for axis in group) for group in groups[not batch[side] :]]))
    return tf.cast(_reshape(tf.matmul(*sides), node.shape), node.dtype)


def _slice(node: Node, x: Tensor) -> Tensor:
    params = node.params
    bounds = zip(params["start_indices"], params["limit_indices"], params["strides"] or [1] * len(x.shape), strict=True)
    return x[tuple(slice(start, None if is_batched(limit) else limit, step) for start, limit, step in bounds)]


def _gather(node: Node, x: Tensor, _: Tensor) -> Tensor:
    """Only `x[:, positions]`, along any one axis."""
    numbers, positions, shape = node.params["dimension_numbers"], node.inputs[1].value, node.inputs[0].shape
    axis = numbers.start_index_map[0]
    others = tuple(each for each in range(len(shape)) if each != axis)
    if (
        positions is None
        or (positions.shape[1:], numbers.collapsed_slice_dims, numbers.offset_dims) != ((1,), (axis,), others)
        or any(node.shape[each] != shape[each] for each in others)
        or not 0 <= positions.min() <= positions.max() < shape[axis]
    ):
        raise _unconvertible("gather other than of fixed positions along one axis")
    return tf.gather(x, positions.ravel().astype(np.int32), axis=axis)


def _pad(node: Node, x: Tensor, fill: Tensor) -> Tensor:
    config = node.params["padding_config"]
    if any(low < 0 or high < 0 or interior for low, high, interior in config):
        raise _unconvertible("pad with negative or interior padding")
    return tf.pad(x, [(low, high) for low, high, _ in config], constant_values=fill)


def _select(node: Node, which: Tensor, *cases: Tensor) -> Tensor:
    if which.dtype != tf.bool:
        raise _unconvertible("select_n by an integer")
    return tf.where(which, cases[1], cases[0])


def _divide(node: Node, x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_floating:
        raise _unconvertible("div of integers")
    return x / y


def _integer_pow(node: Node, x: Tensor) -> Tensor:
    exponent = node.params["y"]
    return functools.reduce(tf.multiply, [x] * exponent) if exponent > 0 else tf.pow(x, float(exponent))


def _reduction(function: Callable[..., Tensor]) -> Callable[[Node, Tensor], Tensor]:
    return lambda node, x: function(x, axis=list(node.params["axes"]), keepdims=True)


def _position(function: Callable[..., Tensor]) -> Callable[[Node, Tensor], Tensor]:
    return lambda node, x: function(x, axis=node.params["axes"][0], output_type=tf.int32)


_RULES: dict[str, Callable[..., Tensor]] = {
    "constant": _constant,
    "conv": _conv,
    "dense": _dense,
    "affine": _affine,
    "dot_general": _dot_general,
    "reduce_window_max": _pool,
    "reduce_window_sum": _pool,
    "average_pool": _pool,
    "softmax": lambda node, x: tf.nn.softmax(x),
    "mean": _reduction(tf.reduce_mean),
    "reduce_sum": _reduction(tf.reduce_sum),
    "reduce_max": _reduction(tf.reduce_max),
    "reduce_min": _reduction(tf.reduce_min),
    "reduce_or": _reduction(tf.reduce_any),
    "reduce_and": _reduction(tf.reduce_all),
    "argmax": _position(tf.argmax),
    "argmin": _position(tf.argmin),
    "cumsum": lambda node, x: tf.cumsum(x, node.params["axis"], reverse=node.params["reverse"]),
    "div": _divide,
    "integer_pow": _integer_pow,
    "select_n": _select,
    "convert_element_type": lambda node, x: tf.cast(x, node.dtype),
    "reshape": lambda node, x: _reshape(x, node.shape),
    "transpose": lambda node, x: tf.transpose(x, node.params["permutation"]),
    "rev": lambda node, x: tf.reverse(x, list(node.params["dimensions"])),
    "concatenate": lambda node, *parts: tf.concat(parts, node.params["dimension"]),
    "slice": _slice,
    "gather": _gather,
    "pad": _pad,
}
