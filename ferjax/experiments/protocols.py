"""From a config and a data set to the trials that it asks for: one for each repeat of each fold."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ferjax.config import Config, Protocol
from ferjax.data import Dataset, Split
from ferjax.data.noisy import with_noisy_copies
from ferjax.data.splits import holdout, k_folds
from ferjax.labels import canonical


@dataclass(frozen=True, eq=False)
class Trial:
    name: str  # empty where there is only one
    config: Config  # with this trial's seed
    dataset: Dataset
    split: Split

    def stage(self, name: str) -> str:
        return f"{self.name}-{name}" if self.name else name

    def targets(self) -> np.ndarray:
        """[n, classes] probabilities to learn."""
        if self.dataset.votes is not None and self.config.loss.votes:
            return self.dataset.votes
        return np.eye(len(self.dataset.classes), dtype=np.float32)[self.dataset.labels]


def prepare(dataset: Dataset, protocol: Protocol, seed: int) -> Dataset:
    if protocol.classes:
        dataset = dataset.keep_classes([canonical(name) for name in protocol.classes])
    return with_noisy_copies(dataset, protocol.noisy_copies, seed) if protocol.noisy_copies else dataset


def trials(config: Config, dataset: Dataset) -> list[Trial]:
    protocol, planned = config.protocol, []
    for repeat in range(protocol.repeats):
        seeded = dataclasses.replace(config, seed=config.seed + repeat)
        name = f"repeat-{repeat + 1}" if protocol.repeats > 1 else ""
        if protocol.folds:
            folds = k_folds(dataset, protocol.folds, seeded.seed, by_subject=protocol.by_subject)
            planned += [Trial(f"{name}-fold-{n}".strip("-"), seeded, dataset, s) for n, s in enumerate(folds, 1)]
        else:
            split = holdout(
                dataset,
                seeded.seed,
                by_subject=protocol.by_subject,
                test_fraction=protocol.test_fraction,
                validation_fraction=protocol.validation_fraction,
            )
            planned.append(Trial(name, seeded, dataset, split))
    return planned
