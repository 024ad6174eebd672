"""Whether a model is as often right as it says, and the temperature that brings it closer (Guo et al. 2017)."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

BINS = 15
FEWEST_IMAGES = 30
TEMPERATURE_BOUNDS = (0.25, 10.0)


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The gap between confidence [n] and accuracy, averaged over equal-width bins weighted by their counts."""
    bins = np.digitize(confidence, np.linspace(0, 1, BINS + 1)[1:-1], right=True)
    gaps = np.bincount(bins, weights=confidence.astype(float) - correct)
    return float(np.abs(gaps).sum() / len(confidence))


def fit_temperature(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of the logits that minimises the negative log-likelihood of validation images.

    `probabilities` is [n, classes], and `labels` [n] holds positions in its columns; negative ones are ignored. The
    answer is 1 where the images cannot tell: with very few, or with no mistake, when sharper is always better.
    """
    labels = np.asarray(labels)
    probabilities, labels = np.asarray(probabilities, float)[labels >= 0], labels[labels >= 0]
    if len(labels) < FEWEST_IMAGES or (probabilities.argmax(axis=1) == labels).all():
        return 1.0
    logits = np.log(np.maximum(probabilities, np.finfo(np.float32).tiny))

    def loss(temperature: float) -> float:
        return -log_softmax(logits / temperature, axis=1)[np.arange(len(labels)), labels].mean()

    return float(minimize_scalar(loss, bounds=TEMPERATURE_BOUNDS, method="bounded").x)
