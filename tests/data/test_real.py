"""The published counts, on the published files."""

import numpy as np
import pytest

from ferjax.data import audit, load
from ferjax.data.splits import holdout, k_folds

pytestmark = pytest.mark.slow


def test_fer2013_and_ferplus(real_data):
    dataset = load("fer2013", real_data)
    split = holdout(dataset, 0)
    assert (len(split.train), len(split.validation), len(split.test)) == (28_709, 3_589, 3_589)
    assert np.bincount(dataset.labels).tolist() == [4953, 547, 5121, 8989, 6077, 4002, 6198]
    train = dataset.take(split.train)
    copies = [
        np.isin(audit.copy_ids(dataset.images)[side], split.train).sum() for side in (split.validation, split.test)
    ]
    assert (copies, len(audit.conflicting_copies(train))) == ([280, 288], 39)
    assert np.count_nonzero(dataset.images[audit.blank(dataset.images), 0, 0] == 0) == 12
    assert np.bincount(load("ferplus", real_data).parts).tolist() == [28_389, 3_199, 3_153]


@pytest.mark.parametrize(("name", "images", "subjects"), [("ckplus", 981, 118), ("jaffe", 213, 10)])
def test_laboratory_sets(name, images, subjects, real_data):
    dataset = load(name, real_data)
    assert (dataset.name, len(dataset), len(set(dataset.subjects)), len(dataset.classes)) == (name, images, subjects, 7)
    sizes = [len(split.test) for split in k_folds(dataset, 10, 0)]
    assert max(sizes) < 1.2 * min(sizes)
