"""How examples reach the devices: all at once, or a few batches at a time from a memory map.

A feeder takes rows of the task's examples, and gives examples on the devices and the same rows' places among those.
"""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from ferjax.training.devices import Replicas
from ferjax.training.step import Examples
from ferjax.training.task import Task

_MOST_STEPS_PER_CALL = 256
_FEWEST_STEPS_PER_CALL = 4  # each call maps its scratch memory afresh, which on a CPU can cost half a step
_SECONDS_PER_CALL = 3.0  # between looks at the progress bar, the clock and Ctrl-C
_STREAMED_BYTES = 64e6  # of the examples in one call
_READERS = 4  # threads, which mostly wait for the disk


def steps_per_call(steps_per_second: float) -> int:
    return int(np.clip(_SECONDS_PER_CALL * steps_per_second, _FEWEST_STEPS_PER_CALL, _MOST_STEPS_PER_CALL))


class Resident:
    """Every example stays on each device."""

    most_steps = _MOST_STEPS_PER_CALL

    def __init__(self, task: Task, replicas: Replicas) -> None:
        self.capacity = len(task.inputs)  # the most examples in one call
        self._examples = replicas.replicate(Examples(task.inputs, task.targets), read_only=True)

    def feed(self, batches: Sequence[np.ndarray], upcoming: Sequence[np.ndarray] = ()) -> tuple[Examples, np.ndarray]:
        return self._examples, np.concatenate(batches)


class Streamed:
    """Each call gets only its own examples. Those of the next call are read while it runs."""

    def __init__(self, task: Task, replicas: Replicas) -> None:
        fitting = _STREAMED_BYTES // (task.config.batch_size * task.inputs[0].nbytes)
        self.most_steps = int(np.clip(fitting, _FEWEST_STEPS_PER_CALL, _MOST_STEPS_PER_CALL))
        self.capacity = self.most_steps * task.config.batch_size
        self._task, self._replicas, self._readers = task, replicas, ThreadPoolExecutor(_READERS)
        self._reading: dict[bytes, Future[np.ndarray]] = {}

    def _read(self, rows: np.ndarray) -> Future[np.ndarray]:
        return self._reading.get(rows.tobytes()) or self._readers.submit(self._task.inputs.__getitem__, rows)

    def feed(self, batches: Sequence[np.ndarray], upcoming: Sequence[np.ndarray] = ()) -> tuple[Examples, np.ndarray]:
        wanted, rows, task = [self._read(batch) for batch in batches], np.concatenate(batches), self._task
        self._reading = {batch.tobytes(): self._read(batch) for batch in upcoming[: self.most_steps]}
        inputs, targets = (np.zeros((self.capacity, *a.shape[1:]), a.dtype) for a in (task.inputs, task.targets))
        np.concatenate([future.result() for future in wanted], out=inputs[: len(rows)])
        targets[: len(rows)] = task.targets[rows]
        return self._replicas.replicate(Examples(inputs, targets), read_only=True), np.arange(len(rows))


def feeder(task: Task, replicas: Replicas) -> Resident | Streamed:
    return (Resident if task.inputs.nbytes <= 1e9 * task.config.resident_gb else Streamed)(task, replicas)
