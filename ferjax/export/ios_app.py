"""An Xcode project for a live camera app, with the Core ML package inside."""

from pathlib import Path

from ferjax.export import coreml_package
from ferjax.export.source import Classify, Source
from ferjax.inference.cropping import EYE_DISTANCE, EYE_HEIGHT

_TEMPLATE = Path(__file__).parent / "ios_template"
_MODEL = Path("Expressions", "ExpressionClassifier.mlpackage")


def write(source: Source, path: Path) -> None:
    """The app reads its class names from the model, so no name is ever written into its source."""
    for template in _TEMPLATE.rglob("*.*"):
        if template.is_file() and not template.name.startswith("."):
            text = template.read_text(encoding="utf-8")
            text = text.replace("{{EYE_HEIGHT}}", str(EYE_HEIGHT)).replace("{{EYE_DISTANCE}}", str(EYE_DISTANCE))
            file = path / template.relative_to(_TEMPLATE)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8", newline="\n")
    coreml_package.write(source, path / _MODEL)


def load(path: Path) -> Classify:
    return coreml_package.load(path / _MODEL)
