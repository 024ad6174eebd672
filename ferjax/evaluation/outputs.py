"""The three files that end a run or an evaluation."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ferjax.evaluation.predictions import Predictions
from ferjax.evaluation.report import render
from ferjax.files import csv_text, replacing, write_json, write_text
from ferjax.runs.results import Results


def write_outputs(
    out: Path,
    results: Results,
    test: Predictions,
    history: Sequence[dict[str, Any]] = (),
    figures: Mapping[str, Figure] | None = None,
) -> None:
    """Write predictions.csv, report.html and results.json. The last marks the folder as finished.

    `history` holds the rows of metrics.jsonl, and `figures` maps a caption to an extra figure for the report.
    """
    page = render(results, test, history, figures or {})
    out.mkdir(parents=True, exist_ok=True)
    (out / "results.json").unlink(missing_ok=True)  # so that old results never stand beside new predictions
    _write_predictions(out / "predictions.csv", test)
    write_text(out / "report.html", page)
    write_json(out / "results.json", results)


def _write_predictions(path: Path, test: Predictions) -> None:
    """A line for each scored or unlabelled image. Those left out of the scores are left out here too."""
    names = [csv_text(name) for name in test.labels]
    index = test.dataset.index[test.rows]
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["index", "label", "predicted", *names])
        for at in np.flatnonzero(test.scored | ~test.labelled):
            label = names[test.truth[at]] if test.scored[at] else ""
            writer.writerow([index[at], label, names[test.predicted[at]], *map(str, test.probabilities[at])])
