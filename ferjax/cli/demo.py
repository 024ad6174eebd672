"""`ferjax demo`."""

import argparse
import signal
import sys
import time
from contextlib import suppress

from ferjax.cli.options import add_code
from ferjax.demo import launch
from ferjax.manifest import DEFAULT_MODEL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default=DEFAULT_MODEL, help="a shipped name, a run directory or an ONNX file (default: %(default)s)")
    add_code(parser)
    add("--port", type=int, help="on 127.0.0.1 (default: the first free one from 7860)")
    add("--no-browser", action="store_true", help="print the address without opening it")


def run(arguments: argparse.Namespace) -> int:
    for number in signal.Signals:  # stop as on Ctrl-C, unless `nohup` says to carry on; Windows has no SIGHUP
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    browse = sys.stdout.isatty() and not arguments.no_browser
    app = launch(arguments.model, port=arguments.port, open_browser=browse, code=arguments.code)
    with suppress(KeyboardInterrupt):  # Gradio's own wait prints before it stops, which fails on a closed terminal
        print(f"The demo is at {app.local_url} until you press Ctrl-C.", flush=True)
        while app.is_running:
            time.sleep(1)
    app.close(verbose=False)
    return 0
