"""The rows of docs/results.md: run them, keep their records, and write the page's tables and plot from those.

python benchmarks/results.py run [--full] [CONFIG ...]     # continues where it stopped
python benchmarks/results.py keep RUN...                   # record a run that was made by hand
python benchmarks/results.py page

The README's table of papers, and the table of other recipes in docs/models.md, come from the same records.
"""

import argparse
import csv
import json
import re
import shutil
import sys
from pathlib import Path

from pages import ROOT, rewrite, table

from ferjax.cli import log_to_standard_error
from ferjax.comparison.entries import read_entries
from ferjax.comparison.plot import plot, save_plot
from ferjax.comparison.tables import markdown, words
from ferjax.config.fields import differences, flatten
from ferjax.config_files import load_config
from ferjax.evaluation.evaluate import evaluate
from ferjax.evaluation.origin import read_origin
from ferjax.evaluation.summary import duration, epochs_text, percent
from ferjax.experiments.run_directory import RunDirectory
from ferjax.files import write_json
from ferjax.loading import load_classifier
from ferjax.runs.record import RunRecord, read_record
from ferjax.runs.results import read_results
from ferjax.sweep import plan, run_sweep

DOCS = ROOT / "docs"
RECORDS = DOCS / "results"
# Each row's config, and the epochs of its short form; None where the full recipe is short enough.
ROWS = {
    "shallow_cnn": 80,
    "shallow_cnn:tuned": None,
    "shallow_cnn:ckplus_transfer": None,
    "shallow_cnn:ckplus_transfer,paper_folds": None,
    "shallow_cnn:ckplus_finetune": None,
    "shallow_cnn:ckplus_finetune,paper_folds": None,
    "dual_channel": None,
    "dual_channel:tuned": None,
    "feature_clustering": None,
    "feature_clustering:tuned": None,
    "feature_clustering:tuned,unclustered": None,
    "feature_clustering:k_sweep": None,
    "feature_clustering:svm": None,
    "cbam_resnet50": 15,
    "cbam_resnet50:pretrained": 7,
    "xception_mlp": 20,
    "xception_mlp:paper_folds": None,
    "xception_mlp:jaffe": None,
    "xception_mlp:jaffe,paper_folds": None,
}
SAME_CNN = {  # as this row's
    "feature_clustering:k_sweep": "feature_clustering",
    "feature_clustering:svm": "feature_clustering",
    "feature_clustering:tuned,unclustered": "feature_clustering:tuned",
}
IN_THE_README = [
    config
    for config in ROWS
    if not config.startswith(("shallow_cnn:ck", "xception_mlp:jaffe")) and config not in SAME_CNN
]
OTHER_RECIPES = (  # in docs/models.md
    "pretrained",
    "pretrained:fer2013",
    "compact",
    "compact:fer2013",
    "compact:quick",
    "pretrained:finetune",
    "compact:finetune",
)
COLUMNS = ("Run", "Data", "Parameters", "Epochs", "Validation", "Test", "95% interval", "Paper", "Protocol")


def name_of(config: str) -> str:
    return re.sub("[:,]", "-", config)


def run(configs: list[str], full: bool) -> dict[Path, str]:
    """Two sweeps, of which the second has the rows that reuse a CNN from the first. Returns their faults."""
    lengths = {config: [f"epochs={ROWS[config]}"] if ROWS.get(config) and not full else [] for config in configs}
    faults = {}
    for reusing in (False, True):
        rows = [config for config in configs if (config in SAME_CNN) == reusing]
        for config in rows if reusing else ():
            reuse_cnn(config, lengths[config])
        points = [point for config in rows for point in plan([config], overrides=lengths[config])]
        faults |= run_sweep(points)
        for point in points:
            if point.workdir not in faults:
                keep(point.workdir)
    return faults


def reuse_cnn(config: str, overrides: list[str]) -> None:
    """Start a variant's run with the main row's finished first stage, which it would only train again."""
    main, workdir = Path("runs", name_of(SAME_CNN[config])), Path("runs", name_of(config))
    stage = Path("checkpoints", "cnn.npz")
    if workdir.exists() or not (main / stage).exists():
        return
    stored, variant = read_record(main), load_config(config, overrides)
    if not differences(stored.config, load_config(SAME_CNN[config], overrides)):
        with RunDirectory.claim(workdir, variant, RunRecord(flatten(variant), stored.data), 0):
            shutil.copyfile(main / stage, workdir / stage)


def keep(workdir: Path) -> None:
    """Copy a run's records, without local paths. A FER2013 row also keeps its predictions, curve and mirrored score."""
    results, config = read_results(workdir), json.loads((workdir / "config.json").read_bytes())
    folder = RECORDS / results["name"]
    folder.mkdir(parents=True, exist_ok=True)
    config["data"]["source"] = None
    write_json(folder / "config.json", config)
    write_json(folder / "results.json", results)
    if results["dataset"] == "fer2013":
        with (workdir / "predictions.csv").open(newline="") as file:
            lines = [f"{r['index']},{r['predicted']},{r['label'] == r['predicted']:d}\n" for r in csv.DictReader(file)]
        (folder / "predictions.csv").write_text("".join(["index,predicted,correct\n", *lines]))
        shutil.copyfile(workdir / "metrics.jsonl", folder / "metrics.jsonl")
        scores = results
        if results["views"] != "mirror":
            model = load_classifier(workdir)
            scores, _ = evaluate(model.classify, model.labels, read_origin(workdir), views="mirror", shape=model.shape)
        write_json(folder / "mirror.json", {part: scores[part]["accuracy"] for part in ("validation", "test")})


def is_recorded(config: str) -> bool:
    """Whether the row has been run as it stands in ROWS, or at full length."""
    file = RECORDS / name_of(config) / "config.json"
    lengths = [[], [f"epochs={ROWS[config]}"]] if ROWS[config] else [[]]
    forms = [load_config(config, length) for length in lengths]
    return file.is_file() and any(not differences(read_record(file.parent).config, form) for form in forms)


def mirrored(name: str) -> str:
    file = RECORDS / name / "mirror.json"
    return percent(json.loads(file.read_bytes())["test"] if file.is_file() else None)


def page() -> None:
    entries = [entry for entry in read_entries(sorted(RECORDS.glob("*/"))) if entry.results["paper"]]
    places = {name_of(config): place for place, config in enumerate(ROWS)}
    entries.sort(key=lambda entry: places.get(entry.name, len(places)))
    runs = [entry.results for entry in entries]
    recorded = [config for config in ROWS if is_recorded(config)]
    save_plot(plot([entry for entry in entries if entry.name in map(name_of, recorded)]), DOCS / "results.png")
    costs = [
        f"| {r['name']} | {r['test']['n']:,} | {mirrored(r['name'])} "
        f"| {duration(r['wall_seconds'])} | {r['hardware']} |"
        for r in runs
    ]
    stages = {  # the rows of one recipe share a CNN
        f"{'tuned' if 'tuned' in results['name'] else 'as written'}: {stage['name']}": stage
        for results in runs
        for stage in results.get("stages", [])
    }
    scores = [f"| {name} | {percent(s['validation'])} | {percent(s['test'])} |" for name, s in sorted(stages.items())]
    missing = [f"`{config}`" for config in ROWS if config not in recorded]
    parts = [
        markdown([{title: words(entry, None)[title] for title in COLUMNS} for entry in entries]),
        "\n".join(
            ["| Run | Test n | Test, with the mirror image | Time | Hardware |", "|---|--:|--:|--:|---|", *costs]
        ),
        "\n".join(["| Stage of `feature_clustering` | Validation | Test |", "|---|--:|--:|", *scores]),
        *([f"Rows not yet run at their stated length: {', '.join(missing)}."] if missing else []),
    ]
    rewrite("docs/results.md", "tables", *parts)
    cells = {entry.name: words(entry, None) for entry in entries}
    titles = ("Data", "Epochs", "Test", "Paper")
    rows = {f"`{config}`": [cells[name_of(config)][title] for title in titles] for config in IN_THE_README}
    rewrite("README.md", "papers", table("Config", titles, rows))


def other_recipes() -> None:
    rows = {}
    for config in OTHER_RECIPES:
        run = read_results(RECORDS / name_of(config))
        scores = [percent(run[part]["accuracy"], 1) for part in ("validation", "test")]
        rows[f"`{config}`"] = [
            run["dataset"],
            epochs_text(run),
            *scores,
            duration(run["wall_seconds"]),
            run["hardware"],
        ]
    rewrite(
        "docs/models.md", "recipes", table("Config", ["Data", "Epochs", "Validation", "Test", "Time", "Hardware"], rows)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("run", "keep", "page"))
    parser.add_argument("names", nargs="*", metavar="CONFIG_OR_RUN")
    parser.add_argument("--full", action="store_true", help="the papers' own lengths, for a GPU")
    arguments = parser.parse_intermixed_args()
    log_to_standard_error()
    failed = run(arguments.names or list(ROWS), arguments.full) if arguments.action == "run" else {}
    if arguments.action == "keep":
        for name in arguments.names:
            keep(Path(name))
    page()
    other_recipes()
    sys.exit("\n".join(f"{workdir}: {fault}" for workdir, fault in failed.items()) or None)
