"""How much accuracy detection, alignment and cropping cost: FER+ faces pasted into frames, against the bare crops.

    python benchmarks/pipeline_accuracy.py [--model compact] [--split test]

Each face is enlarged 2 to 5 times, tilted by up to 20 degrees and put somewhere in a 640x360 frame. The largest face
found answers for the frame, and a frame in which none is found counts as a mistake.
"""

import argparse
import math
from collections.abc import Iterator

import cv2
import numpy as np

import ferjax
from ferjax.data import load
from ferjax.data.dataset import Part
from ferjax.faces.geometry import Square
from ferjax.manifest import DEFAULT_MODEL, FACE_SIZE

WIDTH, HEIGHT = 640, 360
SURROUNDS = {"a plain grey": cv2.BORDER_CONSTANT, "the crop's edge, repeated": cv2.BORDER_REPLICATE}


def places(count: int) -> list[Square]:
    rng = np.random.default_rng(0)
    sides = rng.uniform(2, 5, count) * FACE_SIZE
    xs, ys = (rng.uniform(0.65 * sides, length - 0.65 * sides) for length in (WIDTH, HEIGHT))
    tilts = np.radians(rng.uniform(-20, 20, count))
    return [Square(*values) for values in np.c_[xs, ys, sides, tilts].tolist()]


def frames(faces: np.ndarray, surround: int) -> Iterator[np.ndarray]:
    """Each of uint8 [n, 48, 48], at its one of `places(n)` in an RGB frame."""
    middle = (FACE_SIZE - 1) / 2
    for position, (face, place) in enumerate(zip(faces, places(len(faces)), strict=True)):
        matrix = cv2.getRotationMatrix2D((middle, middle), -math.degrees(place.tilt), place.side / FACE_SIZE)
        matrix[:, 2] += place.x - 0.5 - middle, place.y - 0.5 - middle
        shade = 40 + position * 37 % 176
        grey = cv2.warpAffine(face, matrix, (WIDTH, HEIGHT), None, cv2.INTER_CUBIC, surround, shade)
        yield cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--data", help="default: FER+ under $FERJAX_DATA")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--faces", type=int, help="only the first so many")
    arguments = parser.parse_args()

    data = load("ferplus", arguments.data)
    chosen = np.flatnonzero(data.parts == Part[arguments.split.upper()])[: arguments.faces]
    faces, truth = data.images[chosen], np.array(data.classes)[data.labels[chosen]]
    recognizer = ferjax.Recognizer(arguments.model)
    bare = np.mean(np.array(recognizer.labels)[recognizer.classify(faces).argmax(axis=1)] == truth)

    print(f"{len(faces):,} FER+ {arguments.split} faces, {arguments.model}, {recognizer.detector.name}\n")
    print("| Around the face | Found | Accuracy on the crops | Through the pipeline | Points lost |")
    print("|---|---|---|---|---|")
    for name, surround in SURROUNDS.items():
        results = recognizer.images(frames(faces, surround))
        labels = np.array([max(r.faces, key=lambda face: face.box[2]).label if r.faces else "" for r in results])
        piped = np.mean(labels == truth)
        print(f"| {name} | {np.mean(labels != ''):.1%} | {bare:.1%} | {piped:.1%} | {100 * (bare - piped):.1f} |")


if __name__ == "__main__":
    main()
