"""TensorFlow Datasets builders over ferjax's readers. Importing this module registers them with TFDS.

They find their data as `ferjax.data.load` does, and need no TensorFlow.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from ferjax.data.catalogue import TERMS
from ferjax.data.dataset import FER2013_CLASSES, Dataset, Part
from ferjax.data.sources import Request, read_source
from ferjax.errors import FerjaxError
from ferjax.labels import EXPRESSIONS
from ferjax.manifest import FACE_SIZE

_SPLITS = {"train": (Part.TRAIN, Part.UNASSIGNED), "validation": (Part.VALIDATION,), "test": (Part.TEST,)}


class Faces(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version("1.0.0")
    SET: str
    CLASSES: tuple[str, ...] = FER2013_CLASSES
    HAS_SUBJECTS = False
    HAS_VOTES = False

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "image": tfds.features.Image(shape=(FACE_SIZE, FACE_SIZE, 1), encoding_format="png"),
            "label": tfds.features.ClassLabel(names=self.CLASSES),
            "index": np.int64,  # TFDS shuffles its records
        }
        if self.HAS_SUBJECTS:
            features["subject"] = np.int32
        if self.HAS_VOTES:
            features["votes"] = tfds.features.Tensor(shape=(len(self.CLASSES),), dtype=np.float32)
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "label"),
            license=TERMS.get(self.SET),
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Iterator]:
        dataset = read_source(None, Request(self.SET))
        if dataset.name != self.SET or not set(dataset.classes).issubset(self.CLASSES):
            raise FerjaxError(f"Looked for {self.SET}, but found {dataset.name} with {', '.join(dataset.classes)}.")
        rows = {split: np.flatnonzero(np.isin(dataset.parts, parts)) for split, parts in _SPLITS.items()}
        return {split: self._generate_examples(dataset, rows[split]) for split in rows if len(rows[split])}

    def _generate_examples(self, dataset: Dataset, rows: np.ndarray) -> Iterator[tuple[int, dict[str, Any]]]:
        for row in rows.tolist():
            example = {
                "image": Image.fromarray(dataset.images[row]),  # TFDS would encode an array with TensorFlow
                "label": dataset.classes[dataset.labels[row]],
                "index": dataset.index[row],
            }
            if dataset.subjects is not None:
                example["subject"] = dataset.subjects[row]
            if dataset.votes is not None:
                example["votes"] = dataset.votes[row]
            yield row, example


class Fer2013(Faces):
    """FER2013: 35,887 faces from the web, 48x48 and grey, in seven classes."""

    SET = "fer2013"


class Ferplus(Faces):
    """FER+: FER2013's faces with ten people's votes over eight classes."""

    SET = "ferplus"
    CLASSES = EXPRESSIONS
    HAS_VOTES = True


class Ckplus(Faces):
    """CK+: the three peak frames of each labelled sequence, cropped to 48x48."""

    SET = "ckplus"
    CLASSES = EXPRESSIONS
    HAS_SUBJECTS = True


class Jaffe(Faces):
    """JAFFE: posed expressions of ten women, cropped to 48x48."""

    SET = "jaffe"
    HAS_SUBJECTS = True


class Mmi(Faces):
    """MMI: the three middle frames of each session that shows a basic expression, cropped to 48x48."""

    SET = "mmi"
    HAS_SUBJECTS = True


class FerjaxDemo(Faces):
    """Faces drawn by a program. A score on them is not a benchmark."""

    SET = "demo"
