"""Whether A-Softmax widens the angles between classes: python benchmarks/angles.py [RUN RUN]

It trains the dual channel for ten epochs with each head, unless it is given those two runs, softmax first. Then it
writes what `ferjax embed` measures on FER2013 to docs/angles.json, with the paired difference in accuracy.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from ferjax.cli import log_to_standard_error, main
from ferjax.comparison.entries import read_entries
from ferjax.comparison.pairing import differences as paired_differences
from ferjax.config.fields import differences
from ferjax.files import read_json, write_json
from ferjax.runs.record import read_record
from ferjax.runs.results import read_results
from ferjax.sweep import plan, run_sweep

RECORD = Path(__file__).parents[1] / "docs" / "angles.json"
RECIPE = ["epochs=10", "optimizer.weight_decay=0"]


def measure(run: Path, split: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as out:
        if status := main(["embed", str(run), "--split", split, "--projection", "pca", "--out", out]):
            sys.exit(status)
        angles = read_json(Path(out, "angles.json"))
    kept = {key: angles[key] for key in ("images", "within", "between", "separation", "centred")}
    return {"accuracy": read_results(run)[split]["accuracy"], **kept}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN")
    runs = parser.parse_args().runs
    log_to_standard_error()
    points = plan(["dual_channel"], ["model.angular=false,true"], RECIPE, Path("runs", "angles"))
    if not runs and run_sweep(points):
        sys.exit(1)
    runs = runs or [point.workdir for point in points]
    record: dict[str, object] = {"config": "dual_channel", "overrides": RECIPE}
    for head, run, point in zip(("softmax", "A-Softmax"), runs, points, strict=True):
        if unlike := differences(read_record(run).config, point.config):
            sys.exit(f"{run} is not this recipe's {head} run: {unlike}")
        record[head] = {split: measure(run, split) for split in ("validation", "test")}
    _, gain = paired_differences(read_entries(runs))
    write_json(RECORD, record | {"difference": {"accuracy": gain.accuracy, **gain.test._asdict()}})
