"""One run of `ferjax predict`: files or a camera in, results out as they come."""

import itertools
import logging
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from ferjax.errors import FerjaxError
from ferjax.inference.annotation import Annotations, is_annotation
from ferjax.inference.formats import Csv, JsonLines, Table
from ferjax.inference.images import read_image
from ferjax.inference.output import Format, Output, open_output
from ferjax.inference.parallel import map_ahead, read_ahead
from ferjax.inference.pipeline import Pipeline
from ferjax.inference.results import Result
from ferjax.inference.sources import Kind, find_files, kind_of
from ferjax.manifest import FACE_SIZE

if TYPE_CHECKING:
    from ferjax.inference.video import VideoFrame

logger = logging.getLogger(__name__)

_ROWS = 512  # of a CSV of pixels, classified at once


@dataclass(frozen=True)
class Request:
    inputs: Sequence[Path] = ()
    camera: int | None = None
    cropped: bool = False
    format: str = "table"
    out: Path | None = None
    annotate: Path | None = None


class Job:
    """`model` identifies the pipeline's weights; `read_pixels` turns a CSV of pixels into uint8 [n, 48, 48]."""

    def __init__(
        self, request: Request, pipeline: Pipeline, model: str, read_pixels: Callable[[Path], np.ndarray]
    ) -> None:
        self._request, self._pipeline, self._model, self._read_pixels = request, pipeline, model, read_pixels
        self._files, self._annotations = find_files(request.inputs), None
        if request.annotate:
            self._annotations = Annotations(request.annotate, request.inputs)
            named = set(request.inputs)
            self._files = [file for file in self._files if file in named or not is_annotation(file, request.annotate)]

    def run(self) -> int:
        """Returns how many files could not be read. Each is logged and has an entry in the output."""
        failures = faceless = 0
        with (
            open_output(self._request.out, self._format(), self._files, self._settings()) as output,
            closing(self._results(output)) as results,
        ):
            for result in results:
                output.write(result)
                if result.error:
                    failures += 1
                    with tqdm.external_write_mode(sys.stderr):
                        logger.error("error: %s", result.error)
                elif result.frame is None and not result.faces:
                    faceless += 1
        if faceless:
            photos = "the photo" if len(self._files) == 1 else f"{faceless} of the photos"
            logger.info("No face in %s. For images that are already tight crops of a face, use --cropped.", photos)
        return failures

    def _format(self) -> Format:
        if self._request.format == "table":
            return Table(
                self._pipeline.labels, [str(file) for file in self._files] or [f"camera {self._request.camera}"]
            )
        return Csv(self._pipeline.labels) if self._request.format == "csv" else JsonLines()

    def _settings(self) -> dict[str, Any]:
        """What must not change within one output file."""
        detects = not self._request.cropped and {kind_of(file) for file in self._files} != {Kind.PIXEL_TABLE}
        return {
            "--model": self._model,
            "--format": self._request.format,
            "--cropped": self._request.cropped,
            "--min-face": self._pipeline.min_face,
            "--smoothing": self._pipeline.smoothing,
            "the detector": self._pipeline.detector.name if detects else None,
        }

    def _results(self, output: Output) -> Generator[Result, None, None]:
        if self._request.camera is not None:
            yield from self._camera(self._request.camera)
            return
        files = [file for file in self._files if not self._finished(file, output.earlier[str(file)])]
        if output.earlier:
            done = len(self._files) - len(files)
            logger.info("Continuing %s, which has %d of the %d files.", self._request.out, done, len(self._files))
        with self._progress(total=len(files), unit="file", hidden=len(files) < 2) as progress:
            for kind, alike in itertools.groupby(files, kind_of):
                if kind is Kind.PHOTO:
                    for result in map_ahead(self._photo, alike):
                        if not output.earlier[result.source]:
                            yield result
                        progress.update()
                    continue
                for file in alike:
                    try:
                        # From the start even when continuing: numbers and averages then equal an unbroken run's.
                        results = self._video(file) if kind is Kind.VIDEO else self._pixel_table(file)
                        with closing(results):
                            yield from itertools.islice(results, output.earlier[str(file)], None)
                    except FerjaxError as error:
                        yield Result(str(file), [], error=str(error))
                    progress.update()

    def _finished(self, file: Path, written: int) -> bool:
        if not written or kind_of(file) is Kind.PIXEL_TABLE:
            return False
        if kind_of(file) is Kind.PHOTO:
            return not self._annotations or self._annotations.photo_path(file).exists()
        from ferjax.inference.video import count_frames

        videos = [file, self._annotations.video_path(file)] if self._annotations else [file]
        return all(count_frames(video) == written for video in videos)

    def _photo(self, file: Path) -> Result:
        try:
            rgb = read_image(file)
        except FerjaxError as error:
            return Result(str(file), [], error=str(error))
        faces = self._pipeline(rgb, cropped=self._request.cropped)
        if self._annotations:
            self._annotations.save_photo(file, rgb, faces)
        return Result(str(file), faces)

    def _pixel_table(self, file: Path) -> Generator[Result, None, None]:
        if not file.is_file():
            raise FerjaxError(f"{file}: no such file.")
        crops = self._read_pixels(file)
        batches = (self._pipeline.classify(crops[start : start + _ROWS]) for start in range(0, len(crops), _ROWS))
        rows = self._progress(itertools.chain.from_iterable(batches), total=len(crops), unit="row")
        for number, row in enumerate(rows):
            yield Result(str(file), [self._pipeline.face((0, 0, FACE_SIZE, FACE_SIZE), row)], number)

    def _video(self, file: Path) -> Generator[Result, None, None]:
        from ferjax.inference.video import listed_frames, read_frames

        total = listed_frames(file)
        yield from self._frames(read_ahead(read_frames(file)), str(file), file, total)

    def _camera(self, number: int) -> Iterator[Result]:
        from ferjax.inference.video import read_camera

        name = Path(f"camera{number}-{datetime.now():%Y%m%d-%H%M%S}")  # no recording replaces an earlier one
        return self._frames(read_camera(number), f"camera {number}", name, None)

    def _frames(
        self, frames: "Generator[VideoFrame, None, None]", source: str, file: Path, total: int | None
    ) -> Iterator[Result]:
        cropped = self._request.cropped
        follow = (lambda rgb, _: self._pipeline(rgb, cropped=True)) if cropped else self._pipeline.follower()
        recording = self._annotations.recording(file, self._pipeline.labels) if self._annotations else nullcontext()
        with closing(frames), recording as record:
            for frame in self._progress(frames, total=total, unit="frame"):
                faces = follow(frame.pixels, frame.time)
                if record:
                    record(frame.time, frame.pixels, faces)
                yield Result(source, faces, frame.index, frame.time)

    def _progress(self, items: Any = None, *, total: int | None, unit: str, hidden: bool = False) -> tqdm:
        """Shown on a terminal, unless the results themselves are scrolling past on it."""
        hidden = hidden or (self._request.out is None and sys.stdout.isatty())
        return tqdm(items, total=total, unit=unit, leave=False, disable=hidden or None)
