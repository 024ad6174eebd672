"""A whole run: read the data, train every trial, score them, and write the results."""

import dataclasses
import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ferjax import data
from ferjax.config import Config
from ferjax.config.fields import check
from ferjax.data.dataset import Part
from ferjax.data.sources import NAMES
from ferjax.data.splits import OFFICIAL
from ferjax.errors import FerjaxError
from ferjax.evaluation.origin import Origin, read_origin
from ferjax.evaluation.predictions import Predictions, pool, predict
from ferjax.experiments import clustering, protocols
from ferjax.experiments.protocols import Trial
from ferjax.experiments.run_directory import RunDirectory, stored_version
from ferjax.experiments.transfer import load_source
from ferjax.experiments.trial import TrialRun, check_network, face_task, finish
from ferjax.manifest import FORMAT_VERSION
from ferjax.models.naming import check_reloadable
from ferjax.runs.record import DataRecord, SplitRecord
from ferjax.runs.results import read_results
from ferjax.training.devices import is_first_host, start_jax

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)


@dataclass
class _Outcome:
    """The first trial's model stands for the run; every trial's predictions count."""

    parameters: int = 0
    validation: list[Predictions] = field(default_factory=list)
    test: list[Predictions] = field(default_factory=list)
    stages: list[dict[str, Any]] = field(default_factory=list)
    figures: "dict[str, Figure]" = field(default_factory=dict)


def run_experiment(config: Config, source: str | None = None, workdir: Path | str | None = None) -> dict[str, Any]:
    """Run `config` on `source` (as `--data`), or continue it, and return what results.json holds."""
    began = time.monotonic()
    check_reloadable(config.model)
    check(config)
    start_jax()
    path = Path(workdir or Path("runs", config.name))
    name = config.dataset if config.dataset in NAMES else None
    source = source or (None if name else config.dataset)
    loaded = data.load(name, source)
    start = load_source(config) if config.init_from else None
    origin = read_origin(config.init_from) if start else None
    dataset, version = protocols.prepare(loaded, config.protocol, config.seed), stored_version(path)
    trials = protocols.trials(config, dataset, origin.learnt if origin else None, version)
    check_network(trials[0])
    clustering.check(config)
    hardware = face_task(trials[0]).replicas.describe()
    doubts = _doubts_about(origin, trials[0], source, version) if origin else []
    where = str(Path(source).resolve()) if source and Path(source).exists() else source
    identity = DataRecord(loaded.name, where, loaded.fingerprint())

    with RunDirectory.claim(path, config, identity, began) as run:
        if (path / "results.json").is_file():
            logger.info("%s is finished.", path)
            return read_results(path)
        split = trials[0].split
        sizes = f"{len(split.train):,} training, {len(split.validation):,} validation and {len(split.test):,} test"
        logger.info("%s on %s: %s images (%s). %s.", config.name, loaded.name, sizes, split.description, hardware)
        counts = np.bincount(dataset.labels, minlength=len(dataset.classes))
        logger.info(
            "Classes: %s.", ", ".join(f"{name} ({n:,})" for name, n in zip(dataset.classes, counts, strict=True))
        )
        for note in (*dataset.notes, *doubts):
            logger.info("%s", note)
        run.keep_split(SplitRecord.of(split, dataset, identity.fingerprint, config.protocol.views))
        outcome = _Outcome()
        for trial in trials:
            _run_trial(TrialRun(trial, run, start), outcome)
        results: dict[str, Any] = _results(trials, run, outcome) | {"hardware": hardware}
        results["notes"] += doubts
        if is_first_host():
            from ferjax.evaluation.outputs import write_outputs  # matplotlib, which would delay the first step

            write_outputs(path, results, pool(outcome.test), run.history, outcome.figures)
        return results


def _doubts_about(start: Origin, trial: Trial, source: str | None, version: int) -> list[str]:
    """A note where the starting model may have seen the test images, and an error where that is likely."""
    if trial.split.description == OFFICIAL or (start.learnt is not None and version > 1):
        return []
    name, same = trial.config.init_from, start.trained_on == trial.dataset.name or (source and start.is_source(source))
    if same and version > 1 and Part.TEST not in trial.dataset.parts:
        raise FerjaxError(
            f"config.init_from: {name} was trained on {start.trained_on} too, and it cannot be told on which images. "
            "Start from another model, or put images that it has not seen in a `test` folder."
        )
    return [f"It cannot be told whether {name} was trained on some of the test images."]


def _run_trial(job: TrialRun, outcome: _Outcome) -> None:
    trial, first = job.trial, not outcome.test
    config, split = trial.config, trial.split
    if job.source and config.epochs == 0:
        model = dataclasses.replace(job.source, learnt=trial.earlier) if len(trial.earlier) else job.source
    elif config.clustering.clusters:
        model, stages, figures = clustering.train(job, first)
        if first:
            outcome.stages, outcome.figures = stages, figures
        model = finish(model, trial)
    else:
        model = finish(job.train(trial.name), trial)
    if first:
        outcome.parameters = model.parameters
        job.run.save_model(model)
    for rows, predictions in ((split.validation, outcome.validation), (split.test, outcome.test)):
        predictions.append(
            predict(
                model.classify,
                model.manifest.labels,
                trial.dataset,
                rows,
                views=config.protocol.views,
                learnt=model.learnt,
            )
        )


def _results(trials: list[Trial], run: RunDirectory, outcome: _Outcome) -> dict[str, Any]:
    from ferjax.evaluation.metrics import score  # scikit-learn, which would delay the first step

    config, dataset, task = trials[0].config, trials[0].dataset, face_task(trials[0])
    epochs, recipe = task.steps / task.sampler.steps_per_epoch, config.recipe_epochs or config.epochs
    notes = list(dataset.notes)
    if len(trials) > 1 and config.epochs:
        notes.append(f"The run's saved model is that of {trials[0].name}.")
    on_papers_data = dataset.name == config.dataset
    results = {
        "format_version": FORMAT_VERSION,
        "name": config.name,
        "dataset": dataset.name,
        "split": trials[0].split.description,
        "shares_subjects": bool(config.epochs) and any(trial.split.shares_subjects for trial in trials),
        "views": config.protocol.views,
        "parameters": outcome.parameters,
        "epochs": int(epochs) if epochs.is_integer() else epochs,
        "recipe_epochs": recipe,
        "shortened": epochs < recipe,
        "wall_seconds": run.seconds,
        "compile_seconds": sum(stage.compile_seconds for stage in run.stages),
        "train_images_per_second": run.stages[0].images_per_second if run.stages else None,
        "notes": notes,
        "paper": {"accuracy": config.paper_accuracy if on_papers_data else None, "citation": config.citation}
        if config.citation
        else None,
        "validation": score(pool(outcome.validation)),
        "test": score(pool(outcome.test)),
    }
    if len(trials) > 1:
        accuracies = [accuracy for test in outcome.test if (accuracy := score(test)["accuracy"]) is not None]
        results["runs"] = {
            "kind": "folds" if config.protocol.folds else "repeats",
            "accuracies": accuracies,
            "mean": float(np.mean(accuracies)),
            "std": float(np.std(accuracies, ddof=1)) if len(accuracies) > 1 else None,
        }
    return results | ({"stages": outcome.stages} if outcome.stages else {})
