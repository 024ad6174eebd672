"""One trial's model: trained, then corrected for its class frequencies and calibrated where the config asks."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ferjax.errors import FerjaxError
from ferjax.experiments.protocols import Trial
from ferjax.experiments.run_directory import RunDirectory
from ferjax.experiments.transfer import carry_over
from ferjax.manifest import Manifest
from ferjax.models import Network
from ferjax.models.trained import TrainedModel
from ferjax.models.variables import Variables, check_nothing_is_dropped, variable_shapes
from ferjax.training.trainer import Task


@dataclass(frozen=True, eq=False)
class TrialRun:
    """A trial with its run directory and, if it fine-tunes, the model that it starts from."""

    trial: Trial
    run: RunDirectory
    source: TrainedModel | None

    def model(self, network: Network, variables: Variables) -> TrainedModel:
        config, dataset = self.trial.config, self.trial.dataset
        terms = [dataset.terms, self.source.manifest.terms if self.source else ""]  # the source's terms still hold
        manifest = Manifest(
            config.name,
            network.architecture(),
            network.options(),
            dataset.classes,
            config.preprocessing,
            trained_on=dataset.name,
            terms=" ".join(dict.fromkeys(filter(None, terms))),
        )
        return TrainedModel(manifest, network, variables, self.trial.learnt)

    def train(self, stage: str) -> TrainedModel:
        """The config's network, trained on this trial's faces. A run's only stage saves its best model as it goes."""
        task = face_task(self.trial)

        def initial() -> Variables:
            config = task.config
            fresh = TrainedModel.random(config.model, self.trial.dataset.classes, config.preprocessing, config.seed)
            return carry_over(self.source, fresh) if self.source else fresh.variables

        def save(best: Variables) -> None:
            if not stage:
                self.run.save_model(self.model(task.network, best))

        return self.model(task.network, self.run.train(stage, task, initial, save))


def face_task(trial: Trial) -> Task:
    dataset, split = trial.dataset, trial.split
    network = trial.config.model.clone(classes=len(dataset.classes))
    return Task(trial.config, network, dataset.images, dataset.labels, trial.targets(), split.train, split.validation)


def check_network(trial: Trial) -> None:
    """Trace the network, so that a fault in its options is found before anything is written or compiled."""
    config = trial.config
    try:
        head = variable_shapes(config.model, config.preprocessing)["params"]["head"]
        check_nothing_is_dropped(config.model, config.preprocessing)
    except FerjaxError:
        raise
    except Exception as error:  # whatever JAX makes of a bad width or crop
        raise FerjaxError(f"The network cannot be built from config.model and config.preprocessing: {error}") from error
    if config.protocol.prior_correction and "bias" not in head:
        raise FerjaxError("config.protocol.prior_correction needs a last layer with a bias, which A-Softmax's lacks.")


def finish(model: TrainedModel, trial: Trial) -> TrainedModel:
    """Logit adjustment (Menon et al. 2021), then temperature scaling on validation (Guo et al. 2017)."""
    from ferjax.evaluation.calibration import fit_temperature

    protocol, dataset, rows = trial.config.protocol, trial.dataset, trial.split.validation
    if protocol.prior_correction:
        counts, params = np.maximum(face_task(trial).sampler.counts, 1), model.variables["params"]
        shift = protocol.prior_correction * np.log(counts / counts.mean(), dtype=np.float32)
        head = params["head"] | {"bias": params["head"]["bias"] - shift}
        model = dataclasses.replace(model, variables=model.variables | {"params": params | {"head": head}})
    if protocol.calibrate and len(rows):
        temperature = fit_temperature(model.classify(dataset.images[rows]), dataset.labels[rows])
        model = dataclasses.replace(model, manifest=dataclasses.replace(model.manifest, temperature=temperature))
    return model
