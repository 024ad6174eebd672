"""The Xception paper's enlarged JAFFE: each image, and copies of it with noise about the eyes."""

from dataclasses import replace

import numpy as np

from ferjax.data.dataset import Dataset
from ferjax.errors import FerjaxError
from ferjax.manifest import FaceShape

EYES = (slice(12, 26), slice(6, 42))  # rows and columns of a 48x48 crop
_DEVIATION = 20.0  # grey levels; the paper gives neither the kind of noise nor its strength


def with_noisy_copies(dataset: Dataset, copies: int, seed: int) -> Dataset:
    """The originals, then `copies` rounds of them with Gaussian noise. A copy keeps its original's `index`."""
    if copies < 0:
        raise FerjaxError(f"The number of noisy copies must be 0 or more, not {copies}.")
    if copies == 0:
        return dataset
    enlarged = dataset.take(np.tile(np.arange(len(dataset)), copies + 1))
    shape = FaceShape.of(dataset.images)
    rows, columns = (slice(round(shape.scaled(side.start)), round(shape.scaled(side.stop))) for side in EYES)
    eyes = enlarged.images[len(dataset) :, rows, columns]
    noise = _DEVIATION * np.random.default_rng(seed).standard_normal(eyes.shape, np.float32)
    eyes[:] = np.clip(np.rint(eyes + noise), 0, 255)
    note = f"Each of the {len(dataset):,} images has {copies} more copies with noise about the eyes."
    return replace(enlarged, notes=(*dataset.notes, note))
