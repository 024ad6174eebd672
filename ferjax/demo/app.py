"""The Gradio page, and a server for it that stays on this machine."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from ferjax.demo import view
from ferjax.errors import FerjaxError
from ferjax.inference.annotation import Annotations
from ferjax.inference.images import read_image
from ferjax.inference.pipeline import Pipeline
from ferjax.inference.sources import Kind, kind_of
from ferjax.inference.video import read_frames

_LARGEST_UPLOAD = "2gb"
_PREVIEW_INTERVAL = 0.5  # seconds


def build(pipeline: Pipeline, scratch: Path) -> gr.Blocks:
    """Annotated videos are written under `scratch`."""
    note = (
        " YuNet is not available, so the simpler cascade finds the faces." if pipeline.detector.name != "yunet" else ""
    )

    def watch(frame: np.ndarray | None, memory: dict[str, Any]) -> str:
        if frame is None:
            return gr.skip()
        if "follow" not in memory:  # each visitor's camera has its own tracks
            memory["follow"] = pipeline.follower()
        return view.render(frame, memory["follow"](frame, time.monotonic()))

    def examine(upload: str | None) -> Iterator[tuple[str, gr.Video, gr.Image]]:
        no_video = gr.Video(None, visible=False), gr.Image(None, visible=False)
        try:
            if upload is None:
                yield "", *no_video
            elif kind_of(Path(upload)) is Kind.VIDEO:
                annotations = Annotations(Path(tempfile.mkdtemp(dir=scratch)), [Path(upload)])
                for preview in _annotate_video(pipeline, Path(upload), annotations):
                    yield preview, *no_video
                video, timeline = annotations.video_path(Path(upload)), annotations.timeline_path(Path(upload))
                yield "", gr.Video(video, visible=True), gr.Image(timeline, visible=True)
            else:
                rgb = read_image(upload)
                yield view.render(rgb, pipeline(rgb)), *no_video
        except FerjaxError as error:
            yield view.message(str(error).replace(str(upload), Path(str(upload)).name)), *no_video

    with gr.Blocks(title="ferjax", analytics_enabled=False) as app:
        gr.Markdown(f"# ferjax\nFacial expressions, recognised on the machine that serves this page.{note}")
        with gr.Tab("Camera"), gr.Row():
            with gr.Column(scale=1):
                camera = gr.Image(sources=["webcam"], streaming=True, label="Allow the camera, then press Record")
            with gr.Column(scale=2):
                live = gr.HTML(elem_id="live")
        with gr.Tab("Photo or video"), gr.Row():
            with gr.Column(scale=1):
                file = gr.File(label="A photo or a video")
            with gr.Column(scale=2):
                outputs = [
                    gr.HTML(elem_id="uploaded"),
                    gr.Video(show_label=False, visible=False, interactive=False, autoplay=True, buttons=["download"]),
                    gr.Image(show_label=False, visible=False, interactive=False, buttons=["download"]),
                ]
        camera.stream(
            watch, [camera, gr.State({})], live, stream_every=0.08, show_progress="hidden", concurrency_limit=None
        )
        file.change(examine, file, outputs, show_progress="hidden")
    return app


def serve(app: gr.Blocks, port: int | None, open_browser: bool) -> gr.Blocks:
    """Every option that could reach past this machine is set here, over Gradio's variables and its Colab defaults."""
    app.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        ssr_mode=False,
        mcp_server=False,
        run_history=False,
        enable_monitoring=False,
        theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # no web fonts
        css=view.STYLE,
        footer_links=[],
        max_file_size=_LARGEST_UPLOAD,
        inbrowser=open_browser,
        prevent_thread_lock=True,
        quiet=True,
    )
    return app


def _annotate_video(pipeline: Pipeline, path: Path, annotations: Annotations) -> Iterator[str]:
    """Yields a preview now and then."""
    follow, shown = pipeline.follower(), 0.0
    with closing(read_frames(path)) as frames, annotations.recording(path, pipeline.labels) as record:
        for frame in frames:
            faces = follow(frame.pixels, frame.time)
            record(frame.time, frame.pixels, faces)
            if time.monotonic() - shown > _PREVIEW_INTERVAL:
                shown = time.monotonic()
                yield view.render(frame.pixels, faces)
