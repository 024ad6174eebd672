"""Scoring a finished model on any data set, by default on images that it was not trained on."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ferjax.data import load
from ferjax.data.copies import has_copy, signatures
from ferjax.data.dataset import UNLABELLED, Dataset, Part, Split
from ferjax.data.numbering import ADVICE
from ferjax.errors import FerjaxError
from ferjax.evaluation.metrics import results_of
from ferjax.evaluation.origin import Origin
from ferjax.evaluation.predictions import Predictions, predict
from ferjax.labels import canonical
from ferjax.manifest import GREY_48, FaceShape
from ferjax.runs.record import CONFIG_FILE
from ferjax.runs.results import RESULTS_FILE, Results, read_results


def check_output_folder(out: Path) -> None:
    """An evaluation may replace an earlier evaluation, but nothing that training wrote."""
    if out.exists() and not out.is_dir():
        raise FerjaxError(f"--out takes a folder, and {out} is a file.")
    if (out / CONFIG_FILE).exists() or ((out / RESULTS_FILE).exists() and not read_results(out).get("evaluation")):
        raise FerjaxError(f"{out} holds a training run's files. Choose another --out, such as {out / 'evaluation'}.")


def evaluate(
    classify: Callable[[np.ndarray], np.ndarray],
    labels: Sequence[str],
    origin: Origin,
    data: str | None = None,
    *,
    split: str | None = None,
    views: str | None = None,
    shape: FaceShape = GREY_48,
    classes: str | None = None,
) -> tuple[Results, Predictions]:
    """The contents of results.json, and the predictions behind its `test` scores."""
    started = time.perf_counter()
    if data is None and origin.dataset is None and origin.source is None:
        raise FerjaxError(f"{origin.name} does not record where its training data is. Pass --data.")
    if origin.is_source(data):
        dataset = load(origin.dataset, origin.source, shape=shape, classes=classes or origin.classes)
    else:
        dataset = load(None, data, shape=shape, classes=classes)
    _check_shared_classes(labels, dataset)
    record = origin.split.positions_in(dataset) if origin.split else None
    parts = record or _official_split(dataset)
    learnt = origin.learnt
    if learnt is None and len(parts.train):
        learnt = signatures(dataset.images, parts.train)
    split = split or ("test" if len(parts.test) else "validation" if len(parts.validation) else None)
    rows, description = _choose(split, parts, dataset) if split else _new_images(dataset, origin, data)
    views = views or (origin.split.views if record and origin.split else "single")
    test = predict(classify, labels, dataset, rows, views=views, learnt=learnt)
    validation = test
    if split != "validation":
        validation_rows = parts.validation if split == "test" else rows[:0]
        validation = predict(classify, labels, dataset, validation_rows, views=views, learnt=learnt)
    results = results_of(origin.name, description, views, validation, test)
    results["evaluation"], results["notes"] = True, [*dataset.notes, *_notes_on_training_images(test, origin, split)]
    results["shares_subjects"] = _shares_subjects(dataset, record.train, rows) if record else False
    if run := origin.results:
        results["parameters"], results["shortened"] = run.get("parameters"), run.get("shortened")
        results["epochs"], results["recipe_epochs"] = run.get("epochs"), run.get("recipe_epochs")
        results["paper"] = run.get("paper") if record and split == "test" else None
    results["wall_seconds"] = time.perf_counter() - started
    return results, test


def _check_shared_classes(labels: Sequence[str], dataset: Dataset) -> None:
    present = [dataset.classes[label] for label in np.unique(dataset.labels) if label != UNLABELLED]
    if present and set(map(canonical, labels)).isdisjoint(map(canonical, present)):
        raise FerjaxError(
            f"The model and {dataset.name} have no class in common. "
            f"The model has {', '.join(labels)}; the data has {', '.join(present)}."
            + (f"\n{ADVICE}" if any(map(str.isdecimal, present)) else "")
        )


def _new_images(dataset: Dataset, origin: Origin, data: str | None) -> tuple[np.ndarray, str]:
    """Of data with no split to score: the positions that the model has not learnt from, and how to describe them."""
    everything, advice = np.arange(len(dataset)), "Pass other --data, or --split all to score training images too."
    if origin.learnt is None:
        if origin.is_source(data) or dataset.name == origin.trained_on:
            cause = "the data has changed since" if origin.split else "its files do not record that"
            raise FerjaxError(
                f"It cannot be told which images of {dataset.name} {origin.name} was trained on: {cause}. {advice}"
            )
        return everything, "all images"
    known = has_copy(signatures(dataset.images, everything), origin.learnt)
    if dataset.subjects is not None:
        known = np.isin(dataset.subjects, dataset.subjects[known])
    rows = everything[~known | (dataset.labels == UNLABELLED)]
    if not len(rows):
        raise FerjaxError(f"{origin.name} was trained on every image of {dataset.name}. {advice}")
    return rows, "all images" if len(rows) == len(dataset) else "all images that it was not trained on"


def _notes_on_training_images(test: Predictions, origin: Origin, split: str | None) -> list[str]:
    if split is None and (left_out := len(test.dataset) - len(test.rows)):
        what = "near copies" if test.dataset.subjects is None else "near copies, or on the same person"
        return [f"{left_out:,} images are left out, since the model was trained on them or on {what}."]
    if split not in (None, "all"):
        return []
    if origin.learnt is None:
        return [f"It cannot be told what {origin.name} was trained on, so it may have seen some of these images."]
    if split == "all" and test.seen is not None and (seen := test.seen.sum()):
        return [f"The model was trained on {seen:,} of these images or on near copies, so this is not a test score."]
    return []


def _official_split(dataset: Dataset) -> Split:
    train, validation, test = (
        np.flatnonzero(dataset.parts == part) for part in (Part.TRAIN, Part.VALIDATION, Part.TEST)
    )
    return Split(train, validation, test, "official splits")


def _choose(split: str, parts: Split, dataset: Dataset) -> tuple[np.ndarray, str]:
    """The positions to score, and how to describe them."""
    if split == "all":
        return np.arange(len(dataset)), "all images"
    rows = parts.test if split == "test" else parts.validation
    if not len(rows):
        raise FerjaxError(f"{dataset.name} has no {split} split. Leave --split out.")
    return rows, parts.description if split == "test" else f"validation images of {parts.description}"


def _shares_subjects(dataset: Dataset, train: np.ndarray, test: np.ndarray) -> bool:
    return dataset.subjects is not None and bool(np.isin(dataset.subjects[test], dataset.subjects[train]).any())
