"""One contender of train_speed.py, in a process of its own: python train_contenders.py CONTENDER NETWORK.

It answers each line `train` or `evaluate` on standard input with a line of JSON: images/s, and peak memory so far.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

BATCH, STEPS, CLASSES = 128, 4, 7
RANDOM = np.random.default_rng(0)
FACES = RANDOM.integers(0, 256, (BATCH * STEPS, 48, 48), np.uint8)
LABELS = RANDOM.integers(0, CLASSES, len(FACES))
Jobs = dict[str, Callable[[], Any]]  # each goes once through FACES, and returns when the device has finished


def side(network: str) -> int:
    return 44 if network == "xception_mlp" else 48


def ferjax_jobs(network: str) -> Jobs:
    """The real training step of the paper's config: augmentation, loss and optimiser included."""
    from ferjax.config_files import load_config
    from ferjax.models.trained import TrainedModel
    from ferjax.training.devices import start_jax
    from ferjax.training.task import Task
    from ferjax.training.trainer import Trainer

    start_jax()
    config, rows = load_config(network), np.arange(len(FACES))
    trainer = Trainer(
        Task(config, config.model, FACES[..., None], LABELS, np.eye(CLASSES, dtype="f")[LABELS], rows, rows)
    )
    trainer.compile()
    trainer.begin(TrainedModel.random(config.model, "abcdefg", config.preprocessing).variables)
    return {"train": lambda: trainer.advance(trainer.sampler.epoch(0)), "evaluate": trainer.validation_logits}


def flax_jobs(network: str) -> Jobs:
    """The same modules on XLA's own convolution and pooling: one device, one jitted step a call, no augmentation."""
    import jax
    import optax

    from ferjax.config_files import load_config
    from ferjax.layers import EVALUATE, Mode
    from ferjax.models.trained import TrainedModel

    config, optimizer = load_config(network), optax.adam(1e-4)
    model = TrainedModel.random(config.model, "abcdefg", config.preprocessing)
    faces = (FACES[:, : side(network), : side(network), None] / 255).astype(np.float32)
    batches = list(zip(np.split(faces, STEPS), np.split(LABELS, STEPS), strict=True))
    params, rngs = model.variables["params"], {"dropout": jax.random.key(0)}
    moments = optimizer.init(params)

    def loss(params: Any, x: jax.Array, labels: jax.Array) -> jax.Array:
        output, _ = model.network.apply(model.variables | {"params": params}, x, Mode(True), rngs=rngs, mutable=True)
        return optax.softmax_cross_entropy_with_integer_labels(output.logits, labels).mean()

    @jax.jit
    def step(params: Any, moments: Any, x: jax.Array, labels: jax.Array) -> Any:
        updates, moments = optimizer.update(jax.grad(loss)(params, x, labels), moments)
        return optax.apply_updates(params, updates), moments

    logits = jax.jit(lambda variables, x: model.network.apply(variables, x, EVALUATE).logits)
    return {
        "train": lambda: jax.block_until_ready([step(params, moments, *batch) for batch in batches]),
        "evaluate": lambda: jax.block_until_ready([logits(model.variables, x) for x, _ in batches]),
    }


def torch_jobs(network: str, *, channels_last: bool = False, compiled: bool = False, mixed: bool = False) -> Jobs:
    """With a fused optimiser and the data already on the device as floats, and no augmentation."""
    import torch
    from torch_twins import TWINS

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    layout = torch.channels_last if channels_last else torch.contiguous_format
    model = TWINS[network]().to(device, memory_format=layout)
    kind = torch.optim.SGD if network == "xception_mlp" else torch.optim.Adam
    options = {"momentum": 0.9, "weight_decay": 5e-4} if kind is torch.optim.SGD else {}
    optimizer = kind(model.parameters(), lr=1e-4, fused=True, **options)
    forward = torch.compile(model) if compiled else model
    faces = torch.tensor(FACES[:, None, : side(network), : side(network)] / 255, dtype=torch.float32, device=device)
    batches = list(zip(faces.split(BATCH), torch.tensor(LABELS, device=device).split(BATCH), strict=True))

    def outputs(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.autocast(device, torch.bfloat16, enabled=mixed or device == "cuda"):
            output = forward(x.contiguous(memory_format=layout))
        return output if isinstance(output, tuple) else (output,)

    def train() -> float:
        model.train()
        for x, labels in batches:
            optimizer.zero_grad()
            loss = sum(torch.nn.functional.cross_entropy(logits, labels) for logits in outputs(x))
            loss.backward()
            optimizer.step()
        return loss.item()

    @torch.inference_mode()
    def evaluate() -> torch.Tensor:
        model.eval()
        return torch.cat([outputs(x)[0] for x, _ in batches]).cpu()

    return {"train": train, "evaluate": evaluate}


def keras_jobs(network: str) -> Jobs:
    import keras
    import tensorflow as tf
    from keras_twins import TWINS

    if tf.config.list_physical_devices("GPU"):
        keras.mixed_precision.set_global_policy("mixed_bfloat16")
    model = TWINS[network]()
    faces = (FACES[:, : side(network), : side(network), None] / 255).astype(np.float32)
    heads = len(keras.tree.flatten(model(faces[:1])))
    optimizer = keras.optimizers.SGD(1e-4, 0.9) if network == "xception_mlp" else keras.optimizers.Adam(1e-4)
    model.compile(optimizer, [keras.losses.SparseCategoricalCrossentropy(from_logits=True) for _ in range(heads)])
    batches = list(zip(np.split(faces, STEPS), np.split(LABELS, STEPS), strict=True))
    return {
        "train": lambda: [model.train_on_batch(x, (labels,) * heads if heads > 1 else labels) for x, labels in batches],
        "evaluate": lambda: [model.predict_on_batch(x) for x, _ in batches],
    }


CONTENDERS: dict[str, Callable[[str], Jobs]] = {
    "ferjax": ferjax_jobs,
    "torch-eager": torch_jobs,
    "torch-channels-last": lambda network: torch_jobs(network, channels_last=True),
    "torch-compile": lambda network: torch_jobs(network, channels_last=True, compiled=True),
    "kept-heap-torch": lambda network: torch_jobs(network, channels_last=True),
    "kept-heap-torch-bfloat16": lambda network: torch_jobs(network, channels_last=True, mixed=True),
    "keras": keras_jobs,
    "stock-flax": flax_jobs,
}

if __name__ == "__main__":
    jobs = CONTENDERS[sys.argv[1]](sys.argv[2])
    for line in sys.stdin:
        began = time.perf_counter()
        jobs[line.strip()]()
        rate = len(FACES) / (time.perf_counter() - began)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps({"rate": rate, "peak": peak}), flush=True)
