"""The one record that every source is read into."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

UNLABELLED = -1


class Part(IntEnum):
    """Where the source itself puts an image."""

    UNASSIGNED = -1
    TRAIN = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str  # fer2013, ferplus, ckplus, jaffe, mmi, demo; for other data, its file's or folder's name
    classes: tuple[str, ...]
    images: np.ndarray  # uint8 [n, 48, 48]
    labels: np.ndarray  # int32 [n], a position in `classes` or UNLABELLED
    parts: np.ndarray  # int8 [n], a `Part`
    index: np.ndarray  # int64 [n], the image's data row in the source, from 0
    subjects: np.ndarray | None = None  # int32 [n], equal for images of one person
    votes: np.ndarray | None = None  # float32 [n, len(classes)], each row summing to 1
    notes: tuple[str, ...] = ()  # what a reader of the results should know, such as photos left out
    terms: str = ""  # credit and conditions of use

    def __len__(self) -> int:
        return len(self.images)


@dataclass(frozen=True, eq=False)
class Split:
    """Disjoint positions in a `Dataset`, ascending. `validation` may be empty."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    description: str  # how it was made, for the results: "official splits", "10 folds by subject", ...
    shares_subjects: bool = False  # whether some person is on both the training and the test side
