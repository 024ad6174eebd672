"""Rebuild the shipped models: python -m ferjax.shipped.

It needs the export extra and the unlabelled faces that the recipes name. Each recipe's run goes under `runs/`, where
the later ones find it. One that is finished is not trained again.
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

RECIPES = {
    "compact": ("pretrained", "compact:first_stage", "compact:shipped"),
    "nano": ("compact:nano,first_stage", "compact:nano,shipped"),
}
FAIRFACE = "Unlabelled images: FairFace (Karkkainen and Joo 2021), CC BY 4.0."


def trained(recipes: tuple[str, ...]) -> TrainedModel:
    """Train each in turn, and give the last one's model."""
    for config in map(load_config, recipes):
        run_experiment(config)
    return TrainedModel.load(locate(Path("runs", config.name)))


def ship(name: str, model: TrainedModel) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        weights = Path(scratch, "weights.npz")
        terms = model.manifest.terms.removesuffix(f" {FAIRFACE}")  # it may have that credit from its teacher
        manifest = dataclasses.replace(model.manifest, name=name, terms=f"{terms} {FAIRFACE}")
        TrainedModel(manifest, model.network, model.variables).save(weights, np.float16)
        (exported,) = export(TrainedModel.load(weights), ["onnx"], scratch, "float16")
        shutil.copyfile(weights, SHIPPED / f"{name}.npz")
        shutil.copyfile(exported.path, SHIPPED / f"{name}.onnx")
    assert model.learnt is not None
    np.save(SHIPPED_FILE, model.learnt)


def rebuild() -> None:
    for name, recipes in RECIPES.items():
        ship(name, trained(recipes))


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("ferjax").setLevel(logging.INFO)
    rebuild()
