"""Training and evaluation speed beside PyTorch, Keras and stock Flax: python benchmarks/train_speed.py.

Needs `pip install torch` and the export extra. Each contender is a process of its own, and they take turns.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

from train_contenders import CONTENDERS

NETWORKS = ("shallow_cnn", "dual_channel", "cbam_resnet50", "xception_mlp", "feature_clustering")
# Stops glibc from handing freed memory back to the kernel, which PyTorch would then fault in again at every step.
KEPT_HEAP = {"MALLOC_MMAP_THRESHOLD_": "4000000000", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


class Contender:
    def __init__(self, name: str, network: str) -> None:
        command = [sys.executable, str(Path(__file__).with_name("train_contenders.py")), name, network]
        environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"} | (KEPT_HEAP if name.startswith("kept-heap") else {})
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def send(self, job: str) -> None:
        print(job, file=self.process.stdin, flush=True)

    def receive(self) -> dict[str, float]:
        return json.loads(self.process.stdout.readline())


def measure(network: str, names: list[str], rounds: int) -> dict[str, dict[str, float]]:
    """For each contender, the median images/s of each job and the peak memory in GB."""
    contenders = {name: Contender(name, network) for name in names}
    readings: dict[str, dict[str, list[float]]] = {name: {"train": [], "evaluate": [], "peak": []} for name in names}
    for job in ("train", "evaluate"):
        for contender in contenders.values():  # all warm up and compile at once, untimed
            contender.send(job)
        for contender in contenders.values():
            contender.receive()
        for _ in range(rounds):
            for name, contender in contenders.items():
                contender.send(job)
                answer = contender.receive()
                readings[name][job].append(answer["rate"])
                readings[name]["peak"] = [answer["peak"] / 1e9]
    for contender in contenders.values():
        contender.process.communicate()
    return {name: {key: statistics.median(values) for key, values in kept.items()} for name, kept in readings.items()}


def training_flops(network: str) -> float:
    """For one image: three times XLA's count for the forward pass with direct convolutions."""
    import jax

    from ferjax.config_files import load_config
    from ferjax.layers import EVALUATE
    from ferjax.models.variables import variable_shapes

    config = load_config(network)
    face = jax.ShapeDtypeStruct((1, config.preprocessing.crop, config.preprocessing.crop, 1), "float32")
    forward = jax.jit(lambda variables, x: config.model.apply(variables, x, EVALUATE))
    return 3 * forward.lower(variable_shapes(config.model, config.preprocessing), face).cost_analysis()["flops"]


def matrix_product_rate() -> float:
    import jax

    matrix = jax.numpy.ones((2048, 2048), "float32" if jax.default_backend() == "cpu" else "bfloat16")
    return 2 * 2048**3 / min(timeit.repeat(lambda: (matrix @ matrix).block_until_ready(), number=1, repeat=10))


def print_table(title: str, key: str, results: dict[str, dict[str, dict[str, float]]]) -> None:
    """The last column sets ferjax against the peer that is fastest at this job, or at training."""
    names, digits = list(next(iter(results.values()))), 2 if key == "peak" else 0
    print(f"\n| {title} | {' | '.join(names)} | ferjax / fastest peer |\n|---|{'--:|' * (len(names) + 1)}")
    for network, row in results.items():
        peers = [row[name] for name in names if "ferjax" not in name]
        best = max(peers, key=lambda peer: peer["train" if key == "peak" else key], default=None)
        ratio = f"{row['ferjax'][key] / best[key]:.2f}" if best and "ferjax" in row else ""
        print(f"| `{network}` | {' | '.join(f'{row[name][key]:,.{digits}f}' for name in names)} | {ratio} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", default=NETWORKS, choices=NETWORKS)
    parser.add_argument("--contenders", nargs="+", default=list(CONTENDERS), choices=CONTENDERS)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # on a GPU, the contenders share its memory
    results = {}
    for network in arguments.networks:
        results[network] = measure(network, arguments.contenders, arguments.rounds)
        print(network, json.dumps(results[network]), file=sys.stderr)
    for title, key in (("Training, images/s", "train"), ("Evaluation, images/s", "evaluate"), ("Peak GB", "peak")):
        print_table(title, key, results)
    if "ferjax" in arguments.contenders:
        rate = matrix_product_rate()
        print(f"\nMatrix products run at {rate / 1e9:.0f} GFLOP/s. The share of that in ferjax's training:")
        for network, row in results.items():
            print(f"- `{network}`: {row['ferjax']['train'] * training_flops(network) / rate:.0%}")


if __name__ == "__main__":
    main()
