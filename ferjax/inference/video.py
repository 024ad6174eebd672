"""Frames from a video file, upright and with their true times."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from ferjax.errors import FerjaxError


@dataclass(frozen=True, eq=False)
class VideoFrame:
    index: int  # from 0
    time: float  # seconds since the first frame
    pixels: np.ndarray  # RGB, uint8 [h, w, 3]


def read_frames(path: str | Path) -> Iterator[VideoFrame]:
    try:
        with Path(path).open("rb") as file, av.open(file) as container:
            for index, frame in enumerate(container.decode(video=0)):
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield VideoFrame(index, frame.time, np.ascontiguousarray(pixels))
    except av.FFmpegError as error:
        raise FerjaxError(f"{path}: cannot be read: {error.strerror}.") from error
