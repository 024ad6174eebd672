"""One side of `predict_speed.py`: loads ferjax or `fer`, then times each task that arrives on standard input.

Both sides do the same work, from files on disk to probabilities, each in the way that its own manual shows.
"""

import json
import sys
import time
from collections.abc import Callable

import numpy as np

Tasks = dict[str, Callable]  # each returns the number of faces in every crop, photo or frame


def ferjax_tasks(model: str, small_model: str) -> Tasks:
    import ferjax

    recognizer, small = ferjax.Recognizer(model), ferjax.Recognizer(small_model)
    if recognizer.detector.name != "yunet":
        raise SystemExit("This needs YuNet.")
    return {
        "crops": lambda path: [1] * len(small.classify(np.load(path))),
        "video": lambda path: [len(result.faces) for result in recognizer.video(path)],
        "photos": lambda paths: [len(result.faces) for result in recognizer.images(paths)],
    }


def fer_tasks() -> Tasks:
    import cv2
    from fer.fer import FER

    detector = FER()

    def crops(path: str) -> list[int]:
        # `fer` has no public call for crops, so this is its network alone, with the input that it takes.
        faces = np.stack([cv2.resize(crop, (64, 64)) for crop in np.load(path)]).astype(np.float32)
        return [1] * len(detector._classify_emotions(faces / 127.5 - 1))

    def video(path: str) -> list[int]:
        capture, counts = cv2.VideoCapture(path), []
        while (frame := capture.read()[1]) is not None:
            counts.append(len(detector.detect_emotions(frame)))
        return counts

    def photos(paths: list[str]) -> list[int]:
        return [len(detector.detect_emotions(cv2.imread(path))) for path in paths]

    return {"crops": crops, "video": video, "photos": photos}


if __name__ == "__main__":
    tasks = fer_tasks() if sys.argv[1] == "fer" else ferjax_tasks(*sys.argv[2:])
    for line in sys.stdin:
        name, argument = json.loads(line)
        start = time.perf_counter()
        counts = tasks[name](argument)
        print(json.dumps([time.perf_counter() - start, counts]), flush=True)
