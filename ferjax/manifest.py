"""What travels with a model's weights, and where a MODEL argument's files are."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from ferjax.errors import FerjaxError, unknown_name
from ferjax.ranges import Range

FORMAT_VERSION = 2
FACE_SIZE = 48
MODEL_FILE = "model.npz"
SHIPPED = Path(__file__).parent / "shipped"
DEFAULT_MODEL = "compact"


@dataclass(frozen=True)
class Preprocessing:
    """How a face's 0-255 pixels become the network's input, in this order."""

    crop: Annotated[int, Range(16, FACE_SIZE)] = FACE_SIZE  # side of the central square that is kept
    equalize: bool = False  # histogram equalisation
    standardize: bool = False  # zero mean and unit variance in each image; otherwise pixels are scaled to 0-1


@dataclass(frozen=True)
class Manifest:
    name: str
    architecture: str  # `Network.architecture()`; in format version 1, only the name of the network's file
    options: dict[str, Any]  # the fields of its network
    labels: tuple[str, ...]
    preprocessing: Preprocessing = Preprocessing()
    temperature: float = 1.0  # logits are divided by it before the softmax
    trained_on: str = ""  # the data set's name
    terms: str = ""  # the data's credit and conditions
    learnt: str = ""  # a digest of the signatures of its training images; empty if they are not known
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Manifest":
        fields = json.loads(text)
        check_format_version(fields["format_version"], "This model")
        fields |= {"labels": tuple(fields["labels"]), "preprocessing": Preprocessing(**fields["preprocessing"])}
        return cls(**fields)


def check_format_version(version: int, subject: str) -> None:
    if version > FORMAT_VERSION:
        raise FerjaxError(f"{subject} has format version {version}; this ferjax reads {FORMAT_VERSION}. Upgrade it.")


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.npz"))


def locate(model: str | Path, *, prefer_onnx: bool = False) -> Path:
    """The `.npz` or `.onnx` file behind a shipped name, a run directory, an export folder or a file's path.

    A shipped name always means the shipped model; write `./compact` for a folder of that name.
    """
    if isinstance(model, str) and model in shipped_names():
        return SHIPPED / f"{model}.{'onnx' if prefer_onnx else 'npz'}"
    path = Path(model)
    if path.is_file():
        return path
    if path.is_dir():
        for name in (MODEL_FILE, "model.onnx"):
            if (path / name).is_file():
                return path / name
        raise FerjaxError(f"{path} holds no {MODEL_FILE} or model.onnx. A run writes its model after its first epoch.")
    if len(path.parts) > 1 or path.suffix:
        raise FerjaxError(f"{path}: no such run directory or model file.")
    raise unknown_name("model", str(model), shipped_names())
