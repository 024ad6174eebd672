"""`--classes`: what the numbers that a data set has for its classes stand for."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ferjax.data.dataset import FER2013_CLASSES, UNLABELLED, Dataset
from ferjax.errors import FerjaxError, unknown_name
from ferjax.labels import canonical, ordered

LEFT_OUT = ""
_AFFECTNET = ("neutral", "happy", "sad", "surprise", "fear", "disgust", "angry", "contempt")
NUMBERINGS = {
    "fer2013": dict(enumerate(FER2013_CLASSES)),
    "rafdb": dict(enumerate(("surprise", "fear", "disgust", "happy", "sad", "angry", "neutral"), 1)),
    "affectnet": dict(enumerate((*_AFFECTNET, *[LEFT_OUT] * 3))),  # the last are "none", "uncertain" and "no face"
}
ADVICE = f"Say what the numbers mean, with --classes {'|'.join(NUMBERINGS)} or --classes 1=surprise,2=fear,..."


def _key(name: object) -> str:
    text = str(name).strip()
    return str(int(text)) if text.isdecimal() else canonical(text).casefold()


def parse_classes(text: str) -> dict[str, str]:
    """A published set's name, or `1=surprise,2=fear`. A number with nothing after its `=` is left out."""
    if "=" not in text:
        if text.lower() not in NUMBERINGS:
            raise FerjaxError(
                f"{unknown_name('numbering', text, NUMBERINGS)} --classes also takes 1=surprise,2=fear,..."
            )
        return {str(number): name for number, name in NUMBERINGS[text.lower()].items()}
    names: dict[str, str] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, name = item.partition("=")
        if not equals or _key(key) in names:
            raise FerjaxError(f"--classes: {item!r} must be NUMBER=NAME, with each number given once.")
        names[_key(key)] = canonical(name.strip())
    return names


def renamed(dataset: Dataset, names: Mapping[str, str]) -> Dataset:
    """Classes that get one name are joined. Every number must get one, since a gap means the wrong numbering."""
    found = ", ".join(dataset.classes)
    if missing := [name for name in dataset.classes if name.isdecimal() and _key(name) not in names]:
        raise FerjaxError(f"--classes has no name for {', '.join(missing)}. The classes of {dataset.name} are {found}.")
    if names.keys().isdisjoint(map(_key, dataset.classes)):
        raise FerjaxError(f"--classes names none of the classes of {dataset.name}, which are {found}.")
    new = {name: names.get(_key(name), name) for name in dataset.classes}
    dataset = dataset.keep_classes(name for name in dataset.classes if new[name] != LEFT_OUT)
    classes = ordered(new[name] for name in dataset.classes)
    numbers = np.array([classes.index(new[name]) for name in dataset.classes], np.int32)
    return replace(
        dataset,
        classes=classes,
        labels=np.where(dataset.labels == UNLABELLED, UNLABELLED, numbers[dataset.labels]).astype(np.int32),
        votes=None if dataset.votes is None else dataset.votes @ np.eye(len(classes), dtype=np.float32)[numbers],
    )
