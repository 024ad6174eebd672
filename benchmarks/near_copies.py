"""How well near copies are told on FER2013: python benchmarks/near_copies.py [--picture FILE].

A match is confirmed if the two images' details correlate once they are aligned, which the signature does not measure.
The picture shows the matches that this check does not confirm, each above its partner.
"""

import argparse
import io
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ferjax import data
from ferjax.data.audit import copy_ids
from ferjax.data.copies import has_copy, near_copy_ids, signatures
from ferjax.data.sources import find_local

CONFIRMED = 0.7


def marks(images: np.ndarray) -> np.ndarray:
    return signatures(images, np.arange(len(images)))


def resaved(image: np.ndarray, side: int, quality: int) -> np.ndarray:
    Image.fromarray(image).resize((side, side)).save(file := io.BytesIO(), "jpeg", quality=quality)
    return np.array(Image.open(file).resize((48, 48)))


def likeness(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation of two images' fine detail after the best affine warp, as they are or with one mirrored."""
    a, b = (cv2.GaussianBlur(x, (0, 0), 0.7) - cv2.GaussianBlur(x, (0, 0), 2) for x in np.float32([one, other]))
    scores = [0.0]
    for view in (b, b[:, ::-1].copy()):
        try:
            scores.append(cv2.findTransformECC(a, view, np.eye(2, 3, dtype=np.float32))[0])
        except cv2.error as error:
            if error.code != cv2.Error.StsNoConv:  # which means that they cannot be aligned
                raise
    return max(scores)


def partners(images: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The image of `among` whose signature is nearest to each image's, or to its mirror image's."""
    theirs = marks(among)
    views = zip(marks(images), marks(images[..., ::-1]), strict=True)
    return among[[np.bitwise_count(theirs ^ np.array(pair)[:, None]).sum(-1).min(0).argmin() for pair in views]]


def redetected(side: int) -> tuple[float, float]:
    """Of JAFFE's uncropped photos, saved again at another size: the shares that count as seen, and that are grouped."""
    with tempfile.TemporaryDirectory() as folder:
        for file in find_local("jaffe").glob("*.tiff"):
            Image.open(file).convert("L").resize((side, side)).save(Path(folder, f"{file.stem}.jpg"))
        first, again = data.load("jaffe"), data.load(None, folder)
    ids = near_copy_ids(np.concatenate([first.images, again.images]), np.tile(first.labels, 2)).reshape(2, -1)
    seen = [has_copy(a[None], b[None])[0] for a, b in zip(marks(first.images), marks(again.images), strict=True)]
    return np.mean(seen), np.mean(ids[0] == ids[1])


def main(picture: Path | None) -> None:
    faces = data.load("fer2013")
    train, test = (faces.images[faces.parts == part] for part in (data.Part.TRAIN, data.Part.TEST))
    for side, quality in ((48, 75), (48, 30), (32, 75), (120, 75)):
        found = has_copy(marks(np.stack([resaved(image, side, quality) for image in test])), marks(test))
        print(f"PrivateTest as JPEG of quality {quality} at {side} pixels: {found.mean():.2%} found")
    print("JAFFE at 170 pixels, with faces detected anew: {:.1%} found, {:.1%} grouped".format(*redetected(170)))

    exact = copy_ids(np.concatenate([train, test]))[len(train) :] < len(train)
    near = test[has_copy(marks(test), marks(train)) & ~exact]
    pairs = np.stack([near, partners(near, train)], 1)
    doubtful = pairs[[likeness(*pair) < CONFIRMED for pair in pairs]]
    print(f"PrivateTest against Training: {exact.sum()} exact and {len(near)} near, {len(doubtful)} unconfirmed")

    others = test[~has_copy(marks(test), marks(train))][:300]
    passed = sum(likeness(*pair) >= CONFIRMED for pair in zip(others, partners(others, train), strict=True))
    print(f"Of {len(others)} unmatched images, the same check confirms the nearest training image for {passed}")

    ids = near_copy_ids(faces.images, faces.labels)
    originals = np.unique(copy_ids(faces.images))
    groups = [
        rows for i in np.flatnonzero(np.bincount(ids[originals]) > 1) if len(rows := originals[ids[originals] == i])
    ]
    joined = [
        faces.images[[row, max(set(rows) - {row}, key=lambda r: likeness(*faces.images[[row, r]]))]]
        for rows in groups
        for row in rows
    ]
    loose = [pair for pair in joined if likeness(*pair) < CONFIRMED]
    print(
        f"Grouped for a split: {len(joined)} images, {len(loose)} unconfirmed, at most {max(map(len, groups))} together"
    )
    if picture:
        shown = np.concatenate([doubtful, loose])
        shown = np.pad(shown, ((0, -len(shown) % 20), (0, 0), (0, 0), (0, 0))).reshape(-1, 20, 96, 48)
        Image.fromarray(np.block([list(row) for row in shown])).save(picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path)
    main(parser.parse_args().picture)
