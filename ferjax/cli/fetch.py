"""`ferjax fetch`."""

import argparse
import logging
from pathlib import Path

from ferjax.errors import FerjaxError, unknown_name

logger = logging.getLogger(__name__)

NAMES = ("detector", "fer2013", "ferplus")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)} (default: all of them)")


def run(arguments: argparse.Namespace) -> int:
    from ferjax.files import cache_directory

    names = arguments.names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        raise unknown_name("download", unknown[0], NAMES)
    failed = False
    for name in dict.fromkeys(("fer2013", *names) if "ferplus" in arguments.names else names):  # it holds only votes
        try:
            print(f"{name}: {_fetch(name)}", flush=True)
        except FerjaxError as error:
            failed = True
            logger.error("error: %s", error)
    if not failed:
        logger.info("For another machine, copy %s to it and name the copy in $FERJAX_CACHE.", cache_directory())
    return int(failed)


def _fetch(name: str) -> Path:
    if name == "detector":
        from ferjax.faces.detection import fetch_yunet

        return fetch_yunet()
    from ferjax.data import downloads
    from ferjax.data.sources import find_local

    return find_local(name) or {"fer2013": downloads.fer2013, "ferplus": downloads.ferplus}[name]()
