"""The tab that examines an uploaded photo or video."""

import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import gradio as gr

from ferjax.demo import view
from ferjax.errors import FerjaxError
from ferjax.faces.images import count_pages, read_image
from ferjax.faces.video import read_frames
from ferjax.inference.pipeline import Pipeline
from ferjax.inference.sources import Kind, kind_of
from ferjax.jobs.annotation import Annotations

_PREVIEW_INTERVAL = 0.5  # seconds

_Shown = tuple[str, gr.Video, gr.Image]


def add_upload_tab(pipeline: Pipeline, scratch: Path) -> gr.Tab:
    """Annotated videos are written under `scratch`."""

    def choose(upload: str | None, visitor: dict[str, str | None]) -> _Shown:
        visitor["upload"] = upload
        return _text("")

    def examine(visitor: dict[str, str | None]) -> Iterator[_Shown]:
        """Ends, and shows no more, once the file is cleared. Gradio's `cancels` can end the next file's turn too."""
        yield _text("")
        if upload := visitor["upload"]:
            with closing(_outcomes(pipeline, Path(upload), scratch)) as outcomes:
                for shown in outcomes:
                    if visitor["upload"] != upload:
                        return
                    yield shown

    with gr.Tab("Photo or video") as tab, gr.Row():
        with gr.Column(scale=1):
            file = gr.File(label="A photo or a video")
        with gr.Column(scale=2):
            outputs = [
                gr.HTML(elem_id="uploaded"),
                gr.Video(show_label=False, visible=False, interactive=False, autoplay=True, buttons=["download"]),
                gr.Image(show_label=False, visible=False, interactive=False, buttons=["download"]),
            ]
    visitor = gr.State({})
    chosen = file.change(choose, [file, visitor], outputs, show_progress="hidden")
    chosen.then(examine, visitor, outputs, show_progress="hidden", trigger_mode="always_last")
    return tab


def _text(html: str) -> _Shown:
    return html, gr.Video(None, visible=False), gr.Image(None, visible=False)


def _outcomes(pipeline: Pipeline, path: Path, scratch: Path) -> Generator[_Shown, None, None]:
    """What the page shows in turn: a video's previews, then the result."""
    try:
        if kind_of(path) is Kind.VIDEO:
            annotations = Annotations(Path(tempfile.mkdtemp(dir=scratch)), [path])
            yield from _annotate_video(pipeline, path, annotations)
            video, timeline = annotations.video_path(path), annotations.timeline_path(path)
            yield "", gr.Video(video, visible=True), gr.Image(timeline, visible=True)
        else:
            rgb, pages = read_image(path), count_pages(path)
            note = "" if pages == 1 else f"This is the first of {pages} pages or frames. ferjax predict reads them all."
            yield _text(view.render(rgb, pipeline(rgb)) + (note and view.message(note)))
    except FerjaxError as error:
        yield _text(view.message(str(error).replace(str(path), path.name)))


def _annotate_video(pipeline: Pipeline, path: Path, annotations: Annotations) -> Iterator[_Shown]:
    """Yields a preview now and then."""
    follow, shown = pipeline.follower(), 0.0
    with closing(read_frames(path)) as frames, annotations.recording(path, pipeline.labels) as record:
        for frame in frames:
            faces = follow(frame.pixels, frame.time)
            record(frame.time, frame.pixels, faces)
            if time.monotonic() - shown > _PREVIEW_INTERVAL:
                shown = time.monotonic()
                yield _text(view.render(frame.pixels, faces))
