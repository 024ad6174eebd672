"""Prediction speed beside the `fer` package: crops, video, a folder of photos, and one photo from a cold start.

    python -m venv peer && peer/bin/pip install fer tensorflow 'setuptools<80' 'opencv-contrib-python<5'
    python benchmarks/predict_speed.py --peer-python peer/bin/python --machine WORDS

`--data` holds `photos/` and `videos/`. A photo named `no_...`, `one_...` up to `nine_...` has that many faces.
Each library stays loaded in its own process. They take turns, after a round that is not counted; medians are shown.
They go to docs/speed/prediction.json, and into a table in docs/performance.md.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from pages import ROOT, rewrite, table

from ferjax.data.drawn import draw_faces
from ferjax.files import write_json
from ferjax.inference.sources import find_files

SIDES = ("ferjax", "fer")
NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
WORKER = Path(__file__).with_name("predict_worker.py")
FER_COMMAND = "import sys, cv2; from fer.fer import FER; print(FER().detect_emotions(cv2.imread(sys.argv[1])))"


def ask(worker: subprocess.Popen, task: str, argument: object) -> tuple[float, list[int]]:
    print(json.dumps([task, argument]), file=worker.stdin, flush=True)
    seconds, counts = json.loads(worker.stdout.readline())
    return seconds, counts


def by_side(figures: list[float]) -> dict[str, float]:
    return {side: round(figure, 3) for side, figure in zip(SIDES, figures, strict=True)}


def race(workers: list[subprocess.Popen], task: str, argument: object, rounds: int) -> tuple[dict[str, float], list]:
    """Each worker's items a second, and its counts of faces."""
    runs = [[ask(worker, task, argument) for worker in workers] for _ in range(rounds + 1)][1:]
    counts = [counted for _, counted in runs[0]]
    if len({len(counted) for counted in counts}) != 1:
        raise SystemExit(f"The two sides answered for different numbers of items in {argument}.")
    rates = [median(len(counted) / seconds for seconds, counted in side) for side in zip(*runs, strict=True)]
    return by_side(rates), counts


def seconds_for(command: list) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def write_table(record: dict) -> None:
    def cells(figures: dict[str, float], style: str, power: int = 1) -> list[str]:
        return [
            *(style.format(figures[side]) for side in SIDES),
            f"{(figures['ferjax'] / figures['fer']) ** power:.1f}",
        ]

    rows = {
        f"`{record['small_model']}` on crops, a second": cells(record["crops"], "{:,.0f}"),
        **{f"`{name}`, frames a second": cells(rates, "{:.0f}") for name, rates in record["videos"].items()},
        "A folder of mixed photos, a second": cells(record["photos"], "{:.0f}"),
        "Command to answer, one photo": cells(record["command_seconds"], "{:.2f} s", power=-1),
        "Photos whose faces are counted rightly": [*(f"{n} of {record['told']}" for n in record["right"].values()), ""],
    }
    rewrite("docs/performance.md", "prediction", table(f"On {record['machine']}", ["ferjax", "`fer`", "Ratio"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", required=True, help="a Python that has the `fer` package")
    parser.add_argument("--machine", required=True, help="for the table, such as 'two AMD Zen 3 cores'")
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
        record = {
            "machine": arguments.machine,
            "model": Path(arguments.model).stem,
            "small_model": Path(arguments.small_model).stem,
            "crops": race(workers, "crops", crops, rounds)[0],
            "videos": {
                video.name: race(workers, "video", str(video), rounds)[0]
                for video in find_files([arguments.data / "videos"])
            },
        }
        record["photos"], counts = race(workers, "photos", [str(photo) for photo in photos] * 2, rounds)

    single = next((photo for photo in photos if photo.name.startswith("one_")), photos[0])
    commands = [
        [sys.executable, "-m", "ferjax", "predict", "--model", arguments.model, single],
        [arguments.peer_python, "-c", FER_COMMAND, single],
    ]
    waits = np.median([[seconds_for(command) for command in commands] for _ in range(rounds)], axis=0).tolist()
    told = {at: NUMBERS.index(word) for at, photo in enumerate(photos) if (word := photo.name.split("_")[0]) in NUMBERS}
    right = [sum(counted[at] == number for at, number in told.items()) for counted in counts]
    record |= {"command_seconds": by_side(waits), "told": len(told), "right": by_side(right)}
    write_json(ROOT / "docs/speed/prediction.json", record)
    write_table(record)


if __name__ == "__main__":
    main()
