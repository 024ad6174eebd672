"""The tables of docs/models.md: python benchmarks/model_card.py [MODEL ...] [--split validation].

Needs FER+, CK+ and JAFFE under $FERJAX_DATA.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.special import softmax

from ferjax.data import Dataset, Part, load
from ferjax.evaluation.metrics import score
from ferjax.evaluation.predictions import predict
from ferjax.labels import EXPRESSIONS
from ferjax.loading import Classifier, load_classifier
from ferjax.manifest import locate
from ferjax.models.trained import TrainedModel

Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def warp(zoom: float = 1, tilt: float = 0, shift: float = 0) -> Change:
    """Tilt and shift go either way at random. The edge repeats where the crop has no pixels."""

    def change(face: np.ndarray, random: np.random.Generator) -> np.ndarray:
        signs = random.choice((-1, 1), 3)
        matrix = cv2.getRotationMatrix2D((23.5, 23.5), tilt * signs[0], zoom)
        matrix[:, 2] += shift * signs[1:]
        return cv2.warpAffine(face, matrix, face.shape, borderMode=cv2.BORDER_REPLICATE)

    return change


CHANGES: dict[str, Change] = {
    "Unchanged": lambda face, _: face,
    "Cropped 20% tighter": warp(zoom=1.2),
    "Cropped 20% looser": warp(zoom=1 / 1.2),
    "Off centre by 3 pixels each way": warp(shift=3),
    "Tilted 15 degrees": warp(tilt=15),
    "Blurred, sigma 1 pixel": lambda face, _: cv2.GaussianBlur(face, (0, 0), 1),
    "Seen at 24x24": lambda face, _: cv2.resize(cv2.resize(face, (24, 24), interpolation=cv2.INTER_AREA), face.shape),
    "A quarter of the light, with noise of 2 levels": lambda face, random: face / 4 + random.normal(0, 2, face.shape),
    "Gamma 2": lambda face, _: 255 * (face / 255) ** 2,
    "Lit from one side, 3 to 1": lambda face, random: face * np.linspace(1 / 3, 1, 48)[:: random.choice((-1, 1))],
}


def changed(faces: Dataset, change: Change) -> Dataset:
    random = np.random.default_rng(0)
    images = np.stack([change(face, random) for face in faces.images])
    return replace(faces, images=np.clip(np.round(images), 0, 255).astype(np.uint8))


def scores(model: Classifier, faces: Dataset, views: str = "single") -> dict[str, Any]:
    return score(predict(model.classify, model.labels, faces, np.arange(len(faces)), views=views, train_rows=None))


def share_called_neutral(result: dict[str, Any]) -> float:
    """Of the faces that are not neutral."""
    counts, neutral = np.array(result["confusion"]["counts"]), result["confusion"]["labels"].index("neutral")
    others = np.delete(counts, neutral, 0)
    return others[:, neutral].sum() / others.sum()


def print_table(title: str, columns: list[str], rows: dict[str, list[float | None]], form: str = ".1%") -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join('' if value is None else format(value, form) for value in values)} |")


def print_prior_corrections(run: str, faces: Dataset) -> None:
    """What other values of `protocol.prior_correction` would have made of a run's model, on validation."""
    config = json.loads(Path(run, "config.json").read_bytes())["config"]
    model, temperature = load_classifier(run), TrainedModel.load(locate(run)).manifest.temperature
    counts = np.bincount(faces.labels[faces.parts == Part.TRAIN])
    counts = np.maximum(counts, round(config["augment.oversample"] * counts.max()))
    validation = faces.take(np.flatnonzero(faces.parts == Part.VALIDATION))
    logits = np.log(model.classify(validation.images))
    rows = {}
    for value in (0, 0.1, 0.2, 0.3, 0.4, 0.5):
        shifted = softmax(logits - (value - config["protocol.prior_correction"]) * np.log(counts) / temperature, 1)
        result = scores(Classifier(model.labels, lambda _, shifted=shifted: shifted), validation)
        rows[str(value)] = [result["accuracy"], result["balanced_accuracy"], share_called_neutral(result)]
    print_table("`prior_correction`", ["Accuracy", "Balanced", "Other faces called neutral"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["compact", "nano"], metavar="MODEL")
    parser.add_argument("--split", choices=("test", "validation"), default="test", help="validation reads only FER+")
    parser.add_argument("--priors", metavar="RUN", help="print only the table of prior corrections, for this run")
    arguments = parser.parse_args()
    if arguments.priors:
        return print_prior_corrections(arguments.priors, load("ferplus"))
    models = {f"`{name}`": load_classifier(name) for name in arguments.models}
    ferplus = load("ferplus")
    sets = {"FER+": ferplus.take(np.flatnonzero(ferplus.parts == Part[arguments.split.upper()]))}
    if arguments.split == "test":
        sets |= {"CK+": load("ckplus").keep_classes(EXPRESSIONS[:6]), "JAFFE": load("jaffe")}
    results = {name: [scores(model, faces) for model in models.values()] for name, faces in sets.items()}
    mirrored = [scores(model, sets["FER+"], "mirror") for model in models.values()]

    rows = {"FER+, with the mirror image": [result["accuracy"] for result in mirrored]}
    for name, each in results.items():
        rows[name] = [result["accuracy"] for result in each]
        rows[f"{name}, balanced"] = [result["balanced_accuracy"] for result in each]
        rows[f"{name}, choosing among its classes"] = [result["masked_accuracy"] for result in each]
        rows[f"{name}, other faces called neutral"] = [share_called_neutral(result) for result in each]
    print_table("Accuracy", list(models), rows)
    errors = {"One view": results["FER+"], "With the mirror image": mirrored}
    errors = {name: [result["calibration_error"] for result in each] for name, each in errors.items()}
    print_table("Calibration error", list(models), errors, ".3f")
    recalls = {
        f"{model} on {name}": [result["classes"].get(label, {}).get("recall") for label in EXPRESSIONS]
        for name, each in results.items()
        for model, result in zip(models, each, strict=True)
    }
    print_table("Recall", list(EXPRESSIONS), recalls, ".0%")
    harder = {name: changed(sets["FER+"], change) for name, change in CHANGES.items()}
    rows = {name: [scores(model, faces)["accuracy"] for model in models.values()] for name, faces in harder.items()}
    print_table("FER+", list(models), rows)


if __name__ == "__main__":
    main()
