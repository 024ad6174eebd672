"""Hold-out splits and folds that keep a person, and an image's copies, on one side."""

import numpy as np

from ferjax.data.audit import copy_ids
from ferjax.data.copies import near_copy_ids
from ferjax.data.dataset import UNLABELLED, Dataset, Part, Split
from ferjax.errors import FerjaxError

OFFICIAL = "official splits"  # the description of a split that the data itself gives
_MOST_CARVED = 0.99  # of the images that a starting model does not know


def holdout(
    dataset: Dataset,
    seed: int,
    *,
    by_subject: bool = True,
    test_fraction: float = 0.2,
    validation_fraction: float = 0.1,
    learnt: np.ndarray | None = None,
    near_copies: bool = True,
) -> Split:
    """The data's own parts. One that it lacks is carved from the training images, class by class.

    `learnt` is a mask of images that the model has learnt from already, which are never carved out.
    """
    _check_labels(dataset)
    if not (test_fraction > 0 and validation_fraction >= 0 and test_fraction + validation_fraction < 1):
        raise FerjaxError(
            f"A test fraction of {test_fraction} and a validation fraction of {validation_fraction} make no split: "
            "the first must be above 0, and their sum below 1."
        )
    parts = np.where(dataset.parts == Part.UNASSIGNED, Part.TRAIN, dataset.parts)
    pool = np.flatnonzero(parts == Part.TRAIN)
    _check_trainable(dataset, pool)
    fractions = {Part.TEST: test_fraction, Part.VALIDATION: validation_fraction}
    missing = {part: fraction for part, fraction in fractions.items() if fraction and part not in parts}
    description = OFFICIAL
    if missing:
        labels, groups = dataset.labels[pool], _groups(dataset, by_subject, near_copies)
        free, groups = _free(dataset, groups, learnt, pool), groups[pool]
        shares = np.array([*missing.values()]) / free.mean()
        shares /= max(shares.sum() / _MOST_CARVED, 1) if learnt is not None and not free.all() else 1
        bins = np.zeros(len(pool), int)
        bins[free] = _deal(labels[free], groups[free], np.array([1 - sum(shares), *shares]), seed)
        for label in np.setdiff1d(labels, labels[bins == 0]):  # a rare class is first of all for training on
            bins[groups == groups[labels == label][0]] = 0
        parts[pool] = np.array([Part.TRAIN, *missing])[bins]
        carved = " and ".join(f"{fraction:.0%} for {part.name.lower()}" for part, fraction in missing.items())
        description = f"a stratified split {_unit(dataset, by_subject)} with seed {seed}: {carved}"
        if len(pool) < len(dataset):
            description = f"official splits, and from their training images {description}"
        description += _kept_in_training(free)
        if Part.TEST not in parts:
            raise FerjaxError(
                f"{dataset.name} has too few distinct images or subjects to hold any out for testing: near copies "
                "count as one. Add other photos, or split by image with --config.protocol.by_subject=false."
            )
    return _split(dataset, parts, by_subject, description)


def k_folds(
    dataset: Dataset,
    folds: int,
    seed: int,
    *,
    by_subject: bool = True,
    learnt: np.ndarray | None = None,
    near_copies: bool = True,
) -> list[Split]:
    """Stratified folds over all of the data, without validation. Images in the mask `learnt` are in no test fold.

    `by_subject=False` gives the papers' folds over images, in which a test face has near-copies in training.
    """
    _check_labels(dataset)
    groups = _groups(dataset, by_subject, near_copies)
    free = _free(dataset, groups, learnt, np.arange(len(dataset)))
    most, unit = len(np.unique(groups[free])), _unit(dataset, by_subject)
    if not 2 <= folds <= most:
        raise FerjaxError(f"{dataset.name} cannot be cut into {folds} folds {unit}: choose from 2 to {most}.")
    bins, description = np.full(len(dataset), -1), f"{folds} folds {unit}{_kept_in_training(free)}"
    bins[free] = _deal(dataset.labels[free], groups[free], np.full(folds, 1 / folds), seed)
    return [
        _split(dataset, np.where(bins == fold, Part.TEST, Part.TRAIN), by_subject, description) for fold in range(folds)
    ]


def _free(dataset: Dataset, groups: np.ndarray, learnt: np.ndarray | None, pool: np.ndarray) -> np.ndarray:
    """bool [len(pool)]: whether an image may be held out, since the model has learnt nothing from its group."""
    free = np.ones(len(pool), bool) if learnt is None else ~np.isin(groups[pool], groups[learnt])
    if not free.any():
        raise FerjaxError(
            f"The model that config.init_from names has learnt from every image or subject of {dataset.name}, "
            "so none is left to test on. Add new images."
        )
    return free


def _kept_in_training(free: np.ndarray) -> str:
    return "" if free.all() else f", leaving in training {np.sum(~free):,} images that the starting model knows"


def _unit(dataset: Dataset, by_subject: bool) -> str:
    return "by subject" if by_subject and dataset.subjects is not None else "by image"


def _split(dataset: Dataset, parts: np.ndarray, by_subject: bool, description: str) -> Split:
    """Outside the papers' protocol, augmented copies (which repeat an `index`) are trained on but never scored."""
    scored = np.unique(dataset.index, return_index=True)[1] if by_subject else np.arange(len(dataset))
    train = np.flatnonzero(parts == Part.TRAIN)
    validation, test = (np.intersect1d(np.flatnonzero(parts == part), scored) for part in (Part.VALIDATION, Part.TEST))
    _check_trainable(dataset, train, f" ({description})")
    shared = dataset.subjects is not None and bool(np.isin(dataset.subjects[test], dataset.subjects[train]).any())
    return Split(train, validation, test, description, shared)


def _check_labels(dataset: Dataset) -> None:
    if unlabelled := np.count_nonzero(dataset.labels == UNLABELLED):
        raise FerjaxError(
            f"{dataset.name} has {unlabelled:,} images with no label: it can be predicted on, but not trained on."
        )
    if len(present := np.unique(dataset.labels)) < 2:
        found = f"only {dataset.classes[present[0]]!r}" if len(present) else "none"
        raise FerjaxError(f"Training needs images of at least two classes, and {dataset.name} has {found}.")


def _check_trainable(dataset: Dataset, train: np.ndarray, where: str = "") -> None:
    if len(absent := np.setdiff1d(dataset.labels, dataset.labels[train])):
        names = ", ".join(repr(dataset.classes[label]) for label in absent)
        raise FerjaxError(f"{dataset.name} has no training image of {names}{where}. Add some, or remove the class.")


def _groups(dataset: Dataset, by_subject: bool, near_copies: bool) -> np.ndarray:
    """int [n], equal for images that must stay together: the connected components of "same" under every key."""
    keys = [copy_ids(dataset.images)]
    if by_subject:
        keys += [dataset.index] if dataset.subjects is None else [dataset.index, dataset.subjects]
    if by_subject and near_copies:  # where subjects are known, a mere likeness must not join two of them
        keys.append(near_copy_ids(dataset.images, dataset.labels, strict=dataset.subjects is not None))
    keys = [np.unique(key, return_inverse=True)[1] for key in keys]
    groups = np.arange(len(dataset))
    while True:
        before = groups
        for key in keys:
            lowest = np.full(len(dataset), len(dataset))
            np.minimum.at(lowest, key, groups)
            groups = lowest[key]
        if np.array_equal(groups, before):
            return groups


def _deal(labels: np.ndarray, groups: np.ndarray, shares: np.ndarray, seed: int) -> np.ndarray:
    """int [n]: a bin for each image, so that bin b holds about `shares[b]` of every class and groups stay whole.

    Each group in turn, the larger ones first, goes to the bin that is furthest behind in the group's classes.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    counts = np.zeros((len(sizes), labels.max() + 1), np.int32)
    np.add.at(counts, (groups, labels), 1)
    rarity = 1 / np.maximum(counts.sum(0), 1) ** 2
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(-np.log2(sizes[order]).astype(int), kind="stable")]  # like sizes stay shuffled
    filled = np.zeros((len(shares), counts.shape[1]))
    bins = np.empty(len(sizes), int)
    for group in order[sizes[order] > 1]:
        bins[group] = np.lexsort((filled.sum(1) / shares, filled @ (counts[group] * rarity) / shares))[0]
        filled[bins[group]] += counts[group]
    singles = order[sizes[order] == 1]
    for label in range(counts.shape[1]):  # the same rule, for all of a class's lone images at once
        members = singles[counts[singles, label] > 0]
        emptiest = np.argsort(filled.sum(1) / shares, kind="stable")
        turns = (filled[emptiest, label] + np.arange(len(members))[:, None]) / shares[emptiest]
        bins[members] = emptiest[np.argsort(turns, axis=None, kind="stable")[: len(members)] % len(shares)]
        filled[:, label] += np.bincount(bins[members], minlength=len(shares))
    return bins[groups]
