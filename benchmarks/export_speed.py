"""ferjax's ONNX files against PyTorch's own export of the same networks, in ONNX Runtime.

    python benchmarks/export_speed.py [ARCHITECTURE...] [--seconds 2]

Needs `torch` and `onnxscript`. Prints a Markdown table of median processor times on one thread, with the files taking
turns, so that other work on the machine matters little. Weights are random, which does not affect speed.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch_twins import CLASSES, TWINS

from ferjax.export import PRECISIONS, export
from ferjax.export.quiet import quiet
from ferjax.inference.onnx_model import onnxruntime
from ferjax.labels import EXPRESSIONS
from ferjax.models.naming import architectures
from ferjax.models.trained import TrainedModel

BATCHES = (1, 32)


class Whole(torch.nn.Module):
    """A twin with an export's interface: pixels in 0-255, [n, 48, 48, 1], to probabilities."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        output = self.network(pixels.reshape(-1, 1, 48, 48) / 255)
        return (output[0] if isinstance(output, tuple) else output).softmax(-1)


def write_files(name: str, folder: Path) -> list[Path]:
    """PyTorch's, then ferjax's in each precision."""
    theirs = folder / "torch.onnx"
    with quiet():
        shapes = ({0: torch.export.Dim.DYNAMIC},)
        twin = Whole(TWINS[name]()).eval()
        torch.onnx.export(twin, (torch.zeros(2, 48, 48, 1),), theirs, input_names=["pixels"], dynamic_shapes=shapes)
    model = TrainedModel.random(architectures()[name](), EXPRESSIONS[:CLASSES])
    return [theirs, *(export(model, ["onnx"], folder / precision, precision)[0].path for precision in PRECISIONS)]


def milliseconds(sessions: list[onnxruntime.InferenceSession], batch: int, seconds: float) -> list[float]:
    pixels = np.random.default_rng(0).integers(0, 256, (batch, 48, 48, 1)).astype(np.float32)
    times: list[list[float]] = [[] for _ in sessions]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times[0]) < 5:
        for session, own in zip(sessions, times, strict=True):
            session.run(None, {"pixels": pixels})  # brings its weights back into the cache
            start = time.thread_time()
            session.run(None, {"pixels": pixels})
            own.append(1000 * (time.thread_time() - start))
    return [statistics.median(own) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="ARCHITECTURE", default=list(TWINS))
    parser.add_argument("--seconds", type=float, default=2.0, help="of timing, for each row")
    arguments = parser.parse_args()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    print(f"| Network | Batch | PyTorch's export | {' | '.join(PRECISIONS)} | float32 / PyTorch's |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            sessions = [onnxruntime.InferenceSession(path, options) for path in write_files(name, Path(folder))]
            for batch in BATCHES:
                times = milliseconds(sessions, batch, arguments.seconds)
                cells = " | ".join(f"{each:.2f} ms" for each in times)
                print(f"| `{name}` | {batch} | {cells} | {times[1] / times[0]:.2f} |", flush=True)
            del sessions


if __name__ == "__main__":
    main()
