"""One run of `ferjax predict`: files or a camera in, results out as they come."""

import functools
import itertools
import logging
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from ferjax.errors import FerjaxError
from ferjax.inference.annotation import Annotations, is_annotation
from ferjax.inference.formats import Csv, JsonLines, Table
from ferjax.inference.images import Page, count_pages
from ferjax.inference.memory import within_memory
from ferjax.inference.output import Format, Output, is_output, open_output
from ferjax.inference.parallel import read_ahead
from ferjax.inference.photos import Photo, examine_photos
from ferjax.inference.pipeline import Pipeline
from ferjax.inference.results import Result
from ferjax.inference.sources import Kind, find_files, is_stream, kind_of
from ferjax.manifest import FACE_SIZE

if TYPE_CHECKING:
    from ferjax.inference.video import VideoFrame

logger = logging.getLogger(__name__)

_ROWS = 512  # of a CSV of pixels, classified at once
_LARGEST_CROP = 256  # pixels; a larger picture with no face is no reason to suggest --cropped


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
        self._files = find_files(request.inputs, self._is_own)
        self._annotations = Annotations(request.annotate, request.inputs) if request.annotate else None
        self._faceless: list[bool] = []  # for each photo with no face, whether it is shaped like a tight crop

    def run(self) -> int:
        """Returns how many files could not be read. Each is logged and has an entry in the output."""
        failures = 0
        with (
            open_output(self._request.out, self._format(), self._files, self._settings(), self._rerun) as output,
            closing(self._results(output)) as results,
        ):
            for result in results:
                output.write(result)
                if result.error:
                    failures += 1
                    with tqdm.external_write_mode(sys.stderr):
                        logger.error("error: %s", result.error)
        if self._faceless:
            logger.info("%s", self._about_faceless())
        return failures

    def _is_own(self, file: Path) -> bool:
        out, annotate = self._request.out, self._request.annotate
        return bool((out and is_output(file, out)) or (annotate and is_annotation(file, annotate)))

    def _about_faceless(self) -> str:
        text = f"No face in {'the photo' if len(self._files) == 1 else f'{len(self._faceless)} of the photos'}."
        if self._pipeline.detector.name != "yunet":
            text += " The cascade misses faces that YuNet finds, which `ferjax fetch detector` gets."
        if any(self._faceless):
            text += " For images that are already tight crops of a face, use --cropped."
        return text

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
        files = [file for file in self._files if not self._finished(file, output.written(file))]
        if done := len(self._files) - len(files):
            logger.info("Continuing %s, which has %d of the %d files.", self._request.out, done, len(self._files))
        with self._progress(files, total=len(files), unit="file", hidden=len(files) < 2) as progress:
            for kind, alike in itertools.groupby(progress, kind_of):
                if kind is Kind.PHOTO:
                    yield from self._photos((output.begin(file), file) for file in alike)
                    continue
                for file in alike:
                    # From the start even when continuing: numbers and averages then equal an unbroken run's.
                    yield from self._sequence(output.begin(file), file, self._annotations)

    def _finished(self, file: Path, written: int) -> bool:
        if not written or kind_of(file) is Kind.PIXEL_TABLE or self._length(file) != written:
            return False
        if not self._annotations:
            return True
        if kind_of(file) is Kind.PHOTO:
            return self._annotations.photo_path(file, written - 1 if written > 1 else None).exists()
        return self._length(self._annotations.video_path(file)) == written

    def _length(self, file: Path) -> int | None:
        """How many results a file has; None if it is absent, damaged or cut short."""
        if kind_of(file) is Kind.PHOTO:
            return count_pages(file)
        if kind_of(file) is Kind.PIXEL_TABLE:
            with suppress(FerjaxError):
                return len(self._crops(file))
            return None
        from ferjax.inference.video import count_frames

        return count_frames(file)

    def _rerun(self, file: Path, most: int) -> tuple[list[Result], int | None]:
        if kind_of(file) is Kind.PHOTO:
            examine = functools.partial(self._pipeline.examine, cropped=self._request.cropped)
            results = examine_photos([(str(file), file)], examine)
        else:
            results = self._sequence(str(file), file, None)
        with closing(results):
            return list(itertools.islice(results, most)), self._length(file)

    def _photos(self, photos: Iterable[tuple[str, Path]]) -> Iterator[Result]:
        files: dict[str, Path] = {}

        def note(photo: tuple[str, Path]) -> Photo:
            files[photo[0]] = photo[1]
            return photo

        def examine(source: str, page: Page) -> Result:
            result = self._pipeline.examine(source, page, cropped=self._request.cropped)
            if self._annotations:
                self._annotations.save_photo(files[source], page.pixels, result.faces, page.index)
            if page.index is None and not result.faces:
                short, long = sorted(page.pixels.shape[:2])
                self._faceless.append(long <= min(_LARGEST_CROP, 1.5 * short))
            return result

        return examine_photos(map(note, photos), examine)

    def _sequence(self, source: str, file: Path, annotations: Annotations | None) -> Generator[Result, None, None]:
        """The results of a video or a CSV of pixels, and then its error if it has one."""
        try:
            with within_memory(str(file)):
                is_video = kind_of(file) is Kind.VIDEO
                yield from self._video(source, file, annotations) if is_video else self._pixel_table(source, file)
        except FerjaxError as error:
            yield Result(source, [], error=str(error))

    def _crops(self, file: Path) -> np.ndarray:
        if is_stream(file):
            raise FerjaxError(f"{file}: is a pipe or a device. Save the CSV as a file.")
        try:
            return self._read_pixels(file)
        except OSError as error:
            raise FerjaxError(f"{file}: cannot be read: {error.strerror}.") from error

    def _pixel_table(self, source: str, file: Path) -> Iterator[Result]:
        crops = self._crops(file)
        batches = (self._pipeline.classify(crops[start : start + _ROWS]) for start in range(0, len(crops), _ROWS))
        rows = self._progress(itertools.chain.from_iterable(batches), total=len(crops), unit="row")
        for number, row in enumerate(rows):
            yield Result(source, [self._pipeline.face((0, 0, FACE_SIZE, FACE_SIZE), row)], number)

    def _video(self, source: str, file: Path, annotations: Annotations | None) -> Iterator[Result]:
        from ferjax.inference.video import listed_frames, read_frames

        total = None if is_stream(file) else listed_frames(file)
        return self._frames(read_ahead(read_frames(file)), source, file, total, annotations)

    def _camera(self, number: int) -> Iterator[Result]:
        from ferjax.inference.video import read_camera

        name = Path(f"camera{number}-{datetime.now():%Y%m%d-%H%M%S}")  # no recording replaces an earlier one
        return self._frames(read_camera(number), f"camera {number}", name, None, self._annotations)

    def _frames(
        self,
        frames: "Generator[VideoFrame, None, None]",
        source: str,
        file: Path,
        total: int | None,
        annotations: Annotations | None,
    ) -> Iterator[Result]:
        cropped = self._request.cropped
        follow = (lambda rgb, _: self._pipeline(rgb, cropped=True)) if cropped else self._pipeline.follower()
        detector = None if cropped else self._pipeline.detector.name
        recording = annotations.recording(file, self._pipeline.labels) if annotations else nullcontext()
        with closing(frames), recording as record:
            for frame in self._progress(frames, total=total, unit="frame"):
                faces = follow(frame.pixels, frame.time)
                if record:
                    record(frame.time, frame.pixels, faces)
                yield Result(source, faces, frame.index, frame.time, detector=detector)

    def _progress(self, items: Any = None, *, total: int | None, unit: str, hidden: bool = False) -> tqdm:
        """Shown on a terminal, unless the results themselves are scrolling past on it."""
        hidden = hidden or (self._request.out is None and sys.stdout.isatty())
        return tqdm(items, total=total, unit=unit, leave=False, disable=hidden or None)
