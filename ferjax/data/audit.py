"""What is wrong with a data set: exact copies, copies that disagree about their label, and blank images."""

import hashlib
import math

import numpy as np

from ferjax.data.dataset import Dataset


def _digests(images: np.ndarray) -> np.ndarray:
    """One sortable value per image, so that comparing images takes no second copy of their pixels."""
    return np.frombuffer(b"".join(hashlib.sha256(image).digest() for image in np.ascontiguousarray(images)), "S32")


def copy_ids(images: np.ndarray) -> np.ndarray:
    """int [n]: the position of each image's first exact copy, which is its own if none comes before it."""
    _, first, inverse = np.unique(_digests(images), return_index=True, return_inverse=True)
    return first[inverse]


def blank(images: np.ndarray) -> np.ndarray:
    """The positions of images that are one flat shade."""
    return np.flatnonzero(np.ptp(images.reshape(len(images), math.prod(images.shape[1:])), axis=1) == 0)


def conflicting_copies(dataset: Dataset) -> list[np.ndarray]:
    """The positions of each group of exact copies that carries more than one label."""
    ids = copy_ids(dataset.images)
    members = np.flatnonzero(np.isin(ids, ids[dataset.labels != dataset.labels[ids]]))
    members = members[np.argsort(ids[members], kind="stable")]
    return np.split(members, np.flatnonzero(np.diff(ids[members])) + 1) if len(members) else []
