"""What the user sees of training: a progress bar or plain lines, and TensorBoard's scalars."""

import logging
import sys
import time
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 30


class Display:
    """A context manager. With no `tensorboard` folder it writes no events."""

    def __init__(self, stage: str, first_step: int, steps: int, batch_size: int, tensorboard: Path | None) -> None:
        self._prefix = f"{stage}: " if stage else ""
        self._steps, self._batch_size, self._last_line = steps, batch_size, -float("inf")
        self._bar = tqdm(
            total=steps,
            initial=first_step,
            disable=not sys.stderr.isatty(),
            leave=False,
            bar_format=self._prefix + "{percentage:3.0f}%|{bar}| {desc}",
        )
        self._redirect = logging_redirect_tqdm([logging.getLogger("ferjax")])
        self._writer = tensorboard and SummaryWriter(
            str(tensorboard), purge_step=first_step + 1 if first_step else None
        )

    def __enter__(self) -> "Display":
        if not self._bar.disable:
            self._redirect.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._redirect.__exit__(None, None, None)
        self._bar.close()
        if self._writer:
            self._writer.close()

    def steps_done(self, step: int, loss: float, images_per_second: float) -> None:
        left = tqdm.format_interval((self._steps - step) * self._batch_size / images_per_second)
        text = f"step {step}/{self._steps}, loss {loss:.3f}, {images_per_second:,.0f} images/s, {left} left"
        if not self._bar.disable:
            self._bar.n = step
            self._bar.set_description_str(text)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            logger.info("%s%s", self._prefix, text)

    def epoch_done(self, row: dict[str, Any]) -> None:
        text = f"epoch {row['epoch']}: loss {row['loss']:.3f}, training {row['train_accuracy']:.1%}"
        if row["validation_accuracy"] is not None:
            text += f", validation {row['validation_accuracy']:.1%}"
        logger.info("%s%s", self._prefix, text)
        if self._writer:
            for name, value in row.items():
                if isinstance(value, float):
                    self._writer.add_scalar(name, value, row["step"])
            self._writer.flush()
