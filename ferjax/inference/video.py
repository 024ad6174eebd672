"""Frames from a video file or a camera, upright and with their true times; and frames to a file."""

import itertools
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from ferjax.errors import FerjaxError
from ferjax.inference.images import MAX_PIXELS, check_size

_TICK = Fraction(1, 90_000)  # seconds; divides the frame times of all common rates


@dataclass(frozen=True, eq=False)
class VideoFrame:
    index: int  # from 0
    time: float  # seconds, as a player shows them
    pixels: np.ndarray  # RGB, uint8 [h, w, 3]


def read_frames(path: str | Path) -> Generator[VideoFrame, None, None]:
    """Every frame as a player shows it: turned by the rotation tag, and stretched if its pixels are not square."""
    with _opened(path) as (container, stream):
        stream.thread_type = "AUTO"
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        width, height = round(stream.width * (stream.sample_aspect_ratio or 1)), stream.height
        check_size(width, height, str(path))
        start = max(container.start_time or 0, 0) / av.time_base
        converter = VideoReformatter()
        count, seconds, end = 0, 0.0, 0.0
        for frame in container.decode(stream):
            seconds = end if frame.pts is None else frame.time - start  # a bare stream has no timestamps
            end = seconds + float(
                frame.duration * stream.time_base if frame.duration else 1 / (stream.guessed_rate or 25)
            )
            pixels = converter.reformat(frame, width, height, "rgb24").to_ndarray()
            yield VideoFrame(
                count, round(seconds, 6), np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
            )
            count += 1
        if count == 0:
            raise FerjaxError(f"{path}: no frame of it can be decoded.")
        # A trimmed file also shows fewer frames than it lists, but then they last as long as it says.
        if count < stream.frames and end < float((stream.duration or 0) * stream.time_base) - 0.2:
            raise FerjaxError(f"{path}: cut short or damaged after {seconds:.2f} s, frame {count} of {stream.frames}.")


def is_exhausted(path: str | Path, frames: int) -> bool:
    """Whether so many `frames` are surely the whole of the file, judged without decoding it."""
    with suppress(FerjaxError), _opened(path) as (container, stream):
        packets = [packet.is_discard for packet in container.demux(stream) if packet.size]
        return len(packets) >= stream.frames and frames >= packets.count(False)
    return False


def listed_frames(path: str | Path) -> int | None:
    """How many frames the file's header lists, if it does."""
    with _opened(path) as (_, stream):
        return stream.frames or None


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # Files only: FFmpeg would also follow a playlist to the network.
        options = {"protocol_whitelist": "file"}
        with av.open(f"file:{path}", options=options, metadata_errors="ignore") as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise FerjaxError(f"{path}: holds no video that can be decoded.")
            yield container, stream
    except av.FFmpegError as error:
        raise FerjaxError(f"{path}: cannot be read as video: {error.strerror}.") from error


def read_camera(number: int) -> Generator[VideoFrame, None, None]:
    """Frames for as long as they are taken, timed from the first."""
    camera = cv2.VideoCapture(number)
    try:
        start = None
        for index in itertools.count():
            taken, bgr = camera.read()
            now = time.monotonic()
            if not taken:
                cause = "cannot be opened: is it there, free and permitted?" if start is None else "stopped sending."
                raise FerjaxError(f"Camera {number} {cause}")
            start = now if start is None else start
            yield VideoFrame(index, round(now - start, 6), cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
    finally:
        camera.release()


class VideoWriter:
    """H.264 in MP4, without sound, each frame at its own time."""

    def __init__(self, path: Path, width: int, height: int) -> None:
        self._container = av.open(f"file:{path}", "w", format="mp4")
        self._stream = self._container.add_stream("libx264", options={"preset": "veryfast", "bf": "0"})
        self._stream.width, self._stream.height = width + width % 2, height + height % 2  # as its colour needs
        self._stream.time_base = self._stream.codec_context.time_base = _TICK
        self._tick = -1

    def write(self, seconds: float, rgb: np.ndarray) -> None:
        frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
        self._tick = max(round(seconds / _TICK), self._tick + 1)
        frame.pts, frame.time_base = self._tick, _TICK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())
