import csv
import itertools
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from ferjax.demo import launch, view
from ferjax.faces.video import VideoFrame
from ferjax.inference.results import Face

LABELS = ["=1+1", "<script>document.title='run'</script>", 'a"b', "${1+1}"]
HIDE_THE_PAGE = """
    Object.defineProperty(document, "hidden", {value: true, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
    delete document.hidden;
"""


def test_names_are_escaped():
    face = Face((1, 1, 9, 9), dict(zip(LABELS, [0.1, 0.6, 0.2, 0.1], strict=True)))
    html = view.render(np.zeros((20, 20, 3), np.uint8), [face]) + view.message(LABELS[1])
    assert "<script>" not in html + view.progress(LABELS[1], 1, 2)


def test_the_server_options_are_not_left_to_gradio():
    pytest.importorskip("gradio")
    from ferjax.demo.app import serve

    class App:
        def launch(self, **options):
            self.options = options

    options = serve(App(), None, False).options
    assert (options["share"], options["server_name"]) == (False, "127.0.0.1")


@pytest.fixture
def demo(start, make_model, tmp_path):
    """Starts the command: its process, its address, and a function that lists what it has on disk."""
    pytest.importorskip("gradio")
    (scratch := tmp_path / "scratch").mkdir()

    def run(**options):
        server = start("demo", "--model", make_model(LABELS)[0], env=os.environ | {"TMPDIR": str(scratch)}, **options)
        address = re.search(r"http://\S+", server.stdout.readline())[0]
        return server, address, lambda: [*scratch.glob("ferjax-demo-*"), *scratch.glob("ferjax-demo-*/**/*")]

    return run


@pytest.fixture(scope="module")
def chromium(launch_chromium, scenes, tmp_path_factory):
    """With a camera that shows the portrait."""
    camera = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    Image.fromarray(scenes.portrait[:360, :480]).save(camera, "JPEG")
    return launch_chromium(
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    )


@pytest.fixture
def page(chromium):
    """`streams` in the page holds every stream that it opened, and a `fault` there is what the camera fails with."""
    with chromium.new_page() as page:
        page.set_default_timeout(60_000)
        page.add_init_script("""
            const request = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
            window.streams = [];
            navigator.mediaDevices.getUserMedia = async (options) => {
                if (window.fault) throw new DOMException("the browser's words", window.fault);
                return request(options).then((stream) => (streams.push(stream), stream));
            };
        """)
        yield page


@pytest.fixture(scope="module")
def app(make_model):
    """In this process. It leaves nothing on disk when it is closed."""
    pytest.importorskip("gradio")
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("GRADIO_TEMP_DIR", "GRADIO_ANALYTICS_ENABLED", "HF_HUB_DISABLE_TELEMETRY"):
            patch.setenv(variable, os.environ.get(variable, "False"))  # so that it is put back
        app = launch(make_model(LABELS)[0])
        scratch = Path(os.environ["GRADIO_TEMP_DIR"])
        yield app
        app.close()
    assert not scratch.exists()


@pytest.fixture
def uploads(page, app):
    page.goto(app.local_url)
    page.get_by_role("tab", name="Photo or video").click()
    return page


def drop(page, path):
    """As a hand would, on whatever the box then shows."""
    box = page.locator("#upload button:has(input[type=file])")
    script = "([name, bytes]) => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(bytes)], name)); return d }"  # noqa: E501
    box.dispatch_event("drop", {"dataTransfer": page.evaluate_handle(script, [path.name, list(path.read_bytes())])})


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("button", name=name).click()
    return started.value.path()


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_camera_in_chromium(page, demo):
    psutil = pytest.importorskip("psutil")
    server, address, on_disk = demo(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))  # under nohup too
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    start = page.get_by_role("button", name="Start camera")
    for fault, words in (
        ("NotFoundError", "No camera was found"),
        ("NotReadableError", "The camera is busy"),
        ("NotAllowedError", "may not use the camera"),
        ("TypeError", "cannot be used: the browser's words"),
    ):
        page.evaluate("(name) => window.fault = name", fault)
        start.click()
        page.get_by_text(words).wait_for()
    page.evaluate("window.fault = null")
    for leave in (
        page.get_by_role("button", name="Stop camera").click,
        lambda: page.evaluate(HIDE_THE_PAGE),
        lambda: page.evaluate("streams.at(-1).getTracks()[0].dispatchEvent(new Event('ended'))"),
        page.get_by_role("tab", name="Photo or video").click,
    ):
        start.click()
        for _ in range(2):  # each answer brings the next frame
            with page.expect_response("**/run/predict*"):
                pass
        page.locator("#live .face img").wait_for()
        assert all(label in page.locator("#live .face").inner_text() for label in LABELS)
        assert page.evaluate("streams.filter((stream) => stream.active).length") == 1
        leave()
        page.wait_for_function("streams.every((stream) => !stream.active)")
        page.locator("#live .face").wait_for(state="hidden")
    assert page.title() == "ferjax"
    assert not [path for path in on_disk() if path.is_file()]
    assert [url for url in requests if not url.startswith((address, "data:", "blob:"))] == []
    sockets = psutil.Process(server.pid).net_connections()
    assert {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end} == {"127.0.0.1"}
    server.send_signal(signal.SIGHUP)
    assert (server.wait(60), on_disk()) == (0, [])


def test_each_photo_that_is_dropped_replaces_the_last(uploads, scenes, tmp_path):
    pair = Image.fromarray(scenes.frame((120, 130, 90), (350, 130, 90)))
    pair.save(tmp_path / "pair.png")
    pair.save(tmp_path / "pages.tif", save_all=True, append_images=[pair], compression="jpeg")
    (tmp_path / "broken.jpg").write_text("not a photo")
    uploads.set_viewport_size({"width": 640, "height": 800})

    drop(uploads, tmp_path / "pair.png")
    assert uploads.get_by_alt_text("Face 2").bounding_box()["height"] >= 64
    left, right = rows(download(uploads, "Results"))
    assert (left["source"], left["face"], right["face"], int(left["x"]) < int(right["x"])) == (
        "pair.png",
        "1",
        "2",
        True,
    )
    changed = np.any(np.asarray(Image.open(download(uploads, "Annotated copy"))) != np.asarray(pair), axis=2)
    assert 0.005 < changed.mean() < 0.2

    drop(uploads, tmp_path / "pages.tif")
    uploads.get_by_text("first of 2 pages").wait_for()
    assert [row["frame"] for row in rows(download(uploads, "Results"))] == ["0", "0", "1", "1"]
    drop(uploads, tmp_path / "broken.jpg")
    uploads.get_by_text("broken.jpg: not an image").wait_for()
    uploads.get_by_role("button", name="Results").wait_for(state="hidden")


def test_a_tall_video_that_is_cut_short_keeps_its_frames(uploads, scenes, tmp_path):
    frames = [scenes.frame((90, 100 + 4 * step, 80), size=(180, 400)) for step in range(20)]
    path = scenes.video(tmp_path / "tall.mp4", frames, options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    drop(uploads, path)
    kept = int(re.search(r"first (\d+) frames", uploads.get_by_text("cover only the first").inner_text())[1])
    *good, last = rows(download(uploads, "Results"))
    assert (len(good), last["error"].startswith("tall.mp4: cut short")) == (kept, True)
    assert [(row["track"], int(row["frames"])) for row in rows(download(uploads, "Summary"))] == [("1", kept)]
    with av.open(download(uploads, "Annotated copy")) as copy:
        assert copy.streams.video[0].frames == kept
    uploads.wait_for_function("document.querySelector('#annotated video').videoHeight == 400")
    assert uploads.locator("#annotated").bounding_box()["height"] < uploads.viewport_size["height"]


def test_a_video_shows_its_progress_and_can_be_cancelled(uploads, scenes, tmp_path, monkeypatch):
    pair, ended = scenes.frame((60, 70, 70), (180, 70, 70), size=(240, 140)), threading.Semaphore(0)

    def endless(*_):
        try:
            for number in itertools.count():
                yield VideoFrame(number, number / 25, pair)
                time.sleep(0.05)
        finally:
            ended.release()

    monkeypatch.setattr("ferjax.faces.video.read_frames", endless)
    video = scenes.video(tmp_path / "long.mp4", [pair] * 50)
    drop(uploads, video)
    uploads.wait_for_function("document.querySelector('#uploaded progress')?.value > 0.05")
    assert "preview" in uploads.locator("#uploaded").inner_text()
    assert not uploads.get_by_role("button", name="Results").is_visible()
    uploads.get_by_role("button", name="Cancel").click()
    uploads.get_by_text("Cancelled.").wait_for()
    assert ended.acquire(timeout=60)
    assert [row["track"] for row in rows(download(uploads, "Summary"))] == ["1", "2"]

    drop(uploads, video)  # and another file cancels it too
    uploads.locator("#uploaded .preview").wait_for()
    Image.fromarray(scenes.frame(size=(90, 60))).save(tmp_path / "wall.png")
    drop(uploads, tmp_path / "wall.png")
    uploads.get_by_text("No face found").wait_for()
    assert ended.acquire(timeout=60)


@pytest.mark.slow
def test_a_busy_port_is_named_with_its_option(start):
    pytest.importorskip("gradio")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = start("demo", "--port", port := taken.getsockname()[1])
        errors = process.communicate()[1].splitlines()
    assert process.returncode == 1
    assert errors[-1] == f"error: Port {port} is in use or not permitted. Choose another with --port."


def test_uploads_do_not_outlive_a_killed_process(tmp_path):
    script = """
from ferjax.demo.scratch import scratch_folder
with scratch_folder() as folder:
    print((folder / "face.jpg").write_text("private"), flush=True)
    input()
"""
    line, options = [sys.executable, "-c", script], {"env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen(
        line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True, **options
    ) as owner:
        owner.stdout.readline()
        assert list(tmp_path.glob("*/face.jpg"))
        os.killpg(owner.pid, signal.SIGKILL)
    for _ in range(1200):
        if list(tmp_path.iterdir()):
            time.sleep(0.05)
    assert list(tmp_path.iterdir()) == []
