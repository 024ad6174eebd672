"""The clustering pipeline's pictures for the report."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ferjax.runs.results import Stage

_COLUMNS = 16


def clusters_figure(maps: np.ndarray, assignment: np.ndarray) -> Figure:
    """One face's maps [h, w, channels], sorted by cluster. Those that share a cluster are framed in one colour."""
    rows = math.ceil(len(assignment) / _COLUMNS)
    figure = Figure(figsize=(10, 0.8 * rows))
    sizes = np.bincount(assignment)
    colours = {cluster: f"C{number % 10}" for number, cluster in enumerate(np.flatnonzero(sizes > 1))}
    for place, channel in enumerate(np.argsort(assignment, kind="stable")):
        axes = figure.add_subplot(rows, _COLUMNS, place + 1, xticks=[], yticks=[])
        axes.imshow(maps[..., channel].astype(np.float32), cmap="gray", vmin=0, vmax=float(maps.max()) or 1)
        axes.set_title(str(assignment[channel]), fontsize=7, pad=2)
        for spine in axes.spines.values():
            spine.set(color=colours.get(assignment[channel], "none"), linewidth=2)
    figure.subplots_adjust(0.01, 0.02, 0.99, 0.94, 0.12, 0.3)
    return figure


def sweep_figure(clusters: Sequence[int], stages: list[Stage]) -> Figure:
    """`stages` holds the CNN's scores, then those of each K."""
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="K", ylabel="validation accuracy, %", xticks=clusters)
    points = sorted((k, 100 * (stage["validation"] or 0)) for k, stage in zip(clusters, stages[1:], strict=True))
    axes.plot(*zip(*points, strict=True), "o-", label="clustered")
    axes.axhline(100 * (stages[0]["validation"] or 0), color="grey", linestyle="--", label="CNN alone")
    axes.legend(frameon=False)
    return figure
