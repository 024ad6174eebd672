"""Whether mixed precision costs accuracy: python benchmarks/precision.py

It trains `compact:quick` for a few epochs in each precision, with three seeds. The validation accuracies go to
docs/speed/precision.json, and into a table in docs/performance.md.
"""

from pathlib import Path

import numpy as np
from pages import ROOT, rewrite, table
from seeds import SEEDS, difference, train_each_seed

from ferjax.cli import log_to_standard_error
from ferjax.evaluation.summary import percent
from ferjax.files import write_json

CONFIG, OVERRIDES = "compact:quick", ["epochs=4"]


def accuracies(precision: str) -> list[float]:
    runs = train_each_seed(CONFIG, [*OVERRIDES, f"precision={precision}"], Path("runs", "precision", precision))
    return [run["validation"]["accuracy"] for run in runs]


if __name__ == "__main__":
    log_to_standard_error()
    found = {precision: accuracies(precision) for precision in ("float32", "bfloat16")}
    write_json(ROOT / "docs/speed/precision.json", {"config": CONFIG, "overrides": OVERRIDES, "validation": found})
    rows = {name: [percent(value) for value in (*values, np.mean(values))] for name, values in found.items()}
    gain, interval = difference(found["bfloat16"], found["float32"])
    rewrite(
        "docs/performance.md",
        "precision",
        table("Validation accuracy", [*(f"Seed {seed}" for seed in SEEDS), "Mean"], rows),
        f"bfloat16 differs by {gain} points, with a 95% interval over seeds of {interval}.",
    )
