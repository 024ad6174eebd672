"""Distillation (Hinton et al. 2015). Teachers' answers join the targets: once for each face, or live at each step."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ferjax.config import Config
from ferjax.data import Dataset
from ferjax.data.copies import has_copy, no_signatures, signatures
from ferjax.data.loading import resized
from ferjax.data.unlabelled import read_unlabelled
from ferjax.errors import FerjaxError
from ferjax.evaluation.origin import Origin, read_origin
from ferjax.evaluation.predictions import predict
from ferjax.files import cache_directory, replacing
from ferjax.labels import canonical
from ferjax.loading import Classifier, load_classifier
from ferjax.manifest import FaceShape, locate
from ferjax.models.trained import TrainedModel
from ferjax.models.variables import Variables
from ferjax.training.step import Examples

logger = logging.getLogger(__name__)

_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


def _in_shape(faces: jax.Array, shape: FaceShape) -> jax.Array:
    """float32 [n, size, size, channels] in 0-255, at another size and number of channels."""
    faces = faces @ _LUMA if faces.shape[-1] > shape.channels else faces
    faces = jax.image.resize(faces, (len(faces), shape.size, shape.size, faces.shape[-1]), "cubic")
    return jnp.broadcast_to(faces.clip(0, 255), (len(faces), *shape.pixels))


@dataclass(frozen=True, eq=False)
class Teacher:
    name: str
    model: Classifier
    origin: Origin
    digest: str  # of its file
    code: str | Path | None = None  # defines its network, if that is the user's own

    @classmethod
    def load(cls, name: str, code: str | Path | None) -> "Teacher":
        try:
            with locate(name).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            return cls(name, load_classifier(name, code), read_origin(name), digest, code)
        except FerjaxError as error:
            raise FerjaxError(f"config.teacher: {error}") from error

    def answers(self, faces: Dataset, rows: np.ndarray, views: str) -> np.ndarray:
        """Its probabilities for those rows. They are kept in the cache, for a continued run and for other students."""
        key = hashlib.sha256(f"{self.digest} {faces.fingerprint()} {views}".encode() + rows.tobytes()).hexdigest()[:24]
        with suppress(OSError, ValueError, EOFError):
            return np.load(cache_directory("answers") / f"{key}.npy")
        logger.info("%s is answering %s faces.", self.name, f"{len(rows):,}")
        answers = predict(self.model.classify, self.model.labels, faces, rows, views=views).probabilities
        with suppress(OSError), replacing(cache_directory("answers") / f"{key}.npy") as scratch:
            np.save(scratch, answers)
        return answers


@dataclass(frozen=True, eq=False)
class Teaching:
    """What `config.teacher` adds to a data set."""

    config: Config
    dataset: Dataset
    teachers: list[Teacher]
    read: Callable[[FaceShape], Dataset] | None = None  # the data set again, for a teacher that takes other faces

    def __post_init__(self) -> None:
        for teacher in self.teachers:
            if self._columns(teacher).sum() < 2:
                raise FerjaxError(
                    f"config.teacher: {teacher.name} knows {', '.join(teacher.model.labels)}, and cannot teach "
                    f"{', '.join(self.dataset.classes)}."
                )

    def _columns(self, teacher: Teacher) -> np.ndarray:
        """bool [the teacher's classes, the data's], true where they have one name."""
        return np.equal.outer([*map(canonical, teacher.model.labels)], [*map(canonical, self.dataset.classes)])

    @cached_property
    def learnt(self) -> np.ndarray:
        """The signatures of what the teachers learnt from, which reaches their student too."""
        known = [teacher.origin.learnt for teacher in self.teachers if teacher.origin.learnt is not None]
        return np.concatenate([no_signatures(), *known])

    @cached_property
    def networks(self) -> list[TrainedModel]:
        """The teachers as JAX functions, which can be part of a step."""
        try:
            return [TrainedModel.load(locate(teacher.name), teacher.code) for teacher in self.teachers]
        except FerjaxError as error:
            raise FerjaxError(f"config.teacher, with config.distillation.live: {error}") from error

    @cached_property
    def _unlabelled(self) -> Dataset:
        """At the largest size that the student or a teacher takes."""
        shapes = [self.config.preprocessing.shape, *(teacher.model.shape for teacher in self.teachers)]
        largest = FaceShape(max(shape.size for shape in shapes), max(shape.channels for shape in shapes))
        return read_unlabelled(self.config.distillation.unlabelled, largest)

    @property
    def digest(self) -> str:
        unlabelled = [self._unlabelled.fingerprint()] if self.config.distillation.unlabelled else []
        return " ".join([teacher.digest for teacher in self.teachers] + unlabelled)

    @property
    def notes(self) -> list[str]:
        notes = [f"It also learnt from the answers of {', '.join(t.origin.name for t in self.teachers)}."]
        if self.config.distillation.unlabelled:
            faces = self._unlabelled
            notes += [f"Those include {len(faces):,} model-labelled faces from the folder {faces.name}.", *faces.notes]
        return notes

    def targets(self, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The data set's targets, with the teachers' share mixed into those rows."""

        def faces(shape: FaceShape) -> Dataset:
            again = self.read(shape) if self.read and shape != self.config.preprocessing.shape else self.dataset
            return resized(again if np.array_equal(again.index, self.dataset.index) else self.dataset, shape)

        mixed = targets.copy()
        mixed[rows] = self._mixed(self._answers(faces, rows), targets[rows])
        return mixed

    def live_targets(self, weights: list[Variables], batch: Examples, dtype: Any) -> jax.Array:
        """The same for a batch that is already augmented, as a pure function of the teachers' weights."""
        pairs = zip(self.networks, weights, strict=True)
        answers = [model.probabilities(_in_shape(batch.inputs, model.shape), own, dtype) for model, own in pairs]
        return self._mixed(answers, batch.targets)

    def unlabelled(self, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The faces that are no copy of the data set's `held_out` rows, and their targets."""
        faces, rows = self._unlabelled, np.arange(len(self._unlabelled))
        kept = ~has_copy(signatures(faces.images, rows), signatures(self.dataset.images, held_out))
        answers = self._answers(lambda shape: resized(faces, shape), rows)
        targets = self._taught(answers, np.zeros((1, len(self.dataset.classes))))
        return resized(faces.take(kept), self.config.preprocessing.shape).images, targets[kept]

    def _answers(self, faces: Callable[[FaceShape], Dataset], rows: np.ndarray) -> list[np.ndarray]:
        views = self.config.distillation.views
        return [teacher.answers(faces(teacher.model.shape), rows, views).astype(float) for teacher in self.teachers]

    def _mixed(self, answers: list[Any], labels: Any) -> Any:
        return labels + self.config.distillation.weight * (self._taught(answers, labels) - labels)

    def _taught(self, answers: list[Any], labels: Any) -> Any:
        """The mean of the teachers' answers, in NumPy or JAX. A class that one lacks keeps its share in `labels`."""
        each = []
        for teacher, own in zip(self.teachers, answers, strict=True):
            columns = self._columns(teacher)
            shared = own.clip(1e-12) ** (1 / self.config.distillation.temperature) @ columns
            unknown = labels * ~columns.any(0)
            each.append(unknown + (1 - unknown.sum(1, keepdims=True)) * shared / shared.sum(1, keepdims=True))
        return (sum(each[1:], each[0]) / len(each)).astype(np.float32)
