"""FER+ (Barsoum et al. 2016): ten people's votes for each row of FER2013."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ferjax.data.dataset import Dataset, Part, part_named
from ferjax.data.tables import Row, has_column, read_rows, whole_number
from ferjax.errors import FerjaxError
from ferjax.labels import EXPRESSIONS

# The eight expressions in the order of `EXPRESSIONS`, then "unknown" and "not a face".
_CHOICES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral", "contempt", "unknown", "nf")
_COLUMNS = {name: name for name in (*_CHOICES, "usage")}
_ORDER = "FER+ is joined by row, so it needs the whole of fer2013.csv, and both files in their published order."


def holds_votes(path: Path) -> bool:
    return has_column(path, _COLUMNS, "nf")


def with_votes(faces: Dataset, path: Path) -> Dataset:
    """FER2013's faces, relabelled by the votes in `path`, which are joined by row position.

    A choice with a single vote is discarded. Validation and test then keep an image if one expression has more
    than half of the rest: Microsoft's majority rule. Training keeps it unless "unknown" or "not a face" leads.
    """
    rows = list(read_rows(path, _COLUMNS, required="nf"))
    if len(rows) != len(faces):
        raise FerjaxError(f"{path}: has votes for {len(rows):,} images, but {faces.name} has {len(faces):,}. {_ORDER}")
    if absent := [name for name in _COLUMNS if name not in rows[0].cells]:
        raise FerjaxError(f"{path}: the header lacks the column {absent[0]!r}.")
    counts = np.array([_counts(row, part) for row, part in zip(rows, faces.parts.tolist(), strict=True)], np.float32)
    counts[counts == 1] = 0
    votes, doubts = np.split(counts, [len(EXPRESSIONS)], axis=1)
    majority = 2 * votes.max(1) > counts.sum(1)
    usable = (votes.max(1) > 0) & (votes.max(1) >= doubts.max(1))
    kept = np.where(faces.parts == Part.TRAIN, usable, majority)
    agreement = np.mean(np.array(EXPRESSIONS)[votes.argmax(1)] == np.array(faces.classes)[faces.labels])
    if len(faces) >= 1000 and agreement < 0.4:  # it is 0.62 in the published order, and 0.17 by chance
        raise FerjaxError(f"{path}: only {agreement:.0%} of its rows agree with their image's label. {_ORDER}")
    note = (
        f"FER+ leaves out {np.count_nonzero(~kept):,} of {len(faces):,} images: in validation and test those with "
        'no majority expression, and in training those voted "unknown" or "not a face".'
    )
    return replace(
        faces.take(kept),
        name="ferplus",
        classes=EXPRESSIONS,
        labels=votes[kept].argmax(1).astype(np.int32),
        votes=votes[kept] / votes[kept].sum(1, keepdims=True),
        notes=(*faces.notes, note),
    )


def _counts(row: Row, part: int) -> list[int]:
    if part_named(row.cells["usage"]) != part:
        raise row.fault(f"the Usage {row.cells['usage'][:20]!r} differs from the image's. {_ORDER}")
    counts = []
    for name in _CHOICES:
        if (count := whole_number(row.cells[name])) is None or not 0 <= count < 10**6:
            raise row.fault(f"{name} is {row.cells[name][:20]!r}, not a number of votes.")
        counts.append(count)
    return counts
