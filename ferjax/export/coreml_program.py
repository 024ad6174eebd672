"""A saved Core ML package evaluated in NumPy, operation by operation, for machines that cannot run Core ML.

Each result is rounded to the type that the program declares for it, so that what overflows float16 here would on a
device too. Arguments are named as in Apple's specification of the operations.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
from coremltools.converters.mil.frontend.milproto import load as milproto
from coremltools.converters.mil.mil import types
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import erf, expit
from threadpoolctl import threadpool_limits

from ferjax.errors import FerjaxError
from ferjax.export.source import Classify

Array = np.ndarray


def class_labels(spec: Any) -> list[str]:
    (block,) = spec.mlProgram.functions["main"].block_specializations.values()
    (classify,) = (operation for operation in block.operations if operation.type == "classify")
    values = classify.inputs["classes"].arguments[0].value.immediateValue.list.values
    return [value.immediateValue.tensor.strings.values[0] for value in values]


def load(path: Path) -> Classify:
    model = ct.models.MLModel(str(path), skip_model_load=True)
    spec = model.get_spec()
    function = milproto.load(spec, spec.specificationVersion, model.weights_dir).functions["main"]
    (pixels,) = function.inputs.values()
    constants, steps = {}, []
    for operation in function.operations:
        if operation.op_type == "classify":
            probabilities = operation.probabilities
        elif operation.op_type == "constexpr_affine_dequantize":
            constants[operation.outputs[0]] = _widened(operation.materialized_val_inference())
        elif operation.op_type == "const":
            constants[operation.outputs[0]] = _widened(operation.outputs[0].val)
        elif operation.op_type in _OPERATIONS:
            steps.append(operation)
        else:
            raise _uncheckable(operation.op_type)

    def run(image: Array) -> Array:
        planes = np.atleast_3d(image).transpose(2, 0, 1)  # Core ML hands a program its image with channels first
        values = constants | {pixels: planes.astype(np.float32).reshape(pixels.shape)}
        for step in steps:
            arguments = {
                name: [values[each] for each in x] if isinstance(x, list | tuple) else values[x]
                for name, x in step.inputs.items()
            }
            (output,) = step.outputs
            result = np.asarray(_OPERATIONS[step.op_type](**arguments)).reshape(output.shape)
            values[output] = _widened(result.astype(types.nptype_from_builtin(output.dtype), copy=False))
        return values[probabilities].reshape(-1)

    def classify(images: Array) -> Array:
        with threadpool_limits(1, "blas"):  # on a busy machine, threads make such small products many times slower
            return np.stack([run(image) for image in images])

    return classify


def _uncheckable(operation: str) -> FerjaxError:
    return FerjaxError(f"Core ML's operation {operation} can only be checked on macOS.")


def _widened(value: Any) -> Any:
    """Float16 as float32: the hardware sums in that too, and NumPy is slow in float16."""
    return value.astype(np.float32) if getattr(value, "dtype", None) == np.float16 else value


def _windows(x: Array, size: Any, strides: Any, pad_type: str, pad: Any, fill: float, dilations: Any = (1, 1)) -> Array:
    """[n, channels, height, width] -> [n, channels, rows, columns, *size]."""
    spans = (np.asarray(size) - 1) * dilations + 1
    sides = np.array(x.shape[2:], np.int64)
    total = np.maximum((sides - 1) // strides * strides + spans - sides, 0)
    padding = {"valid": [0] * 4, "custom": pad, "same": np.stack([total // 2, total - total // 2], 1)}[pad_type]
    x = np.pad(x, [(0, 0), (0, 0), *np.reshape(padding, (2, 2))], constant_values=fill)
    return sliding_window_view(x, spans, (2, 3))[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


def _conv(
    x: Array, weight: Array, strides: Any, pad_type: str, pad: Any, dilations: Any, groups: int, bias: Any = 0
) -> Array:
    windows = _windows(x, weight.shape[2:], strides, pad_type, pad, 0, dilations)
    count, _, rows, columns = windows.shape[:4]
    patches = windows.transpose(0, 1, 4, 5, 2, 3).reshape(count, groups, -1, rows * columns)
    result = weight.reshape(groups, -1, patches.shape[2]) @ patches
    return result.reshape(count, -1, rows, columns) + np.reshape(bias, (-1, 1, 1))


def _max_pool(x: Array, kernel_sizes: Any, strides: Any, pad_type: str, pad: Any, ceil_mode: bool) -> Array:
    windows = _windows(x, kernel_sizes, strides, pad_type, pad, -np.inf)
    return functools.reduce(np.maximum, (windows[..., i, j] for i, j in np.ndindex(*kernel_sizes)))


def _avg_pool(
    x: Array, kernel_sizes: Any, strides: Any, pad_type: str, pad: Any, exclude_padding_from_average: bool, **_: Any
) -> Array:
    counted = _windows(np.ones_like(x[:1, :1]), kernel_sizes, strides, pad_type, pad, not exclude_padding_from_average)
    return _windows(x, kernel_sizes, strides, pad_type, pad, 0).sum((4, 5)) / counted.sum((4, 5))


def _softmax(x: Array, axis: int) -> Array:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _matmul(x: Array, y: Array, transpose_x: bool, transpose_y: bool) -> Array:
    return (x.mT if transpose_x else x) @ (y.mT if transpose_y else y)


def _slice(x: Array, begin: Array, end: Array, **options: Array) -> Array:
    def option(name: str, default: int) -> Array:
        return options.get(name, np.full(x.ndim, default))

    starts = [None if whole else start for whole, start in zip(option("begin_mask", 0), begin, strict=True)]
    ends = [None if whole else stop for whole, stop in zip(option("end_mask", 0), end, strict=True)]
    axes = zip(option("squeeze_mask", 0), begin, map(slice, starts, ends, option("stride", 1)), strict=True)
    return x[tuple(start if single else span for single, start, span in axes)]


def _pad(x: Array, pad: Array, mode: Any, constant_val: float) -> Array:
    return np.pad(x, [(0, 0)] * (x.ndim - len(pad) // 2) + list(pad.reshape(-1, 2)), mode, constant_values=constant_val)


def _cumsum(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    sums = np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)
    return sums - x if exclusive else sums


def _batch_norm(x: Array, mean: Array, variance: Array, epsilon: float, gamma: Any = 1, beta: Any = 0) -> Array:
    return np.moveaxis((np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance + epsilon) * gamma + beta, -1, 1)


def _gelu(x: Array, mode: str) -> Array:
    if mode == "EXACT":
        return x / 2 * (1 + erf(x / np.sqrt(2)))
    if mode == "TANH_APPROXIMATION":
        return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    raise _uncheckable(f"gelu in the mode {mode}")


def _concat(values: list[Array], axis: int, interleave: bool) -> Array:
    return np.stack(values, axis % values[0].ndim + 1) if interleave else np.concatenate(values, axis)


def _unary(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x: function(x)


def _binary(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, y: function(x, y)


def _reduction(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, keep_dims, axes=None: function(x, None if axes is None else tuple(axes))


def _unchanged(x: Array, **_: Any) -> Array:
    """For operations that change only the shape or the type, both of which every result is given anyway."""
    return x


_OPERATIONS: dict[str, Callable[..., Array]] = {
    **dict.fromkeys(("identity", "cast", "reshape", "squeeze", "expand_dims"), _unchanged),
    **{
        name: _unary(getattr(np, name))
        for name in ["abs", "sign", "square", "sqrt", "exp", "floor", "sin", "cos", "tanh", "logical_not"]
    },
    **{
        name: _binary(getattr(np, name))
        for name in [
            "add",
            "maximum",
            "minimum",
            "pow",
            "equal",
            "not_equal",
            "less",
            "less_equal",
            "greater",
            "greater_equal",
        ]
    },
    **{f"logical_{name}": _binary(getattr(np, f"logical_{name}")) for name in ("and", "or")},
    **{f"reduce_{name}": _reduction(getattr(np, name)) for name in ("sum", "mean", "max", "min")},
    "erf": _unary(erf),
    "sub": _binary(np.subtract),
    "mul": _binary(np.multiply),
    "real_div": _binary(np.divide),
    "reduce_sum_square": _reduction(lambda x, axes: np.sum(x * x, axes)),
    "reduce_argmin": lambda x, axis, keep_dims: x.argmin(axis),
    "reduce_argmax": lambda x, axis, keep_dims: x.argmax(axis),
    "rsqrt": lambda x, epsilon: 1 / np.sqrt(x + epsilon),
    "log": lambda x, epsilon: np.log(x + epsilon),
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "sigmoid": _unary(expit),
    "silu": lambda x: x * expit(x),
    "select": lambda cond, a, b: np.asarray(np.where(cond, a, b)),
    "transpose": lambda x, perm: x.transpose(perm),
    "reverse": lambda x, axes: np.flip(x, tuple(axes)),
    "tile": lambda x, reps: np.tile(x, reps),
    "stack": lambda values, axis: np.stack(values, axis),
    "linear": lambda x, weight, bias=0: x @ weight.T + bias,
    "conv": _conv,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "batch_norm": _batch_norm,
    "gelu": _gelu,
    "softmax": _softmax,
    "gather": lambda x, indices, axis, **_: np.take(x, indices, axis),
    "matmul": _matmul,
    "slice_by_index": _slice,
    "concat": _concat,
    "pad": _pad,
    "cumsum": _cumsum,
}
