"""The shipped models: their size, their two forms, and the scores that the model card gives."""

import numpy as np
import pytest

from ferjax import data
from ferjax.data.drawn import draw_faces
from ferjax.evaluation.metrics import score
from ferjax.evaluation.predictions import predict
from ferjax.labels import EXPRESSIONS
from ferjax.loading import load_classifier
from ferjax.manifest import SHIPPED, locate, shipped_names
from ferjax.models.trained import TrainedModel


def test_they_fit_in_the_package():
    assert shipped_names() == ["compact", "nano"]
    assert sum(file.stat().st_size for file in SHIPPED.glob("*.*")) <= 8e6
    assert TrainedModel.load(locate("compact")).parameters <= 1.5e6


@pytest.mark.parametrize("name", ["compact", "nano"])
def test_the_onnx_file_is_the_export_of_the_weights(name):
    faces, exported, weights = draw_faces(32, seed=0)[0], load_classifier(name), TrainedModel.load(locate(name))
    assert exported.labels == weights.manifest.labels == EXPRESSIONS
    np.testing.assert_allclose(exported.classify(faces), weights.classify(faces), atol=0.01)


@pytest.mark.parametrize(("name", "accuracy"), [("compact", 0.845), ("nano", 0.82)])
def test_scores_on_ferplus(real_data, name, accuracy):
    dataset, model = data.load("ferplus", str(real_data)), load_classifier(name)
    rows = np.flatnonzero(dataset.parts == data.Part.TEST)
    single, mirror = (
        score(predict(model.classify, model.labels, dataset, rows, views=v)) for v in ("single", "mirror")
    )
    assert mirror["accuracy"] >= accuracy
    assert single["calibration_error"] <= 0.03  # the temperature is fitted for one view, as prediction and exports use
    assert min(single["classes"][rare]["recall"] for rare in ("disgust", "fear")) >= 0.5


@pytest.mark.parametrize(("name", "accuracy"), [("compact", 0.77), ("nano", 0.74)])
def test_scores_on_faces_from_elsewhere(real_data, name, accuracy):
    dataset, model = data.load("ckplus", str(real_data)).keep_classes(EXPRESSIONS[:6]), load_classifier(name)
    assert score(predict(model.classify, model.labels, dataset, np.arange(len(dataset))))["accuracy"] >= accuracy
