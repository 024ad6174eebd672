"""The `ferjax` command: arguments in, one call, errors out.

Each subcommand is a module here with `add_arguments(parser)` and `run(arguments) -> exit status`. They import
anything heavy inside `run`, so that `--help` answers at once.
"""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from ferjax import __version__
from ferjax.errors import FerjaxError
from ferjax.platforms import explaining_missing_packages

COMMANDS = {
    "train": "train a model from a config, then evaluate it and write a report",
    "evaluate": "score a model on a data set",
    "compare": "set runs side by side, with means over seeds and paired tests",
    "sweep": "train several configs, seeds or values of a field, and compare them",
    "explain": "draw heat maps of where in a face a model finds its answer",
    "embed": "save a model's features for a data set, with a plot and their angles",
    "export": "convert a model to Core ML, ONNX, TFLite, a SavedModel or an iOS app",
    "predict": "find faces and their expressions in photos, video or a camera",
    "demo": "try a model in the browser, with a camera or uploads",
    "fetch": "download the face detector and the data sets, for use with no network",
}


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ferjax", description="Facial expression recognition in JAX and Flax.")
    parser.add_argument("--version", action="version", version=f"ferjax {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _fold_overrides(words: list[str]) -> list[str]:
    """argparse cannot take an open family of flags, so `--config.FIELD[=| ]VALUE` becomes `--set=FIELD=VALUE`."""
    folded: list[str] = []
    for word in words:
        if folded and folded[-1].startswith("--set=") and folded[-1].count("=") == 1 and not word.startswith("--"):
            folded[-1] += f"={word}"
        else:
            folded.append(f"--set={word.removeprefix('--config.')}" if word.startswith("--config.") else word)
    return folded


def log_to_standard_error() -> None:
    logger = logging.getLogger("ferjax")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _replace_closed_streams() -> None:
    """Otherwise printing would fail, and the next file to be opened would take the stream's place."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115


def _give_up_unwritable_output() -> None:
    """Or Python would try to write it again on exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        sys.stdout = None


def main(argv: Sequence[str] | None = None) -> int:
    _replace_closed_streams()
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = _parser(words[0] if words else None).parse_args(_fold_overrides(words))
    log_to_standard_error()
    try:
        with explaining_missing_packages():
            status = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader of a pipe, such as `head`, has seen enough
        sys.stdout = None
        return 141
    except (FerjaxError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        _give_up_unwritable_output()
        return 1
    except KeyboardInterrupt:
        return 130
