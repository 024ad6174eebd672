"""What each paper's own idea is worth, with three seeds: python benchmarks/claims.py [--full] [PAPER ...]

Each claim is a pair of recipes that differ in one thing. The runs are kept under runs/claims, and continue if stopped.
Each finished pair goes to docs/claims.json, and into a table in docs/results.md. A claim that is recorded at full
length is not run again shortened.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pages import ROOT, rewrite, table
from seeds import difference, train_each_seed

from ferjax.cli import log_to_standard_error
from ferjax.evaluation.summary import epochs_text, percent
from ferjax.files import read_json, write_json

RECORD = ROOT / "docs" / "claims.json"
SHORT = {  # what makes each paper's runs short enough for a CPU
    "dual_channel": ["epochs=5", "optimizer.weight_decay=0"],
    "cbam_resnet50": ["epochs=6", "model.width=32", "model.depths=2,2,2,2"],
    "xception_mlp": ["epochs=20", "protocol.folds=3"],
    "feature_clustering": ["epochs=12", "model.multiples=1,2,4,4,4,2", "model.pools=2,"],
}


class Side(NamedTuple):
    variants: str = ""
    stage: str = ""  # the one that is scored, if not the run's own model
    overrides: tuple[str, ...] = ()


class Claim(NamedTuple):
    paper: str
    having: Side
    lacking: Side


CLUSTERED, UNCLUSTERED = (Side("tuned", f"K = {k}, dense", ("clustering.clusters=40,64",)) for k in (40, 64))
CLAIMS = {
    "The second channel": Claim("dual_channel", Side("relu_softmax"), Side("single_channel")),
    "Maxout": Claim("dual_channel", Side(), Side("no_maxout")),
    "A-Softmax": Claim("dual_channel", Side(), Side("maxout_softmax")),
    "Augmentation": Claim("dual_channel", Side(), Side("no_augment")),
    "CBAM": Claim("cbam_resnet50", Side(), Side("no_cbam")),
    "Class weights": Claim("cbam_resnet50", Side(), Side("no_weights")),
    "The perceptron": Claim("xception_mlp", Side(), Side("plain")),
    "Clustering": Claim("feature_clustering", CLUSTERED, UNCLUSTERED),
    "Training end to end": Claim("feature_clustering", Side("tuned,end_to_end"), CLUSTERED),
}


def measure(claim: Claim, side: Side, full: bool) -> dict[str, object]:
    config = f"{claim.paper}:{side.variants}".removesuffix(":")
    overrides = [*side.overrides, *([] if full else SHORT[claim.paper])]
    runs = train_each_seed(config, overrides, Path("runs", "claims", "full" if full else "short"))
    stages = [stage["test"] for run in runs for stage in run.get("stages", []) if stage["name"] == side.stage]
    return {
        "config": config,
        "overrides": overrides,
        "stage": side.stage,
        "epochs": epochs_text(runs[0]),
        "split": runs[0]["split"],
        "test": stages if side.stage else [run["test"]["accuracy"] for run in runs],
    }


def read_claims() -> dict[str, list[dict]]:
    return read_json(RECORD) if RECORD.exists() else {}


def is_recorded_in_full(words: str) -> bool:
    return any(side["overrides"] == list(CLAIMS[words].having.overrides) for side in read_claims().get(words, [])[:1])


def write_table(record: dict[str, list[dict]]) -> None:
    rows = {
        f"{words}, in `{CLAIMS[words].paper}`": [
            record[words][0]["epochs"],
            *(percent(np.mean(side["test"])) for side in record[words]),
            *difference(*(side["test"] for side in record[words])),
        ]
        for words in CLAIMS
        if words in record
    }
    columns = ["Epochs", "With it", "Without it", "Difference", "95% interval"]
    missing = "; ".join(words for words in CLAIMS if words not in record)
    blocks = [table("Mean test accuracy", columns, rows)] if rows else []
    rewrite("docs/results.md", "claims", *blocks, *([f"Not yet run: {missing}."] if missing else []))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("papers", nargs="*", default=list(SHORT), metavar="PAPER", help=" ".join(SHORT))
    parser.add_argument("--full", action="store_true", help="the papers' own lengths, for a GPU")
    arguments = parser.parse_args()
    if unknown := set(arguments.papers) - set(SHORT):
        parser.error(f"no claims of {min(unknown)}")
    log_to_standard_error()
    for words, claim in CLAIMS.items():
        if claim.paper in arguments.papers and (arguments.full or not is_recorded_in_full(words)):
            pair = [measure(claim, side, arguments.full) for side in (claim.having, claim.lacking)]
            write_json(RECORD, read_claims() | {words: pair})
            write_table(read_claims())
