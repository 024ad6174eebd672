"""Frames from a video, a stream or a camera, upright and with their true times."""

import itertools
import logging
import math
import os
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from ferjax.errors import FerjaxError
from ferjax.faces.containers import Feed, opened
from ferjax.faces.decoding import every_frame, selected_frames
from ferjax.faces.images import MAX_PIXELS, check_size
from ferjax.faces.inputs import TIMEOUT, Bytes, Stream, VideoSource, binary_file, is_file_object, is_stream, name_of
from ferjax.faces.receiving import received
from ferjax.faces.selection import EVERY_FRAME, Selection

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class VideoFrame:
    index: int  # from 0, counting the frames that were skipped or dropped
    time: float  # seconds, as a player shows them
    pixels: np.ndarray  # RGB, uint8 [h, w, 3]
    live: bool = False  # whether someone may be waiting for its result


def read_frames(
    source: VideoSource, selection: Selection = EVERY_FRAME, timeout: float = TIMEOUT
) -> Generator[VideoFrame]:
    """The frames as a player shows them: at their own size, turned by the rotation tag, and with square pixels.

    A live stream's are dropped when they are not taken in time, and `timeout` seconds of silence are an error.
    """
    name, pick = name_of(source), selection.picker()
    with _feed(source, timeout) as feed:
        decoder = feed.stream.codec_context
        decoder.thread_type, decoder.options = "AUTO", {"max_pixels": str(MAX_PIXELS)}
        check_size(decoder.width, decoder.height, name)
        skips = feed.finite and bool(selection.fps or selection.start)
        frames = (selected_frames if skips else every_frame)(feed, selection)
        converter, count, end, shown, dropped = _Converter(feed.stream, name), 0, 0.0, 0, 0
        try:
            for index, frame, start, end in _timed(frames, feed):  # noqa: B007 - `end` is read after the loop
                count = index + 1
                if selection.is_over(start):
                    break
                if feed.behind:
                    dropped += 1
                elif pick(start):
                    shown += 1
                    yield VideoFrame(index, round(start, 6), converter.pixels(frame), feed.live)
        except av.FFmpegError as error:
            raise FerjaxError(f"{name}: cut short or damaged at frame {count}: {error.strerror}.") from None
        finally:
            if dropped:
                logger.info("%s: %d of %d frames were dropped to keep up with it.", name, dropped, count)
        count, end = (feed.count, feed.end) if skips else (count, end)
        if feed.fault:
            raise FerjaxError(f"{name}: {feed.fault[0]} at frame {count}: {feed.fault[1]}.")
        if count == 0:
            raise FerjaxError(f"{name}: no frame of it can be decoded.")
        if not selection.is_over(feed.end) and end < (promised := feed.promised_seconds(count)) - 0.2:
            raise FerjaxError(f"{name}: cut short or damaged at frame {count}, after {end:.1f} of {promised:.1f} s.")
        if shown == 0:
            span = f"before {selection.end:g} s" if selection.is_over(feed.end) else f"on: it lasts {end:.1f} s"
            raise FerjaxError(f"{name}: has no frame from {selection.start:g} s {span}.")


@contextmanager
def _feed(source: VideoSource, timeout: float = TIMEOUT) -> Iterator[Feed]:
    name = name_of(source)
    if isinstance(source, str | os.PathLike):
        source = Path(source)
    elif isinstance(source, Bytes) or is_file_object(source):
        try:
            source = binary_file(source)  # type: ignore[arg-type]
        except ValueError as error:
            raise FerjaxError(f"{name}: cannot be read: {error}.") from None
    elif not isinstance(source, Stream):
        raise FerjaxError(f"A video is a path, an address, bytes or a file object, not a {type(source).__name__}.")
    if is_stream(source):
        with received(source, timeout) as feed:
            yield feed
    else:
        if not isinstance(source, Path):
            source.seek(0)  # type: ignore[union-attr]
        with opened(source, name) as (container, stream):
            yield Feed(container, stream)


def _timed(
    frames: Iterable[tuple[int, av.VideoFrame]], feed: Feed
) -> Iterator[tuple[int, av.VideoFrame, float, float]]:
    """Each numbered frame with its start and its end in seconds."""
    delay, end = None if feed.by_decoding else 0.0, 0.0
    for index, frame in frames:
        if (stamp := frame.dts if feed.by_decoding else frame.pts) is None:
            start = end
        else:
            delay = feed.seconds(stamp) if delay is None else delay
            start = feed.seconds(stamp) - delay
        end = start + feed.lasting(frame.duration)
        yield index, frame, start, end


class _Converter:
    def __init__(self, stream: av.VideoStream, name: str) -> None:
        self._stream, self._name, self._reformatter = stream, name, VideoReformatter()
        self._first_aspect = stream.codec_context.sample_aspect_ratio

    def pixels(self, frame: av.VideoFrame) -> np.ndarray:
        # The container's word on the pixels' shape holds until the pictures themselves change theirs.
        aspect = self._stream.codec_context.sample_aspect_ratio
        aspect = aspect if self._first_aspect and aspect != self._first_aspect else self._stream.sample_aspect_ratio
        width = max(round(frame.width * (aspect or 1)), 1)
        check_size(width, frame.height, self._name)
        rgb = self._reformatter.reformat(frame, width, frame.height, "rgb24").to_ndarray()
        return np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)))


def count_frames(path: Path, selection: Selection = EVERY_FRAME) -> int | None:
    """How many frames the file gives, found without decoding it; None if it is absent, damaged or cut short."""
    with suppress(FerjaxError), _feed(path) as feed:
        packets, slots = 0, set()
        for packet in feed.packets():
            packets += 1
            if selection != EVERY_FRAME and not packet.is_discard:
                slots.add(selection.slot(feed.end - feed.usual if packet.pts is None else feed.seconds(packet.pts)))
        if packets >= feed.stream.frames and not feed.fault:
            return feed.count if selection == EVERY_FRAME else len(slots - {None})
    return None


def expected_frames(path: Path, selection: Selection = EVERY_FRAME) -> int | None:
    """About how many frames the file gives, if its header tells."""
    with suppress(FerjaxError), _feed(path) as feed:
        seconds = (feed.stream.duration or 0) * feed.tick or (feed.container.duration or 0) / av.time_base
        rate = feed.stream.frames / seconds if feed.stream.frames and seconds else 1 / feed.usual
        span = min(seconds, selection.end or math.inf) - selection.start
        return max(round(span * min(rate, selection.fps or math.inf)), 0) or None
    return None


def comment_in(path: Path) -> str:
    with suppress(FerjaxError), _feed(path) as feed:
        return feed.container.metadata.get("comment", "")
    return ""


def read_camera(number: int, selection: Selection = EVERY_FRAME) -> Generator[VideoFrame]:
    """Frames for as long as they are taken, timed from the first. Its driver drops those that are not taken in time."""
    camera, pick = cv2.VideoCapture(number), selection.picker()
    try:
        start = None
        for index in itertools.count():
            taken, bgr = camera.read()
            now = time.monotonic()
            if not taken:
                cause = "cannot be opened: is it there, free and permitted?" if start is None else "stopped sending."
                raise FerjaxError(f"Camera {number} {cause}")
            start = now if start is None else start
            if selection.is_over(now - start):
                return
            if pick(now - start):
                yield VideoFrame(index, round(now - start, 6), cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), live=True)
    finally:
        camera.release()
