"""The results of each kind of input to `ferjax predict`, with annotated copies made on the way."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from ferjax.errors import FerjaxError
from ferjax.faces.images import Page, count_pages
from ferjax.faces.inputs import STANDARD_INPUT, TIMEOUT, Stream, is_stream, name_of
from ferjax.faces.memory import within_memory
from ferjax.faces.selection import EVERY_FRAME, Selection
from ferjax.inference.photos import Photo, examine_photos
from ferjax.inference.pipeline import Pipeline, frames_of
from ferjax.inference.results import Result
from ferjax.inference.sources import Input, Kind, kind_of
from ferjax.jobs.annotation import Annotations
from ferjax.manifest import FACE_SIZE

if TYPE_CHECKING:
    from ferjax.faces.video import VideoFrame

_ROWS = 512  # of a CSV of pixels, classified at once


@dataclass(frozen=True)
class Analysis:
    pipeline: Pipeline
    cropped: bool = False
    selection: Selection = EVERY_FRAME
    timeout: float = TIMEOUT
    annotations: Annotations | None = None
    shows_progress: bool = False  # on a terminal
    show: Callable[[np.ndarray, Result], None] = lambda *_: None  # is given each page and frame, with its result
    faceless: list[tuple[int, ...]] = field(default_factory=list)  # the sizes of the photos that had no face

    def files(self, named: Iterable[tuple[str, Input]]) -> Generator[Result]:
        """Each file's results under its name, from its start, and then its error if it has one."""
        for kind, alike in itertools.groupby(named, lambda pair: kind_of(pair[1])):
            if kind is Kind.PHOTO:
                yield from self._photos((source, file) for source, file in alike if isinstance(file, Path))
                continue
            for source, file in alike:
                try:
                    with within_memory(name_of(file)):
                        if kind is Kind.PIXEL_TABLE and isinstance(file, Path):
                            yield from self._pixel_table(source, file)
                        else:
                            yield from self._video(source, file)
                except FerjaxError as error:
                    yield Result(source, [], error=str(error))

    def camera(self, number: int) -> Iterator[Result]:
        from ferjax.faces.video import read_camera

        return self._frames(read_camera(number, self.selection), f"camera {number}", _dated(f"camera{number}"), None)

    def length(self, file: Path) -> int | None:
        """How many results a file has; None if it is absent, damaged or cut short."""
        if kind_of(file) is Kind.PHOTO:
            return count_pages(file)
        if kind_of(file) is Kind.PIXEL_TABLE:
            with suppress(FerjaxError):
                return len(self._crops(file))
            return None
        from ferjax.faces.video import count_frames

        return count_frames(file, self.selection)

    def progress(self, items: Iterable[Any], *, total: int | None, unit: str) -> tqdm:
        return tqdm(items, total=total, unit=unit, leave=False, disable=not self.shows_progress or total == 1 or None)

    def _photos(self, named: Iterable[tuple[str, Path]]) -> Iterator[Result]:
        files: dict[str, Path] = {}

        def noted() -> Iterator[Photo]:
            for source, file in named:
                files[source] = file
                yield source, file

        def examine(source: str, page: Page) -> Result:
            result = self.pipeline.examine(source, page, cropped=self.cropped)
            if self.annotations:
                self.annotations.save_photo(files[source], page.pixels, result.faces, page.index)
            if page.index is None and not result.faces:
                self.faceless.append(page.pixels.shape[:2])
            self.show(page.pixels, result)
            return result

        return examine_photos(noted(), examine)

    def _crops(self, file: Path) -> np.ndarray:
        if is_stream(file):
            raise FerjaxError(f"{file}: is a pipe or a device. Save the CSV as a file.")
        from ferjax.data.fer_csv import read_pixels

        try:
            return read_pixels(file)
        except OSError as error:
            raise FerjaxError(f"{file}: cannot be read: {error.strerror}.") from error

    def _pixel_table(self, source: str, file: Path) -> Iterator[Result]:
        crops = self._crops(file)
        batches = (crops[start : start + _ROWS] for start in range(0, len(crops), _ROWS))
        whole = (0, 0, FACE_SIZE, FACE_SIZE)
        faces = (face for batch in batches for face in self.pipeline.faces_of(batch, [whole] * len(batch)))
        for number, face in enumerate(self.progress(faces, total=len(crops), unit="row")):
            yield Result(source, [face], number)

    def _video(self, source: str, file: Input) -> Iterator[Result]:
        from ferjax.faces.video import expected_frames

        frames = frames_of(file, self.selection, self.timeout)
        if isinstance(file, Stream):
            return self._frames(frames, source, _dated("input" if file == STANDARD_INPUT else "stream"), None)
        return self._frames(frames, source, file, None if is_stream(file) else expected_frames(file, self.selection))

    def _frames(self, frames: "Generator[VideoFrame]", source: str, file: Path, total: int | None) -> Iterator[Result]:
        """An annotated copy is named after `file`."""
        labels, start, is_file = self.pipeline.labels, self.selection.start, file.is_file()
        with (
            closing(self.pipeline.examine_frames(source, frames, cropped=self.cropped, ahead=is_file)) as examined,
            self.annotations.recording(file, labels, start) if self.annotations else nullcontext() as record,
        ):
            for pixels, result in self.progress(examined, total=total, unit="frame"):
                if record:
                    record(pixels, result)
                self.show(pixels, result)
                yield result


def _dated(name: str) -> Path:
    """So that no recording replaces an earlier one."""
    return Path(f"{name}-{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3])
