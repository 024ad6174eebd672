"""Annotated copies of photos and videos, under names that are never the originals'."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from ferjax.files import replacing
from ferjax.inference.drawing import draw
from ferjax.inference.results import Face
from ferjax.inference.timeline import Timeline


def is_annotation(path: Path, folder: Path) -> bool:
    named = re.search(r"\.(annotated\.(jpg|png|mp4)|timeline\.png)$", path.name)
    return bool(named) and path.resolve().is_relative_to(folder.resolve())


class Annotations:
    """A folder laid out as the `inputs` are, below what they have in common."""

    def __init__(self, folder: Path, inputs: Sequence[Path]) -> None:
        self._folder = folder
        parents = [_absolute(path if path.is_dir() else path.parent) for path in inputs or [Path()]]
        self._root = Path(os.path.commonpath(parents))

    def photo_path(self, source: Path) -> Path:
        return self._path(source, "annotated", ".png" if source.suffix == ".png" else ".jpg")

    def video_path(self, source: Path) -> Path:
        return self._path(source, "annotated", ".mp4")

    def timeline_path(self, source: Path) -> Path:
        return self._path(source, "timeline", ".png")

    def save_photo(self, source: Path, rgb: np.ndarray, faces: Sequence[Face]) -> None:
        target = self.photo_path(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as scratch:
            Image.fromarray(draw(rgb, faces)).save(scratch, quality=92, compress_level=3)

    @contextmanager
    def recording(
        self, source: Path, labels: Sequence[str]
    ) -> Iterator[Callable[[float, np.ndarray, list[Face]], None]]:
        """Yields a function of each frame's time, pixels and faces. However it ends, the video so far plays."""
        from ferjax.inference.video import VideoWriter

        timeline, writer = Timeline(labels), None
        with ExitStack() as finishing:

            def record(time: float, rgb: np.ndarray, faces: list[Face]) -> None:
                nonlocal writer
                if writer is None:
                    self.video_path(source).parent.mkdir(parents=True, exist_ok=True)
                    writer = VideoWriter(self.video_path(source), rgb.shape[1], rgb.shape[0], source)
                    finishing.callback(timeline.plot, self.timeline_path(source))
                    finishing.callback(writer.close)
                writer.write(time, draw(rgb, faces))
                timeline.add(time, faces)

            yield record

    def _path(self, source: Path, role: str, suffix: str) -> Path:
        # Another suffix stays in the name, so that `a.jpg` and `a.heic` do not meet.
        relative = _absolute(source).relative_to(self._root)
        return self._folder / relative.with_name(f"{relative.name.removesuffix(suffix)}.{role}{suffix}")


def _absolute(path: Path) -> Path:
    """Without `..`, and without following links, which may lead out of the folder searched."""
    return Path(os.path.normpath(path.absolute()))
