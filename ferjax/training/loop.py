"""The one training loop: steps, validation after each epoch, the best weights, and checkpoints to continue from."""

import dataclasses
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy.special

from ferjax.errors import FerjaxError
from ferjax.layers.forms import on_cpu
from ferjax.models.variables import Variables
from ferjax.training import optimizers
from ferjax.training.checkpoints import Checkpoints
from ferjax.training.devices import is_first_host, largest_on_any_host
from ferjax.training.display import Display
from ferjax.training.feeding import steps_per_call
from ferjax.training.interrupts import Interrupted, stop_requests
from ferjax.training.task import Task
from ferjax.training.trainer import Trainer

logger = logging.getLogger(__name__)


@dataclass
class Progress:
    """What is known of a stage apart from its arrays. It is saved with them."""

    step: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)  # one row for each epoch
    epoch_measures: list[list[float]] = field(default_factory=list)  # loss and accuracy of this epoch's steps
    best_accuracy: float = -1.0
    seconds: float = 0.0
    compile_seconds: float = 0.0
    timed_images: int = 0
    timed_seconds: float = 0.0

    @property
    def images_per_second(self) -> float:
        return self.timed_images / self.timed_seconds


def fit(
    task: Task,
    initial: Callable[[], Variables],
    checkpoints: Path,
    *,
    stage: str = "",
    tensorboard: Path | None = None,
    on_epoch: Callable[[Progress], None] = lambda progress: None,
    on_checkpoint: Callable[[Variables], None] = lambda best: None,
) -> tuple[Variables, Progress]:
    """Train, or continue from `checkpoints`. Returns the weights that validated best, or else the last."""
    loop = _Loop(task, initial, Checkpoints(checkpoints, background=not on_cpu()), on_checkpoint)
    progress, batch_size = loop.progress, task.config.batch_size
    events = tensorboard if is_first_host() else None
    with stop_requests() as stop, Display(stage, progress.step, task.steps, batch_size, events) as display:
        count, last_save = 1, time.monotonic()
        while progress.step < task.steps:
            loss, rate, epoch_over = loop.advance(count)
            display.steps_done(progress.step, loss, rate)
            if epoch_over:
                display.epoch_done(loop.finish_epoch(stage))
                on_epoch(progress)
            interval = task.config.checkpoint_seconds
            due = time.monotonic() - last_save > interval if interval else epoch_over
            stopping, saving, count = largest_on_any_host(stop.is_set(), due, steps_per_call(rate / batch_size))
            if stopping or saving or progress.step == task.steps:
                loop.save()
                last_save = time.monotonic()
            if stopping or progress.step == task.steps:
                loop.checkpoints.wait()
            if stopping:
                raise Interrupted(f"Saved at step {progress.step} of {task.steps}. Run the same command to continue.")
    largest_on_any_host(0)  # no host goes on to clear checkpoints that another is still reading
    return loop.best, progress


class _Loop:
    def __init__(
        self,
        task: Task,
        initial: Callable[[], Variables],
        checkpoints: Checkpoints,
        on_checkpoint: Callable[[Variables], None],
    ) -> None:
        began = time.monotonic()
        self.task, self.trainer, self.checkpoints, self.on_checkpoint = task, Trainer(task), checkpoints, on_checkpoint
        self.progress, shapes = Progress(), task.shapes
        if restored := checkpoints.restore((self.trainer.state_shapes, shapes)):
            (state, self.best), self.progress = restored[0], Progress(**restored[1])
            logger.info("Continuing from step %d of %d.", self.progress.step, task.steps)
        self.origin, self.warm = began - self.progress.seconds, False
        if self.progress.step < task.steps:
            began = time.monotonic()
            self.trainer.compile()
            self.progress.compile_seconds += time.monotonic() - began
            if restored:
                self.trainer.resume(state)
            else:
                self.best = initial()
                self.trainer.begin(self.best)

    def advance(self, most: int) -> tuple[float, float, bool]:
        """Take up to `most` steps of this epoch. Returns their loss, their images/s, and whether the epoch is over."""
        progress, sampler = self.progress, self.trainer.sampler
        epoch, done = divmod(progress.step, sampler.steps_per_epoch)
        count = min(most, self.trainer.feeder.most_steps, self.task.steps - progress.step)
        rows, upcoming = np.split(sampler.epoch(epoch)[done:], [count])
        began = time.perf_counter()
        measures = self.trainer.advance(rows, list(upcoming))
        seconds = time.perf_counter() - began
        if not (finite := np.isfinite(measures[:, 0])).all():
            raise self._diverged(progress.step + 1 + int(finite.argmin()))
        progress.step += len(rows)
        progress.epoch_measures += measures.tolist()
        over = progress.step % sampler.steps_per_epoch == 0 or progress.step == self.task.steps
        if self.warm or over:  # a process's first step is slower than the steady state
            progress.timed_images += rows.size
            progress.timed_seconds += seconds
        self.warm = True
        return float(measures[:, 0].mean()), rows.size / seconds, over

    def finish_epoch(self, stage: str) -> dict[str, Any]:
        progress, labels = self.progress, self.task.labels[self.task.validation]
        accuracy = loss = None
        if len(labels):
            logits = self.trainer.validation_logits()
            if not np.isfinite(logits).all():
                raise self._diverged(progress.step)
            accuracy = float(np.mean(logits.argmax(-1) == labels))
            loss = float(-scipy.special.log_softmax(logits, -1)[np.arange(len(labels)), labels].mean())
        if accuracy is None or accuracy >= progress.best_accuracy:
            self.best, progress.best_accuracy = self.trainer.model, accuracy or 0.0
        train_loss, train_accuracy = np.mean(progress.epoch_measures, 0).tolist()
        row = {
            "stage": stage,
            "epoch": len(progress.history) + 1,
            "step": progress.step,
            "loss": train_loss,
            "train_accuracy": train_accuracy,
            "learning_rate": self._rate(progress.step - 1),
            "validation_accuracy": accuracy,
            "validation_loss": loss,
            "images_per_second": progress.images_per_second,
        }
        progress.history.append(row)
        progress.epoch_measures = []
        return row

    def _rate(self, step: int) -> float | None:
        """None for an optimiser of the user's own, whose schedule cannot be seen."""
        config = self.task.config
        if config.optimizer.function:
            return None
        return float(
            optimizers.schedule(config.optimizer, self.task.steps, config.recipe_epochs or config.epochs)(step)
        )

    def save(self) -> None:
        state = self.trainer.state
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.variables)):
            raise self._diverged(self.progress.step)
        self.progress.seconds = time.monotonic() - self.origin
        self.checkpoints.save(self.progress.step, (state, self.best), dataclasses.asdict(self.progress))
        if self.progress.history:
            self.on_checkpoint(self.best)

    def _diverged(self, step: int) -> FerjaxError:
        return FerjaxError(
            f"Training diverged at step {step}: the loss or the weights are not finite. Earlier checkpoints are kept.\n"
            "Try a lower learning rate (--config.optimizer.learning_rate), in a new --workdir."
        )
