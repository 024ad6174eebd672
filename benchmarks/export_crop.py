"""How the crop that an app makes from four landmarks compares with the crop of `ferjax predict`.

    python benchmarks/export_crop.py [--split validation] [--data PATH --classes rafdb]

Each face is pasted into a frame, as in `pipeline_accuracy.py`, and found by YuNet, whose landmarks stand in for those
of an app's own detector. Only the faces that it finds are counted.
"""

import argparse
import math

import cv2
import numpy as np
from pipeline_accuracy import frames

from ferjax.data import load
from ferjax.data.dataset import Part
from ferjax.export.app_facts import NOSE_SHIFT
from ferjax.faces.cropping import EYE_DISTANCE, EYE_HEIGHT, MOUTH_HEIGHT, crop_face, main_faces
from ferjax.faces.detection import load_detector
from ferjax.faces.geometry import Square
from ferjax.faces.yunet import YuNet
from ferjax.loading import load_classifier
from ferjax.manifest import DEFAULT_MODEL


def square_of_landmarks(left: np.ndarray, right: np.ndarray, nose: np.ndarray, mouth: np.ndarray) -> Square:
    """The rule that docs/export.md gives, and the iOS app follows."""
    eyes, across = (left + right) / 2, right - left
    side = (math.dist(left, right) / EYE_DISTANCE + math.dist(eyes, mouth) / (MOUTH_HEIGHT - EYE_HEIGHT)) / 2
    between = Square(*(eyes + mouth) / 2, side, math.atan2(across[1], across[0]))
    turn = float((nose - (eyes + mouth) / 2) @ across) / math.dist(left, right) / side
    return Square(*between.offset(-NOSE_SHIFT * turn, (1 - EYE_HEIGHT - MOUTH_HEIGHT) / 2), side, between.tilt)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--data", help="default: FER+ under $FERJAX_DATA")
    parser.add_argument("--split", choices=("test", "validation"), default="test", help="of data that has splits")
    parser.add_argument("--classes")
    arguments = parser.parse_args()
    yunet, model = load_detector(), load_classifier(arguments.model)
    if not isinstance(yunet, YuNet):
        raise SystemExit("This needs YuNet.")

    data = load("ferplus", arguments.data, classes=arguments.classes)
    data = data.take(np.flatnonzero(np.isin(data.parts, (Part[arguments.split.upper()], Part.UNASSIGNED))))
    crops, truth = [], []
    for frame, label in zip(frames(data.images, cv2.BORDER_CONSTANT), data.labels, strict=True):
        if (found := main_faces(frame, yunet)) and (seen := yunet.look(frame, found[0], threshold=0.3)):
            left, right, nose, *corners = (np.array(found[0].offset(*point)) for point in seen[1][2:])
            squares = found[0], square_of_landmarks(left, right, nose, np.mean(corners, axis=0))
            crops.append([crop_face(frame, square, model.shape) for square in squares])
            truth.append(data.classes[label])

    ours, apps = (np.array(model.labels)[model.classify(each).argmax(axis=1)] for each in np.stack(crops, axis=1))
    lost = 100 * ((ours == truth).astype(float) - (apps == truth))
    margin = 1.96 * lost.std(ddof=1) / math.sqrt(len(lost))
    print("| Faces | With `ferjax predict` | With an app's crop | Points lost, and 95% interval | Same label |")
    print("|--:|--:|--:|--:|--:|")
    accuracies = f"{np.mean(ours == truth):.1%} | {np.mean(apps == truth):.1%}"
    print(f"| {len(truth):,} | {accuracies} | {lost.mean():.2f} ± {margin:.2f} | {np.mean(ours == apps):.1%} |")


if __name__ == "__main__":
    main()
