"""Whether mixed precision costs accuracy: python benchmarks/precision.py

It trains `compact:quick` for a few epochs in each precision, with three seeds. The validation accuracies go to
docs/speed/precision.json, and into a table in docs/performance.md.
"""

import logging
import sys
from pathlib import Path

import numpy as np
from pages import ROOT, rewrite, table
from scipy import stats

from ferjax.evaluation.summary import percent
from ferjax.files import write_json
from ferjax.runs.results import read_results
from ferjax.sweep import plan, run_sweep

CONFIG, OVERRIDES, SEEDS = "compact:quick", ["epochs=4"], "seed=0,1,2"


def accuracies(precision: str) -> list[float]:
    points = plan([CONFIG], [SEEDS], [*OVERRIDES, f"precision={precision}"], Path("runs", "precision", precision))
    if run_sweep(points):
        sys.exit(1)
    return [read_results(point.workdir)["validation"]["accuracy"] for point in points]


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ferjax").setLevel(logging.INFO)
    found = {precision: accuracies(precision) for precision in ("float32", "bfloat16")}
    write_json(ROOT / "docs/speed/precision.json", {"config": CONFIG, "overrides": OVERRIDES, "validation": found})
    rows = {name: [percent(value) for value in (*values, np.mean(values))] for name, values in found.items()}
    gains = 100 * np.subtract(found["bfloat16"], found["float32"])
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    rewrite(
        "docs/performance.md",
        "precision",
        table("Validation accuracy", ["Seed 0", "Seed 1", "Seed 2", "Mean"], rows),
        f"bfloat16 differs by {gains.mean():+.2f} points, with a 95% interval over seeds of {low:+.2f} to {high:+.2f}.",
    )
