"""One run of `ferjax predict`: files, streams or a camera in, results out as they come."""

import itertools
import logging
import sys
from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ferjax.errors import FerjaxError
from ferjax.faces.inputs import TIMEOUT
from ferjax.faces.selection import EVERY_FRAME, Selection
from ferjax.inference.pipeline import Pipeline
from ferjax.inference.results import Result
from ferjax.inference.sources import Input, Kind, find_files, kind_of, place_of
from ferjax.jobs.analysis import Analysis
from ferjax.jobs.annotation import Annotations, is_annotation
from ferjax.jobs.formats import Csv, JsonLines, Table
from ferjax.jobs.ledger import checksum_of
from ferjax.jobs.output import UNSET, Format, Output, is_output, open_output
from ferjax.jobs.summary_file import summarising

logger = logging.getLogger(__name__)

_LARGEST_CROP = 256  # pixels; a larger picture with no face is no reason to suggest --cropped


@dataclass(frozen=True)
class Request:
    inputs: Sequence[Input] = ()
    camera: int | None = None
    cropped: bool = False
    format: str = "table"
    out: Path | None = None
    annotate: Path | None = None
    summary: Path | None = None
    selection: Selection = EVERY_FRAME
    timeout: float = TIMEOUT


class Job:
    """`model` is the file of the pipeline's weights."""

    def __init__(self, request: Request, pipeline: Pipeline, model: Path) -> None:
        if request.out and request.summary and place_of(request.out) == place_of(request.summary):
            raise FerjaxError("--out and --summary must name two files.")
        self._request, self._pipeline, self._model = request, pipeline, model
        self._files = find_files(request.inputs, self._is_own)
        paths = [path for path in request.inputs if isinstance(path, Path)]
        self._annotations = Annotations(request.annotate, paths) if request.annotate else None
        scrolling = request.out is None and sys.stdout.isatty()  # the results themselves then show the progress
        self._analysis = Analysis(
            pipeline, request.cropped, request.selection, request.timeout, self._annotations, not scrolling
        )

    def run(self) -> int:
        """Returns how many files could not be read. Each is logged and has an entry in the output."""
        failures, summary = 0, self._request.summary
        with (
            summarising(summary, self._pipeline.labels) if summary else nullcontext(lambda _: None) as watch,
            open_output(self._request.out, self._format(), self._files, self._settings(), self._rerun, watch) as output,
            closing(self._results(output)) as results,
        ):
            for result in results:
                output.write(result)
                if result.error:
                    failures += 1
                    with tqdm.external_write_mode(sys.stderr):
                        logger.error("error: %s", result.error)
        if self._analysis.faceless:
            logger.info("%s", self._about_faceless())
        return failures

    def _is_own(self, file: Path) -> bool:
        outputs, annotate = filter(None, (self._request.out, self._request.summary)), self._request.annotate
        return any(is_output(file, out) for out in outputs) or bool(annotate and is_annotation(file, annotate))

    def _about_faceless(self) -> str:
        sizes = self._analysis.faceless
        text = f"No face in {'the photo' if len(self._files) == 1 else f'{len(sizes)} of the photos'}."
        if self._pipeline.detector.name != "yunet":
            text += " The cascade misses faces that YuNet finds, which `ferjax fetch detector` gets."
        if any(max(size) <= min(_LARGEST_CROP, 1.5 * min(size)) for size in sizes):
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
            "--model": f"of checksum {checksum_of(self._model):.12}",
            "--format": self._request.format,
            "--cropped": self._request.cropped,
            "--min-face": self._pipeline.min_face,
            "--smoothing": self._pipeline.smoothing,
            **{f"--{name}": value or UNSET for name, value in vars(self._request.selection).items()},
            "the detector": self._pipeline.detector.name if detects else None,
        }

    def _results(self, output: Output) -> Generator[Result]:
        if self._request.camera is not None:
            yield from self._analysis.camera(self._request.camera)
            return
        files = [file for file in self._files if not self._finished(file, output.written(file))]
        if done := len(self._files) - len(files):
            logger.info("Continuing %s, which has %d of the %d files.", self._request.out, done, len(self._files))
        with self._analysis.progress(files, total=len(files), unit="file") as progress:
            # From each file's start even when continuing: numbers and averages then equal an unbroken run's.
            yield from self._analysis.files((output.begin(file), file) for file in progress)

    def _finished(self, file: Input, written: int) -> bool:
        if (
            not (written and isinstance(file, Path))
            or kind_of(file) is Kind.PIXEL_TABLE
            or self._analysis.length(file) != written
        ):
            return False
        if not self._annotations:
            return True
        if kind_of(file) is Kind.PHOTO:
            return self._annotations.photo_path(file, written - 1 if written > 1 else None).exists()
        return Analysis(self._pipeline).length(self._annotations.video_path(file)) == written

    def _rerun(self, file: Path, most: int) -> tuple[list[Result], int | None]:
        unseen = Analysis(self._pipeline, self._request.cropped, self._request.selection)
        with closing(unseen.files([(str(file), file)])) as results:
            return list(itertools.islice(results, most)), unseen.length(file)
