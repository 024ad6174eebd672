"""A video's container, and its packets on a player's clock."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from ferjax.errors import FerjaxError


@contextmanager
def opened(target: Any, name: str, **options: str) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """`target` is a `Path`, a file object, or an address whose protocols `options` allow.

    FFmpeg would follow a playlist to the network, so a file may name only other files, and a file object nothing.
    """
    options = {"protocol_whitelist": "file" if isinstance(target, Path) else "none"} | options
    target = f"file:{os.fspath(target)}" if isinstance(target, Path) else target
    try:
        with av.open(target, "r", options=options) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise FerjaxError(f"{name}: holds no video that can be decoded.")
            yield container, stream
    except av.FFmpegError as error:  # it repeats the target whole, with any password
        is_secure = error.errno == errno.EIO and str(target).startswith(("https:", "rtsps:"))
        hint = " Its certificate may not be trusted: see $SSL_CERT_FILE." if is_secure else ""
        raise FerjaxError(f"{name}: cannot be read as video: {error.strerror}.{hint}") from None


def origin_of(container: InputContainer) -> float:
    """The timestamp, in seconds, that a player shows as zero."""
    return max(container.start_time or 0, 0) / av.time_base


class Feed:
    """The packets of a file's picture, in the order of decoding."""

    finite = True  # whether all of it is known to exist already
    live = False  # whether it is being made as it is read
    behind = False  # whether the latest packet has waited too long to be worth showing

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.container, self.stream = container, stream
        self.tick, self.origin = float(stream.time_base or 0), origin_of(container)  # seconds
        self.usual = float(1 / (stream.guessed_rate or 25))  # seconds for which a frame is shown
        # AVI keeps only the times of decoding, which run ahead of reordered frames by a fixed delay.
        self.by_decoding = container.format.name == "avi" and stream.codec_context.has_b_frames
        self.count, self.end = 0, 0.0  # the frames in the packets so far, and the second at which they end
        self.fault: tuple[str, str] | None = None  # how the packets ended early, and why

    def packets(self) -> Iterator[av.Packet]:
        """A fault ends them quietly, so that the frames before it can still be decoded."""
        form = self.container.format
        # Where two such recordings are joined, the timestamps start again and a player's clock goes on.
        joinable = av.format.Flags.ts_discont in av.format.Flags(form.flags)
        shift, latest = 0, None
        try:
            for packet in self.container.demux(self.stream):
                if not packet.size:
                    continue
                if form.name == "avi":
                    packet.pts = None if self.by_decoding else packet.dts
                elif joinable and packet.pts is not None and packet.dts is not None:
                    if latest is not None and packet.dts < latest:
                        shift = round((self.end + self.origin) / self.tick) - packet.pts
                    latest = packet.dts
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                if not packet.is_discard:  # as those are that a trimmed file keeps only to decode others
                    start = self.end if packet.pts is None else self.seconds(packet.pts)
                    self.count, self.end = self.count + 1, max(self.end, start + self.lasting(packet.duration))
                yield packet
        except av.FFmpegError as error:
            if self._is_fault(error):
                self.fault = "cut short or damaged", str(error.strerror)

    def _is_fault(self, error: av.FFmpegError) -> bool:
        return True

    def seconds(self, stamp: int) -> float:
        return stamp * self.tick - self.origin

    def lasting(self, duration: int | None) -> float:
        return (duration or 0) * self.tick or self.usual

    def promised_seconds(self, frames: int) -> float:
        """How long the header says that the picture lasts; 0 if it does not, or if all its `frames` have come."""
        if frames < self.stream.frames:  # as in a trimmed file too, whose frames then last as long as promised
            return (self.stream.duration or 0) * self.tick
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+(\.\d+)?)", self.stream.metadata.get("DURATION", "")):  # Matroska
            tagged = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
            return min(tagged, (self.container.duration or 0) / av.time_base) - self.origin
        return 0
