"""What every format is written from."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ferjax import __version__
from ferjax.manifest import Manifest

INPUT = "pixels"
OUTPUT = "probabilities"
DESCRIPTION = "Facial expression recognition: class probabilities for one upright face, cropped to 48x48 grey pixels."

Classify = Callable[[np.ndarray], np.ndarray]  # uint8 [n, 48, 48] -> [n, labels]


@dataclass(frozen=True, eq=False)
class Source:
    saved_model: Path
    manifest: Manifest
    precision: str
    calibration: np.ndarray  # uint8 [n, 48, 48], training images

    @property
    def metadata(self) -> dict[str, str]:
        return {
            "labels": json.dumps(self.manifest.labels),
            "manifest": self.manifest.to_json(),
            "precision": self.precision,
            "ferjax_version": __version__,
        }


def batches(images: np.ndarray) -> list[np.ndarray]:
    """uint8 [n, 48, 48] as inputs, float32 [m, 48, 48, 1]. m varies, so that a fixed batch size would show."""
    pixels = images[..., None].astype(np.float32)
    return [batch for batch in np.split(pixels, range(1, len(pixels), 32)) if len(batch)]


def in_batches(run: Callable[[np.ndarray], np.ndarray]) -> Classify:
    return lambda images: np.concatenate([run(batch) for batch in batches(images)])
