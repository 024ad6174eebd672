"""Write the tables of docs/models.md: python benchmarks/model_card.py RAFDB_FOLDER FAIRFACE_FOLDER FER_MODEL.

FER+, CK+ and JAFFE must be under $FERJAX_DATA. The FairFace folder holds val/ and a groups.csv of file, gender, age
and race. FER_MODEL is the `fer` package's data/emotion_model_quantized.tflite, which needs the export extra.
The main scores also go to docs/shipped_scores.json.
"""

import argparse
import csv
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf
from pages import ROOT, rewrite, table

from ferjax import Recognizer
from ferjax.data import Dataset, Part, load
from ferjax.evaluation.metrics import score, wilson_interval
from ferjax.evaluation.predictions import predict
from ferjax.faces.images import read_image
from ferjax.files import write_json
from ferjax.labels import EXPRESSIONS
from ferjax.loading import Classifier, load_classifier
from ferjax.manifest import FaceShape
from ferjax.runs.results import Scores

PAGE = "docs/models.md"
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


def fer_network(file: str) -> Classifier:
    """The `fer` package's default network, with the input that it takes."""
    network = tf.lite.Interpreter(file)
    network.allocate_tensors()

    def answer(face: np.ndarray) -> np.ndarray:
        network.set_tensor(network.get_input_details()[0]["index"], np.float32(face[None, ..., None] / 127.5 - 1))
        network.invoke()
        return network.get_tensor(network.get_output_details()[0]["index"])[0]

    return Classifier(EXPRESSIONS[:7], lambda faces: np.stack([answer(face) for face in faces]), FaceShape(64))


def scores(model: Classifier, faces: Dataset, views: str = "single") -> Scores:
    return score(predict(model.classify, model.labels, faces, np.arange(len(faces)), views=views))


def data_sets(rafdb: str, shape: FaceShape) -> dict[str, Dataset]:
    ferplus = load("ferplus", shape=shape)
    return {
        "FER+": ferplus.take(ferplus.parts == Part.TEST),
        "RAF-DB sample": load(None, rafdb, shape=shape, classes="rafdb"),
        "CK+": load("ckplus", shape=shape).keep_classes(EXPRESSIONS[:6]),
        "JAFFE": load("jaffe", shape=shape),
    }


def share_called_neutral(result: Scores) -> float:
    """Of the faces that are not neutral."""
    counts, neutral = np.array(result["confusion"]["counts"]), result["confusion"]["labels"].index("neutral")
    others = np.delete(counts, neutral, 0)
    return others[:, neutral].sum() / others.sum()


def write_scores(models: dict[str, Classifier], rafdb: str) -> None:
    sets = {name: data_sets(rafdb, model.shape) for name, model in models.items()}
    results = {data: {name: scores(models[name], sets[name][data]) for name in models} for data in sets["compact"]}
    measures: dict[str, Callable[[Scores], float]] = {
        "accuracy": lambda result: result["accuracy"],
        "balanced": lambda result: result["balanced_accuracy"],
        "expressive faces called neutral": share_called_neutral,
    }
    record = {
        f"{data}, {words}": {name: measure(result) for name, result in each.items()}
        for data, each in results.items()
        for words, measure in measures.items()
        if (data, words) != ("RAF-DB sample", "accuracy")  # its classes are of one size
    }
    record["FER+, accuracy with the mirror image"] = {
        name: scores(model, sets[name]["FER+"], "mirror")["accuracy"] for name, model in models.items()
    }
    write_json(ROOT / "docs/shipped_scores.json", record)
    rows = {words: [f"{value:.1%}" for value in each.values()] for words, each in record.items()}
    rows["FER+, expected calibration error"] = [f"{r['calibration_error']:.3f}" for r in results["FER+"].values()]
    recalls = {
        f"`{name}` on {data}": [
            "" if (recall := result["classes"].get(label, {}).get("recall")) is None else f"{recall:.0%}"
            for label in EXPRESSIONS
        ]
        for data, each in results.items()
        for name, result in each.items()
    }
    rewrite(PAGE, "scores", table("", [f"`{name}`" for name in models], rows), table("Recall", EXPRESSIONS, recalls))
    ours = {name: model for name, model in models.items() if model.shape == FaceShape()}
    harder = {words: changed(sets["compact"]["FER+"], change) for words, change in CHANGES.items()}
    rows = {words: [f"{scores(m, faces)['accuracy']:.1%}" for m in ours.values()] for words, faces in harder.items()}
    rewrite(PAGE, "changes", table("FER+'s test images, changed", [f"`{name}`" for name in ours], rows))


def share(chosen: list[bool]) -> str:
    low, high = wilson_interval(np.mean(chosen), len(chosen))
    return f"{100 * np.mean(chosen):.0f} ({100 * low:.0f}-{100 * high:.0f})"


def age_band(ages: str) -> str:
    youngest = int(ages.split("-")[0].split()[-1])
    return "Under 20" if youngest < 20 else "20 to 49" if youngest < 50 else "50 and over"


def write_groups(folder: Path) -> None:
    """Each crop gets a grey margin, as a face in a photo has surroundings. The largest face counts."""
    with (folder / "groups.csv").open(newline="") as file:
        people = [row for row in csv.DictReader(file) if row["file"].startswith("val/")]
    recognizer, labels = Recognizer(), []
    for person in people:
        faces = recognizer(np.pad(read_image(folder / person["file"]), [(32, 32)] * 2 + [(0, 0)], constant_values=128))
        labels.append(max(faces, key=lambda face: face.box[2]).label if faces else None)
    rows = {}
    for groups in ([p["race"] for p in people], [p["gender"] for p in people], [age_band(p["age"]) for p in people]):
        for group in sorted(set(groups)):
            theirs = [label for label, own in zip(labels, groups, strict=True) if own == group]
            given = [share([label == name for label in theirs if label]) for name in EXPRESSIONS]
            rows[group.replace("_", " or ")] = [f"{len(theirs):,}", share(list(map(bool, theirs))), *given]
    rewrite(PAGE, "groups", table("Per cent", ["Faces", "Found", *EXPRESSIONS], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("rafdb", "fairface", "fer_model"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    shipped = {name: load_classifier(name) for name in ("compact", "nano")}
    write_scores(shipped | {"fer": fer_network(arguments.fer_model)}, arguments.rafdb)
    write_groups(Path(arguments.fairface))
