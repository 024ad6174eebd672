"""Training on 100,000 colour faces of 112 pixels from a memory map: python benchmarks/large_data.py. Linux only.

It reports the peak anonymous memory of a short run, from the split to the report. Then the streamed and the resident
feeder take turns at the same steps. The faces are noise, and take 3.8 GB in the cache's folder while it runs.
"""

import argparse
import dataclasses
import re
import statistics
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from ferjax.config import Config
from ferjax.config_files import load_config
from ferjax.data import Dataset
from ferjax.data.storage import stacked
from ferjax.experiments import protocols, run_experiment
from ferjax.models.trained import TrainedModel
from ferjax.training.trainer import Trainer

FACES, STEPS, ROUNDS = 100_000, 6, 5


def noise(config: Config) -> Dataset:
    random, shape = np.random.default_rng(0), config.preprocessing.shape
    blocks = (random.integers(0, 256, (1000, *shape.array), np.uint8) for _ in range(FACES // 1000))
    return Dataset.from_arrays(stacked(blocks, shape), random.integers(0, 7, FACES))


def peak_gigabytes(config: Config, dataset: Dataset) -> float:
    readings, over = [], threading.Event()

    def watch() -> None:
        while not over.wait(0.02):
            readings.append(int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]))

    threading.Thread(target=watch).start()
    try:
        with tempfile.TemporaryDirectory() as workdir:
            run_experiment(dataclasses.replace(config, max_steps=3 * STEPS), dataset, workdir)
    finally:
        over.set()
    return max(readings) * 1024 / 1e9


def rates(config: Config, dataset: Dataset) -> dict[str, float]:
    task, trainers = protocols.trials(config, dataset)[0].task, {}
    for name, gigabytes in (("streamed", 0), ("resident", 99)):
        trainers[name] = Trainer(dataclasses.replace(task, config=dataclasses.replace(config, resident_gb=gigabytes)))
        trainers[name].compile()
        trainers[name].begin(TrainedModel.random(config.model, dataset.classes, config.preprocessing).variables)
    batches, readings = task.sampler.epoch(0), {name: [] for name in trainers}
    for first in range(0, (ROUNDS + 1) * STEPS, STEPS):
        for name, trainer in trainers.items():
            began = time.perf_counter()
            trainer.advance(batches[first : first + STEPS], list(batches[first + STEPS :]))
            readings[name].append(STEPS * config.batch_size / (time.perf_counter() - began))
    return {name: statistics.median(values[1:]) for name, values in readings.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="compact:nano", help="the faster the network, the harder it is to feed")
    config = load_config(parser.parse_args().config, ["preprocessing.size=112", "preprocessing.channels=3"])
    dataset = noise(config)
    print(f"Peak anonymous memory: {peak_gigabytes(config, dataset):.2f} GB", flush=True)
    found = rates(config, dataset)
    print(*(f"{name}: {rate:,.0f} images/s" for name, rate in found.items()), sep="\n")
    print(f"Streamed against resident: {found['streamed'] / found['resident']:.0%}")
