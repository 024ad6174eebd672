"""Arrays of faces of any size: in memory while they are small, and mapped from a file once they are not."""

import tempfile
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from ferjax.files import cache_directory
from ferjax.manifest import FaceShape

MOST_BYTES_IN_MEMORY = 256_000_000


def stacked(blocks: Iterable[np.ndarray], shape: FaceShape) -> np.ndarray:
    """uint8 [n, *shape.array], from blocks of one or more faces. A file behind it goes when the array does."""
    folder = None
    with suppress(OSError):  # the cache comes first, since the system's folder for such files is often in memory
        tempfile.TemporaryFile(dir=cache_directory()).close()
        folder = str(cache_directory())
    with tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY, dir=folder) as file:
        for block in blocks:
            file.write(block.tobytes())
        size = file.tell()
        file.seek(0)
        if size > MOST_BYTES_IN_MEMORY:
            return np.memmap(file, np.uint8, "r+").reshape(-1, *shape.array)
        faces = np.empty(size, np.uint8)
        file.readinto(faces.data)
        return faces.reshape(-1, *shape.array)


def taken(faces: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`faces[positions]`, for positions or a mask."""
    rows = np.arange(len(faces))[positions]
    if len(rows) * faces[:1].nbytes <= MOST_BYTES_IN_MEMORY:
        return np.asarray(faces[rows])
    return stacked((faces[row] for row in rows), FaceShape.of(faces))
