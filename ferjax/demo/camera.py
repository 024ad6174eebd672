"""The tab that follows faces in the visitor's camera."""

import time
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from ferjax.demo import view
from ferjax.inference.pipeline import Pipeline

SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


def add_camera_tab(pipeline: Pipeline) -> None:
    def watch(frame: np.ndarray | None, memory: dict[str, Any]) -> str:
        if frame is None:
            return gr.skip()
        if "follow" not in memory:  # each visitor's camera has its own tracks
            memory["follow"] = pipeline.follower()
        return view.render(frame, memory["follow"](frame, time.monotonic()))

    with gr.Tab("Camera"), gr.Row():
        with gr.Column(scale=1):
            label = "Allow the camera, then press Record"
            camera = gr.Image(sources=["webcam"], streaming=True, label=label, elem_id="camera")
            reset = gr.Button(visible="hidden", elem_id="reset-camera")
        with gr.Column(scale=2):
            live = gr.HTML(elem_id="live")
    camera.stream(
        watch, [camera, gr.State({})], live, stream_every=0.08, show_progress="hidden", concurrency_limit=None
    )
    # Only an image that is made anew forgets its stream and offers the camera again. `SCRIPT` presses the button.
    off, anew = (f"() => ({{__type__: 'update', interactive: {value}}})" for value in ("false", "true"))
    reset.click(None, None, camera, js=off).then(None, None, camera, js=anew)


def switch_off_on_leaving_for(tab: gr.Tab) -> None:
    """It happens in the browser, and so also when the server has gone."""
    tab.select(None, js="() => { document.dispatchEvent(new Event('camera-hidden')) }")
