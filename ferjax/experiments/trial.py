"""One model to train and test: one repeat of one fold."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ferjax.config import Config
from ferjax.data import Dataset, Split
from ferjax.data.copies import no_signatures, signatures
from ferjax.data.storage import stacked
from ferjax.experiments.run_directory import RunDirectory
from ferjax.experiments.teaching import Teaching
from ferjax.experiments.transfer import Start
from ferjax.manifest import Manifest
from ferjax.models import Network, backbones
from ferjax.models.trained import TrainedModel
from ferjax.models.variables import Variables
from ferjax.training.task import Task


def inherited(start: Start | None, teaching: Teaching | None) -> np.ndarray:
    """The signatures of what a model learns from through other models, as far as they are known."""
    known = [other.learnt for other in (start, teaching) if other and other.learnt is not None]
    return np.concatenate([no_signatures(), *known])


def _joined(terms: list[str]) -> str:
    """Each text once. A teacher's terms often hold the data set's."""
    distinct = list(dict.fromkeys(terms))
    return " ".join(text for text in distinct if sum(text in other for other in distinct) == 1)


@dataclass(frozen=True, eq=False)
class Trial:
    config: Config  # with this trial's seed
    dataset: Dataset
    split: Split
    start: Start | None = None  # the model that it fine-tunes
    name: str = ""  # empty where the run has only one
    first: bool = True  # whether its model stands for the run
    teaching: Teaching | None = None

    @cached_property
    def task(self) -> Task:
        """The config's network, on this trial's faces."""
        config, dataset, split, classes = self.config, self.dataset, self.split, len(self.dataset.classes)
        votes = dataset.votes if config.loss.votes else None
        targets = np.eye(classes, dtype=np.float32)[dataset.labels] if votes is None else votes
        faces, network = config.preprocessing.shape.checked(dataset.images), config.model.clone(classes=classes)
        task = Task(config, network, faces, dataset.labels, targets, split.train, split.validation)
        return self._taught(task, self.teaching) if self.teaching else task

    def _taught(self, task: Task, teaching: Teaching) -> Task:
        """With the teachers' answers in its targets, and the unlabelled faces after its own."""
        shape = self.config.preprocessing.shape
        if self.config.distillation.live:
            task = replace(task, teach=teaching.live_targets, teachers=[model.variables for model in teaching.networks])
        else:
            task = replace(task, targets=teaching.targets(task.targets, task.train))
        if not self.config.distillation.unlabelled:
            return task
        faces, targets = teaching.unlabelled(np.concatenate([self.split.validation, self.split.test]))
        return replace(
            task,
            inputs=shape.checked(stacked(itertools.chain(task.inputs, faces), shape)),
            labels=np.concatenate([task.labels, targets.argmax(1)]),
            targets=np.concatenate([task.targets, targets]),
            train=np.concatenate([task.train, len(task.inputs) + np.arange(len(faces))]),
        )

    @cached_property
    def learnt(self) -> np.ndarray:
        """The signatures of all that this trial's model learns from."""
        faces = self.task.inputs.reshape(-1, *self.config.preprocessing.shape.array)
        own = signatures(faces, self.task.train)
        return np.unique(np.concatenate([inherited(self.start, self.teaching), own]), axis=0)

    def backbone(self) -> dict[str, np.ndarray]:
        """The variables that `config.backbone` gives. A model to start from takes its place."""
        config, task = self.config, self.task
        if self.start or not config.backbone:
            return {}
        return backbones.read_backbone(config.backbone, task.network, config.preprocessing, task.shapes)

    def stage(self, name: str) -> str:
        """The name, within the run, of one of this trial's stages."""
        return "-".join(filter(None, (self.name, name)))

    def model(self, network: Network, variables: Variables) -> TrainedModel:
        config, dataset = self.config, self.dataset
        terms = [dataset.terms, self.start.model.manifest.terms if self.start else backbones.terms(config.backbone)]
        terms += [teacher.origin.terms for teacher in self.teaching.teachers] if self.teaching else []
        manifest = Manifest(
            config.name,
            network.architecture(),
            network.options(),
            dataset.classes,
            config.preprocessing,
            trained_on=dataset.name,
            terms=_joined(terms),
        )
        return TrainedModel(manifest, network, variables, self.learnt)

    def train(self, run: RunDirectory, stage: str = "") -> TrainedModel:
        """Train `task`, or continue it. A run's only stage saves its best model as it goes."""
        config, network, stage = self.config, self.task.network, self.stage(stage)

        def initial() -> Variables:
            fresh = TrainedModel.random(network, self.dataset.classes, config.preprocessing, config.seed)
            if self.start:
                return self.start.carried_into(fresh)
            return backbones.with_backbone(fresh.variables, self.backbone())

        def save(best: Variables) -> None:
            if not stage:
                run.save_model(self.model(network, best))

        return self.model(network, run.train(stage, self.task, initial, save))
