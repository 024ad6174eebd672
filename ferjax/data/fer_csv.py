"""FER2013's CSV format: a label, 2,304 pixels in one cell and a `Usage`, of which only the pixels are required."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ferjax.data.catalogue import alias
from ferjax.data.dataset import FER2013_CLASSES, UNLABELLED, Dataset, Part, number_classes, part_named
from ferjax.data.numbering import ADVICE
from ferjax.data.tables import Row, read_rows, whole_number
from ferjax.errors import FerjaxError
from ferjax.labels import EXPRESSIONS, canonical
from ferjax.manifest import FACE_SIZE

_COLUMNS = {
    "pixels": "pixels",
    **dict.fromkeys(("emotion", "label", "class", "expression"), "emotion"),
    **dict.fromkeys(("usage", "split"), "usage"),
}
_BATCH = 256  # rows parsed at once


def read_pixels(path: Path | str) -> np.ndarray:
    """uint8 [n, 48, 48]: the faces of a CSV file, whatever its other columns hold."""
    rows, pixels = read_rows(Path(path), {"pixels": "pixels"}, required="pixels"), bytearray()
    while batch := list(itertools.islice(rows, _BATCH)):
        pixels += _pixels(batch).tobytes()
    return np.frombuffer(pixels, np.uint8).reshape(-1, FACE_SIZE, FACE_SIZE)


def read_csv(path: Path, keep_numbers: bool = False) -> Dataset:
    """A label that is a number means what it does in FER2013, unless the caller will name it: `keep_numbers`."""
    return _dataset(path.name, read_rows(path, _COLUMNS, required="pixels"), keep_numbers)


def read_parts(name: str, paths: list[Path], keep_numbers: bool = False) -> Dataset:
    """Files named after their parts, such as `train.csv` and `val.csv`. One without labels is left out."""
    tables = {}
    for path in sorted(paths, key=lambda path: part_named(alias(path)) or 0):
        rows = read_rows(path, _COLUMNS, required="pixels")
        if "emotion" in (first := next(rows)).cells or len(paths) == 1:
            tables[path] = itertools.chain([first], rows)
    if not tables:
        raise FerjaxError(f"{paths[0].parent}: none of its CSV files has a column of labels.")
    rows = (row._replace(cells={"usage": alias(path)} | row.cells) for path, table in tables.items() for row in table)
    notes = tuple(f"{path.name} has no labels and is left out." for path in paths if path not in tables)
    return replace(_dataset(name, rows, keep_numbers), notes=notes)


def _dataset(name: str, rows: Iterator[Row], keep_numbers: bool) -> Dataset:
    pixels = bytearray()
    names: list[str] = []
    parts: list[Part] = []
    while batch := list(itertools.islice(rows, _BATCH)):
        pixels += _pixels(batch).tobytes()
        names += (_label(row, keep_numbers) for row in batch if "emotion" in row.cells)
        parts += map(_part, batch)
    classes, labels = number_classes(names) if names else (FER2013_CLASSES, np.full(len(parts), UNLABELLED, np.int32))
    images = np.frombuffer(pixels, np.uint8).reshape(-1, FACE_SIZE, FACE_SIZE)
    return Dataset(name, classes, images, labels, np.array(parts, np.int8), np.arange(len(parts), dtype=np.int64))


def _pixels(rows: list[Row]) -> np.ndarray:
    """uint8 [len(rows), 2304]"""
    try:
        values = np.loadtxt([row.cells["pixels"] or "empty" for row in rows], np.int64, comments=None, ndmin=2)
    except ValueError:
        values = np.empty(0, np.int64)
    if values.shape != (len(rows), FACE_SIZE * FACE_SIZE) or values.min() < 0 or values.max() > 255:
        values = np.array([_checked_pixels(row) for row in rows])
    return values.astype(np.uint8)


def _checked_pixels(row: Row) -> list[int]:
    """The slow way, which takes `70.0` too and can say what is wrong."""
    words = row.cells["pixels"].split()
    if len(words) != FACE_SIZE * FACE_SIZE:
        raise row.fault(f"has {len(words):,} pixels; a face is {FACE_SIZE * FACE_SIZE:,}, with spaces between them.")
    values = []
    for position, word in enumerate(words, 1):
        if (value := whole_number(word)) is None or not 0 <= value <= 255:
            raise row.fault(f"pixel {position} is {word[:20]!r}, not a whole number from 0 to 255.")
        values.append(value)
    return values


def _label(row: Row, keep_numbers: bool) -> str:
    text = row.cells["emotion"]
    number = whole_number(text)
    if number is not None and keep_numbers:
        return str(number)
    if number is not None and 0 <= number < len(FER2013_CLASSES):
        return FER2013_CLASSES[number]
    if canonical(text) not in EXPRESSIONS:
        advice = "" if number is None else f"\n{ADVICE}"
        raise row.fault(
            f"the label {text[:20]!r} is neither a number from 0 to 6 nor the name of an expression.{advice}"
        )
    return canonical(text)


def _part(row: Row) -> Part:
    if (text := row.cells.get("usage")) is None:
        return Part.UNASSIGNED
    if (part := part_named(text)) is None:
        raise row.fault(f"the Usage {text[:20]!r} is none of Training, PublicTest and PrivateTest.")
    return part
