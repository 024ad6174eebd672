"""Rebuild the shipped models: python -m ferjax.shipped [NAME ...] [--runs DIR].

It needs the export extra and the unlabelled faces that the recipes name. `compact` learns from a finished
`runs/pretrained`, and `nano` from the `compact` that is in the package.
"""

import argparse
import dataclasses
import logging
import shutil
import tempfile
from pathlib import Path

import numpy as np

from ferjax.config_files import load_config
from ferjax.experiments import run_experiment
from ferjax.export import export
from ferjax.learnt import SHIPPED_FILE
from ferjax.manifest import SHIPPED, locate
from ferjax.models.trained import TrainedModel

RECIPES = {"compact": "compact:shipped", "nano": "compact:nano,shipped"}
FAIRFACE = "Unlabelled images: FairFace (Karkkainen and Joo 2021), CC BY 4.0."


def rebuild(name: str, runs: Path) -> None:
    """Train the recipe, unless its run is already finished, and put its model in the package."""
    config = load_config(RECIPES[name])
    run_experiment(config, workdir=runs / config.name)
    model = TrainedModel.load(locate(runs / config.name))
    with tempfile.TemporaryDirectory() as scratch:
        weights = Path(scratch, "weights.npz")
        terms = model.manifest.terms.removesuffix(f" {FAIRFACE}")  # `nano` has that credit from its teacher
        manifest = dataclasses.replace(model.manifest, name=name, terms=f"{terms} {FAIRFACE}")
        TrainedModel(manifest, model.network, model.variables).save(weights, np.float16)
        (exported,) = export(TrainedModel.load(weights), ["onnx"], scratch, "float16")
        shutil.copyfile(weights, SHIPPED / f"{name}.npz")
        shutil.copyfile(exported.path, SHIPPED / f"{name}.onnx")
    assert model.learnt is not None
    np.save(SHIPPED_FILE, model.learnt)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(RECIPES)}")
    parser.add_argument("--runs", type=Path, default=Path("runs"), metavar="DIR")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("ferjax").setLevel(logging.INFO)
    for chosen in arguments.names or RECIPES:
        rebuild(chosen, arguments.runs)
