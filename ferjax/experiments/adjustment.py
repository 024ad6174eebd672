"""What a protocol does to a model after training: correcting it for its class frequencies, and calibrating it."""

import dataclasses

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ferjax.errors import FerjaxError
from ferjax.evaluation.predictions import predict
from ferjax.experiments.trial import Trial
from ferjax.manifest import Preprocessing
from ferjax.models import Network
from ferjax.models.trained import TrainedModel
from ferjax.models.variables import class_axes


def class_biases(network: Network, preprocessing: Preprocessing) -> list[tuple[str, ...]]:
    """The variables that prior correction shifts."""
    if biases := [path for path in class_axes(network, preprocessing) if path[-1] == "bias"]:
        return biases
    raise FerjaxError("config.protocol.prior_correction needs a last layer with a bias, and this network's has none.")


def adjusted(model: TrainedModel, trial: Trial) -> TrainedModel:
    """Logit adjustment (Menon et al. 2021), then temperature scaling on validation (Guo et al. 2017)."""
    from ferjax.evaluation.calibration import fit_temperature

    protocol, dataset, rows = trial.config.protocol, trial.dataset, trial.split.validation
    if protocol.prior_correction:
        counts, variables = np.maximum(trial.task.sampler.counts, 1), flatten_dict(model.variables)
        shift = protocol.prior_correction * np.log(counts / counts.mean(), dtype=np.float32)
        variables |= {
            path: variables[path] - shift for path in class_biases(model.network, model.manifest.preprocessing)
        }
        model = dataclasses.replace(model, variables=unflatten_dict(variables))
    if protocol.calibrate and len(rows):
        answers = predict(model.classify, model.manifest.labels, dataset, rows).probabilities
        manifest = dataclasses.replace(model.manifest, temperature=fit_temperature(answers, dataset.labels[rows]))
        model = dataclasses.replace(model, manifest=manifest)
    return model
