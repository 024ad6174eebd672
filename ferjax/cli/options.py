"""Options that several commands share."""

import argparse
from pathlib import Path


def add_code(parser: argparse.ArgumentParser) -> None:
    text = "run this Python file to get the network, if it is one of your own"
    parser.add_argument("--code", type=Path, metavar="FILE", help=text)
