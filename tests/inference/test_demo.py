import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from ferjax.demo import launch, view
from ferjax.inference.results import Face

LABELS = ["=1+1", "<script>document.title='run'</script>", 'a"b', "${1+1}"]
HIDE_THE_PAGE = """
    Object.defineProperty(document, "hidden", {value: true, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
    delete document.hidden;
"""


def test_names_are_escaped():
    face = Face((1, 1, 9, 9), dict(zip(LABELS, [0.1, 0.6, 0.2, 0.1], strict=True)))
    assert "<script>" not in view.render(np.zeros((20, 20, 3), np.uint8), [face]) + view.message(LABELS[1])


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


@pytest.fixture
def page(scenes, tmp_path):
    """Chromium, with a camera that shows the portrait. `streams` in the page holds every stream that it opened."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    Image.fromarray(scenes.portrait[:360, :480]).save(camera := tmp_path / "camera.mjpeg", "JPEG")
    switches = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
        "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
    ]
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=switches).new_page()
        page.set_default_timeout(60_000)
        page.add_init_script("""
            const request = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
            window.streams = [];
            navigator.mediaDevices.getUserMedia = (options) => request(options).then((s) => (streams.push(s), s));
        """)
        yield page


def upload(page, path):
    page.locator("input[type=file]").last.set_input_files(path)


def test_camera_and_uploads_in_chromium(page, demo, scenes, tmp_path):
    psutil = pytest.importorskip("psutil")
    pair = scenes.frame((120, 130, 90), (350, 130, 90))
    Image.fromarray(pair).save(tmp_path / "pair.heic")
    scenes.video(tmp_path / "pair.mp4", [pair] * 5)
    Image.fromarray(pair).save(tmp_path / "pages.tif", save_all=True, append_images=[Image.fromarray(pair)])
    (tmp_path / "broken.jpg").write_text("not a photo")

    server, address, on_disk = demo()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    for leave in (
        page.get_by_text("Stop", exact=True).click,
        lambda: page.evaluate(HIDE_THE_PAGE),
        page.get_by_role("tab", name="Photo or video").click,
    ):
        page.get_by_text("Access Webcam").click()
        with page.expect_request("**/stream/*"):
            page.get_by_text("Record", exact=True).click()
        bars = page.locator("#live .face").inner_text()
        assert all(label in bars for label in LABELS)
        assert page.evaluate("streams.filter((stream) => stream.active).length") == 1
        with page.expect_request("**/stream/*/close"):
            leave()
        page.wait_for_function("streams.every((stream) => !stream.active)")
    assert page.title() == "ferjax"
    assert not [path for path in on_disk() if path.is_file()]

    since_the_camera = len(requests)
    for name, sign in (
        ("pair.heic", "#uploaded .face:nth-child(2)"),
        ("pages.tif", "#uploaded :text('first of 2 pages')"),
        ("broken.jpg", "#uploaded :text('broken.jpg: not an image')"),
        ("pair.mp4", "video[src*='annotated.mp4']"),
    ):
        upload(page, tmp_path / name)
        page.wait_for_selector(sign)
        page.get_by_label("Clear").last.click()
        page.wait_for_selector(sign, state="hidden")
    assert [url for url in requests[since_the_camera:] if "/stream/" in url] == []
    assert [url for url in requests if not url.startswith((address, "data:", "blob:"))] == []
    sockets = psutil.Process(server.pid).net_connections()
    assert {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end} == {"127.0.0.1"}
    server.send_signal(signal.SIGHUP)
    assert (server.wait(), on_disk()) == (0, [])


def test_clearing_a_video_cancels_it(page, scenes, tmp_path, monkeypatch, make_model):
    pytest.importorskip("gradio")
    for variable in ("GRADIO_TEMP_DIR", "GRADIO_ANALYTICS_ENABLED", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(variable, os.environ.get(variable, "False"))  # so that it is put back
    pair, ended = scenes.frame((120, 130, 90), (350, 130, 90)), threading.Event()

    def endless(path):
        try:
            yield from (SimpleNamespace(pixels=pair, time=number / 25) for number in itertools.count())
        finally:
            ended.set()

    monkeypatch.setattr("ferjax.demo.uploads.read_frames", endless)
    Image.fromarray(scenes.frame()).save(tmp_path / "wall.png")
    app = launch(make_model(LABELS)[0])
    scratch = Path(os.environ["GRADIO_TEMP_DIR"])
    try:
        page.goto(app.local_url)
        page.get_by_role("tab", name="Photo or video").click()
        upload(page, scenes.video(tmp_path / "long.mp4", [pair]))
        page.wait_for_selector("#uploaded .face")
        page.get_by_label("Clear").last.click()
        upload(page, tmp_path / "wall.png")
        page.wait_for_selector("#uploaded :text('No face found')")
        assert ended.wait(60)
        assert page.locator("#uploaded .face").count() == 0
        assert list(scratch.rglob("wall.png"))
    finally:
        app.close()
    assert not scratch.exists()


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
