"""What travels with a model's weights, and where a MODEL argument's files are."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ferjax.errors import FerjaxError, unknown_name
from ferjax.ranges import Range

if TYPE_CHECKING:
    import numpy as np

FORMAT_VERSION = 2
FACE_SIZE = 48
MODEL_FILE = "model.npz"
SHIPPED = Path(__file__).parent / "shipped"
DEFAULT_MODEL = "compact"


@dataclass(frozen=True)
class FaceShape:
    """The faces that a model takes, and so those that data is read into and photos are cropped to."""

    size: int = FACE_SIZE
    channels: int = 1  # grey, or 3 for RGB

    @classmethod
    def of(cls, faces: "np.ndarray") -> "FaceShape":
        return cls(*faces.shape[2:4])

    @property
    def array(self) -> tuple[int, ...]:
        """One face's shape in a data set and for `classify`, where grey has no axis for its channel."""
        return self.pixels if self.channels > 1 else self.pixels[:2]

    @property
    def pixels(self) -> tuple[int, int, int]:
        """One face's shape for a network or an export."""
        return self.size, self.size, self.channels

    def scaled(self, length: float) -> float:
        """Lengths on a face are given in the pixels of a 48-pixel one, so that a recipe fits any size."""
        return length * self.size / FACE_SIZE

    def checked(self, faces: "np.ndarray") -> "np.ndarray":
        """uint8 faces of this shape as [n, size, size, channels]. Any other array is an error."""
        if faces.dtype != "uint8" or faces.shape[1:] not in (self.array, self.pixels):
            wanted = ", ".join(map(str, self.array))
            raise FerjaxError(f"This model takes uint8 [n, {wanted}], not {faces.dtype} {list(faces.shape)}.")
        return faces.reshape(len(faces), *self.pixels)


GREY_48 = FaceShape()


@dataclass(frozen=True)
class Preprocessing:
    """The faces that a model takes, and how their 0-255 pixels become the network's input, in this order."""

    crop: Annotated[int, Range(16, FACE_SIZE)] = (
        FACE_SIZE  # side of the central square that is kept, of every 48 pixels
    )
    equalize: bool = False  # histogram equalisation, of each channel
    standardize: bool = False  # zero mean and unit variance in each image; otherwise pixels are scaled to 0-1
    mean: tuple[float, ...] = ()  # is then subtracted: one value, or one for each channel
    deviation: tuple[float, ...] = ()  # divides the result
    size: Annotated[int, Range(16, 1024)] = FACE_SIZE
    channels: Literal[1, 3] = 1  # grey or RGB

    @property
    def shape(self) -> FaceShape:
        return FaceShape(self.size, self.channels)

    @property
    def margin(self) -> int:
        """The pixels that the crop takes off each edge."""
        return round(self.shape.scaled((FACE_SIZE - self.crop) // 2))

    @property
    def side(self) -> int:
        """Of the network's input."""
        return self.size - 2 * self.margin - self.crop % 2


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
        steps: Any = {name: tuple(v) if isinstance(v, list) else v for name, v in fields["preprocessing"].items()}
        return cls(**fields | {"labels": tuple(fields["labels"]), "preprocessing": Preprocessing(**steps)})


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
