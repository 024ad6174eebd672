"""How closely each export follows its model on a whole test split: PrivateTest, for FER2013.

    python benchmarks/export_fidelity.py MODEL... [--data PATH] [--to onnx,tflite] [--precision float16,int8]

Prints a Markdown table. Int8 is calibrated on training images; the test split is only scored.
"""

import argparse
import tempfile
from collections.abc import Iterator

import numpy as np

from ferjax import data
from ferjax.cli.options import add_classes
from ferjax.data.splits import holdout
from ferjax.errors import FerjaxError
from ferjax.export import PRECISIONS, export
from ferjax.export.checking import compare
from ferjax.export.exporting import module_for
from ferjax.export.quiet import quiet
from ferjax.manifest import locate
from ferjax.models.trained import TrainedModel


def rows(
    name: str, source: str | None, classes: str | None, formats: list[str], precisions: list[str]
) -> Iterator[str]:
    model = TrainedModel.load(locate(name))
    own = model.manifest.trained_on
    dataset = data.load(own if source is None or own == "ferplus" else None, source, shape=model.shape, classes=classes)
    test = holdout(dataset, seed=0).test
    images, truth = dataset.images[test], np.array(dataset.classes)[dataset.labels[test]]

    def accuracy(probabilities: np.ndarray) -> float:
        return 100 * float(np.mean(np.array(model.manifest.labels)[probabilities.argmax(1)] == truth))

    expected = model.classify(images)
    yield f"| `{model.manifest.name}` | JAX, {len(test):,} images | float32 | | | | {accuracy(expected):.2f}% | |"
    for target in formats:
        for precision in ["float32"] if target == "saved-model" else precisions:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    (result,) = export(model, [target], folder, precision, data=source, classes=classes)
                except FerjaxError as error:
                    yield f"| | {target} | {precision} | {error} | | | | |"
                    continue
                with quiet():
                    found = module_for(target).load(result.path)(images)
            check = compare(found, expected)
            yield (
                f"| | {target} | {precision} | {result.size / 1e6:.2f} MB | {check.largest_error:.1e} "
                f"| {check.agreement:.2%} | {accuracy(found):.2f}% | {accuracy(expected) - accuracy(found):+.2f} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--data", metavar="PATH", help="default: each model's own data set")
    add_classes(parser)
    parser.add_argument("--to", default="onnx,tflite,coreml,saved-model")
    parser.add_argument("--precision", default=",".join(PRECISIONS))
    arguments = parser.parse_args()
    formats, precisions = arguments.to.split(","), arguments.precision.split(",")
    print("| Model | Format | Precision | Size | Largest error | Same label | Accuracy | Points lost |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for name in arguments.models:
        for row in rows(name, arguments.data, arguments.classes, formats, precisions):
            print(row, flush=True)


if __name__ == "__main__":
    main()
