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


def read_origin(model: str | Path) -> Origin:
    """A run directory records everything, a `.npz` file the data set's name, and an ONNX file nothing."""
    path = locate(model)
    if path.suffix.lower() == ".onnx":
        return Origin(str(model))
    with np.load(path, allow_pickle=False) as arrays:
        manifest = Manifest.from_json(str(arrays["manifest"]))
    run = path.parent
    if path.name != MODEL_FILE or not (run / "split.json").is_file():
        return Origin(manifest.name, manifest.trained_on, manifest.trained_on if manifest.trained_on in NAMES else None)
    config = read_json(run / "config.json")
    check_format_version(config["format_version"], str(run))
    results = read_results(run) if (run / RESULTS_FILE).is_file() else {}
    split = read_json(run / "split.json")
    return Origin(
        manifest.name, manifest.trained_on, config["config"]["dataset"], config["data"]["source"], split, results
    )
