from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ferjax import FerjaxError
from ferjax.data import Dataset, Part
from ferjax.data.noisy import with_noisy_copies
from ferjax.data.splits import holdout, k_folds


def made(labels, subjects=None, parts=Part.UNASSIGNED):
    count = len(labels)
    images = np.random.default_rng(0).integers(0, 256, (count, 48, 48), np.uint8)
    parts = np.broadcast_to(np.int8(parts), count)
    return Dataset("made", tuple("abcdefg"), images, np.int32(labels), parts, np.arange(count), subjects)


def like_jaffe():
    return made(np.arange(210) % 7, subjects=np.arange(210) // 21)


def sides(split):
    return split.train, split.validation, split.test


def test_official_parts_are_used_as_they_are(faces):
    split = holdout(faces, 5)
    assert [side.tolist() for side in sides(split)] == [list(range(*ends)) for ends in ((0, 14), (14, 21), (21, 28))]
    assert split.description == "official splits"


def test_a_carved_split_is_stratified_and_seeded():
    dataset = made(np.repeat([0, 1, 2], [500, 100, 10]))
    split = holdout(dataset, 1)
    counts = [np.bincount(dataset.labels[side]).tolist() for side in sides(split)]
    assert counts == [[350, 70, 7], [50, 10, 1], [100, 20, 2]]
    assert np.array_equal(split.test, holdout(dataset, 1).test)
    assert not np.array_equal(split.test, holdout(dataset, 2).test)
    assert list(map(len, sides(holdout(dataset, 1, validation_fraction=0)))) == [488, 0, 122]


def test_only_the_missing_part_is_carved():
    split = holdout(made(np.arange(120) % 2, parts=np.repeat([0, 2], [100, 20])), 0)
    assert (len(split.train), len(split.validation), split.test.tolist()) == (90, 10, list(range(100, 120)))
    assert split.description.startswith("official splits, and") and "10% for validation" in split.description


def test_seeds_hold_out_different_subjects():
    dataset = like_jaffe()
    tested = {tuple(np.unique(dataset.subjects[holdout(dataset, seed).test])) for seed in range(10)}
    assert len(tested) > 5 and set(map(len, tested)) == {2}


@given(seed=st.integers(0, 999), people=st.integers(6, 40), folds=st.integers(2, 5))
def test_no_person_or_copy_is_on_two_sides(seed, people, folds):
    rng = np.random.default_rng(seed)
    dataset = made(rng.integers(0, 3, 150), subjects=rng.permutation(150) % people)
    dataset.images[1] = dataset.images[0]
    splits = k_folds(dataset, folds, seed)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(150))
    for split in [*splits, holdout(dataset, seed)]:
        assert sorted(np.concatenate(sides(split))) == list(range(150))
        assert sum(len(set(dataset.subjects[side])) for side in sides(split)) == people
        assert any({0, 1} <= set(side) for side in sides(split))
        assert len(split.test) and not split.shares_subjects


def test_exact_copies_stay_together_without_subjects():
    dataset = made(np.arange(100) % 2)
    dataset.images[50:] = dataset.images[:50]
    for side in sides(holdout(dataset, 0)):
        assert set(side[side < 50]) == set(side[side >= 50] - 50)


def test_noisy_copies_are_never_tested_on_by_default():
    for original in (like_jaffe(), replace(like_jaffe(), subjects=None)):
        dataset = with_noisy_copies(original, 2, seed=0)
        splits = k_folds(dataset, 10, 0)
        assert sorted(np.concatenate([split.test for split in splits])) == list(range(210))
        for split in splits:
            assert len(split.train) == 3 * 189
            assert not set(dataset.index[split.train]) & set(dataset.index[split.test])


def test_the_papers_folds_leak_and_say_so():
    splits = k_folds(with_noisy_copies(like_jaffe(), 2, seed=0), 10, 0, by_subject=False)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(630))
    assert {(len(split.test), split.shares_subjects, split.description) for split in splits} == {
        (63, True, "10 folds by image")
    }


@pytest.mark.parametrize("seed", range(8))
def test_a_class_that_one_person_shows_is_trained_on(seed):
    dataset = like_jaffe()
    dataset.labels[(dataset.labels == 6) & (dataset.subjects > 0)] = 0
    assert 6 in dataset.labels[holdout(dataset, seed).train]


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: holdout(made([0, 1, -1]), 0), "no label"),
        (lambda: k_folds(made([1, 1, 1]), 2, 0), "at least two classes"),
        (lambda: holdout(made([0, 1, 2], parts=[0, 0, 2]), 0), "no training image of 'c'"),
        (lambda: k_folds(made([0, 0, 1, 1, 2]), 2, 0), "no training image of 'c'"),
        (lambda: holdout(made([0, 1]), 0), "too few"),
        (lambda: k_folds(like_jaffe(), 11, 0), "from 2 to 10"),
        (lambda: holdout(like_jaffe(), 0, test_fraction=0.95), "make no split"),
    ],
)
def test_what_cannot_be_split(attempt, cause):
    with pytest.raises(FerjaxError, match=cause):
        attempt()
