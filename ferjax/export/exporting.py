"""Convert, check the saved files, and only then put them in place."""

import importlib
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from ferjax import learnt
from ferjax.errors import FerjaxError, unknown_name
from ferjax.export.checking import Comparison, compare, extremes, fault
from ferjax.export.graph import Node
from ferjax.export.precision import can_calibrate
from ferjax.export.quiet import quiet
from ferjax.export.source import COREML_PACKAGE, Source
from ferjax.platforms import has_coremltools_build

if TYPE_CHECKING:
    from ferjax.export.samples import Samples
    from ferjax.models.trained import TrainedModel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Format:
    file: str
    module: str  # in this package, with `write(source, path)` and `load(path) -> classify`
    marker: str = ""  # for a folder: a file that every such folder holds
    beside: str = ""  # a second file that `write` makes


FORMATS = {
    "coreml": Format(COREML_PACKAGE, "coreml_package", "Manifest.json"),
    "onnx": Format("model.onnx", "onnx_file", beside="model.onnx.json"),
    "tflite": Format("model.tflite", "tflite_file"),
    "saved-model": Format("saved_model", "saved_model", "saved_model.pb"),
    "ios-app": Format("ios-app", "ios_app", f"Expressions/{COREML_PACKAGE}/Manifest.json"),
}
PRECISIONS = ("float32", "float16", "int8")
_EXTRA = ("tensorflow", "tf2onnx", "onnx", "coremltools")


@dataclass(frozen=True)
class Exported:
    format: str
    path: Path
    precision: str
    size: int  # bytes
    check: Comparison


def export(
    model: "TrainedModel",
    formats: Sequence[str],
    out: str | Path,
    precision: str = "float32",
    *,
    data: str | Path | None = None,
    classes: str | None = None,
) -> list[Exported]:
    """Write each of `formats` into the folder `out`. If any of them fails its check, nothing there is changed.

    `data` is the source of the images for the check and for int8 calibration, as in `--data`, and `classes`
    names its numbered classes, as in `--classes`.
    """
    from ferjax.export.samples import find_samples

    out, formats = Path(out), list(dict.fromkeys([formats] if isinstance(formats, str) else formats))
    _check_request(model, formats, out, precision)
    if classes is not None and data is None:
        raise FerjaxError("--classes names the numbered classes of --data, which was not given.")
    saved_model, modules = module_for("saved-model"), {name: module_for(name) for name in formats}
    if "ios-app" in modules:
        modules["ios-app"].require_fit(out / FORMATS["ios-app"].file, model.shape)
    samples = find_samples(model.manifest.trained_on, None if data is None else str(data), model.shape, classes)
    logger.info("Checking on black, white, two ramps and %d faces: %s.", len(samples.check), samples.origin)
    images = np.concatenate([extremes(model.shape), samples.check])
    expected = _reference(model, images)
    results = []
    with _staging(out) as stage:
        with _converting("TensorFlow"):
            graph = saved_model.convert(model, stage / "source")
        calibration = _calibration(graph, samples) if precision == "int8" and "onnx" in formats else None
        source = Source(stage / "source", model.manifest, precision, calibration)
        for name, module in modules.items():
            logger.info("Converting to %s.", name)
            path, used = stage / FORMATS[name].file, "float32" if name == "saved-model" else precision
            with _converting(name):
                module.write(source, path)
                comparison = compare(module.load(path)(images), expected)
            if reason := fault(comparison, used, model.network.has_ties):
                raise FerjaxError(f"The {used} {name} export failed its check: {reason}. Nothing was written.")
            results.append(Exported(name, out / path.name, used, _size(path), comparison))
        if "onnx" in formats:  # the one export that `ferjax evaluate` reads
            _put_learnt_in_place(model.learnt, stage, out)
        for result in results:
            _put_in_place(stage, out, result.format)
    if "coreml" in formats and (stale := out / "model.mlpackage").exists():
        logger.warning("%s is an earlier export, and was not replaced. The new one is %s.", stale, COREML_PACKAGE)
    return results


def module_for(name: str) -> ModuleType:
    """A format's module, imported without TensorFlow's chatter."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    try:
        with quiet():
            return importlib.import_module(f"ferjax.export.{FORMATS[name].module}")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA:
            raise
        remedy = 'In your clone of ferjax, run: pip install ".[export]"'
        raise FerjaxError(f"Exporting needs {error.name}. {remedy}") from error


def _check_request(model: "TrainedModel", formats: list[str], out: Path, precision: str) -> None:
    if precision not in PRECISIONS:
        raise unknown_name("precision", precision, PRECISIONS)
    for name in formats or [""]:
        if name not in FORMATS:
            raise unknown_name("format", name, FORMATS)
        if name in ("coreml", "ios-app") and not has_coremltools_build():
            raise FerjaxError(
                f"{name} needs coremltools, which runs only on macOS and on x86-64 Linux, including WSL and Colab. "
                "Export it there. The other formats work on this machine."
            )
        path, marker = out / FORMATS[name].file, FORMATS[name].marker
        if path.exists() and not (path / marker).is_file():
            raise FerjaxError(f"{path} exists and is not an earlier export. Move it, or choose another folder.")
    if out.exists() and not out.is_dir():
        raise FerjaxError(f"{out} is a file. Exports go into a folder.")
    if refusal := model.network.export_refusal:
        raise FerjaxError(refusal)


def _calibration(graph: Node, samples: "Samples") -> np.ndarray | None:
    if not can_calibrate(graph):
        logger.info("This network normalises as it runs, so the ONNX file has int8 weights and computes in float32.")
        return None
    if not len(samples.calibration):
        raise FerjaxError(f"{samples.origin} has no training images to calibrate int8 on.")
    logger.info("Calibrating on %d training images: %s.", len(samples.calibration), samples.origin)
    return samples.calibration


def _reference(model: "TrainedModel", images: np.ndarray) -> np.ndarray:
    expected = model.classify(images)
    if not np.isfinite(expected).all():
        raise FerjaxError(f"{model.manifest.name} itself gives probabilities that are not numbers. Train it again.")
    return expected


@contextmanager
def _converting(target: str) -> Iterator[None]:
    try:
        with quiet():
            yield
    except (FerjaxError, OSError):
        raise
    except Exception as error:  # the converters' exceptions share no narrower base
        cause = " ".join(str(error).split())[:300]
        raise FerjaxError(f"Converting to {target} failed ({type(error).__name__}: {cause}).") from error


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    """A scratch folder on the same disk as `out`, so that finished files can be renamed into place."""
    created = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as stage:
            yield Path(stage).resolve()
    finally:
        if created and not any(out.iterdir()):
            out.rmdir()


def _put_in_place(stage: Path, out: Path, name: str) -> None:
    file = Path(FORMATS[name].file)
    if name == "ios-app" and (out / file).exists():
        logger.info("%s exists: its model is replaced, and your changes to the app are kept.", out / file)
        file = (file / FORMATS[name].marker).parent
    if (out / file).is_dir():  # a folder cannot be renamed over another
        (out / file).rename(stage / f"earlier-{name}")
    (stage / file).replace(out / file)
    if beside := FORMATS[name].beside:
        (stage / beside).replace(out / beside)


def _put_learnt_in_place(signatures: np.ndarray | None, stage: Path, out: Path) -> None:
    if signatures is not None:
        np.save(stage / learnt.EXPORT_FILE, signatures)
        (stage / learnt.EXPORT_FILE).replace(out / learnt.EXPORT_FILE)
    elif (out / FORMATS["onnx"].file).exists():  # what lies there is about the model that is being replaced
        (out / learnt.EXPORT_FILE).unlink(missing_ok=True)


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
