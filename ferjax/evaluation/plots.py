"""The report's plots. They use Matplotlib's objects, never pyplot, so they need no display and share no state."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

BLUE, ORANGE, GREY = "#2459b3", "#d9730d", "#6b7280"
MOST_COLOURS = 10

# title, training key, validation key
_PANELS = (
    ("Loss", "loss", "validation_loss"),
    ("Accuracy", "train_accuracy", "validation_accuracy"),
    ("Learning rate", "learning_rate", None),
)


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#c4c9d1")
    axes.tick_params(color="#c4c9d1", labelsize=9)
    axes.grid(color="#eceef2")
    axes.set_axisbelow(True)


def curves(history: Sequence[dict[str, Any]]) -> Figure:
    """Loss, accuracy and learning rate by epoch. A few stages get a colour each; many share two."""
    stages = defaultdict(list)
    for row in history:
        stages[row.get("stage", "")].append(row)
    coloured = 1 < len(stages) <= MOST_COLOURS
    figure = Figure(figsize=(11, 3.5))
    figure.subplots_adjust(
        left=0.05, right=0.99, top=0.91, bottom=0.29 if len(stages) > 5 and coloured else 0.24, wspace=0.24
    )
    panels = figure.subplots(1, len(_PANELS))
    colours = {stage: (f"C{at}",) * 2 if coloured else (BLUE, ORANGE) for at, stage in enumerate(stages)}
    for axes, (title, *keys) in zip(panels, _PANELS, strict=True):
        for stage, rows in stages.items():
            for key, colour, dashes in zip(keys, colours[stage], ("-", "--"), strict=True):
                points = [(row["epoch"], row[key]) for row in rows if key and row.get(key) is not None]
                if points:
                    alpha = 1 if len(stages) <= MOST_COLOURS else 0.35
                    marker = "." if len(points) <= 12 else ""
                    axes.plot(*zip(*points, strict=True), color=colour, linestyle=dashes, marker=marker, alpha=alpha)
        tidy(axes)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_xlabel("epoch", color=GREY, fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    panels[1].yaxis.set_major_formatter(PercentFormatter(1))
    panels[2].set_ylim(0, 1.05 * panels[2].get_ylim()[1])
    handles = [Line2D([], [], color=GREY if coloured else BLUE, label="training")]
    if any(row.get("validation_accuracy") is not None for row in history):
        handles.append(Line2D([], [], color=GREY if coloured else ORANGE, linestyle="--", label="validation"))
    if coloured:
        handles += [Line2D([], [], color=colours[stage][0], linewidth=4, label=stage or "main") for stage in stages]
    figure.legend(handles=handles, loc="lower center", ncols=7, frameon=False, fontsize=9)
    return figure


def confusion_map(shares: np.ndarray) -> Figure:
    """A row-normalised confusion matrix [classes, classes] that is too large for a table."""
    figure = Figure(figsize=(7, 6))
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xlabel="predicted class, numbered as in the table", ylabel="true class")
    figure.colorbar(image, format=PercentFormatter(1))
    return figure
