"""Sampling, augmentation and the loss."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.special import softmax
from sklearn.metrics import log_loss

from ferjax.config import Augment, Loss, Preprocessing
from ferjax.data.drawn import draw_faces
from ferjax.models import Output
from ferjax.training.augment import augment, augment_batch, sample
from ferjax.training.losses import class_weights, example_losses
from ferjax.training.sampling import Sampler
from ferjax.training.step import Examples

FACE = draw_faces(1, seed=0)[0][0].astype(np.float32)
FER2013_COUNTS = [3995, 436, 4097, 7215, 4830, 3171, 4965]


def augmented(how, image=FACE, crop=48, count=200):
    keys = jax.random.split(jax.random.key(0), count)
    face = Preprocessing(crop=crop, size=len(image))
    changed = jax.jit(jax.vmap(lambda key: augment(key, np.atleast_3d(image), how, face)))(keys)
    return np.asarray(changed).reshape(count, *image.shape)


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


@pytest.mark.slow
def test_colour_gets_one_warp_for_its_channels_and_lengths_grow_with_the_face():
    how, colour = Augment(mirror=True, rotation=20, shift=3), np.stack([FACE, FACE.T, 255 - FACE], -1)
    found = augmented(how, colour, count=4)
    for channel in range(3):
        np.testing.assert_allclose(found[..., channel], augmented(how, colour[..., channel], count=4), atol=1e-2)
    dot = np.pad(np.full((2, 2), 255, np.float32), 47)
    across = np.einsum("nij,j->n", augmented(Augment(shift=3), dot), np.arange(96) - 47.5) / dot.sum()
    assert (across.min(), across.max()) == pytest.approx((-6, 6), abs=0.3)


def test_mixup_blends_a_face_and_its_label_by_the_same_share():
    ours = Examples(np.full((2000, 48, 48, 1), 200, np.uint8), np.tile(np.float32([1, 0]), (2000, 1)))
    partners = Examples(ours.inputs // 5, 1 - ours.targets)
    keys = jax.random.split(jax.random.key(0), 2000)
    faces, targets = map(np.asarray, augment_batch(Augment(mixup=0.3), Preprocessing(), keys, ours, partners))
    np.testing.assert_allclose(faces[:, 7, 9, 0], targets @ [200, 40], rtol=1e-5)
    np.testing.assert_allclose(targets.sum(1), 1, rtol=1e-6)
    shares = targets[targets[:, 1] > 0, 1]
    assert (len(shares) / 2000, shares.mean(), shares.max()) == pytest.approx((0.3, 0.25, 0.5), abs=0.025)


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
