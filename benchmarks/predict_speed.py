"""Prediction speed beside the `fer` package: crops, video, a folder of photos, and one photo from a cold start.

    python -m venv peer && peer/bin/pip install fer tensorflow 'setuptools<80' 'opencv-contrib-python<5'
    python benchmarks/predict_speed.py --peer-python peer/bin/python

`--data` holds `photos/` and `videos/`. A photo named `no_...`, `one_...` up to `nine_...` has that many faces.
Each library stays loaded in its own process. They take turns, after a round that is not counted; medians are shown.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

from ferjax.data.drawn import draw_faces
from ferjax.inference.sources import find_files

NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
WORKER = Path(__file__).with_name("predict_worker.py")
FER_COMMAND = "import sys, cv2; from fer.fer import FER; print(FER().detect_emotions(cv2.imread(sys.argv[1])))"


def ask(worker: subprocess.Popen, task: str, argument: object) -> tuple[float, list[int]]:
    print(json.dumps([task, argument]), file=worker.stdin, flush=True)
    seconds, counts = json.loads(worker.stdout.readline())
    return seconds, counts


def race(workers: list[subprocess.Popen], task: str, argument: object, rounds: int) -> tuple[list[float], list]:
    """Each worker's items a second, and its counts of faces."""
    runs = [[ask(worker, task, argument) for worker in workers] for _ in range(rounds + 1)][1:]
    counts = [counted for _, counted in runs[0]]
    if len({len(counted) for counted in counts}) != 1:
        raise SystemExit(f"The two sides answered for different numbers of items in {argument}.")
    return [median(len(counted) / seconds for seconds, counted in side) for side in zip(*runs, strict=True)], counts


def seconds_for(command: list) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def row(name: str, figures: list[float], style: Callable[[float], str], ratio: float | None = None) -> None:
    ours, theirs = figures
    print(f"| {name} | {style(ours)} | {style(theirs)} | {ratio or ours / theirs:.1f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", required=True, help="a Python that has the `fer` package")
    parser.add_argument("--data", type=Path, default=os.environ.get("FERJAX_DATA", "."))
    parser.add_argument("--model", default="compact")
    parser.add_argument("--small-model", default="nano", help="for the crops")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    photos, rounds = find_files([arguments.data / "photos"]), arguments.rounds

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, WORKER, "ferjax", arguments.model, arguments.small_model], **pipes) as ours,
        subprocess.Popen([arguments.peer_python, WORKER, "fer"], **pipes) as theirs,
        tempfile.TemporaryDirectory() as scratch,
    ):
        workers, crops = [ours, theirs], str(Path(scratch, "crops.npy"))
        np.save(crops, draw_faces(1024, seed=0)[0])
        rates, _ = race(workers, "crops", crops, rounds)
        print("| | ferjax | `fer` | Ratio |\n|---|---|---|---|")
        row(f"Crops, `{Path(arguments.small_model).stem}`", rates, "{:,.0f} crops/s".format)
        for video in find_files([arguments.data / "videos"]):
            row(f"`{video.name}`, every frame", race(workers, "video", str(video), rounds)[0], "{:.0f} frames/s".format)
        rates, counts = race(workers, "photos", [str(photo) for photo in photos] * 2, rounds)
        row(f"A folder of {2 * len(photos)} mixed photos", rates, "{:.1f} photos/s".format)

    single = next((photo for photo in photos if photo.name.startswith("one_")), photos[0])
    commands = [
        [sys.executable, "-m", "ferjax", "predict", "--model", arguments.model, single],
        [arguments.peer_python, "-c", FER_COMMAND, single],
    ]
    waits = np.median([[seconds_for(command) for command in commands] for _ in range(rounds)], axis=0).tolist()
    row("Command to answer, one photo", waits, "{:.2f} s".format, waits[1] / waits[0])
    told = {at: NUMBERS.index(word) for at, photo in enumerate(photos) if (word := photo.name.split("_")[0]) in NUMBERS}
    right = [f"{sum(counted[at] == number for at, number in told.items())} of {len(told)}" for counted in counts]
    print(f"| Photos whose faces are counted rightly | {right[0]} | {right[1]} | |")


if __name__ == "__main__":
    main()
