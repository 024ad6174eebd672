"""Telling that two images are one picture, though it was saved again, resized or mirrored.

An image's signature is the signs of its 16 x 16 lowest cosine frequencies: a perceptual hash of 256 bits, in which
unrelated faces differ by about 128, and a JPEG of the same crop by under 20.
"""

import hashlib
from collections.abc import Iterator

import numpy as np

_FREQUENCIES = 16
SIGNATURE_BYTES = _FREQUENCIES**2 // 8
# The most bits in which copies differ. A face that is detected anew in a resized photo moves by about a pixel, and
# comes as close as one person's other expression does. So the looser limit needs equal labels as well.
_COPY, _COPY_WITH_THE_SAME_LABEL = 40, 56
_SAME_CROP = 24
_IMAGES, _BLOCK = 128, 2048  # how many images, and how many signatures, are worked on at once
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_FLIPS = np.arange(_FREQUENCIES**2) % 2 == 1  # the bits that mirroring inverts


def no_signatures() -> np.ndarray:
    return np.zeros((0, SIGNATURE_BYTES), np.uint8)


def signatures(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """uint8 [len(rows), 32], of `images[rows]`. Saved models hold these, so the definition is part of their format."""
    blocks = (_signatures(images[rows[start : start + _IMAGES]]) for start in range(0, len(rows), _IMAGES))
    return np.concatenate([no_signatures(), *blocks])


def _signatures(images: np.ndarray) -> np.ndarray:
    side = images.shape[1]
    grey = images @ _LUMA if images.ndim == 4 else images.astype(np.float32)
    basis = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(side) + 0.5) / side, dtype=np.float32)
    spectra = (basis @ grey @ basis.T).reshape(len(images), -1)
    packed = np.packbits(spectra > 0, axis=1)
    # A blank, a ramp or a symmetric drawing has too few frequencies to tell it by. Only its exact copies count.
    for position in np.flatnonzero(np.mean(np.abs(spectra) < side / 100, 1) > 0.4):
        packed[position] = np.frombuffer(hashlib.sha256(images[position].tobytes()).digest(), np.uint8)
    return packed


def _signs(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    signs = 2 * np.unpackbits(packed, axis=1).astype(np.float32) - 1
    return signs[:, ~_FLIPS], signs[:, _FLIPS]


def _pairs(ours: np.ndarray, theirs: np.ndarray, most_bits: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The positions of signatures that are this close, as they are or with one mirrored, a block at a time."""
    for top in range(0, len(ours), _BLOCK):
        even, odd = _signs(ours[top : top + _BLOCK])
        for left in range(0, len(theirs), _BLOCK):
            other_even, other_odd = _signs(theirs[left : left + _BLOCK])
            agreement = even @ other_even.T + np.abs(odd @ other_odd.T)
            rows, columns = np.divmod(np.flatnonzero(agreement >= _FLIPS.size - 2 * most_bits), agreement.shape[1])
            yield top + rows, left + columns


def has_copy(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """bool [len(ours)]: whether each signature is that of a picture among `theirs`."""
    found = np.zeros(len(ours), bool)
    for rows, _ in _pairs(ours, theirs, _COPY):
        found[rows] = True
    return found


def near_copy_ids(images: np.ndarray, labels: np.ndarray, *, strict: bool = False) -> np.ndarray:
    """int [n], equal for images of one class that a chain of near copies joins: if `strict`, of the same crop."""
    from scipy.sparse import coo_array, csgraph

    ids = np.arange(len(images))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        of_class, groups = signatures(images, members), np.arange(len(members))
        for rows, columns in _pairs(of_class, of_class, _SAME_CROP if strict else _COPY_WITH_THE_SAME_LABEL):
            links = coo_array((np.ones(len(rows), bool), (groups[rows], groups[columns])), (len(members),) * 2)
            groups = csgraph.connected_components(links, directed=False)[1][groups]
        ids[members] = members[groups]
    return ids
