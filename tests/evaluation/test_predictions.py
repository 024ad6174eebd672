import numpy as np
import pytest

from ferjax import FerjaxError
from ferjax.evaluation.predictions import pool, predict

CLASSES = ("happy", "sad")


def linear(crops):
    """Two probabilities that depend on the place of every pixel."""
    weights = np.random.default_rng(1).normal(size=crops.shape[1:])
    first = 1 / (1 + np.exp(-((crops / 255 - 0.5) * weights).sum(axis=(1, 2)) / 20))
    return np.stack([first, 1 - first], axis=1)


@pytest.fixture
def dataset(make_dataset):
    return make_dataset(CLASSES, [0, 1] * 4)


def test_one_view_and_mirror(dataset):
    rows = np.array([5, 0, 2])
    images = dataset.images[rows]
    np.testing.assert_allclose(predict(linear, CLASSES, dataset, rows).probabilities, linear(images), atol=1e-6)
    both = (linear(images) + linear(np.flip(images, 2))) / 2
    np.testing.assert_allclose(predict(linear, CLASSES, dataset, rows, views="mirror").probabilities, both, atol=1e-6)


def test_ten_crop_is_the_corners_and_centre_for_a_model_that_keeps_44_pixels(dataset):
    crops = [dataset.images[:, y : y + 44, x : x + 44] for y, x in [(0, 0), (0, 4), (4, 0), (4, 4), (2, 2)]]
    expected = np.mean([linear(view) for crop in crops for view in (crop, np.flip(crop, 2))], axis=0)
    found = predict(lambda images: linear(images[:, 2:46, 2:46]), CLASSES, dataset, np.arange(8), views="ten_crop")
    np.testing.assert_allclose(found.probabilities, expected, atol=1e-6)


def test_ten_crop_repeats_the_edge_for_a_model_that_keeps_every_pixel(dataset):
    padded = np.pad(dataset.images, ((0, 0), (2, 2), (2, 2)), "edge")
    crops = [padded[:, y : y + 48, x : x + 48] for y, x in [(0, 0), (0, 4), (4, 0), (4, 4), (2, 2)]]
    expected = np.mean([linear(view) for crop in crops for view in (crop, np.flip(crop, 2))], axis=0)
    found = predict(linear, CLASSES, dataset, np.arange(8), views="ten_crop")
    np.testing.assert_allclose(found.probabilities, expected, atol=1e-6)


def test_seen_marks_exact_and_near_copies_of_training_images(dataset):
    dataset.images[6] = dataset.images[7] = dataset.images[1]
    dataset.images[7, 0, 0] ^= 1
    found = predict(linear, CLASSES, dataset, np.array([5, 6, 7]), train_rows=np.arange(5))
    assert found.seen.tolist() == [False, True, True]
    assert predict(linear, CLASSES, dataset, np.array([6])).seen is None
    assert predict(linear, CLASSES, dataset, np.array([6]), train_rows=np.arange(0)).seen.tolist() == [False]


def test_no_rows_need_no_model(dataset):
    assert predict(None, CLASSES, dataset, np.arange(0), train_rows=np.arange(3)).probabilities.shape == (0, 2)


def test_pool_keeps_each_row_with_its_probabilities(dataset):
    folds = [predict(linear, CLASSES, dataset, np.array(rows), train_rows=[3]) for rows in ([3, 4], [0, 7, 1])]
    pooled = pool(folds)
    assert pooled.rows.tolist() == [3, 4, 0, 7, 1]
    assert pooled.seen.tolist() == [True, False, False, False, False]
    np.testing.assert_allclose(pooled.probabilities, linear(dataset.images[pooled.rows]), atol=1e-6)
    with pytest.raises(ValueError, match="same classes"):
        pool([folds[0], predict(linear, CLASSES[::-1], dataset, np.arange(2))])


def test_faults_are_named(dataset):
    with pytest.raises(FerjaxError, match="Did you mean 'ten_crop'"):
        predict(linear, CLASSES, dataset, np.arange(2), views="tencrop")
    with pytest.raises(FerjaxError, match="not finite"):
        predict(lambda images: linear(images) * np.nan, CLASSES, dataset, np.arange(2))
