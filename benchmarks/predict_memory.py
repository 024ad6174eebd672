"""Peak memory of `ferjax predict` on a video of 2,000 frames and on one of 20,000. Not for Windows.

    python benchmarks/predict_memory.py [--annotate]

The video shows scikit-image's astronaut drifting about. She leaves for three seconds in every ten, and so comes back
as a new track.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import numpy as np
import skimage.data

from ferjax.inference.video import VideoWriter
from ferjax.manifest import DEFAULT_MODEL

RATE, LOOP = 25, 250  # frames a second; frames before the video repeats


def write_video(path: Path, frames: int) -> None:
    loop, portrait = path.with_suffix(".loop.mp4"), skimage.data.astronaut()
    writer = VideoWriter(loop, 320, 180)
    for index in range(LOOP):
        left = round(70 + 60 * math.sin(index / 20))
        view = portrait[20:200, left : left + 320].copy()
        writer.write(index / RATE, view if index < 0.7 * LOOP else np.full_like(view, 90))
    writer.close()
    with av.open(path, "w") as target:
        for repeat in range(frames // LOOP):
            with av.open(loop) as source:
                stream = target.streams[0] if repeat else target.add_stream_from_template(source.streams[0])
                for packet in source.demux():
                    if packet.size:
                        packet.pts = packet.dts = packet.pts + round(repeat * LOOP / RATE / packet.time_base)
                        packet.stream = stream
                        target.mux(packet)


def peak_megabytes(command: list) -> float:
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The command failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--annotate", action="store_true", help="write the annotated video and the plot too")
    arguments = parser.parse_args()
    peaks = {}
    with tempfile.TemporaryDirectory() as scratch:
        for frames in (LOOP, 2_000, 20_000):  # the first fills ferjax's cache, which takes memory of its own
            video, out = Path(scratch, f"{frames}.mp4"), Path(scratch, f"{frames}.jsonl")
            write_video(video, frames)
            command = [sys.executable, "-m", "ferjax", "predict", video, "--model", arguments.model, "--out", out]
            peaks[frames] = peak_megabytes(command + ["--annotate", scratch] * arguments.annotate)
            if len(out.read_text().splitlines()) != frames:
                raise SystemExit("Some frames have no result.")
    print("| Peak memory at 2,000 frames | At 20,000 | Growth |\n|---|---|---|")
    print(f"| {peaks[2_000]:.0f} MB | {peaks[20_000]:.0f} MB | {peaks[20_000] / peaks[2_000] - 1:+.1%} |")


if __name__ == "__main__":
    main()
