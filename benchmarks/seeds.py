"""A recipe under three seeds, and the difference between two recipes."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import stats

from ferjax.runs.results import Results, read_results
from ferjax.sweep import plan, run_sweep

SEEDS = (0, 1, 2)


def train_each_seed(config: str, overrides: Sequence[str], root: Path) -> list[Results]:
    """Runs that are finished are only read."""
    points = plan([config], [f"seed={','.join(map(str, SEEDS))}"], overrides, root)
    if run_sweep(points):
        sys.exit(1)
    return [read_results(point.workdir) for point in points]


def difference(ours: Sequence[float], theirs: Sequence[float]) -> tuple[str, str]:
    """In points, and its 95% interval. Runs with one seed are paired, since they have the same split and batches."""
    gains = 100 * np.subtract(ours, theirs)
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    return f"{gains.mean():+.2f}", f"{low:+.2f} to {high:+.2f}"
