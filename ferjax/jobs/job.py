"""One run of `ferjax predict`: files or a camera in, results out as they come."""

import itertools
import logging
import sys
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ferjax.inference.pipeline import Pipeline
from ferjax.inference.results import Result
from ferjax.inference.sources import Kind, find_files, kind_of
from ferjax.jobs.analysis import Analysis
from ferjax.jobs.annotation import Annotations, is_annotation
from ferjax.jobs.formats import Csv, JsonLines, Table
from ferjax.jobs.output import Format, Output, is_output, open_output

logger = logging.getLogger(__name__)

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
    """`model` identifies the pipeline's weights."""

    def __init__(self, request: Request, pipeline: Pipeline, model: str) -> None:
        self._request, self._pipeline, self._model = request, pipeline, model
        self._files = find_files(request.inputs, self._is_own)
        self._annotations = Annotations(request.annotate, request.inputs) if request.annotate else None
        scrolling = request.out is None and sys.stdout.isatty()  # the results themselves then show the progress
        self._analysis = Analysis(pipeline, request.cropped, self._annotations, not scrolling)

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
        if self._analysis.faceless:
            logger.info("%s", self._about_faceless())
        return failures

    def _is_own(self, file: Path) -> bool:
        out, annotate = self._request.out, self._request.annotate
        return bool((out and is_output(file, out)) or (annotate and is_annotation(file, annotate)))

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
            "--model": self._model,
            "--format": self._request.format,
            "--cropped": self._request.cropped,
            "--min-face": self._pipeline.min_face,
            "--smoothing": self._pipeline.smoothing,
            "the detector": self._pipeline.detector.name if detects else None,
        }

    def _results(self, output: Output) -> Generator[Result, None, None]:
        if self._request.camera is not None:
            yield from self._analysis.camera(self._request.camera)
            return
        files = [file for file in self._files if not self._finished(file, output.written(file))]
        if done := len(self._files) - len(files):
            logger.info("Continuing %s, which has %d of the %d files.", self._request.out, done, len(self._files))
        with self._analysis.progress(files, total=len(files), unit="file") as progress:
            # From each file's start even when continuing: numbers and averages then equal an unbroken run's.
            yield from self._analysis.files((output.begin(file), file) for file in progress)

    def _finished(self, file: Path, written: int) -> bool:
        if not written or kind_of(file) is Kind.PIXEL_TABLE or self._analysis.length(file) != written:
            return False
        if not self._annotations:
            return True
        if kind_of(file) is Kind.PHOTO:
            return self._annotations.photo_path(file, written - 1 if written > 1 else None).exists()
        return self._analysis.length(self._annotations.video_path(file)) == written

    def _rerun(self, file: Path, most: int) -> tuple[list[Result], int | None]:
        unseen = Analysis(self._pipeline, self._request.cropped)
        with closing(unseen.files([(str(file), file)])) as results:
            return list(itertools.islice(results, most)), unseen.length(file)
