"""Detect, align, crop and classify, around any classifier."""

import functools
import math
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ferjax.errors import FerjaxError
from ferjax.faces.cropping import crop_face, resize_crop
from ferjax.faces.detection import load_detector
from ferjax.faces.detector import Detector
from ferjax.faces.geometry import Box, Detection, Square, clip
from ferjax.faces.images import ImageSource, Page, read_image, read_pages, require_uint8
from ferjax.faces.inputs import (
    TIMEOUT,
    Bytes,
    Stream,
    VideoSource,
    checked_timeout,
    is_file_object,
    is_stream,
    name_of,
    shortened,
    source_of,
)
from ferjax.faces.selection import Selection
from ferjax.inference.following import Follower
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
        self._load_detector = functools.cache(load_detector)
        self._loading = threading.Lock()

    @property
    def detector(self) -> Detector:
        """Loaded on first use: crops and supplied boxes need none."""
        with self._loading:
            return self._load_detector()

    def __call__(
        self, image: ImageSource, *, boxes: Iterable[Sequence[float]] | None = None, cropped: bool = False
    ) -> list[Face]:
        """The faces in a photo, left to right: a path, bytes, a file object, a PIL image or an RGB `uint8` array.

        Nothing is detected if you give `boxes`, each (x, y, width, height) in the upright image, which are answered in
        their order; or if the image is `cropped`, being one face and nothing else.
        """
        rgb = _one_picture(image)
        height, width = rgb.shape[:2]
        if cropped:
            if boxes is not None:
                raise FerjaxError("Give either `boxes` or `cropped`, not both.")
            return self.faces_of([resize_crop(rgb, self.shape)], [(0, 0, width, height)])
        if boxes is None:
            return self._describe(rgb, self.detector.detect(rgb, self.min_face))
        outlines = [_checked_box(box, width, height) for box in boxes]
        squares = [Square(x + w / 2, y + h / 2, math.sqrt(w * h)) for x, y, w, h in outlines]
        crops = [crop_face(rgb, square, self.shape) for square in squares]
        return self.faces_of(crops, [clip(outline, width, height) for outline in outlines])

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
        named = ((source_of(image) or str(at), image) for at, image in enumerate(images))
        return examine_photos(named, functools.partial(self.examine, cropped=cropped))

    def examine(self, source: str, page: Page, *, cropped: bool = False) -> Result:
        faces = self(page.pixels, cropped=cropped)
        return Result(source, faces, page.index, page.time, detector=None if cropped else self.detector.name)

    def video(
        self,
        path: VideoSource,
        *,
        fps: float | None = None,
        start: float = 0.0,
        end: float | None = None,
        timeout: float = TIMEOUT,
    ) -> Iterator[Result]:
        """A result for each frame of a file, bytes, a file object, an HTTP or RTSP address, or "-" for standard input.

        Only the frames from `start` up to `end` seconds are analysed, and at most `fps` of them a second. A stream that
        is silent for `timeout` seconds raises an error.
        """
        source = Stream.named(path) or path
        frames = frames_of(source, Selection(fps, start, end), checked_timeout(timeout))
        return _without_pixels(self.examine_frames(source_of(source) or "video", frames, ahead=not is_stream(source)))

    def camera(
        self, number: int = 0, *, fps: float | None = None, start: float = 0.0, end: float | None = None
    ) -> Iterator[Result]:
        """A result for each frame of a camera, until `end` or until you stop taking them. The rest is as in `video`."""
        from ferjax.faces.video import read_camera

        frames = read_camera(number, Selection(fps, start, end))
        return _without_pixels(self.examine_frames(f"camera {number}", frames))

    def follower(self) -> Callable[[ImageSource, float], list[Face]]:
        """For your own frames: a function of each next frame and its time in seconds, which tracks and smooths."""
        follower = self._follower()
        return lambda image, time: follower.at_once(_one_picture(image), time)

    def examine_frames(
        self, source: str, frames: "Generator[VideoFrame]", *, cropped: bool = False, ahead: bool = False
    ) -> Generator[tuple[np.ndarray, Result]]:
        """Each frame's pixels and result. Working `ahead` is faster, but would let a live source's frames age."""
        if cropped:
            with closing(frames):
                for frame in frames:
                    yield frame.pixels, Result(source, self(frame.pixels, cropped=True), frame.index, frame.time)
            return
        with closing(self._follower().through(frames, ahead=ahead)) as followed:
            for frame, faces in followed:
                yield frame.pixels, Result(source, faces, frame.index, frame.time, detector=self.detector.name)

    def faces_of(
        self, crops: np.ndarray | Sequence[np.ndarray], boxes: Sequence[tuple[int, int, int, int]]
    ) -> list[Face]:
        """Crops, classified and given their places."""
        return [
            Face(box, dict(zip(self.labels, row, strict=True)), crop=crop)
            for box, row, crop in zip(boxes, self.classify(crops).tolist(), crops, strict=True)
        ]

    def _describe(self, rgb: np.ndarray, detections: Sequence[Detection]) -> list[Face]:
        crops = [crop_face(rgb, found.square, self.shape) for found in detections]
        faces = self.faces_of(crops, [clip(found.square.box, rgb.shape[1], rgb.shape[0]) for found in detections])
        return [
            replace(face, score=found.score if self.detector.reports_score else None, landmarks=found.landmarks)
            for face, found in zip(faces, detections, strict=True)
        ]

    def _follower(self) -> Follower:
        return Follower(Tracker(self.detector, self.min_face), self._describe, self.smoothing)


def frames_of(source: VideoSource, selection: Selection, timeout: float) -> "Generator[VideoFrame]":
    """A file is decoded ahead. A stream is not, since its frames would age while they wait."""
    from ferjax.faces.video import read_frames

    frames = read_frames(source, selection, timeout)
    return frames if is_stream(source) else read_ahead(frames)


def _without_pixels(examined: Generator[tuple[np.ndarray, Result]]) -> Iterator[Result]:
    with closing(examined):
        yield from (result for _, result in examined)


def _one_picture(image: ImageSource) -> np.ndarray:
    """An animation's first frame stands for it, but no page stands for the others."""
    with closing(read_pages(image)) as pages:
        page = next(pages)
    if page.index is not None and page.time is None:
        name = name_of(image, "The image")
        raise FerjaxError(f"{name}: has several pages. `images([...])` gives a result for each.")
    return page.pixels


def _require_many(images: object, remedy: str) -> None:
    """One image can be iterated too, by its rows, letters or bytes."""
    if isinstance(images, np.ndarray) and images.dtype != object and images.size:
        single = images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4)
    else:
        single = isinstance(images, str | Bytes | os.PathLike | Image.Image) or is_file_object(images)
    if single:
        raise FerjaxError(remedy)


def _checked_box(box: Sequence[float], width: int, height: int) -> Box:
    with suppress(TypeError, ValueError):
        x, y, across, down = values = np.asarray(box, float).tolist()
        if np.isfinite(values).all() and min(clip((x, y, across, down), width, height)[2:]) > 1:
            return x, y, across, down
    shown = shortened(str(box))
    raise FerjaxError(
        f"The box {shown} is not (x, y, width, height), in pixels, of a part of the {width}x{height} image."
    )


def _checked_crop(crop: np.ndarray | Image.Image, shape: FaceShape) -> np.ndarray:
    pixels = read_image(crop) if isinstance(crop, Image.Image) else np.asarray(crop)
    if pixels.ndim < 2 or min(pixels.shape[:2]) <= 4:
        raise FerjaxError(f"`classify` takes a batch of crops, each [height, width], but one is {list(pixels.shape)}.")
    ready = pixels.shape == shape.array and pixels.dtype == np.uint8
    return pixels if ready else resize_crop(read_image(pixels), shape)
