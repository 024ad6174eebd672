"""Training and evaluation speed beside PyTorch and Keras: python benchmarks/train_speed.py.

Needs `pip install torch transformers` and the export extra. Each contender is a process of its own. Every peer is timed
once, and then the two fastest at each job take turns with ferjax. The readings go to docs/speed/training.json, and the
tables in docs/performance.md are written from that file.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pages import ROOT, rewrite, table

RECORD = ROOT / "docs" / "speed" / "training.json"
NETWORKS = (
    "shallow_cnn",
    "dual_channel",
    "cbam_resnet50",
    "xception_mlp",
    "feature_clustering",
    "compact",
    "pretrained",
)
PEERS = [
    "".join(parts)
    for parts in itertools.product(
        ("torch", "torch,channels_last", "torch,compiled", "keras"), ("", ",bfloat16"), ("", ",kept_heap")
    )
]
# Stops glibc from handing freed memory back to the kernel, which a peer would then fault in again at every step.
KEPT_HEAP = {"MALLOC_MMAP_THRESHOLD_": "4000000000", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
JOBS, FINALISTS = ("train", "evaluate"), 2
Readings = dict[str, dict[str, float]]  # for each contender, the median images/s of each job and the peak GB


class Contender:
    def __init__(self, name: str, network: str, python: str, warm_ups: int = 1) -> None:
        command = [python, str(Path(__file__).with_name("train_contenders.py")), name, network]
        environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"} | (KEPT_HEAP if "kept_heap" in name else {})
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )
        self.rates: dict[str, list[float]] = {job: [] for job in JOBS}
        self.peak = 0.0
        for job in JOBS * warm_ups:  # which also compiles
            self._ask(job)

    def _ask(self, job: str) -> dict[str, float]:
        print(job, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def time(self, job: str) -> None:
        answer = self._ask(job)
        self.rates[job].append(answer["rate"])
        self.peak = answer["peak"] / 1e9

    def close(self) -> None:
        self.process.communicate()


def fastest(peers: list[Contender], job: str) -> list[Contender]:
    return sorted(peers, key=lambda peer: -peer.rates[job][0])[:FINALISTS]


def measure(network: str, names: list[str], rounds: int, torch_python: str) -> Readings:
    """A finalist's rate is the median of its turns. Any other peer's is its one reading."""
    contenders: dict[str, Contender] = {}
    running: list[Contender] = []
    for name in names:
        peer = contenders[name] = Contender(name, network, torch_python if "torch" in name else sys.executable)
        running.append(peer)
        for job in JOBS:
            peer.time(job)
        for slow in set(running).difference(*(fastest(running, job) for job in JOBS)):
            running.remove(slow)
            slow.close()
    ours = contenders["ferjax"] = Contender("ferjax", network, sys.executable)
    for job in JOBS:
        finalists = [ours, *fastest(running, job)]
        for contender in finalists:
            contender.rates[job] = []
        for contender in finalists * rounds:
            contender.time(job)
    for contender in (ours, *running):
        contender.close()
    return {
        name: {job: round(statistics.median(c.rates[job]), 1) for job in JOBS} | {"peak": round(c.peak, 2)}
        for name, c in contenders.items()
    }


def first_step() -> float:
    """Seconds from the main job's command to the line that reports its first step."""
    with tempfile.TemporaryDirectory() as workdir:
        command = [sys.executable, "launch.py", "--config", "configs/dual_channel.py", "--workdir", workdir]
        began = time.perf_counter()
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            next(line for line in run.stdout if line.startswith("step 1/"))
            run.kill()
            return time.perf_counter() - began


def write_tables(record: dict[str, Readings]) -> None:
    """Each job against the peer that is fastest at it, and memory against the one that trains fastest."""
    rows, winners = {}, {}
    for network, readings in record.items():
        ours, peers, cells = readings["ferjax"], {name: r for name, r in readings.items() if name in PEERS}, []
        best = {job: max(peers, key=lambda name, job=job, peers=peers: peers[name][job]) for job in JOBS}
        for job, name in best.items():
            cells += [f"{ours[job]:,.0f}", f"{peers[name][job]:,.0f}", f"{ours[job] / peers[name][job]:.2f}"]
        memory = ours["peak"] / peers[best["train"]]["peak"]
        rows[f"`{network}`"] = [*cells, f"{ours['peak']:.2f}", f"{memory:.2f}"]
        winners[f"`{network}`"] = [*(f"`{name}`" for name in best.values()), str(len(peers))]
    columns = ["Training", "Fastest peer", "Ratio", "Evaluation", "Fastest peer", "Ratio", "Peak GB", "Ratio"]
    rewrite(
        "docs/performance.md",
        "training",
        table("Images a second", columns, rows),
        table("The fastest peer", ["In training", "In evaluation", "Settings tried"], winners),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="*", default=NETWORKS, choices=NETWORKS)
    parser.add_argument("--contenders", nargs="+", default=PEERS, choices=PEERS, metavar="NAME")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torch-python", default=sys.executable, help="if PyTorch is in another environment")
    parser.add_argument("--first-step", action="store_true", help="only time launch.py's start, once it has compiled")
    arguments = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # on a GPU, the contenders share its memory
    if arguments.first_step:
        first_step()  # to compile
        print(f"{statistics.median(first_step() for _ in range(arguments.rounds)):.1f} s")
        return
    record = json.loads(RECORD.read_bytes()) if RECORD.exists() else {}
    for network in arguments.networks:
        names = [name for name in arguments.contenders if not (network == "pretrained" and "keras" in name)]
        with tempfile.TemporaryDirectory() as os.environ["FERJAX_CACHE"]:  # so that ferjax's peak includes compiling
            record[network] = measure(network, names, arguments.rounds, arguments.torch_python)
        RECORD.write_text(json.dumps(record, indent=1) + "\n")
    write_tables(record)


if __name__ == "__main__":
    main()
