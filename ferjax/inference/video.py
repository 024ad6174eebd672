"""Frames from a video file or a camera, upright and with their true times; and frames to a file."""

import itertools
import math
import re
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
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
_MP4_SOUND = ("aac", "mp3", "opus", "ac3")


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
        converter = VideoReformatter()
        count, end = 0, 0.0
        try:
            for frame, seconds, duration in _timed(container, stream):
                pixels = np.rot90(
                    converter.reformat(frame, width, height, "rgb24").to_ndarray(), round(frame.rotation / 90)
                )
                yield VideoFrame(count, round(seconds, 6), np.ascontiguousarray(pixels))
                count, end = count + 1, seconds + duration
        except av.FFmpegError as error:
            raise FerjaxError(f"{path}: cut short or damaged at frame {count}: {error.strerror}.") from error
        if count == 0:
            raise FerjaxError(f"{path}: no frame of it can be decoded.")
        if end < (promised := _promised_seconds(container, stream, count)) - 0.2:
            raise FerjaxError(f"{path}: cut short or damaged at frame {count}, after {end:.1f} of {promised:.1f} s.")


def _promised_seconds(container: InputContainer, stream: av.VideoStream, frames: int) -> float:
    """How long the header says that the picture lasts; 0 if it does not, or if all its `frames` have come."""
    if frames < stream.frames:  # as in a trimmed file too, whose frames then last as long as promised
        return float((stream.duration or 0) * (stream.time_base or 0))
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+(\.\d+)?)", stream.metadata.get("DURATION", "")):  # Matroska
        tagged = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
        return min(tagged, (container.duration or 0) / av.time_base) - _origin(container)
    return 0


def _timed(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.VideoFrame, float, float]]:
    """Each frame with its start and its duration in seconds."""
    tick, usual = float(stream.time_base or 0), float(1 / (stream.guessed_rate or 25))
    # AVI keeps only the times of decoding, which run ahead by a fixed delay.
    by_decoding = container.format.name == "avi"
    origin = None if by_decoding else _origin(container)
    end = 0.0
    for frame in container.decode(stream):
        if (stamp := frame.dts if by_decoding else frame.pts) is None:
            start = end
        else:
            origin = stamp * tick if origin is None else origin
            start = stamp * tick - origin
        end = start + ((frame.duration or 0) * tick or usual)
        yield frame, start, end - start


def _origin(container: InputContainer) -> float:
    """The timestamp, in seconds, that a player shows as zero."""
    return max(container.start_time or 0, 0) / av.time_base


def count_frames(path: str | Path) -> int | None:
    """How many frames the file holds, found without decoding it; None if it is absent, damaged or cut short."""
    with suppress(FerjaxError), _opened(path) as (container, stream):
        shown = Counter(not packet.is_discard for packet in container.demux(stream) if packet.size)
        return shown[True] if shown.total() >= stream.frames else None
    return None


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
    """H.264 in MP4, each frame at its own time. The sound of `original` is copied, if MP4 can hold it."""

    def __init__(self, path: Path, width: int, height: int, original: Path | None = None) -> None:
        self._container = av.open(f"file:{path}", "w", format="mp4")
        self._stream = self._container.add_stream("libx264", options={"preset": "veryfast", "bf": "0"})
        self._stream.width, self._stream.height = width + width % 2, height + height % 2  # as its colour needs
        self._stream.time_base = self._stream.codec_context.time_base = _TICK
        self._tick = -1
        self._sound = self._copy_sound(original)
        self._heard = next(self._sound, math.inf)

    def write(self, seconds: float, rgb: np.ndarray) -> None:
        frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
        self._tick = max(round(seconds / _TICK), self._tick + 1)
        frame.pts, frame.time_base = self._tick, _TICK
        self._container.mux(self._stream.encode(frame))
        while self._heard < seconds + 0.1:
            self._heard = next(self._sound, math.inf)

    def close(self) -> None:
        with self._container, closing(self._sound):
            self._container.mux(self._stream.encode())

    def _copy_sound(self, original: Path | None) -> Generator[float, None, None]:
        """Yields the time of each packet, and copies it when resumed. Damaged sound ends the sound only."""
        if original is None:
            return
        with suppress(FerjaxError), _opened(original) as (source, _):
            sound = source.streams.best("audio")
            if (
                sound is None
                or sound.codec_context is None
                or sound.codec_context.codec.canonical_name not in _MP4_SOUND
            ):
                return
            copy = self._container.add_stream_from_template(sound)
            for packet in source.demux(sound):
                if packet.dts is not None and packet.time_base:
                    packet.pts = packet.dts = packet.dts - round(_origin(source) / packet.time_base)
                    yield float(packet.dts * packet.time_base)
                    packet.stream = copy
                    self._container.mux(packet)
