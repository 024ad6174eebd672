import numpy as np
import pytest

from ferjax.data.dataset import Dataset, Part
from ferjax.evaluation.metrics import score
from ferjax.evaluation.predictions import Predictions


@pytest.fixture(scope="session")
def make_dataset():
    """Noise images with the given labels. `index` differs from position, as it does when rows were dropped."""

    def make(classes, labels, **fields):
        n = len(labels)
        defaults = {
            "images": np.random.default_rng(0).integers(0, 256, (n, 48, 48), np.uint8),
            "parts": np.full(n, Part.UNASSIGNED, np.int8),
            "index": 100 + 2 * np.arange(n),
        }
        return Dataset("noise", tuple(classes), labels=np.array(labels, np.int32), **(defaults | fields))

    return make


@pytest.fixture(scope="session")
def answers(make_dataset):
    """Predictions on all images of a data set with the given classes and labels."""

    def make(classes, labels, probabilities, model=None, seen=None, **fields):
        dataset = make_dataset(classes, labels, **fields)
        probabilities = np.array(probabilities, np.float32)
        return Predictions(dataset, np.arange(len(labels)), tuple(model or classes), probabilities, seen)

    return make


@pytest.fixture(scope="session")
def results_for():
    """The least that a results.json holds."""

    def make(test, **fields):
        return {"format_version": 1, "name": "tiny", "dataset": "noise", "test": score(test)} | fields

    return make
