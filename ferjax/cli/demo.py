"""`ferjax demo`."""

import argparse
import signal
import sys

from ferjax.demo import launch
from ferjax.manifest import DEFAULT_MODEL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default=DEFAULT_MODEL, help="a shipped name, a run directory or an ONNX file (default: %(default)s)")
    add("--port", type=int, help="on 127.0.0.1 (default: the first free one from 7860)")
    add("--no-browser", action="store_true", help="print the address without opening it")


def run(arguments: argparse.Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that uploads are deleted
    app = launch(arguments.model, port=arguments.port, open_browser=sys.stdout.isatty() and not arguments.no_browser)
    print(f"The demo is at {app.local_url} until you press Ctrl-C.", flush=True)
    app.block_thread()
    return 0
