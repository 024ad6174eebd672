"""The papers' layers against their formulas in NumPy, finite differences and scikit-learn."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate2d
from scipy.special import expit, logsumexp
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from ferjax import layers
from ferjax.clustering.svm import fit_svm
from ferjax.layers.angular import psi
from ferjax.layers.svm import KernelSVM


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def finite_differences(function, x, step=1e-6):
    x = x.astype(float)
    nudges = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.array([function(x + nudge) - function(x - nudge) for nudge in nudges]).reshape(x.shape) / (2 * step)


def assert_value_and_gradients(ours, formula, *arguments):
    value, gradients = jax.jit(jax.value_and_grad(ours, range(len(arguments))))(*arguments)
    exact = [argument.astype(float) for argument in arguments]
    assert value == pytest.approx(formula(*exact), rel=1e-4)
    for i, gradient in enumerate(gradients):
        expected = finite_differences(lambda a, i=i: formula(*exact[:i], a, *exact[i + 1 :]), exact[i])
        np.testing.assert_allclose(gradient, expected, atol=2e-4 * np.abs(expected).max())


@pytest.mark.parametrize("pieces", [1, 2, 5])
def test_maxout(pieces):
    weights = normal(4, 3, seed=1)

    def ours(x, kernel, bias):
        params = {"pieces": {"kernel": kernel.reshape(6, -1), "bias": bias.ravel()}}
        return jnp.sum(weights * layers.Maxout(3, pieces).apply({"params": params}, x))

    def formula(x, kernel, bias):
        return np.sum(weights * (np.einsum("nd,dji->nji", x, kernel) + bias).max(1))

    assert_value_and_gradients(ours, formula, normal(4, 6), normal(6, pieces, 3), normal(pieces, 3))


def a_softmax(x, kernel, labels, m, blend):
    logits, norms = layers.AngularDense(kernel.shape[1]).apply({"params": {"kernel": kernel}}, x)
    one_hot = jax.nn.one_hot(labels, kernel.shape[1])
    return -jnp.sum(one_hot * jax.nn.log_softmax(layers.angular_margin(logits, norms, one_hot, m, blend)))


def psi_of_angle(angle, m):
    k = np.minimum(angle * m // np.pi, m - 1)
    return (-1) ** k * np.cos(m * angle) - 2 * k


@pytest.mark.parametrize("m", [1, 2, 3, 4])
@pytest.mark.parametrize("blend", [0.0, 5.0])
def test_a_softmax(m, blend):
    rows = np.arange(24)
    labels = rows % 4

    def formula(x, kernel):
        norms = np.linalg.norm(x, axis=1)
        logits = x @ (kernel / np.linalg.norm(kernel, axis=0))
        angles = np.arccos(logits[rows, labels] / norms)
        assert len(np.unique(angles * m // np.pi)) == m  # every piece of psi is tried
        logits[rows, labels] = norms * (psi_of_angle(angles, m) + blend * np.cos(angles)) / (1 + blend)
        return np.sum(logsumexp(logits, 1) - logits[rows, labels])

    assert_value_and_gradients(lambda x, k: a_softmax(x, k, labels, m, blend), formula, normal(24, 2), normal(2, 4))


@given(st.floats(0, np.pi), st.integers(1, 4))
def test_psi_at_any_angle(angle, m):
    assert psi(jnp.cos(angle), m) == pytest.approx(psi_of_angle(angle, m), abs=1e-5)


@pytest.mark.parametrize("m", [1, 2, 3, 4])
def test_a_softmax_is_finite_at_the_poles_and_at_zero(m):
    x = np.array([[3, 0], [-3, 0], [0, 0]], np.float32)
    for kernel in (np.eye(2, dtype=np.float32), np.zeros((2, 2), np.float32)):
        results = jax.value_and_grad(a_softmax, (0, 1))(x, kernel, np.zeros(3, int), m, 0.0)
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(results))
    np.testing.assert_allclose(psi(jnp.array([1.0, -1.0]), m), [1, 1 - 2 * m])


def test_the_margin_comes_in_gradually():
    assert [float(layers.margin_blend(step)) for step in (0, 75, 10_000)] == pytest.approx([1000, 100, 5])


def test_cbam():
    weights, first_bias, second_bias = normal(2, 4, 5, 8, seed=1), normal(2), normal(8)

    def ours(x, first, second, kernel):
        params = {
            "squeeze": {"kernel": first, "bias": first_bias},
            "expand": {"kernel": second, "bias": second_bias},
            "spatial": {"kernel": kernel},
        }
        return jnp.sum(weights * layers.CBAM(reduction=4).apply({"params": params}, x))

    def formula(x, first, second, kernel):
        gate = sum(
            np.maximum(p @ first + first_bias, 0) @ second + second_bias for p in (x.mean((1, 2)), x.max((1, 2)))
        )
        x = x * expit(gate)[:, None, None]
        gate = [
            sum(correlate2d(np.pad(p, 3), kernel[..., c, 0], "valid") for c, p in enumerate((a.mean(-1), a.max(-1))))
            for a in x
        ]
        return np.sum(weights * x * expit(gate)[..., None])

    assert_value_and_gradients(ours, formula, normal(2, 4, 5, 8), normal(8, 2), normal(2, 8), normal(7, 7, 2, 1) / 5)


@pytest.mark.parametrize("k", [10, 40])
def test_kmeans_equals_scikit_learn_from_the_same_start(k):
    points = normal(12, 64, 6) @ normal(6, 144) + 3
    centres, assignment = layers.kmeans(points, k, iterations=20)
    with layers.fast_operations():
        np.testing.assert_array_equal(layers.kmeans(points, k, iterations=20)[1], assignment)
    for i, one in enumerate(points):
        reference = KMeans(k, init=one[np.arange(k) * 64 // k], n_init=1, tol=0).fit(one.astype(float))
        np.testing.assert_array_equal(assignment[i], reference.labels_)
        np.testing.assert_allclose(centres[i], reference.cluster_centers_, atol=1e-4)


def test_kmeans_survives_dead_maps():
    points = np.abs(normal(2, 16, 9))
    points[0, :12] = points[1] = 0
    centres, assignment = layers.kmeans(points, 8)
    assert set(assignment[1].tolist()) == {0}
    assert not np.any(centres[1]) and not np.any(centres[0, 1:6])  # the emptied clusters keep their start
    assert np.isfinite(jax.grad(lambda p: layers.kmeans(p, 8)[0].sum())(points)).all()


@pytest.mark.parametrize(("present", "classes"), [((0, 1), 2), ((0, 1, 2, 3), 4), ((0, 2, 3), 4)])
def test_the_svm_layer_equals_scikit_learn(present, classes):
    labels = np.resize(present, 200)
    features = normal(200, 12) + normal(4, 12, seed=1)[labels] / 2
    params = fit_svm(features[:120].copy(), labels[:120], classes, 12, seed=0)
    pca = PCA(12).fit(features[:120])
    reference = SVC(break_ties=True).fit(pca.transform(features[:120]), labels[:120])
    scores = KernelSVM(classes, 12, len(params["vectors"])).apply({"params": params}, features[120:])
    np.testing.assert_array_equal(scores.argmax(-1), reference.predict(pca.transform(features[120:])))
