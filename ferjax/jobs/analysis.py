"""The results of each kind of input to `ferjax predict`, with annotated copies made on the way."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from ferjax.errors import FerjaxError
from ferjax.faces.images import Page, count_pages
from ferjax.faces.memory import within_memory
from ferjax.inference.parallel import read_ahead
from ferjax.inference.photos import Photo, examine_photos
from ferjax.inference.pipeline import Pipeline
from ferjax.inference.results import Result
from ferjax.inference.sources import Kind, is_stream, kind_of
from ferjax.jobs.annotation import Annotations
from ferjax.manifest import FACE_SIZE

if TYPE_CHECKING:
    from ferjax.faces.video import VideoFrame

_ROWS = 512  # of a CSV of pixels, classified at once


@dataclass(frozen=True)
class Analysis:
    pipeline: Pipeline
    cropped: bool
    annotations: Annotations | None = None
    shows_progress: bool = False  # on a terminal
    faceless: list[tuple[int, ...]] = field(default_factory=list)  # the sizes of the photos that had no face

    def files(self, named: Iterable[tuple[str, Path]]) -> Generator[Result, None, None]:
        """Each file's results under its name, from its start, and then its error if it has one."""
        for kind, alike in itertools.groupby(named, lambda pair: kind_of(pair[1])):
            if kind is Kind.PHOTO:
                yield from self._photos(alike)
                continue
            for source, file in alike:
                try:
                    with within_memory(str(file)):
                        yield from self._video(source, file) if kind is Kind.VIDEO else self._pixel_table(source, file)
                except FerjaxError as error:
                    yield Result(source, [], error=str(error))

    def camera(self, number: int) -> Iterator[Result]:
        from ferjax.faces.video import read_camera

        name = Path(f"camera{number}-{datetime.now():%Y%m%d-%H%M%S}")  # no recording replaces an earlier one
        return self._frames(read_camera(number), f"camera {number}", name, None)

    def length(self, file: Path) -> int | None:
        """How many results a file has; None if it is absent, damaged or cut short."""
        if kind_of(file) is Kind.PHOTO:
            return count_pages(file)
        if kind_of(file) is Kind.PIXEL_TABLE:
            with suppress(FerjaxError):
                return len(self._crops(file))
            return None
        from ferjax.faces.video import count_frames

        return count_frames(file)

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
        batches = (self.pipeline.classify(crops[start : start + _ROWS]) for start in range(0, len(crops), _ROWS))
        rows = self.progress(itertools.chain.from_iterable(batches), total=len(crops), unit="row")
        for number, row in enumerate(rows):
            yield Result(source, [self.pipeline.face((0, 0, FACE_SIZE, FACE_SIZE), row)], number)

    def _video(self, source: str, file: Path) -> Iterator[Result]:
        from ferjax.faces.video import listed_frames, read_frames

        total = None if is_stream(file) else listed_frames(file)
        return self._frames(read_ahead(read_frames(file)), source, file, total)

    def _frames(
        self, frames: "Generator[VideoFrame, None, None]", source: str, file: Path, total: int | None
    ) -> Iterator[Result]:
        follow = (lambda rgb, _: self.pipeline(rgb, cropped=True)) if self.cropped else self.pipeline.follower()
        detector = None if self.cropped else self.pipeline.detector.name
        recording = self.annotations.recording(file, self.pipeline.labels) if self.annotations else nullcontext()
        with closing(frames), recording as record:
            for frame in self.progress(frames, total=total, unit="frame"):
                faces = follow(frame.pixels, frame.time)
                if record:
                    record(frame.time, frame.pixels, faces)
                yield Result(source, faces, frame.index, frame.time, detector=detector)
