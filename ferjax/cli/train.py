"""`ferjax train --config NAME`, which is also `python launch.py`."""

import argparse
import logging
import sys
from pathlib import Path

from ferjax.cli.options import add_classes, add_code

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Change any field with --config.FIELD=VALUE. The same command again continues a stopped run."
    parser.add_argument(
        "--config", required=True, metavar="NAME[:VARIANT,...]", help="a config's name or file, or a run's config.json"
    )
    add_code(parser)
    parser.add_argument("--data", metavar="PATH", help="a file, a folder, tfds:NAME or demo (default: the config's)")
    add_classes(parser)
    parser.add_argument("--workdir", type=Path, metavar="DIR", help="default: runs/NAME[-VARIANTS]")
    parser.add_argument("--show", action="store_true", help="print every field of the config, and stop")
    parser.add_argument("--set", action="append", default=[], help=argparse.SUPPRESS)
    hosts = parser.add_argument_group("several hosts, which must share the workdir")
    hosts.add_argument("--distributed", action="store_true", help="detect the other hosts, as on a TPU pod")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    hosts.add_argument("--processes", type=int, metavar="N")
    hosts.add_argument("--process-id", type=int, metavar="I")


def run(arguments: argparse.Namespace) -> int:
    from ferjax.config.fields import flatten
    from ferjax.config_files import is_saved, load_config

    config = load_config(arguments.config, arguments.set, arguments.code)
    if arguments.show:
        print(*(f"{name} = {value!r}" for name, value in flatten(config).items()), sep="\n")
        return 0

    from ferjax.evaluation.summary import summary
    from ferjax.experiments import run_experiment
    from ferjax.runs.record import read_record
    from ferjax.training.devices import join_hosts
    from ferjax.training.interrupts import Interrupted

    if arguments.distributed or arguments.coordinator:
        join_hosts(arguments.coordinator, arguments.processes, arguments.process_id)
    workdir, source, classes = arguments.workdir or Path("runs", config.name), arguments.data, arguments.classes
    if is_saved(arguments.config):
        saved = Path(arguments.config).parent
        stored = read_record(saved).data
        workdir, source, classes = arguments.workdir or saved, source or stored.source, classes or stored.classes
    try:
        results = run_experiment(config, source, workdir, classes=classes, code=arguments.code)
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return 130
    print(summary(results), flush=True)
    logger.info("Report: %s", workdir / "report.html")
    return 0
