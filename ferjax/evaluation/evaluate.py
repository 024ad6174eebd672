"""Scoring a finished model on any data set, by default on images that it was not trained on."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ferjax.data import load
from ferjax.data.dataset import UNLABELLED, Dataset, Part, Split
from ferjax.errors import FerjaxError
from ferjax.evaluation.metrics import score
from ferjax.evaluation.origin import Origin
from ferjax.evaluation.predictions import Predictions, predict
from ferjax.evaluation.results import RESULTS_FILE, read_results
from ferjax.labels import canonical
from ferjax.manifest import FORMAT_VERSION


def check_output_folder(out: Path) -> None:
    """An evaluation may replace an earlier evaluation, but nothing that training wrote."""
    if out.exists() and not out.is_dir():
        raise FerjaxError(f"--out takes a folder, and {out} is a file.")
    if (out / "config.json").exists() or ((out / RESULTS_FILE).exists() and not read_results(out).get("evaluation")):
        raise FerjaxError(f"{out} holds a training run's files. Choose another --out, such as {out / 'evaluation'}.")


def evaluate(
    classify: Callable[[np.ndarray], np.ndarray],
    labels: Sequence[str],
    origin: Origin,
    data: str | None = None,
    *,
    split: str | None = None,
    views: str | None = None,
) -> tuple[dict[str, Any], Predictions]:
    """The contents of results.json, and the predictions behind its `test` scores."""
    started = time.perf_counter()
    if data is None and origin.dataset is None and origin.source is None:
        raise FerjaxError(f"{origin.name} does not record where its training data is. Pass --data.")
    dataset = load(origin.dataset, origin.source) if origin.is_source(data) else load(None, data)
    _check_shared_classes(labels, dataset)
    record = origin.split if origin.split and dataset.fingerprint() in origin.split["fingerprints"] else None
    parts = _recorded_split(record, dataset) if record else _official_split(dataset)
    if split is None:
        split = "test" if len(parts.test) else "validation" if len(parts.validation) else "all"
        if split == "all" and origin.is_source(data):
            raise FerjaxError(
                f"It cannot be told which images of {dataset.name} {origin.name} was trained on: "
                f"{'the data has changed since' if origin.split else 'only its run directory records that'}. "
                "Pass other --data, or --split all to score training images too."
            )
    rows, description = _choose(split, parts, dataset)
    views = views or (record["views"] if record else "single")
    train_rows = parts.train if record or len(parts.train) else None
    test = predict(classify, labels, dataset, rows, views=views, train_rows=train_rows)
    validation = test
    if split != "validation":
        validation_rows = parts.validation if split == "test" else rows[:0]
        validation = predict(classify, labels, dataset, validation_rows, views=views, train_rows=train_rows)
    notes = list(dataset.notes)
    if trained := np.isin(rows, parts.train).sum():
        notes.append(f"{trained:,} of these images are in the training split, so this is not a test score.")
    elif split == "all" and dataset.name == origin.trained_on:
        notes.append(f"The model was trained on data named {dataset.name}, so it may have seen these images.")
    run = origin.results
    results = {
        "format_version": FORMAT_VERSION,
        "evaluation": True,
        "name": origin.name,
        "dataset": dataset.name,
        "split": description,
        "shares_subjects": _shares_subjects(dataset, parts.train, rows) if record else False,
        "views": views,
        **{key: run.get(key) for key in ("parameters", "epochs", "recipe_epochs", "shortened")},
        "wall_seconds": time.perf_counter() - started,
        "train_images_per_second": None,
        "notes": notes,
        "paper": run.get("paper") if record and split == "test" else None,
        "validation": score(validation),
        "test": score(test),
    }
    return results, test


def _check_shared_classes(labels: Sequence[str], dataset: Dataset) -> None:
    present = [dataset.classes[label] for label in np.unique(dataset.labels) if label != UNLABELLED]
    if present and set(map(canonical, labels)).isdisjoint(map(canonical, present)):
        raise FerjaxError(
            f"The model and {dataset.name} have no class in common. "
            f"The model has {', '.join(labels)}; the data has {', '.join(present)}."
        )


def _recorded_split(record: dict[str, Any], dataset: Dataset) -> Split:
    """The positions of the run's images, in data that has the run's fingerprint.

    A photo without a face that is added to a folder renumbers the others, but keeps their order and the fingerprint.
    So where the record covers every image, its numbers are matched by rank.
    """
    lists = [record[part] for part in ("train", "validation", "test")]
    recorded = np.unique(np.concatenate(lists))
    present, ranks = np.unique(dataset.index, return_inverse=True)
    index = recorded[ranks] if len(recorded) == len(present) else dataset.index
    train, validation, test = (np.flatnonzero(np.isin(index, numbers)) for numbers in lists)
    return Split(train, validation, test, record["description"])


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
