"""Frames from a video file or a camera, upright and with their true times."""

import itertools
import math
import re
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from ferjax.errors import FerjaxError
from ferjax.faces.images import MAX_PIXELS, check_size


@dataclass(frozen=True, eq=False)
class VideoFrame:
    index: int  # from 0
    time: float  # seconds, as a player shows them
    pixels: np.ndarray  # RGB, uint8 [h, w, 3]


def read_frames(path: str | Path) -> Generator[VideoFrame, None, None]:
    """Every frame as a player shows it: at its own size, turned by the rotation tag, and with square pixels."""
    with opened(path) as (container, stream):
        stream.thread_type = "AUTO"
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        check_size(stream.width, stream.height, str(path))
        first_aspect = stream.codec_context.sample_aspect_ratio
        converter = VideoReformatter()
        count, end = 0, 0.0
        try:
            for frame, seconds, duration in _timed(container, stream):
                # The container's word on the pixels' shape holds until the pictures themselves change theirs.
                aspect = stream.codec_context.sample_aspect_ratio
                aspect = aspect if first_aspect and aspect != first_aspect else stream.sample_aspect_ratio
                width = max(round(frame.width * (aspect or 1)), 1)
                check_size(width, frame.height, str(path))
                pixels = np.rot90(
                    converter.reformat(frame, width, frame.height, "rgb24").to_ndarray(), round(frame.rotation / 90)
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
        return min(tagged, (container.duration or 0) / av.time_base) - origin_of(container)
    return 0


def _timed(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.VideoFrame, float, float]]:
    """Each frame with its start and its duration in seconds."""
    tick, usual = float(stream.time_base or 0), float(1 / (stream.guessed_rate or 25))
    # AVI keeps only the times of decoding, which run ahead by a fixed delay.
    by_decoding = container.format.name == "avi"
    origin = None if by_decoding else origin_of(container)
    # Where two such recordings are joined, the timestamps start again and a player's clock goes on.
    joinable = av.format.Flags.ts_discont in av.format.Flags(container.format.flags)
    start, end = -math.inf, 0.0
    for frame in container.decode(stream):
        if (stamp := frame.dts if by_decoding else frame.pts) is None:
            start = end
        else:
            origin = stamp * tick if origin is None else origin
            if joinable and stamp * tick - origin <= start:
                origin = stamp * tick - end
            start = stamp * tick - origin
        end = start + ((frame.duration or 0) * tick or usual)
        yield frame, start, end - start


def origin_of(container: InputContainer) -> float:
    """The timestamp, in seconds, that a player shows as zero."""
    return max(container.start_time or 0, 0) / av.time_base


def count_frames(path: str | Path) -> int | None:
    """How many frames the file holds, found without decoding it; None if it is absent, damaged or cut short."""
    with suppress(FerjaxError), opened(path) as (container, stream):
        shown = Counter(not packet.is_discard for packet in container.demux(stream) if packet.size)
        return shown[True] if shown.total() >= stream.frames else None
    return None


def listed_frames(path: str | Path) -> int | None:
    """How many frames the file's header lists, if it does."""
    with opened(path) as (_, stream):
        return stream.frames or None


def comment_in(path: Path) -> str:
    with suppress(FerjaxError), opened(path) as (container, _):
        return container.metadata.get("comment", "")
    return ""


@contextmanager
def opened(path: str | Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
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
