"""FER2013's CSV format: a label, 2,304 pixels in one cell and a `Usage`, of which only the pixels are required."""

import itertools
from pathlib import Path

import numpy as np

from ferjax.data.dataset import FER2013_CLASSES, SIDE, UNLABELLED, Dataset, Part, part_named
from ferjax.data.tables import Row, read_rows, whole_number
from ferjax.errors import FerjaxError
from ferjax.labels import canonical, ordered

_COLUMNS = {
    "pixels": "pixels",
    **dict.fromkeys(("emotion", "label", "class", "expression"), "emotion"),
    **dict.fromkeys(("usage", "split"), "usage"),
}
_BATCH = 256  # rows parsed at once


def read_pixels(path: Path | str) -> np.ndarray:
    """uint8 [n, 48, 48]: the faces of a CSV file, with labels or without."""
    return read_csv(Path(path)).images


def read_csv(path: Path) -> Dataset:
    rows = read_rows(path, _COLUMNS, required="pixels")
    pixels = bytearray()
    labels: list[str | None] = []
    parts: list[Part] = []
    while batch := list(itertools.islice(rows, _BATCH)):
        pixels += _pixels(batch).data
        labels += map(_label, batch)
        parts += map(_part, batch)
    if not labels:
        raise FerjaxError(f"{path}: has a header but no rows.")
    classes = ordered({*FER2013_CLASSES, *filter(None, labels)})
    numbers = {None: UNLABELLED} | {name: number for number, name in enumerate(classes)}
    return Dataset(
        name=path.name,
        classes=classes,
        images=np.frombuffer(pixels, np.uint8).reshape(-1, SIDE, SIDE),
        labels=np.array([numbers[label] for label in labels], np.int32),
        parts=np.array(parts, np.int8),
        index=np.arange(len(labels), dtype=np.int64),
    )


def _pixels(rows: list[Row]) -> np.ndarray:
    """uint8 [len(rows), 2304]"""
    try:
        values = np.loadtxt([row.cells["pixels"] or "empty" for row in rows], np.int64, comments=None, ndmin=2)
    except ValueError:
        values = np.empty(0)
    if values.shape != (len(rows), SIDE * SIDE) or values.min() < 0 or values.max() > 255:
        values = np.array([_checked_pixels(row) for row in rows])
    return values.astype(np.uint8)


def _checked_pixels(row: Row) -> list[int]:
    """The slow way, which takes `70.0` too and can say what is wrong."""
    words = row.cells["pixels"].split()
    if len(words) != SIDE * SIDE:
        raise row.fault(f"has {len(words):,} pixels, not {SIDE * SIDE:,} with spaces between. Was it cut short?")
    values = []
    for position, word in enumerate(words, 1):
        if (value := whole_number(word)) is None or not 0 <= value <= 255:
            raise row.fault(f"pixel {position} is {word[:20]!r}, not a whole number from 0 to 255.")
        values.append(value)
    return values


def _label(row: Row) -> str | None:
    if (text := row.cells.get("emotion")) is None:
        return None
    number = whole_number(text)
    if number is not None and 0 <= number < len(FER2013_CLASSES):
        return FER2013_CLASSES[number]
    if canonical(text) not in (*FER2013_CLASSES, "contempt"):
        raise row.fault(f"the label {text[:20]!r} is neither a number from 0 to 6 nor the name of an expression.")
    return canonical(text)


def _part(row: Row) -> Part:
    if (text := row.cells.get("usage")) is None:
        return Part.UNASSIGNED
    if (part := part_named(text)) is None:
        raise row.fault(f"the Usage {text[:20]!r} is none of Training, PublicTest and PrivateTest.")
    return part
