"""How many faces the search finds where it is hardest: beside a large face, at the edge, and the wrong way up.

    python benchmarks/face_search.py FOLDER [--faces 120]

`FOLDER` holds tight photos of faces, such as FairFace's `val/`. They are pasted on plain grey. A face counts if it is
found in its place, and within 45 degrees of its true tilt.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from PIL import Image

from ferjax.faces.detection import load_detector
from ferjax.faces.geometry import Square
from ferjax.faces.images import read_image
from ferjax.inference.sources import find_files

Scene = tuple[tuple[int, int], list[Square]]  # a photo's size, and the faces to be counted in it
WIDTH, HEIGHT = 1280, 720


def at_edges(shown: float) -> list[Scene]:
    inset = (shown - 0.5) * 240
    places = (inset, 360), (WIDTH - inset, 360), (300, inset), (300, HEIGHT - inset)
    return [((WIDTH, HEIGHT), [Square(x, y, 240)]) for x, y in places]


def turned(*turns: int) -> list[Scene]:
    return [((640, 480), [Square(320, 240, 160, turn * math.pi / 2)]) for turn in turns]


CROWD = [Square(2000 + 180 * (place % 10), 300 + 450 * (place // 10), 48) for place in range(60)]
# Each with the place of a further, whole face in its photos, if they have one.
CASES: dict[str, tuple[list[Scene], Square | None]] = {
    "Upright and alone": (turned(0), None),
    "On its side or upside down": (turned(1, 2, 3), None),
    "Half of it past the edge, in a group": (at_edges(0.5), Square(800, 360, 200)),
    "48 pixels, beside one of 1,000, in 12 megapixels": ([((4000, 3000), CROWD)], Square(900, 1500, 1000)),
}


def paste(photo: Image.Image, face: Image.Image, at: Square) -> None:
    picture = face.resize((round(at.side),) * 2, Image.Resampling.LANCZOS).rotate(-math.degrees(at.tilt))
    photo.paste(picture, (round(at.x - at.side / 2), round(at.y - at.side / 2)))


def matches(found: Square, true: Square) -> bool:
    return found.overlap(true) > 0.5 and abs(math.remainder(found.tilt - true.tilt, math.tau)) < math.pi / 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--faces", type=int, default=120)
    arguments = parser.parse_args()
    detector, files = load_detector(), find_files([arguments.folder])[: arguments.faces]
    faces = [Image.fromarray(read_image(file)) for file in files]

    print(f"{detector.name}\n\n| The face | Found | Other finds |\n|---|--:|--:|")
    for name, (scenes, companion) in CASES.items():
        waiting, hits, others = list(faces), [], 0
        while waiting:
            size, places = scenes[len(waiting) % len(scenes)]
            photo, places = Image.new("RGB", size, (115, 115, 115)), places[: len(waiting)]
            for place in places:
                paste(photo, waiting.pop(), place)
            if companion:
                paste(photo, faces[0], companion)
            found = [face.square for face in detector.detect(np.asarray(photo))]
            hits += [any(matches(square, place) for square in found) for place in places]
            pasted = [*places, companion] if companion else places
            others += sum(all(square.overlap(place) <= 0.5 for place in pasted) for square in found)
        print(f"| {name} | {sum(hits)} of {len(hits)} | {others} |", flush=True)


if __name__ == "__main__":
    main()
