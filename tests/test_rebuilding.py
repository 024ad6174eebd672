"""`python -m ferjax.shipped`, with each recipe cut to one step on a few images of noise."""

import numpy as np
import pytest
from PIL import Image

from ferjax.config_files import load_config
from ferjax.data.copies import has_copy, signatures
from ferjax.data.drawn import draw_faces
from ferjax.labels import EXPRESSIONS
from ferjax.loading import load_classifier
from ferjax.manifest import locate
from ferjax.models.trained import TrainedModel
from tests.data.conftest import VOTES_HEADER

USAGES = ["Training"] * 32 + ["PublicTest"] * 8 + ["PrivateTest"] * 8


def write_data(folder, labelled, unlabelled):
    (folder / "fairface_sample" / "train").mkdir(parents=True)
    for number, face in enumerate(unlabelled):
        Image.fromarray(face).save(folder / "fairface_sample" / "train" / f"{number}.png")
    pixels = [f"0,{' '.join(map(str, face.ravel()))},{usage}" for face, usage in zip(labelled, USAGES, strict=True)]
    votes = [",".join([usage, "", *map(str, 10 * (np.arange(10) == n % 8))]) for n, usage in enumerate(USAGES)]
    (folder / "fer2013.csv").write_text("\n".join(["emotion,pixels,Usage", *pixels]))
    (folder / "fer2013new.csv").write_text("\n".join([VOTES_HEADER, *votes]))


def shortened(recipe):
    untrained = ["backbone=", "model.depth=1", "model.heads=1", "frozen_layers=0"] if recipe == "pretrained" else []
    return load_config(recipe, ["max_steps=1", "batch_size=8", *untrained])


@pytest.mark.slow
def test_the_recipes_follow_one_another_and_end_as_the_packages_files(tmp_path, monkeypatch):
    pytest.importorskip("tensorflow")
    from ferjax.shipped import __main__ as shipping

    noise = np.random.default_rng(0).integers(0, 256, (len(USAGES) + 4, 48, 48), np.uint8)
    write_data(tmp_path / "data", noise[: len(USAGES)], noise[len(USAGES) :])
    (package := tmp_path / "package").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FERJAX_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(shipping, "load_config", shortened)
    monkeypatch.setattr(shipping, "SHIPPED", package)
    monkeypatch.setattr(shipping, "SHIPPED_FILE", package / shipping.SHIPPED_FILE.name)
    shipping.rebuild()

    faces = draw_faces(8, seed=0)[0]
    for name, run in {"compact": "compact-shipped", "nano": "compact-nano-shipped"}.items():
        model, exported = TrainedModel.load(package / f"{name}.npz"), load_classifier(package / f"{name}.onnx")
        assert model.parameters == TrainedModel.load(locate(name)).parameters
        assert (model.manifest.name, exported.labels) == (name, EXPRESSIONS)
        assert model.manifest.terms.count("FairFace") == 1
        trained = load_classifier(tmp_path / "runs" / run)
        np.testing.assert_allclose(exported.classify(faces), trained.classify(faces), atol=0.01)
    learnt = has_copy(signatures(noise, np.arange(len(noise))), np.load(package / "ferplus.npy"))
    assert learnt.tolist() == [usage == "Training" for usage in USAGES] + [True] * 4
