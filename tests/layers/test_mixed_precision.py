"""Each CPU form that rounds its operands to bfloat16, against XLA's own operation in float32."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ferjax import layers
from ferjax.layers.products import rounded
from tests.layers.test_fast_paths import normal, value_and_gradients, xla_convolution


def errors(function, reference, *arguments):
    """Of the value and of each gradient, relative to their lengths."""
    expected = jax.tree.leaves(value_and_gradients(reference, *arguments))
    with layers.fast_operations(mixed=True):
        found = jax.tree.leaves(value_and_gradients(function, *arguments))
    assert all(array.dtype == np.float32 for array in found)
    return np.array([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(found, expected, strict=True)])


@pytest.mark.parametrize(
    ("x", "kernel", "stride", "most"),
    [
        ((4, 12, 12, 32), (3, 3, 32, 64), 1, 0.015),  # Winograd's larger tile
        ((8, 6, 6, 32), (3, 3, 32, 32), 1, 0.015),  # its smaller one
        ((16, 12, 12, 64), (3, 3, 64, 64), 2, 0.003),  # tap by tap
        ((16, 6, 6, 256), (1, 1, 256, 64), 1, 0.003),  # more activations than weights
        ((64, 1, 1, 640), (1, 1, 640, 640), 1, 0.003),  # more weights than activations
    ],
)
def test_values_and_gradients_stay_close_to_float32(x, kernel, stride, most):
    padding = kernel[0] // 2
    found = errors(
        lambda x, k: layers.convolve(x, k, stride, padding),
        xla_convolution(stride, padding),
        np.maximum(normal(*x), 0),
        normal(*kernel),
    )
    assert np.all((found > 1e-4) & (found < most))


def test_gelu_is_exact_and_its_gradient_is_close():
    value, gradient = errors(layers.gelu, lambda x: jax.nn.gelu(x, approximate=False), normal(64, 96))
    assert value < 1e-6
    assert 1e-4 < gradient < 0.003


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=16, max_size=16))
def test_rounding_is_numpys_except_that_ties_go_away_from_zero(values):
    x = np.array([*values, np.nan, -np.nan, 1 + 2**-8, -1 - 2**-8], np.float32)
    past_a_tie = (x.view(np.uint32) | np.isfinite(x)).view(np.float32)
    found = np.asarray(rounded(jnp.asarray(x), jnp.bfloat16))
    np.testing.assert_array_equal(found.astype(np.float32), past_a_tie.astype(jnp.bfloat16).astype(np.float32))


def test_second_derivatives_and_gradients_for_each_example_pass_through_the_rounding():
    def curvature(x, kernel):
        inner = jax.grad(lambda kernel, x: jnp.sum(layers.convolve(x, kernel, 1, 1) ** 2))
        each = jax.vmap(inner, (None, 0))(kernel, x)
        return jnp.sum(each**2)

    assert errors(curvature, curvature, normal(2, 2, 8, 8, 16), normal(3, 3, 16, 16)).max() < 0.03


def test_small_products_stay_in_float32():
    head, x = layers.Dense(7), normal(256, 512)
    variables = head.init(jax.random.key(0), x)
    assert errors(head.apply, head.apply, variables, x).max() < 1e-5
