"""Sampling, augmentation and the loss."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.special import softmax
from sklearn.metrics import log_loss

from ferjax.config import Augment, Loss
from ferjax.data.drawn import draw_faces
from ferjax.models import Output
from ferjax.training.augment import augment, sample
from ferjax.training.losses import class_weights, example_losses
from ferjax.training.sampling import Sampler

FACE = draw_faces(1, seed=0)[0][0].astype(np.float32)
FER2013_COUNTS = [3995, 436, 4097, 7215, 4830, 3171, 4965]


def augmented(how, image=FACE, crop=48, count=200):
    keys = jax.random.split(jax.random.key(0), count)
    return np.asarray(jax.jit(jax.vmap(lambda key: augment(key, image, how, crop)))(keys))


@given(st.integers(2, 300), st.integers(1, 64), st.integers(0, 5))
def test_an_epoch_draws_training_rows_only_and_repeats_none_needlessly(count, batch_size, epoch):
    rows = np.arange(count) * 3
    batches = Sampler(rows, rows % 2, 2, batch_size, 0.0, seed=1).epoch(epoch)
    assert batches.shape == (max(count // batch_size, 1), batch_size)
    assert np.isin(batches, rows).all()
    assert len(np.unique(batches)) == min(count, batches.size)


def test_oversampling_tops_up_disgust_and_keeps_the_epoch_s_length():
    labels = np.repeat(np.arange(7), FER2013_COUNTS)
    sampler = Sampler(np.arange(len(labels)), labels, 7, 128, 0.24, seed=0)
    assert sampler.counts.sum() == pytest.approx(30_000, abs=10)
    assert sampler.epoch(0).shape == (224, 128)
    assert np.mean(labels[sampler.epoch(0)] == 1) == pytest.approx(1732 / 30_005, abs=0.002)
    assert not np.array_equal(sampler.epoch(0), sampler.epoch(1))


def test_bilinear_samples_equal_scipy():
    places = np.random.default_rng(0).uniform(-3, 51, (2, 500)).astype(np.float32)
    np.testing.assert_allclose(sample(FACE, *places), map_coordinates(FACE, places, order=1, mode="nearest"), atol=1e-3)


def test_no_augmentation_changes_nothing():
    np.testing.assert_array_equal(augmented(Augment(), count=1)[0], FACE)


def test_random_crops_and_mirrors_are_exactly_the_fifty_possible():
    windows = np.lib.stride_tricks.sliding_window_view(FACE, (44, 44)).reshape(-1, 44, 44)
    got = augmented(Augment(mirror=True, random_crop=True), crop=44, count=800)[:, 2:46, 2:46]
    assert {crop.tobytes() for crop in got} == {crop.tobytes() for crop in (*windows, *windows[..., ::-1])}


def test_rotation_spans_its_range():
    dot = np.zeros((48, 48), np.float32)
    dot[23:25, 41:43] = 255
    y, x = np.einsum("nij,aij->an", augmented(Augment(rotation=20), dot), np.indices((48, 48)) - 23.5)
    angles = np.degrees(np.arctan2(y, x))
    assert (angles.min(), angles.max()) == pytest.approx((-20, 20), abs=1.5)


@pytest.mark.parametrize(
    "field", ["zoom", "stretch", "shift", "perspective", "brightness", "lighting", "blur", "noise", "erase"]
)
def test_each_change_acts_and_stays_in_range(field):
    faces = augmented(Augment(**{field: 0.5}))
    changed = np.mean(np.abs(faces - FACE).max((1, 2)) > 0.01)
    assert changed == pytest.approx(0.5 if field in ("blur", "noise", "erase") else 1, abs=0.12)
    assert 0 <= faces.min() <= faces.max() <= 255


def test_the_weighted_and_auxiliary_losses_equal_scikit_learn():
    labels = np.array([0, 0, 0, 0, 1, 1, 2])
    logits, auxiliary = np.random.default_rng(0).standard_normal((2, 7, 3), np.float32)
    weights = class_weights(np.bincount(labels))
    np.testing.assert_array_equal(weights, [1, 2, 4])
    ours = example_losses(Output(logits, auxiliary), np.eye(3)[labels], weights, 0, Loss()).sum()
    expected = (
        log_loss(labels, softmax(z, 1), sample_weight=weights[labels], normalize=False) for z in (logits, auxiliary)
    )
    assert ours == pytest.approx(sum(expected), rel=1e-5)
