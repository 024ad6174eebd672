"""Faces drawn from formulas, for a demo and tests that need neither data nor a network."""

import numpy as np

from ferjax.data.dataset import FER2013_CLASSES, Dataset, Part
from ferjax.manifest import FACE_SIZE

# A row for each of FER2013's classes. Every face takes its class's row at some strength, and strays from it.
#    smile  open   width  brow height, brow slant, eye opening, sneer
_POSES = np.array(
    [
        [-0.2, -0.2, -0.4, -0.9, -1.0, -0.3, 0.0],  # angry
        [-0.6, 0.25, 0.1, -0.5, -0.3, -0.9, 1.0],  # disgust
        [-0.5, 0.5, 0.8, 0.5, 0.9, 0.8, 0.0],  # fear
        [1.2, 0.3, 0.9, 0.1, 0.0, -0.3, 0.0],  # happy
        [-1.0, -0.2, 0.0, 0.0, 1.0, -0.4, 0.0],  # sad
        [0.0, 1.1, -0.8, 1.1, 0.0, 1.0, 0.0],  # surprise
        [0.0, -0.2, 0.0, 0.0, 0.0, 0.0, 0.0],  # neutral
    ],
    np.float32,
)
_AXIS = np.linspace(-1, 1, FACE_SIZE, dtype=np.float32)
_CHUNK = 32  # faces drawn at once; more would not fit the processor's cache


def demo() -> Dataset:
    """2,800 drawn faces: 2,100 to train on, and 350 each for validation and test."""
    parts = np.repeat(np.array([Part.TRAIN, Part.VALIDATION, Part.TEST], np.int8), [2100, 350, 350])
    images, labels = draw_faces(len(parts), seed=0)
    note = "These faces are drawn by a program. The score shows that training works; it is not a benchmark."
    index = np.arange(len(parts), dtype=np.int64)
    return Dataset("demo", FER2013_CLASSES, images, labels, parts, index, notes=(note,), terms="Drawn by ferjax.")


def draw_faces(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Images, uint8 [count, 48, 48], and labels, int32 [count], that take FER2013's seven classes in turn."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count, dtype=np.int32) % len(_POSES)
    images = np.empty((count, FACE_SIZE, FACE_SIZE), np.uint8)
    for start in range(0, count, _CHUNK):
        images[start : start + _CHUNK] = _draw(labels[start : start + _CHUNK], rng)
    return images, labels


def _inside(distance: np.ndarray) -> np.ndarray:
    """How much of each pixel a shape covers, given the distance outside its edge."""
    return np.clip(0.5 - distance * (FACE_SIZE / 2.4), 0, 1)


def _ellipse(x: np.ndarray, y: np.ndarray, width: np.ndarray | float, height: np.ndarray | float) -> np.ndarray:
    return _inside((np.sqrt((x / width) ** 2 + (y / height) ** 2) - 1) * height)


def _draw(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """float32 [n, 48, 48] in 0-255. The face's own x and y run from -1 to 1, rightwards and downwards."""
    count = len(labels)

    def between(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (count, 1, 1)).astype(np.float32)

    def paint(cover: np.ndarray, shade: np.ndarray | float) -> None:
        image[:] += cover * (shade - image)

    pose = _POSES[labels].T[..., None, None] * between(0.6, 1.15)
    smile, gape, stretch, lift, slant, stare, sneer = (value + between(-0.25, 0.25) for value in pose)

    roll, zoom = between(-0.22, 0.22), between(0.88, 1.1)
    across, down = _AXIS + between(-0.08, 0.08), _AXIS[:, None] + between(-0.08, 0.08)
    x = zoom * np.cos(roll) * across + zoom * np.sin(roll) * down
    y = zoom * np.cos(roll) * down - zoom * np.sin(roll) * across

    image = between(0.1, 0.9) + between(-0.2, 0.2) * across + between(-0.2, 0.2) * down
    skin, hair, width = between(0.45, 0.85), between(0.03, 0.25), between(0.72, 0.88)
    paint(_ellipse(x, y + 0.25, width + 0.1, between(0.85, 1.05)), hair)
    hairline = _inside(between(-0.95, -0.72) + 0.4 * x**2 - y)
    paint(_ellipse(x, y, width - 0.08 * y, between(0.98, 1.1)) * hairline, skin * (1 - 0.3 * x**2))

    x = x + between(-0.12, 0.12) * (1 - x**2)  # a turn of the head moves the middle of the face most
    side = np.abs(x)
    eye_x, eye_y = side - between(0.3, 0.37), y + between(0.18, 0.26)
    eye = _ellipse(eye_x, eye_y, 0.16, 0.08 + 0.04 * stare)
    paint(eye, 0.92)
    paint(eye * _ellipse(eye_x, eye_y, 0.07, 0.075), hair)
    brow_y = eye_y + 0.21 + 0.07 * lift - 0.36 * slant * eye_x - eye_x**2
    paint(_ellipse(eye_x, brow_y, 0.22, between(0.032, 0.055)), hair)

    nose_y = y - between(0.16, 0.24) + 0.04 * sneer
    paint(_ellipse(x, nose_y, between(0.1, 0.15), 0.04), 0.55 * skin)
    paint(np.clip(sneer, 0, 1) * _ellipse(side - 0.2 - 0.7 * nose_y, nose_y, 0.06, 0.17), 0.35 * skin)

    half, opening = 0.28 + 0.08 * stretch, 0.02 + 0.14 * np.maximum(gape, 0)
    mouth_y = y - between(0.52, 0.6) + 0.04 * sneer + 0.12 * smile * ((x / half) ** 2 - 0.4)
    paint(_ellipse(x, mouth_y, half + 0.04, opening + between(0.03, 0.05)), 0.55 * skin)
    paint(_ellipse(x, mouth_y, half, opening), np.where((smile > 0.5) & (gape > 0), np.float32(0.9), 0.06))

    image *= between(0.75, 1.15) + between(-0.3, 0.3) * across + between(-0.15, 0.15) * down
    image += between(0.02, 0.1) * (rng.random(image.shape, np.float32) - 0.5)
    return np.clip(image * 255, 0, 255)
