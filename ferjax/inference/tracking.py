"""Following people from frame to frame, by where they are heading and what they look like."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from ferjax.inference.detector import Detector
from ferjax.inference.geometry import Detection, Square, cut

SCAN_INTERVAL = 0.19  # seconds between searches of the whole frame
MEMORY = 2.0  # seconds for which a hidden person keeps their number

_COASTING = 1.0  # seconds for which a hidden person is taken to move on
_VELOCITY_SMOOTHING = 0.25  # seconds
_LOOK_SMOOTHING = 0.5  # seconds
_SAME_PERSON = 1.5  # the highest `Track.mismatch`


def blend(old: np.ndarray, new: np.ndarray, elapsed: float, time_constant: float) -> np.ndarray:
    """A step of an exponential moving average that is the same at any frame rate."""
    return new + (old - new) * math.exp(-max(elapsed, 0) / time_constant) if time_constant else new


@dataclass(eq=False)
class Track:
    number: int
    detection: Detection
    time: float  # when the person was last seen
    look: np.ndarray  # see `_look`
    elapsed: float = 0.0  # between the last two sightings
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels a second
    probabilities: np.ndarray | None = None

    def expected(self, time: float) -> Square:
        square = self.detection.square
        across, down = (self.velocity * min(time - self.time, _COASTING)).tolist()
        return Square(square.x + across, square.y + down, square.side, square.tilt)

    def mismatch(self, square: Square, look: np.ndarray, time: float) -> float:
        """Near 0 for this person. The place counts for less the longer they have been out of sight."""
        expected, unseen = self.expected(time), max(time - self.time, 0)
        distance = math.hypot(square.x - expected.x, square.y - expected.y) / expected.side / (1 + 2 * unseen)
        unlike = 1 - float(look @ self.look) / max(float(np.linalg.norm(self.look)), 1e-6)
        return distance + abs(math.log(square.side / expected.side)) + 1.5 * unlike + 0.2 * unseen

    def see(self, detection: Detection, look: np.ndarray, time: float) -> None:
        elapsed, old, new = time - self.time, self.detection.square, detection.square
        if elapsed > 0:
            velocity = np.array([new.x - old.x, new.y - old.y]) / elapsed
            self.velocity = blend(self.velocity, velocity, elapsed, _VELOCITY_SMOOTHING)
        self.look = blend(self.look, look, elapsed, _LOOK_SMOOTHING)
        self.detection, self.time, self.elapsed = detection, time, elapsed

    def smooth(self, probabilities: np.ndarray, time_constant: float) -> np.ndarray:
        """The moving average, with the latest sighting's `probabilities` taken in."""
        earlier = probabilities if self.probabilities is None else self.probabilities
        self.probabilities = blend(earlier, probabilities, self.elapsed, time_constant)
        return self.probabilities


class Tracker:
    """Looks for known faces where they are expected; searches the whole frame at intervals, and when one is missing."""

    def __init__(self, detector: Detector, min_face: int = 0) -> None:
        self._detector, self._min_face = detector, min_face
        self._tracks: list[Track] = []
        self._visible: list[Track] = []
        self._numbers = itertools.count(1)
        self._scanned = -math.inf

    def update(self, rgb: np.ndarray, time: float) -> list[Track]:
        """The people in the next frame, by number."""
        self._tracks = [track for track in self._tracks if track in self._visible or abs(time - track.time) <= MEMORY]
        detections = self._detector.follow(rgb, [track.expected(time) for track in self._visible])
        detections = [detection for detection in detections if detection.square.side >= self._min_face]
        if len(detections) < len(self._visible) or abs(time - self._scanned) >= SCAN_INTERVAL:
            detections = self._detector.detect(rgb, self._min_face, known=detections)
            self._scanned = time
        looks = [_look(rgb, detection.square) for detection in detections]
        owners = self._match(detections, looks, time)
        for position, (detection, look) in enumerate(zip(detections, looks, strict=True)):
            if position in owners:
                owners[position].see(detection, look, time)
            else:
                owners[position] = Track(next(self._numbers), detection, time, look)
                self._tracks.append(owners[position])
        self._visible = sorted(owners.values(), key=lambda track: track.number)
        return self._visible

    def _match(self, detections: list[Detection], looks: list[np.ndarray], time: float) -> dict[int, Track]:
        """Tracks by the position of their detection, the surest pairs first."""
        pairs = [
            (track.mismatch(detection.square, looks[position], time), position, track)
            for position, detection in enumerate(detections)
            for track in self._tracks
        ]
        owners: dict[int, Track] = {}
        for mismatch, position, track in sorted(pairs, key=lambda pair: pair[0]):
            if mismatch < _SAME_PERSON and position not in owners and track not in owners.values():
                owners[position] = track
        return owners


def _look(rgb: np.ndarray, square: Square) -> np.ndarray:
    """A colour thumbnail as a unit vector: enough to tell apart two who meet, far too little to identify anyone."""
    thumbnail = cut(rgb, square, 8).astype(np.float32).ravel()
    thumbnail -= thumbnail.mean()
    return thumbnail / max(float(np.linalg.norm(thumbnail)), 1e-6)
