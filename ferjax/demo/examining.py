"""An upload's results, summary and annotated copy, as `ferjax predict` would write them."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ferjax.faces.video import expected_frames
from ferjax.inference.pipeline import Pipeline
from ferjax.inference.results import Result
from ferjax.inference.sources import Kind, kind_of
from ferjax.jobs.analysis import Analysis
from ferjax.jobs.annotation import Annotations
from ferjax.jobs.formats import Csv, open_text
from ferjax.jobs.summary_file import summarising

_PREVIEW_INTERVAL = 0.5  # seconds


@dataclass
class Examination:
    """`run` fills it in. Its files are written to `folder`."""

    upload: Path
    folder: Path
    begun: bool = False
    done: int = 0  # pages or frames
    total: int | None = None  # of a video's frames, about
    error: str | None = None
    cancelled: bool = False
    picture: tuple[np.ndarray, Result] | None = None  # a photo's first page, or a video's latest frame
    files: dict[str, Path] = field(default_factory=dict)  # those among "results", "summary", "copy" and "timeline"

    @property
    def is_video(self) -> bool:
        return kind_of(self.upload) is Kind.VIDEO

    def run(self, pipeline: Pipeline, is_wanted: Callable[[], bool]) -> Generator[None]:
        """Yields now and then. What was done before an error, or before it ceased to be wanted, is kept."""
        self.begun = True
        name, form, shown = self.upload.name, Csv(pipeline.labels), 0.0
        annotations = Annotations(self.folder, [self.upload])
        files = {kind: self.folder / f"{self.upload.stem}.{kind}.csv" for kind in ("results", "summary")}
        self.total = expected_frames(self.upload) if self.is_video else None
        with (
            open_text(files["results"], "w") as out,
            summarising(files["summary"], pipeline.labels) as summarise,
            closing(
                Analysis(pipeline, annotations=annotations, show=self._show).files([(name, self.upload)])
            ) as results,
        ):
            out.write(form.header)
            for result in results:
                if result.error:
                    self.error = result.error.replace(str(self.upload), name)
                    out.write(form.text(Result(name, [], error=self.error)))
                    break
                out.write(form.text(result))
                summarise(result)
                self.done += 1
                if not is_wanted():
                    self.cancelled = True
                    break
                if self.is_video and time.monotonic() - shown > _PREVIEW_INTERVAL:
                    yield
                    shown = time.monotonic()
        if self.is_video:
            files |= {"copy": annotations.video_path(self.upload), "timeline": annotations.timeline_path(self.upload)}
        elif self.picture:
            files = {"results": files["results"], "copy": annotations.photo_path(self.upload, self.picture[1].frame)}
        self.files = {kind: file for kind, file in files.items() if self.done and file.exists()}

    def _show(self, rgb: np.ndarray, result: Result) -> None:
        if self.is_video or self.picture is None:
            self.picture = rgb, result
