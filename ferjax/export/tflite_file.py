"""TFLite (LiteRT), with built-in operators only."""

import json
import zipfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from ferjax.export.source import INPUT, OUTPUT, Classify, Source, in_batches


def write(source: Source, path: Path) -> None:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(source.saved_model))
    if source.precision != "float32":
        # Alone, this makes int8 weights, and layers that round their inputs as they run and so need no calibration.
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if source.precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    path.write_bytes(converter.convert())
    # A TFLite file carries its "associated files" as a zip archive after the model.
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.json"), json.dumps(source.manifest.labels))


def load(path: Path) -> Classify:
    run = tf.lite.Interpreter(model_content=path.read_bytes()).get_signature_runner()
    return in_batches(lambda pixels: np.array(run(**{INPUT: pixels})[OUTPUT]))
