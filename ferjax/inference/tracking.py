"""Following people from frame to frame, by where they are heading and what they look like."""

import itertools
import math
from collections import deque
from dataclasses import astuple
from statistics import median

import numpy as np

from ferjax.inference.detector import Detector
from ferjax.inference.geometry import Detection, Square, cut

SCAN_INTERVAL = 0.19  # seconds between searches of the whole frame
PERSISTENT_INTERVAL = 1.0  # seconds between the finer searches of a frame that seems empty
MEMORY = 2.0  # seconds for which a hidden person keeps their number

_HISTORY = 1.0  # seconds of sightings from which a person's course is judged
_COASTING = 1.0  # seconds for which a hidden person is taken to keep that course
_LOOK_SMOOTHING = 1.0  # seconds
_SAME_PERSON = 1.5  # the highest `Track.mismatch`
_TOUCHING = 0.15  # overlap


def blend(old: np.ndarray, new: np.ndarray, elapsed: float, time_constant: float) -> np.ndarray:
    """A step of an exponential moving average that is the same at any frame rate."""
    return new + (old - new) * math.exp(-max(elapsed, 0) / time_constant) if time_constant else new


class Track:
    def __init__(self, number: int, detection: Detection, look: np.ndarray, time: float) -> None:
        self.number = number
        self.time = time  # when the person was last seen
        self.probabilities: np.ndarray | None = None
        self._look = look
        self._history: deque[tuple[float, ...]] = deque(maxlen=120)  # time, x, y, side, tilt
        self.see(detection, look, time)

    def see(self, detection: Detection, look: np.ndarray, time: float) -> None:
        self.detection, self._elapsed, self.time = detection, time - self.time, time
        self._look = blend(self._look, look, self._elapsed, _LOOK_SMOOTHING)
        while self._history and not 0 < time - self._history[0][0] <= _HISTORY:
            self._history.popleft()
        self._history.append((time, *astuple(detection.square)))

    def expected(self, time: float) -> Square:
        """Where the person's course leads. It is made of medians, since a half hidden face's box lags and shrinks."""
        times, xs, ys, sides, tilts = np.array(self._history).T
        steps, ahead = np.maximum(np.diff(times), 1e-3), min(time, self.time + _COASTING) - times
        x, y = (median(along + ahead * median(np.diff(along) / steps if len(steps) else [0])) for along in (xs, ys))
        return Square(float(x), float(y), float(median(sides)), float(median(tilts)))

    def mismatch(self, square: Square, look: np.ndarray, expected: Square, time: float) -> float:
        """Near 0 for this person, who is on course or, less likely, still where last seen."""
        unseen = max(time - self.time, 0)

        def gap(place: Square) -> float:
            distance = math.hypot(square.x - place.x, square.y - place.y) / place.side
            return distance / (1 + 2 * unseen) + abs(math.log(square.side / place.side))

        unlike = 1 - float(look @ self._look) / max(math.sqrt(self._look @ self._look), 1e-6)
        return min(gap(expected), gap(self.detection.square) + 0.3) + 1.5 * unlike + 0.2 * unseen

    def smooth(self, probabilities: np.ndarray, time_constant: float) -> np.ndarray:
        """The moving average, with the latest sighting's `probabilities` taken in."""
        earlier = probabilities if self.probabilities is None else self.probabilities
        self.probabilities = blend(earlier, probabilities, self._elapsed, time_constant)
        return self.probabilities


class Tracker:
    """Looks for known faces where they are expected; searches the whole frame at intervals, and when one is missing."""

    def __init__(self, detector: Detector, min_face: int = 0) -> None:
        self._detector, self._min_face = detector, min_face
        self._tracks: list[Track] = []
        self._visible: list[Track] = []
        self._numbers = itertools.count(1)
        self._scanned = self._persisted = -math.inf

    def update(self, rgb: np.ndarray, time: float) -> list[Track]:
        """The people in the next frame, by number."""
        self._tracks = [track for track in self._tracks if track in self._visible or abs(time - track.time) <= MEMORY]
        clearest_first = sorted(self._visible, key=lambda track: -(track.detection.score or 0))
        detections = self._detector.follow(rgb, [track.detection.square for track in clearest_first])
        detections = [detection for detection in detections if detection.square.side >= self._min_face]
        if len(detections) < len(self._visible) or abs(time - self._scanned) >= SCAN_INTERVAL:
            persistent = abs(time - self._persisted) >= PERSISTENT_INTERVAL
            detections = self._detector.detect(rgb, self._min_face, detections, persistent=persistent)
            self._scanned, self._persisted = time, time if persistent else self._persisted
        looks = [_look(rgb, detection.square) for detection in detections]
        owners = self._match(detections, looks, time)
        for position, (detection, look) in enumerate(zip(detections, looks, strict=True)):
            if position in owners:
                owners[position].see(detection, look, time)
            else:
                owners[position] = Track(next(self._numbers), detection, look, time)
                self._tracks.append(owners[position])
        self._visible = sorted(owners.values(), key=lambda track: track.number)
        return self._visible

    def _match(self, detections: list[Detection], looks: list[np.ndarray], time: float) -> dict[int, Track]:
        """Tracks by the position of their detection, the surest pairs first."""
        expected = {track: track.expected(time) for track in self._tracks}
        pairs = []
        for position, (detection, look) in enumerate(zip(detections, looks, strict=True)):
            touching = [track for track, place in expected.items() if place.overlap(detection.square) > _TOUCHING]
            for track, place in expected.items():
                mismatch = track.mismatch(detection.square, look, place, time)
                # Where two people meet, a face may look like neither, but it is nobody new.
                if mismatch < _SAME_PERSON or (track in touching and len(touching) > 1):
                    pairs.append((mismatch, position, track))
        owners: dict[int, Track] = {}
        for _, position, track in sorted(pairs, key=lambda pair: pair[0]):
            if position not in owners and track not in owners.values():
                owners[position] = track
        return owners


def _look(rgb: np.ndarray, square: Square) -> np.ndarray:
    """A colour thumbnail as a unit vector: enough to tell apart two who meet, far too little to identify anyone."""
    thumbnail = cut(rgb, square, 8).astype(np.float32).ravel()
    thumbnail -= thumbnail.mean()
    return thumbnail / max(float(np.linalg.norm(thumbnail)), 1e-6)
