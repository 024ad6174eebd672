"""The faces in one video's frames, each with its person's number and moving average."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ferjax.errors import FerjaxError
from ferjax.faces.geometry import Detection
from ferjax.inference.parallel import read_ahead
from ferjax.inference.results import Face
from ferjax.inference.tracking import Track, Tracker

if TYPE_CHECKING:
    from ferjax.faces.video import VideoFrame

_HELD_BYTES = 100e6  # of frames whose results wait


class _Sighting(NamedTuple):
    track: Track
    detection: Detection
    number: int = 0


class Follower:
    """`describe` classifies the faces that were detected in a frame."""

    def __init__(
        self, tracker: Tracker, describe: Callable[[np.ndarray, Sequence[Detection]], list[Face]], smoothing: float
    ) -> None:
        self._tracker, self._describe, self._smoothing = tracker, describe, smoothing

    def at_once(self, rgb: np.ndarray, time: float) -> list[Face]:
        """The next frame's faces. Someone who is recognised only after a moment has another number until then."""
        return self._faces(rgb, time, self._numbered(self._sight(rgb, time)))

    def through(self, frames: "Generator[VideoFrame]", *, ahead: bool) -> "Generator[tuple[VideoFrame, list[Face]]]":
        """Each frame with its faces. With `ahead`, another thread follows the people while this one classifies."""
        with closing(read_ahead(self._settled(frames)) if ahead else self._settled(frames)) as settled:
            for frame, sightings in settled:
                yield frame, self._faces(frame.pixels, frame.time, sightings)

    def _settled(self, frames: "Generator[VideoFrame]") -> "Generator[tuple[VideoFrame, list[_Sighting]]]":
        """Unless a frame is live, it waits while a newcomer in it may yet be recognised."""
        held: deque[tuple[VideoFrame, list[_Sighting]]] = deque()

        def release(wanted: Callable[[], bool] = lambda: True) -> "Iterator[tuple[VideoFrame, list[_Sighting]]]":
            while held and wanted():
                frame, sightings = held.popleft()
                yield frame, self._numbered(sightings)

        def is_due() -> bool:
            (_, sightings), (latest, _) = held[0], held[-1]
            undecided = any(self._tracker.is_undecided(sighting.track) for sighting in sightings)
            return latest.live or not undecided or len(held) * latest.pixels.nbytes > _HELD_BYTES

        try:
            with closing(frames):
                for frame in frames:
                    held.append((frame, self._sight(frame.pixels, frame.time)))
                    yield from release(is_due)
        except FerjaxError:
            yield from release()
            raise
        yield from release()

    def _sight(self, rgb: np.ndarray, time: float) -> list[_Sighting]:
        return [_Sighting(track, track.detection) for track in self._tracker.update(rgb, time)]

    def _numbered(self, sightings: list[_Sighting]) -> list[_Sighting]:
        numbered = (each._replace(number=self._tracker.people.number(each.track.person)) for each in sightings)
        return sorted(numbered, key=lambda sighting: sighting.number)

    def _faces(self, rgb: np.ndarray, time: float, sightings: list[_Sighting]) -> list[Face]:
        faces, described = [], self._describe(rgb, [sighting.detection for sighting in sightings])
        for (track, _, number), face in zip(sightings, described, strict=True):
            average = track.smooth(np.fromiter(face.probabilities.values(), np.float32), time, self._smoothing)
            probabilities = dict(zip(face.probabilities, average.tolist(), strict=True))
            faces.append(replace(face, probabilities=probabilities, track=number))
        return faces
