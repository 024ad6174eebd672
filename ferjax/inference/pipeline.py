"""Detect, align, crop and classify, around any classifier."""

import functools
import math
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ferjax.errors import FerjaxError
from ferjax.faces.cropping import crop_face, resize_crop
from ferjax.faces.detection import load_detector
from ferjax.faces.detector import Detector
from ferjax.faces.geometry import Box, Detection, Square, clip
from ferjax.faces.images import ImageSource, Page, read_image, read_pages, require_uint8
from ferjax.inference.parallel import read_ahead
from ferjax.inference.photos import examine_photos
from ferjax.inference.results import Face, Result
from ferjax.inference.tracking import Tracker
from ferjax.manifest import GREY_48, FaceShape

if TYPE_CHECKING:
    from ferjax.faces.video import VideoFrame

SMOOTHING = 0.15  # seconds


class Pipeline:
    """All of `ferjax.Recognizer` but the loading of its model. Threads may share one."""

    def __init__(
        self,
        labels: Sequence[str],
        classify: Callable[[np.ndarray], np.ndarray],
        *,
        shape: FaceShape = GREY_48,
        min_face: int = 0,
        smoothing: float = SMOOTHING,
    ) -> None:
        if not (min_face >= 0 and 0 <= smoothing < math.inf):
            raise FerjaxError(f"The smallest face ({min_face}) and the smoothing ({smoothing}) must be 0 or more.")
        self.labels, self.min_face, self.smoothing = tuple(labels), min_face, smoothing
        self._classify, self.shape = classify, shape
        self._detector: Detector | None = None
        self._loading = threading.Lock()

    @property
    def detector(self) -> Detector:
        """Loaded on first use: crops and supplied boxes need none."""
        with self._loading:
            self._detector = self._detector or load_detector()
        return self._detector

    def __call__(
        self, image: ImageSource, *, boxes: Iterable[Sequence[float]] | None = None, cropped: bool = False
    ) -> list[Face]:
        """The faces in a photo, left to right: a path, a file's bytes, a PIL image or an RGB `uint8` array.

        Nothing is detected if you give `boxes`, each (x, y, width, height) in the upright image, which are answered in
        their order; or if the image is `cropped`, being one face and nothing else.
        """
        rgb = _one_picture(image)
        height, width = rgb.shape[:2]
        if cropped:
            if boxes is not None:
                raise FerjaxError("Give either `boxes` or `cropped`, not both.")
            return [self.face((0, 0, width, height), self.classify([resize_crop(rgb, self.shape)])[0])]
        if boxes is None:
            detections = self.detector.detect(rgb, self.min_face)
            places = [(found.square, found.square.box, self._score(found)) for found in detections]
        else:
            outlines = [_checked_box(box, width, height) for box in boxes]
            places = [(Square(x + w / 2, y + h / 2, math.sqrt(w * h)), (x, y, w, h), None) for x, y, w, h in outlines]
        rows = self.classify([crop_face(rgb, square, self.shape) for square, _, _ in places])
        return [
            self.face(clip(outline, width, height), row, score)
            for (_, outline, score), row in zip(places, rows, strict=True)
        ]

    def classify(self, crops: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
        """Tight crops of any size, uint8 [n, height, width] or RGB, -> float32 [n, len(labels)]."""
        _require_many(crops, "`classify` takes a batch, [n, height, width]. For one crop, pass [crop].")
        if len(crops) == 0:
            return np.zeros((0, len(self.labels)), np.float32)
        if not isinstance(crops, np.ndarray) or crops.shape[1:] != self.shape.array:
            crops = np.stack([_checked_crop(crop, self.shape) for crop in crops])
        require_uint8(crops)
        probabilities = self._classify(crops)
        if not np.isfinite(probabilities).all():
            raise FerjaxError("The model returned NaN or infinity instead of probabilities.")
        return probabilities

    def images(self, images: Iterable[ImageSource], *, cropped: bool = False) -> Iterator[Result]:
        """A result for each of many photos, in order, using every core. One that cannot be read has an `error`.

        A file with several pages or frames has a result for each.
        """
        _require_many(images, "`images` takes a list of photos. For one photo, call the recognizer itself.")
        named = ((str(image if isinstance(image, str | os.PathLike) else at), image) for at, image in enumerate(images))
        return examine_photos(named, functools.partial(self.examine, cropped=cropped))

    def examine(self, source: str, page: Page, *, cropped: bool = False) -> Result:
        faces = self(page.pixels, cropped=cropped)
        return Result(source, faces, page.index, page.time, detector=None if cropped else self.detector.name)

    def video(self, path: str | Path) -> Iterator[Result]:
        """A result for every frame, as it is decoded."""
        from ferjax.faces.video import read_frames

        return self._followed(str(path), read_ahead(read_frames(path)))

    def camera(self, number: int = 0) -> Iterator[Result]:
        """A result for every frame of a camera, until you stop taking them."""
        from ferjax.faces.video import read_camera

        return self._followed(f"camera {number}", read_camera(number))

    def follower(self) -> Callable[[ImageSource, float], list[Face]]:
        """For your own frames: a function of each next frame and its time in seconds, which tracks and smooths."""
        tracker = Tracker(self.detector, self.min_face)

        def follow(image: ImageSource, time: float) -> list[Face]:
            rgb = _one_picture(image)
            tracks = tracker.update(rgb, time)
            rows = self.classify([crop_face(rgb, track.detection.square, self.shape) for track in tracks])
            return [
                self.face(
                    clip(track.detection.square.box, rgb.shape[1], rgb.shape[0]),
                    track.smooth(row, self.smoothing),
                    self._score(track.detection),
                    track.number,
                )
                for track, row in zip(tracks, rows, strict=True)
            ]

        return follow

    def face(
        self, box: tuple[int, int, int, int], row: np.ndarray, score: float | None = None, track: int | None = None
    ) -> Face:
        """A row of `classify`'s result, with its place."""
        return Face(box, dict(zip(self.labels, row.tolist(), strict=True)), score, track)

    def _followed(self, source: str, frames: "Generator[VideoFrame, None, None]") -> Iterator[Result]:
        follow, detector = self.follower(), self.detector.name
        with closing(frames):
            for frame in frames:
                yield Result(source, follow(frame.pixels, frame.time), frame.index, frame.time, detector=detector)

    def _score(self, detection: Detection) -> float | None:
        return detection.score if self.detector.reports_score else None


def _one_picture(image: ImageSource) -> np.ndarray:
    """An animation's first frame stands for it, but no page stands for the others."""
    with closing(read_pages(image)) as pages:
        page = next(pages)
    if page.index is not None and page.time is None:
        name = image if isinstance(image, str | os.PathLike) else "The image"
        raise FerjaxError(f"{name}: has several pages. `images([...])` gives a result for each.")
    return page.pixels


def _require_many(images: object, remedy: str) -> None:
    """One image can be iterated too, by its rows, letters or bytes."""
    if isinstance(images, np.ndarray) and images.dtype != object and images.size:
        single = images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4)
    else:
        single = isinstance(images, str | bytes | os.PathLike | Image.Image)
    if single:
        raise FerjaxError(remedy)


def _checked_box(box: Sequence[float], width: int, height: int) -> Box:
    values = np.asarray(box, float)
    if values.shape == (4,) and np.isfinite(values).all():
        x, y, across, down = values.tolist()
        if min(clip((x, y, across, down), width, height)[2:]) > 1:
            return x, y, across, down
    raise FerjaxError(
        f"The box {box} is not (x, y, width, height), in pixels, of a part of the {width}x{height} image."
    )


def _checked_crop(crop: np.ndarray | Image.Image, shape: FaceShape) -> np.ndarray:
    pixels = read_image(crop) if isinstance(crop, Image.Image) else np.asarray(crop)
    if pixels.ndim < 2 or min(pixels.shape[:2]) <= 4:
        raise FerjaxError(f"`classify` takes a batch of crops, each [height, width], but one is {list(pixels.shape)}.")
    ready = pixels.shape == shape.array and pixels.dtype == np.uint8
    return pixels if ready else resize_crop(read_image(pixels), shape)
