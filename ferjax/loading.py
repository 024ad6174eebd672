"""A MODEL argument as a plain function of NumPy arrays. JAX is imported only if the model needs it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ferjax.manifest import GREY_48, FaceShape, locate


@dataclass(frozen=True)
class Classifier:
    labels: tuple[str, ...]
    classify: Callable[[np.ndarray], np.ndarray]  # uint8 [n, *shape.array] -> float32 [n, len(labels)], for any n
    shape: FaceShape = GREY_48


def load_classifier(model: str | Path, code: str | Path | None = None) -> Classifier:
    """`code` is the file that defines the network, if that is the user's own."""
    path = locate(model, prefer_onnx=True)
    if path.suffix.lower() == ".onnx":
        from ferjax.inference.onnx_model import OnnxModel

        exported = OnnxModel(path)
        return Classifier(exported.labels, exported.classify, exported.shape)
    from ferjax.layers.compilation import cache_compilations
    from ferjax.models.trained import TrainedModel

    cache_compilations()
    trained = TrainedModel.load(path, code)
    return Classifier(trained.manifest.labels, trained.classify, trained.shape)
