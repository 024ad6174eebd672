"""From a config and a data set to the trials that it asks for: one for each repeat of each fold."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ferjax.config import Config, Protocol
from ferjax.data import Dataset, Split
from ferjax.data.copies import has_copy, no_signatures, signatures
from ferjax.data.noisy import with_noisy_copies
from ferjax.data.splits import holdout, k_folds
from ferjax.labels import canonical
from ferjax.manifest import FORMAT_VERSION


@dataclass(frozen=True, eq=False)
class Trial:
    name: str  # empty where there is only one
    config: Config  # with this trial's seed
    dataset: Dataset
    split: Split
    earlier: np.ndarray  # the signatures of what the starting model has learnt from

    @cached_property
    def learnt(self) -> np.ndarray:
        """The signatures of all that this trial's model learns from."""
        rows = self.split.train if self.config.epochs else self.split.train[:0]
        return np.unique(np.concatenate([self.earlier, signatures(self.dataset.images, rows)]), axis=0)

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


def trials(
    config: Config, dataset: Dataset, earlier: np.ndarray | None = None, version: int = FORMAT_VERSION
) -> list[Trial]:
    """`earlier` is what the starting model learnt from. A run begun in format `version` 1 keeps its splits."""
    protocol, planned = config.protocol, []
    earlier = no_signatures() if earlier is None else earlier
    rules: dict[str, Any] = {"by_subject": protocol.by_subject, "near_copies": version > 1}
    if len(earlier) and version > 1:
        rules["learnt"] = has_copy(signatures(dataset.images, np.arange(len(dataset))), earlier)
    for repeat in range(protocol.repeats):
        seeded = dataclasses.replace(config, seed=config.seed + repeat)
        name = f"repeat-{repeat + 1}" if protocol.repeats > 1 else ""
        if protocol.folds:
            folds = k_folds(dataset, protocol.folds, seeded.seed, **rules)
            planned += [
                Trial(f"{name}-fold-{n}".strip("-"), seeded, dataset, s, earlier) for n, s in enumerate(folds, 1)
            ]
        else:
            split = holdout(
                dataset,
                seeded.seed,
                test_fraction=protocol.test_fraction,
                validation_fraction=protocol.validation_fraction,
                **rules,
            )
            planned.append(Trial(name, seeded, dataset, split, earlier))
    return planned
