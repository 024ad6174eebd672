"""Training and evaluation speed on a GPU, beside PyTorch: python benchmarks/gpu_speed.py [NETWORK ...].

Needs `pip install torch transformers`. Each contender is a process of its own. They all compile at once, and then
take turns. On a small card, name fewer networks at a time. The readings go to docs/speed/gpu.json, and the tables in
docs/performance.md are written from that file.
"""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from pages import ROOT, rewrite, table
from train_speed import JOBS, NETWORKS, Contender

from ferjax.files import read_json, write_json

RECORD = ROOT / "docs" / "speed" / "gpu.json"
PEERS = {
    "Eager": "torch,channels_last,bfloat16",
    "Compiled": "torch,compiled,bfloat16",
    "CUDA graphs": "torch,graphs,bfloat16",
}
Contenders = dict[str, dict[str, Contender]]  # by network and by name


def start(networks: Sequence[str]) -> Contenders:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    names = ["ferjax", *PEERS.values()]
    with ThreadPoolExecutor(len(networks) * len(names)) as pool:
        starting = {n: {name: pool.submit(Contender, name, n, sys.executable, 2) for name in names} for n in networks}
    return {network: {name: one.result() for name, one in some.items()} for network, some in starting.items()}


def measure(contenders: dict[str, Contender], rounds: int) -> dict[str, dict[str, int]]:
    """Each one's median images/s at each job."""
    for job in JOBS:
        for contender in list(contenders.values()) * rounds:
            contender.time(job)
    return {name: {job: round(statistics.median(c.rates[job])) for job in JOBS} for name, c in contenders.items()}


def machine() -> str:
    card = subprocess.check_output(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader", "--id=0"], text=True)
    return f"{card.strip()}, with jax {version('jax')} and PyTorch {version('torch')}"


def write_tables(record: dict) -> None:
    def cells(readings: dict[str, dict[str, int]], job: str) -> list[str]:
        ours = readings["ferjax"][job]
        return [
            f"{ours:,}",
            *(f"{readings[name][job]:,} ({ours / readings[name][job]:.2f})" for name in PEERS.values()),
        ]

    tables = [
        table(title, ["ferjax", *PEERS], {f"`{name}`": cells(some, job) for name, some in record["networks"].items()})
        for job, title in zip(JOBS, ("Training, images a second", "Evaluation, images a second"), strict=True)
    ]
    rewrite("docs/performance.md", "gpu", f"The card is an {record['machine']}.", *tables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS, metavar="NETWORK", help=" ".join(NETWORKS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.networks) - set(NETWORKS):
        parser.error(f"no network is called {min(unknown)}")
    before = read_json(RECORD) if RECORD.exists() else {}
    readings = before["networks"] if before.get("machine") == machine() else {}
    for network, contenders in start(arguments.networks).items():
        readings[network] = measure(contenders, arguments.rounds)
        for contender in contenders.values():
            contender.close()
    write_json(RECORD, {"machine": machine(), "networks": readings})
    write_tables(read_json(RECORD))
