"""Frames to a video file, with the sound of another."""

import math
from collections.abc import Generator
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from ferjax.errors import FerjaxError
from ferjax.faces.containers import opened, origin_of
from ferjax.faces.geometry import rescale

_TICK = Fraction(1, 90_000)  # seconds; divides the frame times of all common rates
_MP4_SOUND = ("aac", "mp3", "opus", "ac3")
_LEAD_IN = 0.2  # seconds of sound before the start, which a decoder needs and a player does not play


class VideoWriter:
    """H.264 in MP4, each frame at its own time, with the sound of `original`. It begins at `start` seconds."""

    def __init__(
        self, path: Path, width: int, height: int, original: Path | None = None, comment: str = "", start: float = 0.0
    ) -> None:
        self._start = start
        self._container = av.open(f"file:{path}", "w", format="mp4")
        self._container.metadata["comment"] = comment
        self._stream = self._container.add_stream("libx264", options={"preset": "veryfast", "bf": "0"})
        encoder = self._stream.codec_context
        encoder.width, encoder.height = width + width % 2, height + height % 2  # as its colour needs
        self._stream.time_base = encoder.time_base = _TICK
        self._tick = -1
        self._sound = self._copy_sound(original)
        self._heard = next(self._sound, math.inf)

    def write(self, seconds: float, rgb: np.ndarray) -> None:
        seconds -= self._start
        frame = av.VideoFrame.from_ndarray(self._fitted(rgb), format="rgb24")
        self._tick = max(round(seconds / _TICK), self._tick + 1)
        frame.pts, frame.time_base = self._tick, _TICK
        self._container.mux(self._stream.encode(frame))
        while self._heard < seconds + 0.1:
            self._heard = next(self._sound, math.inf)

    def close(self) -> None:
        with self._container, closing(self._sound):
            self._container.mux(self._stream.encode())

    def _fitted(self, rgb: np.ndarray) -> np.ndarray:
        """A frame of another size keeps its shape, between black bars."""
        width, height = self._stream.codec_context.width, self._stream.codec_context.height
        if rgb.shape[:2] == (height, width):
            return rgb
        rgb = rescale(rgb, min(width / rgb.shape[1], height / rgb.shape[0]))
        down, across = height - rgb.shape[0], width - rgb.shape[1]
        return np.pad(rgb, ((down // 2, down - down // 2), (across // 2, across - across // 2), (0, 0)))

    def _copy_sound(self, original: Path | None) -> Generator[float]:
        """Yields the time of each packet, and writes it when resumed. Damaged sound ends the sound only."""
        if original is None:
            return
        with suppress(FerjaxError), opened(original, original.name) as (source, _):
            sound = source.streams.best("audio")
            if isinstance(sound, av.AudioStream) and sound.codec_context is not None:
                fits = sound.codec_context.codec.canonical_name in _MP4_SOUND
                for packet in self._copied(source, sound) if fits else self._converted(source, sound):
                    yield float((packet.dts or 0) * (packet.time_base or 0))
                    self._container.mux(packet)

    def _copied(self, source: InputContainer, sound: av.AudioStream) -> Generator[av.Packet]:
        copy = self._container.add_stream_from_template(sound)
        for packet in source.demux(sound):
            if packet.dts is not None and packet.time_base:
                packet.pts = packet.dts = packet.dts - round((origin_of(source) + self._start) / packet.time_base)
                packet.stream = copy
                if packet.dts * packet.time_base > -_LEAD_IN:
                    yield packet

    def _converted(self, source: InputContainer, sound: av.AudioStream) -> Generator[av.Packet]:
        """As AAC, for sound that MP4 cannot hold."""
        encoder = self._container.add_stream("aac", rate=48_000, layout="stereo")
        with suppress(ValueError):  # its format changes on the way
            for frame in source.decode(sound):
                if frame.pts is not None and frame.time_base:
                    frame.pts -= round((origin_of(source) + self._start) / frame.time_base)
                if (frame.time or 0) + frame.samples / frame.rate > 0:
                    yield from encoder.encode(frame)
            yield from encoder.encode()
