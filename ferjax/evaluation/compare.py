"""Several runs' results as one table and one plot."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ferjax.errors import unknown_name
from ferjax.evaluation.plots import BLUE, ORANGE, tidy
from ferjax.evaluation.summary import MISSING, VIEW_WORDS, epochs_text, interval_text, percent
from ferjax.files import replacing
from ferjax.runs.results import Results, read_results

_TEXT_COLUMNS = ("Run", "Data", "Protocol")


def read_runs(runs: Sequence[Path]) -> list[Results]:
    """Each run's results. Runs that would look alike, such as seeds of one config, are named by their paths."""
    found = [read_results(run) for run in runs]
    keys = [(results.get("name"), results.get("dataset")) for results in found]
    counts = Counter(keys)
    return [
        results if key[0] and counts[key] == 1 else {**results, "name": run.as_posix()}
        for run, results, key in zip(runs, found, keys, strict=True)
    ]


def table(runs: Sequence[Results]) -> str:
    """A Markdown table, padded so that it reads well in a terminal too."""
    rows = [_row(results) for results in runs]
    columns = []
    for title in rows[0]:
        cells = [title, *(re.sub(r"([|<\\`*])", r"\\\1", " ".join(row[title].split())) for row in rows)]
        width = max(map(len, cells))
        text = title in _TEXT_COLUMNS
        padded = [cell.ljust(width) if text else cell.rjust(width) for cell in cells]
        columns.append([padded[0], "-" * (width - 1) + ("-" if text else ":"), *padded[1:]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _row(results: Results) -> dict[str, str]:
    test, runs, parameters = results["test"], results.get("runs"), results.get("parameters")
    spread = f" (sd {100 * runs['std']:.2f})" if runs and runs["std"] is not None else ""
    views = results.get("views", "single")
    protocol = (results.get("split"), VIEW_WORDS.get(views) if views != "single" else None, *_warnings(results))
    return {
        "Run": results["name"],
        "Data": results.get("dataset") or MISSING,
        "Parameters": f"{parameters:,}" if parameters else MISSING,
        "Epochs": epochs_text(results),
        "Validation": percent((results.get("validation") or {}).get("accuracy")),
        "Test": percent(test["accuracy"]) + spread,
        "95% interval": interval_text(test.get("interval")),
        "Paper": percent(_paper(results)),
        "Protocol": "; ".join(filter(None, protocol)) or MISSING,
    }


def _paper(results: Results) -> float | None:
    return paper["accuracy"] if (paper := results.get("paper")) else None


def _warnings(results: Results) -> list[str]:
    return [words for key, words in (("shortened",) * 2, ("shares_subjects", "shares subjects")) if results.get(key)]


def plot(runs: Sequence[Results]) -> Figure:
    """A line for each run, in the order given: its accuracy, the interval and the paper's figure."""
    figure = Figure(figsize=(9, 1.3 + 0.48 * len(runs)), layout="constrained")
    axes = figure.subplots()
    names = []
    for y, results in enumerate(runs):
        names.append(results["name"] + "\n" + ", ".join(filter(None, [results.get("dataset"), *_warnings(results)])))
        accuracy, paper = results["test"]["accuracy"], _paper(results)
        if accuracy is not None:
            low, high = results["test"].get("interval") or (accuracy, accuracy)
            label = "test accuracy, with its 95% interval"
            axes.errorbar(accuracy, y, xerr=[[accuracy - low], [high - accuracy]], fmt="o", color=BLUE, label=label)
            axes.text(accuracy, y - 0.17, percent(accuracy, 1), ha="center", color=BLUE, fontsize=8)
        if paper is not None:
            axes.plot(paper, y, "D", color=ORANGE, markerfacecolor="none", label="the paper's figure")
    tidy(axes)
    axes.set_yticks(range(len(runs)), names, parse_math=False)
    axes.set_ylim(len(runs) - 0.5, -0.6)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def save_plot(figure: Figure, path: Path) -> None:
    suffixes = [f".{name}" for name in ("png", "svg", "pdf", "jpg", "jpeg", "webp")]
    if path.suffix.lower() not in suffixes:
        raise unknown_name("plot format", path.suffix, suffixes)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)
