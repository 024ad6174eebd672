"""What a model's files say about the data that it was trained on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ferjax.data.sources import NAMES
from ferjax.evaluation.results import RESULTS_FILE, read_json, read_results
from ferjax.manifest import MODEL_FILE, Manifest, check_format_version, locate


@dataclass(frozen=True)
class Origin:
    name: str
    trained_on: str = ""  # the data set's name, as it was loaded
    dataset: str | None = None  # with `source`, the arguments of `ferjax.data.load` that give its own data
    source: str | None = None
    split: dict[str, Any] | None = None  # its run's split.json
    results: dict[str, Any] = field(default_factory=dict)  # its run's results.json, if the run has ended

    def is_source(self, data: str | None) -> bool:
        """Whether a `--data` argument points to where the model's own data was read from."""
        return data is None or (self.source is not None and Path(data).resolve() == Path(self.source).resolve())


def _manifest_text(path: Path) -> str | None:
    """None for an ONNX file that ferjax did not write."""
    if path.suffix.lower() == ".onnx":
        import onnx

        return {p.key: p.value for p in onnx.load(path, load_external_data=False).metadata_props}.get("manifest")
    with np.load(path, allow_pickle=False) as arrays:
        return str(arrays["manifest"])


def read_origin(model: str | Path) -> Origin:
    """A run directory records everything, and a `.npz` file or an export only the data set's name."""
    path = locate(model)
    text, run = _manifest_text(path), path.parent
    if text is None:
        return Origin(str(model))
    manifest = Manifest.from_json(text)
    if path.name != MODEL_FILE or not (run / "split.json").is_file():
        name = str(model) if path.suffix.lower() == ".onnx" else manifest.name
        return Origin(name, manifest.trained_on, manifest.trained_on if manifest.trained_on in NAMES else None)
    config = read_json(run / "config.json")
    check_format_version(config["format_version"], str(run))
    results = read_results(run) if (run / RESULTS_FILE).is_file() else {}
    split = read_json(run / "split.json")
    return Origin(
        manifest.name, manifest.trained_on, config["config"]["dataset"], config["data"]["source"], split, results
    )
