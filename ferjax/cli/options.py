"""Options that several commands share."""

import argparse
from pathlib import Path


def add_code(parser: argparse.ArgumentParser) -> None:
    text = "run this Python file to get the network, if it is one of your own"
    parser.add_argument("--code", type=Path, metavar="FILE", help=text)


def add_classes(parser: argparse.ArgumentParser) -> None:
    text = "what the data's numbered classes mean: rafdb, affectnet, fer2013, or a list such as 1=surprise,2=fear"
    parser.add_argument("--classes", metavar="NAMES", help=text)
