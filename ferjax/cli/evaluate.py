"""`ferjax evaluate MODEL`"""

import argparse
import logging
from pathlib import Path

from ferjax.cli.options import add_classes, add_code
from ferjax.evaluation.summary import summary
from ferjax.evaluation.views import VIEWS

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a shipped model's name, a run directory or an ONNX file")
    add_code(parser)
    parser.add_argument("--data", metavar="PATH", help="a file, a folder, tfds:NAME or demo (default: the model's own)")
    add_classes(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="write report.html, results.json and predictions.csv")
    parser.add_argument(
        "--split",
        choices=("test", "validation", "all"),
        help="the images to score (default: the run's or the data's test split, or else all unseen ones)",
    )
    parser.add_argument(
        "--views",
        choices=VIEWS,
        help="the views of each face to average (default: a run's own on its own data, otherwise single)",
    )


def run(arguments: argparse.Namespace) -> int:
    from ferjax.evaluation.evaluate import check_output_folder, evaluate
    from ferjax.evaluation.origin import read_origin
    from ferjax.loading import load_classifier

    if arguments.out:
        check_output_folder(arguments.out)
    classifier = load_classifier(arguments.model, arguments.code)
    origin = read_origin(arguments.model)
    results, test = evaluate(
        classifier.classify,
        classifier.labels,
        origin,
        arguments.data,
        split=arguments.split,
        views=arguments.views,
        shape=classifier.shape,
        classes=arguments.classes,
    )
    if arguments.out:
        from ferjax.evaluation.outputs import write_outputs

        write_outputs(arguments.out, results, test)
    print(summary(results))
    if arguments.out:
        logger.info("Report: %s", arguments.out / "report.html")
    else:
        logger.info("Add --out DIR to keep the report and each image's prediction.")
    return 0
