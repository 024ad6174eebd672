"""What a protocol does to a model after training: retaking its statistics, shifting its logits, and calibrating it."""

import dataclasses

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ferjax.errors import FerjaxError
from ferjax.evaluation.predictions import predict
from ferjax.experiments.trial import Trial
from ferjax.models.trained import TrainedModel
from ferjax.models.variables import class_axes
from ferjax.training.statistics import retaken


def _class_biases(trial: Trial) -> list[tuple[str, ...]]:
    if biases := [path for path in class_axes(trial.task.network, trial.config.preprocessing) if path[-1] == "bias"]:
        return biases
    raise FerjaxError("Shifting the logits needs a last layer with a bias, and this network's has none.")


def logit_shift(trial: Trial) -> np.ndarray | None:
    """What the protocol adds to each class's logit, if anything."""
    protocol, classes = trial.config.protocol, trial.dataset.classes
    if not (protocol.prior_correction or protocol.class_offsets):
        return None
    if len(protocol.class_offsets) not in (0, len(classes)):
        raise FerjaxError(f"config.protocol.class_offsets needs one number for each of {', '.join(classes)}.")
    _class_biases(trial)
    counts = np.maximum(trial.task.sampler.counts, 1)
    prior = protocol.prior_correction * np.log(counts / counts.mean(), dtype=np.float32)
    return np.array(protocol.class_offsets or 0, np.float32) - prior


def adjusted(model: TrainedModel, trial: Trial) -> TrainedModel:
    """New statistics, logit adjustment (Menon et al. 2021), then temperature scaling (Guo et al. 2017)."""
    from ferjax.evaluation.calibration import fit_temperature

    protocol, dataset, rows = trial.config.protocol, trial.dataset, trial.split.validation
    if protocol.retake_statistics and trial.config.epochs and not trial.config.freeze_trunk:
        batches = trial.task.sampler.epoch(0)[: protocol.retake_statistics]
        model = dataclasses.replace(model, variables=retaken(model, trial.task.inputs, batches))
    if (shift := logit_shift(trial)) is not None:
        variables = flatten_dict(model.variables)
        variables |= {path: variables[path] + shift for path in _class_biases(trial)}
        model = dataclasses.replace(model, variables=unflatten_dict(variables))
    if protocol.calibrate and len(rows):
        answers = predict(model.classify, model.manifest.labels, dataset, rows).probabilities
        manifest = dataclasses.replace(model.manifest, temperature=fit_temperature(answers, dataset.labels[rows]))
        model = dataclasses.replace(model, manifest=manifest)
    return model
