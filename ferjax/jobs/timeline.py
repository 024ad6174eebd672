"""Each person's expression over time, kept in bounded memory however long the video."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ferjax.inference.drawing import colour
from ferjax.inference.results import Face

_MOST_STEPS = 1000  # about one for each pixel of the plot
_MOST_PEOPLE = 20


class Timeline:
    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._step = 0.01  # seconds; doubles as the video goes on
        self._sums: dict[int, dict[int, np.ndarray]] = defaultdict(dict)  # of probabilities, by track and step
        self._steps: set[int] = set()  # those with a frame

    def add(self, time: float, faces: Iterable[Face]) -> None:
        while time > self._step * _MOST_STEPS:
            self._coarsen()
        step = int(time / self._step)
        self._steps.add(step)
        for face in faces:
            sums = self._sums[face.track or 0]
            sums[step] = sums.get(step, 0) + np.array(list(face.probabilities.values()))

    def series(self, track: int) -> tuple[np.ndarray, np.ndarray]:
        """Times [n] and mean probabilities [n, labels], which are NaN while the person is not seen."""
        steps, unseen = sorted(self._steps), np.full(len(self._labels), np.nan)
        sums = np.array([self._sums[track].get(step, unseen) for step in steps])
        return np.array(steps) * self._step, sums / sums.sum(axis=1, keepdims=True)

    def plot(self, path: Path) -> None:
        from matplotlib.figure import Figure

        longest = sorted(self._sums, key=lambda track: -len(self._sums[track]))[:_MOST_PEOPLE]
        title = "Probability of each expression" if longest else "No face was found"
        if len(longest) < len(self._sums):
            title += f": the {len(longest)} people seen longest, of {len(self._sums)}"
        rows = max(len(longest), 1)
        figure = Figure(figsize=(10, 1.4 + 1.4 * rows), layout="constrained")
        panels = figure.subplots(rows, sharex=True, squeeze=False)[:, 0]
        colours = [colour(label, self._labels) for label in self._labels]
        for panel, track in zip(panels, sorted(longest), strict=False):
            times, probabilities = self.series(track)
            areas = panel.stackplot(times, probabilities.T, colors=colours, linewidth=0)
            panel.set(ylim=(0, 1), yticks=[0, 0.5, 1], ylabel=f"person {track}", xlim=(0, max(times[-1], self._step)))
        if longest:
            legend = figure.legend(areas, self._labels, loc="outside lower center", ncols=8, frameon=False)
            for text in legend.get_texts():
                text.set_parse_math(False)
        panels[-1].set_xlabel("seconds")
        figure.suptitle(title)
        figure.savefig(path, dpi=120)

    def _coarsen(self) -> None:
        self._step *= 2
        self._steps = {step // 2 for step in self._steps}
        for track, sums in self._sums.items():
            merged: dict[int, np.ndarray] = {}
            for step, total in sums.items():
                merged[step // 2] = merged.get(step // 2, 0) + total
            self._sums[track] = merged
