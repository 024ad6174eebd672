"""How notes and errors name files, and count those that are left out."""

import os
from collections.abc import Sequence
from dataclasses import replace

from ferjax.data.dataset import Dataset


def legible(name: object) -> str:
    """A file's name with any bytes that are no UTF-8 spelt out, so that a report can hold it."""
    return os.fsencode(str(name)).decode(errors="backslashreplace")


def examples(names: Sequence[object], most: int = 3) -> str:
    """`a, b, c, ...`"""
    return ", ".join(map(legible, names[:most])) + (", ..." if len(names) > most else "")


def left_out(kind: str, names: Sequence[object]) -> list[str]:
    """A note that counts `names` and shows the first few, or no note if there are none."""
    return [f"{kind} are left out ({len(names):,}): {examples(names)}"] if names else []


def noting(dataset: Dataset, *notes: str) -> Dataset:
    return replace(dataset, notes=(*dataset.notes, *notes))
