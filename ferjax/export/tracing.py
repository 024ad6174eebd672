"""A JAX function as a flat graph: calls inlined, loops unrolled, and all that the weights alone decide computed."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from ferjax.export.graph import BATCH, Node, Shape, broadcast, constant, is_batched, narrow, reshape
from ferjax.manifest import FaceShape

ELEMENTWISE = frozenset(
    [
        "add",
        "sub",
        "mul",
        "div",
        "max",
        "min",
        "neg",
        "abs",
        "sign",
        "square",
        "sqrt",
        "rsqrt",
        "exp",
        "expm1",
        "log",
        "log1p",
        "sin",
        "cos",
        "clamp",
        "is_finite",
        "tanh",
        "logistic",
        "erf",
        "erfc",
        "floor",
        "integer_pow",
        "pow",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
        "and",
        "or",
        "not",
        "select_n",
        "convert_element_type",
    ]
)
_REDUCTIONS = frozenset(["reduce_sum", "reduce_max", "reduce_min", "reduce_or", "reduce_and"])
_IDENTITIES = frozenset(["stop_gradient", "copy", "name", "optimization_barrier"])
_CALLS = {
    "jit": "jaxpr",
    "pjit": "jaxpr",
    "checkpoint": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}


def trace(function: Callable[[jax.Array], jax.Array], shape: FaceShape) -> Node:
    """The output of `function`, which takes float32 [batch, size, size, channels]."""
    pixels = Node("pixels", (), (BATCH, *shape.pixels), np.dtype(np.float32))
    (output,) = _call(jax.make_jaxpr(function)(jax.ShapeDtypeStruct(pixels.shape, pixels.dtype)), [pixels])
    return output


def _call(closed: Any, arguments: Sequence[Node]) -> list[Node]:
    jaxpr = getattr(closed, "jaxpr", closed)
    nodes = dict(zip(jaxpr.invars, arguments, strict=True))
    for variable, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
        nodes[variable] = constant(value, variable.aval.dtype)

    def read(atom: Any) -> Node:
        dtype = atom.aval.dtype
        return constant(atom.val, dtype) if isinstance(atom, core.Literal) else nodes[atom]

    for equation in jaxpr.eqns:
        results = _equation(equation, [read(atom) for atom in equation.invars])
        nodes.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _equation(equation: Any, inputs: list[Node]) -> list[Node]:
    name, params = equation.primitive.name, equation.params
    if name in _CALLS:
        return _call(params[_CALLS[name]], inputs)
    if not equation.outvars:  # as jax.debug.print has none
        return []
    if name in _IDENTITIES:
        return inputs
    if name == "scan":
        return _unroll(inputs, params)
    if name == "split":
        starts = np.cumsum([0, *params["sizes"]]).tolist()
        return [_slice_axis(inputs[0], params["axis"], *ends) for ends in itertools.pairwise(starts)]
    shape, dtype = equation.outvars[0].aval.shape, equation.outvars[0].aval.dtype
    if name == "unstack":
        rows = range(len(equation.outvars))
        return [reshape(_slice_axis(inputs[0], params["axis"], row, row + 1), shape) for row in rows]
    if name == "iota":
        axis = params["dimension"]
        return [_broadcast_in_dim(constant(np.arange(shape[axis]), dtype), shape, (axis,))]
    if name == "broadcast_in_dim":
        return [_broadcast_in_dim(inputs[0], shape, params["broadcast_dimensions"])]
    if name == "tile":
        return [_tile(inputs[0], shape)]
    if name == "squeeze" or (name == "reshape" and params["dimensions"] is None):
        return [reshape(inputs[0], shape)]
    if name in ELEMENTWISE:
        return [broadcast(_elementwise(equation, [narrow(node) for node in inputs]), shape)]
    if all(node.value is not None for node in inputs):
        return _evaluate(equation, inputs)
    if name in _REDUCTIONS:  # with their axes kept, which lets the converters change the layout around them
        kept = tuple(1 if axis in params["axes"] else size for axis, size in enumerate(inputs[0].shape))
        return [reshape(Node(name, tuple(inputs), kept, dtype, params), shape)]
    if name == "dot_general" and inputs[0].value is not None:
        return [_weights_second(inputs[0], inputs[1], shape, dtype, params)]
    if name == "stack":
        axis = params["axis"]
        parts = tuple(reshape(node, (*shape[:axis], 1, *shape[axis + 1 :])) for node in inputs)
        return [Node("concatenate", parts, shape, dtype, {"dimension": axis})]
    if name == "dynamic_slice" and all(node.value is not None for node in inputs[1:]):
        starts = np.clip([node.value for node in inputs[1:]], 0, np.subtract(inputs[0].shape, shape))
        return [_slice(inputs[0], starts.tolist(), shape)]
    return [Node(name, tuple(inputs), out.aval.shape, out.aval.dtype, params) for out in equation.outvars]


def _evaluate(equation: Any, inputs: list[Node]) -> list[Node]:
    results = equation.primitive.bind(*(node.value for node in inputs), **equation.params)
    return [constant(result) for result in (results if equation.primitive.multiple_results else [results])]


def _elementwise(equation: Any, inputs: list[Node]) -> Node:
    name, dtype = equation.primitive.name, equation.outvars[0].aval.dtype
    shape = np.broadcast_shapes(*(node.shape for node in inputs))
    if name == "convert_element_type" and inputs[0].dtype == dtype:
        return inputs[0]
    if all(node.value is not None for node in inputs):
        return _evaluate(equation, [broadcast(node, shape) for node in inputs])[0]
    if name == "select_n" and np.broadcast_shapes(*(node.shape for node in inputs[1:])) != shape:
        ranked = reshape(inputs[1], inputs[1].shape or (1,) * len(shape))
        inputs[1] = broadcast(ranked, shape)  # Core ML takes the result's shape from the cases alone
    return Node(name, tuple(inputs), shape, dtype, equation.params)


def _broadcast_in_dim(node: Node, shape: Shape, axes: Sequence[int]) -> Node:
    sizes = dict(zip(axes, narrow(node).shape, strict=False))
    return broadcast(reshape(narrow(node), tuple(sizes.get(axis, 1) for axis in range(len(shape)))), shape)


def _weights_second(weights: Node, x: Node, shape: Shape, dtype: np.dtype, params: dict[str, Any]) -> Node:
    """W x as the transpose of x W. The converters expect weights there, and TFLite's crashes on the other order."""
    contracted, batch = params["dimension_numbers"]
    start, middle = len(batch[0]), len(weights.shape) - len(contracted[0])
    order = [*range(start), *range(middle, len(shape)), *range(start, middle)]
    swapped = {"dimension_numbers": (contracted[::-1], batch[::-1])}
    product = Node("dot_general", (x, weights), tuple(shape[axis] for axis in order), dtype, swapped)
    return Node("transpose", (product,), shape, dtype, {"permutation": np.argsort(order).tolist()})


def _tile(node: Node, shape: Shape) -> Node:
    """An axis of size 1 is broadcast, as a class token is over the batch. A longer one gets an axis of copies."""
    for axis, (old, new) in enumerate(zip(node.shape, shape, strict=True)):
        if old not in (1, new):
            before, after = node.shape[:axis], node.shape[axis + 1 :]
            copies = broadcast(reshape(node, (*before, 1, old, *after)), (*before, new // old, old, *after))
            node = reshape(copies, (*before, new, *after))
    return broadcast(narrow(node), shape)


def _slice(node: Node, starts: list[int], shape: Shape) -> Node:
    limits = [start + size for start, size in zip(starts, shape, strict=True)]
    if node.value is not None:
        return constant(node.value[tuple(map(slice, starts, limits))])
    return Node(
        "slice", (node,), shape, node.dtype, {"start_indices": starts, "limit_indices": limits, "strides": None}
    )


def _slice_axis(node: Node, axis: int, start: int, limit: int) -> Node:
    starts = [start if each == axis else 0 for each in range(len(node.shape))]
    return _slice(node, starts, (*node.shape[:axis], limit - start, *node.shape[axis + 1 :]))


def _unroll(inputs: list[Node], params: dict[str, Any]) -> list[Node]:
    if "ft_in" in params:  # from JAX 0.11 on
        fixed, carried, _ = map(len, params["ft_in"].unpack())
    else:
        fixed, carried = params["num_consts"], params["num_carry"]
    length = params["length"]
    if is_batched(length):
        return [Node("scan over the batch", (), (), np.dtype(np.float32))] * len(params["jaxpr"].out_avals)
    carry, rows = inputs[fixed : fixed + carried], {}
    for step in reversed(range(length)) if params["reverse"] else range(length):
        items = [reshape(_slice_axis(node, 0, step, step + 1), node.shape[1:]) for node in inputs[fixed + carried :]]
        results = _call(params["jaxpr"], [*inputs[:fixed], *carry, *items])
        carry, rows[step] = results[:carried], [reshape(node, (1, *node.shape)) for node in results[carried:]]
    stacks = zip(*(rows[step] for step in range(length)), strict=True)
    return carry + [Node("concatenate", s, (length, *s[0].shape[1:]), s[0].dtype, {"dimension": 0}) for s in stacks]
