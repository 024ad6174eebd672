import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ferjax.demo import view
from ferjax.inference.results import Face

LABELS = ["=1+1", "<script>document.title='run'</script>", 'a"b', "${1+1}"]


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


def test_camera_and_uploads_in_chromium(start, make_model, scenes, tmp_path):
    pytest.importorskip("gradio")
    playwright, psutil = pytest.importorskip("playwright.sync_api"), pytest.importorskip("psutil")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    pair, camera = scenes.frame((120, 130, 90), (350, 130, 90)), tmp_path / "camera.mjpeg"
    Image.fromarray(scenes.portrait[:360, :480]).save(camera, "JPEG")
    Image.fromarray(pair).save(tmp_path / "pair.heic")
    scenes.video(tmp_path / "pair.mp4", [pair] * 5)
    (tmp_path / "broken.jpg").write_text("not a photo")
    (scratch := tmp_path / "scratch").mkdir()

    server = start("demo", "--model", make_model(LABELS)[0], env=os.environ | {"TMPDIR": str(scratch)})
    address = re.search(r"http://\S+", server.stdout.readline())[0]
    requests = []
    with playwright.sync_playwright() as driver:
        switches = [
            "--use-fake-device-for-media-stream",
            "--use-fake-ui-for-media-stream",
            f"--use-file-for-fake-video-capture={camera}",
            "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
        ]
        page = driver.chromium.launch(executable_path=chromium, args=switches).new_page()
        page.set_default_timeout(60_000)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        page.get_by_text("Access Webcam").click()
        page.get_by_text("Record", exact=True).click()
        bars = page.locator("#live .face").inner_text()
        assert all(label in bars for label in LABELS)
        assert page.title() == "ferjax"
        page.get_by_text("Stop", exact=True).click()
        assert not [path for path in scratch.glob("ferjax-demo-*/**/*") if path.is_file()]

        page.get_by_role("tab", name="Photo or video").click()
        for name, sign in (
            ("pair.heic", "#uploaded .face:nth-child(2)"),
            ("broken.jpg", "#uploaded :text('broken.jpg: not an image')"),
            ("pair.mp4", "video[src*='annotated.mp4']"),
        ):
            page.locator("input[type=file]").last.set_input_files(tmp_path / name)
            page.wait_for_selector(sign)
            page.get_by_label("Clear").last.click()
        sockets = psutil.Process(server.pid).net_connections()

    assert {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end} == {"127.0.0.1"}
    assert [url for url in requests if not url.startswith((address, "data:", "blob:"))] == []
    server.terminate()
    server.wait()
    assert not list(Path(scratch).glob("ferjax-demo-*"))
