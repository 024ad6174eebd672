"""Feature-map clustering in its three stages: train a CNN, cluster each face's maps, and classify the centres."""

import dataclasses
import logging
import math
import time
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from ferjax.config import Augment, Config
from ferjax.errors import FerjaxError
from ferjax.experiments import Outcome, Procedure, RunDirectory, Trial
from ferjax.files import replacing
from ferjax.layers import EVALUATE, fast_operations
from ferjax.layers.compilation import compiler_options
from ferjax.models.feature_clustering import CentreClassifier, FeatureClustering, cluster_maps
from ferjax.models.preprocessing import preprocess
from ferjax.models.trained import TrainedModel, map_batches
from ferjax.models.variables import Variables
from ferjax.ranges import Amount
from ferjax.runs.results import Stage
from ferjax.training.devices import is_first_host

logger = logging.getLogger(__name__)


@dataclasses.dataclass
class Clustering(Procedure):
    """Cluster the trained CNN's maps, and classify the centres."""

    clusters: tuple[int, ...] = ()  # the values of K to try, chosen among on validation; empty for the CNN alone
    classifier: Literal["dense", "svm"] = "dense"
    epoch_fraction: Amount = 0.3  # the dense classifier's epochs, as a fraction of the CNN's
    learning_rate: Amount = 2e-4  # of the dense classifier
    csv: bool = False  # write the centres to clustered.csv

    def check(self, config: Config) -> None:
        network = config.model
        if not self.clusters:
            return
        if not isinstance(network, FeatureClustering) or network.clusters:
            raise FerjaxError("config.clustering.clusters needs the feature_clustering network, with model.clusters=0.")
        if not all(1 <= k <= network.maps for k in self.clusters):
            raise FerjaxError(f"Each of config.clustering.clusters must be from 1 to {network.maps}, the CNN's maps.")
        if len(self.clusters) > 1 and (config.protocol.folds or not config.protocol.validation_fraction):
            raise FerjaxError("K is chosen on validation, which this protocol has none of. Give one value of K.")
        if self.classifier == "svm" and config.protocol.prior_correction:
            raise FerjaxError("config.protocol.prior_correction does not apply to the SVM.")

    def train(self, trial: Trial, run: RunDirectory) -> Outcome:
        """The pipeline with the K that validates best."""
        if not self.clusters:
            return super().train(trial, run)
        cnn = trial.train(run, "cnn")
        maps = feature_maps(cnn, trial.dataset.images)
        stages, best, best_accuracy = [_scores("CNN alone", cnn, trial)], cnn, -1.0
        for k in self.clusters:
            began = time.monotonic()
            features = centres(maps, k)
            logger.info("Clustered %s faces' maps to %d in %.1f s.", f"{len(maps):,}", k, time.monotonic() - began)
            model = (
                _svm(trial, cnn, k, features) if self.classifier == "svm" else self._dense(trial, run, cnn, k, features)
            )
            del features
            stages.append(_scores(f"K = {k}, {self.classifier}", model, trial))
            if (accuracy := stages[-1]["validation"] or 0.0) > best_accuracy:
                best, best_accuracy = model, accuracy
        if not trial.first:
            return Outcome(best)

        from ferjax.clustering.figures import clusters_figure, sweep_figure

        k, example = best.network.clusters, trial.split.train[:1]
        if self.csv and is_first_host():
            _write_csv(run.path / "clustered.csv", trial.dataset.labels, centres(maps, k))
        assignment = np.asarray(cluster_maps(jnp.asarray(maps[example], jnp.float32), k)[1][0])
        figures = {f"One face's maps, in their {k} clusters": clusters_figure(maps[example[0]], assignment)}
        if len(self.clusters) > 1:
            figures["Accuracy against K"] = sweep_figure(self.clusters, stages)
        return Outcome(best, stages, figures)

    def _dense(self, trial: Trial, run: RunDirectory, cnn: TrainedModel, k: int, features: np.ndarray) -> TrainedModel:
        config = trial.config
        config = dataclasses.replace(
            config,
            epochs=max(math.ceil(self.epoch_fraction * config.epochs), 1),
            recipe_epochs=config.recipe_epochs or config.epochs,
            optimizer=dataclasses.replace(config.optimizer, learning_rate=self.learning_rate, function=None),
            augment=Augment(oversample=config.augment.oversample),
            freeze_trunk=False,
        )
        classifier = CentreClassifier(cnn.network.classes, cnn.network.hidden, cnn.network.dense_dropout)
        task = dataclasses.replace(trial.task, config=config, network=classifier, inputs=features, raw=True)

        def initial() -> Variables:
            return dict(classifier.init(jax.random.key(config.seed), features[:1].astype(np.float32), EVALUATE))

        return _pipeline(trial, cnn, run.train(trial.stage(f"k{k}"), task, initial)["params"], clusters=k)


def _trunk_variables(cnn: TrainedModel) -> Variables:
    return {collection: values["trunk"] for collection, values in cnn.variables.items()}


def feature_maps(cnn: TrainedModel, faces: np.ndarray) -> np.ndarray:
    """Faces -> [n, 12, 12, maps] at 48 pixels, in float16 to halve their memory."""

    def run(variables: Variables, batch: jax.Array) -> jax.Array:
        x = preprocess(batch.astype(jnp.float32), cnn.manifest.preprocessing)
        with fast_operations():
            return jnp.asarray(cnn.network.trunk().apply(variables, x, EVALUATE), jnp.float16)

    compiled, variables = jax.jit(run, compiler_options=compiler_options()), jax.device_put(_trunk_variables(cnn))
    return map_batches(lambda batch: compiled(variables, batch), cnn.shape.checked(faces))


def centres(maps: np.ndarray, k: int) -> np.ndarray:
    """[n, 12, 12, maps] -> float16 [n, k * 144]."""

    def run(batch: jax.Array) -> jax.Array:
        with fast_operations():
            return cluster_maps(batch.astype(jnp.float32), k)[0].astype(jnp.float16)

    return map_batches(jax.jit(run, compiler_options=compiler_options()), maps)


def _pipeline(trial: Trial, cnn: TrainedModel, classifier: dict[str, Any], **options: Any) -> TrainedModel:
    """The CNN's trunk, k-means and a classifier's parameters, as one model."""
    variables = {collection: {"trunk": values} for collection, values in _trunk_variables(cnn).items()}
    return trial.model(cnn.network.clone(**options), variables | {"params": variables["params"] | classifier})


def _svm(trial: Trial, cnn: TrainedModel, k: int, features: np.ndarray) -> TrainedModel:
    from ferjax.clustering.svm import fit_svm

    rows, config = trial.split.train, trial.config
    if config.max_steps:  # as many examples as that many steps would see, and every class
        shuffled = np.random.default_rng(config.seed).permutation(rows)
        firsts = np.unique(trial.dataset.labels[shuffled], return_index=True)[1]
        rows = np.union1d(shuffled[: config.max_steps * config.batch_size], shuffled[firsts])
    logger.info("Fitting PCA and an SVM to %s faces.", f"{len(rows):,}")
    labels, classes = trial.dataset.labels[rows], cnn.network.classes
    params = fit_svm(features[rows].astype(np.float32), labels, classes, cnn.network.components, config.seed)
    vectors, components = params["vectors"].shape
    return _pipeline(trial, cnn, {"svm": params}, clusters=k, support_vectors=vectors, components=components)


def _scores(name: str, model: TrainedModel, trial: Trial) -> Stage:
    dataset, split = trial.dataset, trial.split

    def accuracy(rows: np.ndarray) -> float | None:
        right = model.classify(dataset.images[rows]).argmax(-1) == dataset.labels[rows]
        return float(right.mean()) if len(rows) else None

    return {"name": name, "validation": accuracy(split.validation), "test": accuracy(split.test)}


def _write_csv(path: Path, labels: np.ndarray, features: np.ndarray) -> None:
    """The paper's table: `label,pixel0,...`, with one row for each face, in the data's order."""
    header = ",".join(["label", *(f"pixel{number}" for number in range(features.shape[1]))])
    with replacing(path) as scratch:
        np.savetxt(
            scratch, np.column_stack([labels.astype(np.float16), features]), "%.4g", ",", header=header, comments=""
        )
