"""TensorFlow for the operations that work on each element alone.

What one of the converters lacks is written here with operations that they all have.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

Tensor = Any

_ERFC_SCALE, _ERFC_POLYNOMIAL = 0.3275911, (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


def _erf(x: Tensor) -> Tensor:
    """Abramowitz and Stegun's formula 7.1.26, which is within 1.5e-7. TFLite has erf only as a part of GELU."""
    t = 1.0 / (1.0 + _ERFC_SCALE * tf.abs(x))
    polynomial = functools.reduce(lambda total, coefficient: total * t + coefficient, _ERFC_POLYNOMIAL)
    return tf.sign(x) * (1.0 - polynomial * t * tf.exp(-tf.square(x)))


def _gelu(x: Tensor) -> Tensor:
    """In the one order that all three runtimes recognise, and replace with an operation of their own."""
    return 0.5 * x * (1.0 + tf.math.erf(x / math.sqrt(2)))


FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "add": tf.add,
    "sub": tf.subtract,
    "mul": tf.multiply,
    "max": tf.maximum,
    "min": tf.minimum,
    "clamp": lambda low, x, high: tf.minimum(tf.maximum(x, low), high),
    "pow": tf.pow,
    "neg": tf.negative,
    "abs": tf.abs,
    "sign": tf.sign,
    "square": tf.square,
    "sqrt": tf.sqrt,
    "rsqrt": tf.math.rsqrt,
    "exp": tf.exp,
    "expm1": lambda x: tf.exp(x) - 1.0,
    "log": tf.math.log,
    "log1p": lambda x: tf.math.log(x + 1.0),
    "sin": tf.sin,
    "cos": tf.cos,
    "floor": tf.floor,
    "tanh": tf.tanh,
    "logistic": tf.sigmoid,
    "erf": _erf,
    "erfc": lambda x: 1.0 - _erf(x),
    "gelu": _gelu,
    "relu": tf.nn.relu,
    "is_finite": lambda x: tf.abs(x) <= np.finfo(np.float32).max,
    "eq": tf.equal,
    "ne": tf.not_equal,
    "lt": tf.less,
    "le": tf.less_equal,
    "gt": tf.greater,
    "ge": tf.greater_equal,
    "and": tf.logical_and,
    "or": tf.logical_or,
    "not": tf.logical_not,
}
