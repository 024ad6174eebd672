"""`ferjax compare RUN...`"""

import argparse
import logging
from pathlib import Path

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a folder that holds a results.json")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("comparison.png"),
        metavar="PLOT",
        help="the plot's file: .png, .svg or .pdf (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    from ferjax.evaluation import compare

    runs = compare.read_runs(arguments.runs)
    compare.save_plot(compare.plot(runs), arguments.out)
    print(compare.table(runs))
    logger.info("Plot: %s", arguments.out)
    return 0
