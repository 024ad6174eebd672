"""Which examples each step sees. It depends only on the seed and the epoch, so a run can continue anywhere."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Sampler:
    rows: np.ndarray  # the training examples
    labels: np.ndarray  # their classes
    classes: int
    batch_size: int
    oversample: float
    seed: int

    @property
    def steps_per_epoch(self) -> int:
        """As many batches as the training examples fill, however they are oversampled."""
        return max(len(self.rows) // self.batch_size, 1)

    @property
    def counts(self) -> np.ndarray:
        """The size of each class after oversampling."""
        counts = np.bincount(self.labels, minlength=self.classes)
        return np.where(counts > 0, np.maximum(counts, round(self.oversample * counts.max())), 0)

    def epoch(self, number: int) -> np.ndarray:
        """[steps, batch] rows: a shuffle of the oversampled examples, gone through again if it is short of a batch."""
        random = np.random.default_rng([self.seed, number])
        pool = np.concatenate(
            [np.resize(random.permutation(self.rows[self.labels == c]), n) for c, n in enumerate(self.counts) if n]
        )
        shape = self.steps_per_epoch, self.batch_size
        return np.resize(random.permutation(pool), math.prod(shape)).reshape(shape).astype(np.int32)
