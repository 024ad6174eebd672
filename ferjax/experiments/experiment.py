"""A whole run: read the data, train every trial, score them, and write the results."""

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ferjax import data
from ferjax.config import Config
from ferjax.config_files import check, flatten
from ferjax.data.sources import NAMES
from ferjax.data.splits import OFFICIAL
from ferjax.evaluation.predictions import Predictions, pool, predict
from ferjax.evaluation.results import read_results
from ferjax.experiments import clustering, protocols
from ferjax.experiments.protocols import Trial
from ferjax.experiments.run_directory import RunDirectory
from ferjax.experiments.transfer import load_source
from ferjax.experiments.trial import TrialRun, check_network, face_task, finish
from ferjax.files import write_json
from ferjax.manifest import FORMAT_VERSION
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
    check(config)
    start_jax()
    path = Path(workdir or Path("runs", config.name))
    name = config.dataset if config.dataset in NAMES else None
    source = source or (None if name else config.dataset)
    loaded = data.load(name, source)
    trials = protocols.trials(config, protocols.prepare(loaded, config.protocol, config.seed))
    check_network(trials[0])
    clustering.check(config)
    hardware = face_task(trials[0]).replicas.describe()
    start = load_source(config) if config.init_from else None
    where = str(Path(source).resolve()) if source and Path(source).exists() else source
    identity = {"name": loaded.name, "source": where, "fingerprint": loaded.fingerprint()}

    with RunDirectory.claim(path, flatten(config), identity, began) as run:
        if (path / "results.json").is_file():
            logger.info("%s is finished.", path)
            return read_results(path)
        split = trials[0].split
        sizes = f"{len(split.train):,} training, {len(split.validation):,} validation and {len(split.test):,} test"
        logger.info("%s on %s: %s images (%s). %s.", config.name, loaded.name, sizes, split.description, hardware)
        if is_first_host():
            _write_split(path, identity["fingerprint"], trials[0])
        outcome = _Outcome()
        for trial in trials:
            _run_trial(TrialRun(trial, run, start), outcome)
        results: dict[str, Any] = _results(trials, run, outcome) | {"hardware": hardware}
        if start and start.manifest.trained_on == loaded.name and split.description != OFFICIAL:
            results["notes"].append(
                f"{config.init_from} was trained on {loaded.name} too, and may have seen test images."
            )
        if is_first_host():
            from ferjax.evaluation.outputs import write_outputs  # matplotlib, which would delay the first step

            write_outputs(path, results, pool(outcome.test), run.history, outcome.figures)
        return results


def _write_split(path: Path, fingerprint: str | None, trial: Trial) -> None:
    """Which images the run's model saw, so that `ferjax evaluate` can keep off them."""
    dataset, split = trial.dataset, trial.split
    record = {
        "fingerprints": [fingerprint, dataset.fingerprint()],
        "description": split.description,
        "views": trial.config.protocol.views,
        **{part: dataset.index[getattr(split, part)].tolist() for part in ("train", "validation", "test")},
    }
    write_json(path / "split.json", record)


def _run_trial(job: TrialRun, outcome: _Outcome) -> None:
    trial, first = job.trial, not outcome.test
    config, split = trial.config, trial.split
    if job.source and config.epochs == 0:
        model = job.source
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
                train_rows=split.train if config.epochs else None,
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
