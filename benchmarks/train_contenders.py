"""One contender of train_speed.py, in a process of its own: python train_contenders.py CONTENDER NETWORK.

A contender is a library and its settings, such as torch,compiled,bfloat16.

It answers each line `train` or `evaluate` on standard input with a line of JSON: images/s, and peak memory so far.
"""

import json
import resource
import sys
import time
from collections.abc import Callable

import numpy as np

BATCH, STEPS, CLASSES = 128, 4, 7
GPU_STEPS = 28  # in one call. A GPU would finish fewer before the call's own cost was paid off
SIDES = {"xception_mlp": 44, "pretrained": 112}  # of the network's input, where that is not 48
Jobs = dict[str, Callable[[], int]]  # each returns how many images it took, once the device has finished with them


def examples(network: str, side: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """uint8 [n, side, side, 1] and their labels. The slowest network takes one step in place of four."""
    random, side = np.random.default_rng(0), side or SIDES.get(network, 48)
    count = BATCH * (1 if network == "pretrained" else STEPS)
    return random.integers(0, 256, (count, side, side, 1), np.uint8), random.integers(0, CLASSES, count)


def ferjax_jobs(network: str, settings: set[str]) -> Jobs:
    """The real training step of the config, with augmentation, loss and optimiser, and with no layer frozen.

    On a CPU, one call takes as many steps as it would in a run. It validates on seven times the examples.
    """
    from ferjax.config_files import load_config
    from ferjax.layers.forms import on_cpu
    from ferjax.models.trained import TrainedModel
    from ferjax.training.devices import start_jax
    from ferjax.training.feeding import steps_per_call
    from ferjax.training.task import Task
    from ferjax.training.trainer import Trainer

    start_jax()
    overrides = [f"batch_size={BATCH}", "frozen_layers=0"]
    config = load_config(network, overrides + ["preprocessing.crop=48"] * (network == "pretrained"))
    faces, labels = examples(network, config.preprocessing.size)
    faces, labels = (np.concatenate([array] * 7) for array in (faces, labels))
    rows = np.arange(len(faces))
    trainer = Trainer(Task(config, config.model, faces, labels, np.eye(CLASSES, dtype="f")[labels], rows, rows))
    trainer.compile()
    trainer.begin(TrainedModel.random(config.model, "abcdefg", config.preprocessing).variables)
    steps = 1 if on_cpu() else GPU_STEPS

    def train() -> int:
        nonlocal steps
        batches, began = np.resize(trainer.sampler.epoch(0), (steps, BATCH)), time.perf_counter()
        trainer.advance(batches)
        steps = steps_per_call(steps / (time.perf_counter() - began)) if on_cpu() else steps
        return batches.size

    return {"train": train, "evaluate": lambda: len(trainer.validation_logits())}


def torch_jobs(network: str, settings: set[str]) -> Jobs:
    """With a fused optimiser and the data already on the device as floats, and no augmentation."""
    import torch
    from torch_twins import TWINS

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    layout = torch.channels_last if settings & {"channels_last", "compiled", "graphs"} else torch.contiguous_format
    model = TWINS[network]().to(device, memory_format=layout)
    kind = torch.optim.SGD if network == "xception_mlp" else torch.optim.Adam
    options = {"momentum": 0.9, "weight_decay": 5e-4} if kind is torch.optim.SGD else {}
    optimizer = kind(model.parameters(), lr=1e-4, fused=True, **options)
    mode = "reduce-overhead" if "graphs" in settings else None
    forward = torch.compile(model, mode=mode) if settings & {"compiled", "graphs"} else model
    faces, labels = (torch.tensor(array, device=device) for array in examples(network))
    batches = list(zip((faces.permute(0, 3, 1, 2) / 255).split(BATCH), labels.split(BATCH), strict=True))
    batches *= GPU_STEPS // len(batches) if device == "cuda" else 1

    def outputs(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.autocast(device, torch.bfloat16, enabled="bfloat16" in settings):
            output = forward(x.contiguous(memory_format=layout))
        return output if isinstance(output, tuple) else (output,)

    def train() -> int:
        model.train()
        for x, labels in batches:
            optimizer.zero_grad()
            loss = sum(torch.nn.functional.cross_entropy(logits, labels) for logits in outputs(x))
            loss.backward()
            optimizer.step()
        loss.item()
        return BATCH * len(batches)

    @torch.inference_mode()
    def evaluate() -> int:
        model.eval()
        return len(torch.cat([outputs(x)[0].clone() for x, _ in batches]).cpu())

    return {"train": train, "evaluate": evaluate}


def keras_jobs(network: str, settings: set[str]) -> Jobs:
    import keras
    from keras_twins import TWINS

    if "bfloat16" in settings:
        keras.mixed_precision.set_global_policy("mixed_bfloat16")
    model = TWINS[network]()
    pixels, classes = examples(network)
    faces = pixels / np.float32(255)
    heads = len(keras.tree.flatten(model(faces[:1])))
    optimizer = keras.optimizers.SGD(1e-4, 0.9) if network == "xception_mlp" else keras.optimizers.Adam(1e-4)
    model.compile(optimizer, [keras.losses.SparseCategoricalCrossentropy(from_logits=True) for _ in range(heads)])
    batches = list(zip(np.split(faces, STEPS), np.split(classes, STEPS), strict=True))

    def train() -> int:
        for x, labels in batches:
            model.train_on_batch(x, (labels,) * heads if heads > 1 else labels)
        return len(faces)

    def evaluate() -> int:
        for x, _ in batches:
            model.predict_on_batch(x)
        return len(faces)

    return {"train": train, "evaluate": evaluate}


LIBRARIES = {"ferjax": ferjax_jobs, "torch": torch_jobs, "keras": keras_jobs}

if __name__ == "__main__":
    (library, *settings), network = sys.argv[1].split(","), sys.argv[2]
    jobs = LIBRARIES[library](network, set(settings))
    for line in sys.stdin:
        began = time.perf_counter()
        rate = jobs[line.strip()]() / (time.perf_counter() - began)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps({"rate": rate, "peak": peak}), flush=True)
