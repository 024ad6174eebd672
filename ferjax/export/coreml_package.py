"""Core ML, by coremltools: a classifier with a greyscale or RGB image input."""

import sys
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
from coremltools.optimize import coreml as compression
from PIL import Image

from ferjax import __version__
from ferjax.export import coreml_program
from ferjax.export.precision import Role, Step, roundable
from ferjax.export.source import INPUT, OUTPUT, Classify, Source

LABEL = "label"

_LAYERS = ("conv", "linear")
_BETWEEN = [
    "relu",
    "max_pool",
    "avg_pool",
    "add",
    "mul",
    "sigmoid",
    "concat",
    "reshape",
    "transpose",
    "pad",
    "reduce_mean",
    "reduce_max",
]


def write(source: Source, path: Path) -> None:
    colours = ct.colorlayout.GRAYSCALE if source.shape.channels == 1 else ct.colorlayout.RGB
    image = ct.ImageType(INPUT, shape=(1, *source.shape.pixels), color_layout=colours, channel_first=False)
    exact = source.precision == "float32"
    model = ct.convert(
        str(source.saved_model),
        source="tensorflow",
        inputs=[image],
        outputs=[ct.TensorType(dtype=np.float32)],
        classifier_config=ct.ClassifierConfig(list(source.manifest.labels), predicted_feature_name=LABEL),
        minimum_deployment_target=ct.target.iOS16,
        compute_precision=ct.precision.FLOAT32 if exact else ct.transform.FP16ComputePrecision(_float16_selector()),
        skip_model_load=True,
    )
    if source.precision == "int8":
        model = _with_int8_weights(model)
    _described(model, source).save(str(path))


def load(path: Path) -> Classify:
    """Core ML itself on macOS. Elsewhere it cannot run, so the saved program is evaluated in NumPy."""
    if sys.platform != "darwin":
        return coreml_program.load(path)
    # Only the processor keeps to the file's own precision; the GPU and the Neural Engine are free to use less.
    model = ct.models.MLModel(str(path), compute_units=ct.ComputeUnit.CPU_ONLY)
    labels = coreml_program.class_labels(model.get_spec())

    def classify(images: np.ndarray) -> np.ndarray:
        answers = [model.predict({INPUT: Image.fromarray(image)})[OUTPUT] for image in images]
        return np.array([[answer[label] for label in labels] for answer in answers])

    return classify


def _role(operation: Any) -> Role:
    kind = operation.op_type
    if kind in _LAYERS or (kind == "matmul" and operation.y.val is not None):  # as a dense layer is without a bias
        return Role.LAYER
    if kind in ("reduce_argmin", "reduce_argmax"):
        return Role.CHOICE
    if kind == "mul" and operation.x is operation.y:  # a norm's square, which overflows float16 from 256 on
        return Role.OTHER
    return Role.BETWEEN if kind in _BETWEEN else Role.OTHER


def _step(operation: Any) -> Step:
    sources = tuple(x.op.name for x in operation.get_flattened_inputs() if x.op is not None and x.val is None)
    return Step(operation.name, _role(operation), sources)


def _float16_selector() -> Callable[[Any], bool]:
    """coremltools asks about one operation at a time, changing the program as it goes: decide all at the first."""
    decisions: list[set[Hashable]] = []

    def select(operation: Any) -> bool:
        if not decisions:
            decisions.append(roundable([_step(each) for each in operation.enclosing_block.operations]))
        return operation.name in decisions[0]

    return select


def _with_int8_weights(model: Any) -> Any:
    weights = compression.get_weights_metadata(model)
    per_channel = compression.OpLinearQuantizerConfig(mode="linear_symmetric")
    chosen = {name: per_channel for name, weight in weights.items() if weight.val.dtype == np.float16}
    return compression.linear_quantize_weights(model, compression.OptimizationConfig(op_name_configs=chosen))


def _described(model: Any, source: Source) -> Any:
    spec = model.get_spec()
    ct.utils.rename_feature(spec, spec.description.predictedProbabilitiesName, OUTPUT)
    model = ct.models.MLModel(spec, weights_dir=model.weights_dir, skip_model_load=True)
    model.short_description, model.version, model.license = source.description, __version__, source.manifest.terms
    model.author = "Exported by ferjax"
    model.input_description[INPUT] = "An upright face, tightly cropped"
    model.output_description[LABEL] = "The most likely class"
    model.output_description[OUTPUT] = "The probability of each class"
    model.user_defined_metadata.update(source.metadata | {"com.apple.coreml.model.preview.type": "imageClassifier"})
    return model
