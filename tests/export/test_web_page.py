"""The page in docs/export.md, run in Chromium. It needs npm and its registry."""

import base64
import functools
import http.server
import re
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from ferjax.export import export
from ferjax.faces.cropping import crop_face, resize_crop
from ferjax.faces.geometry import Square
from ferjax.faces.images import read_image
from ferjax.manifest import Preprocessing, locate
from ferjax.models.trained import TrainedModel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(extra, tmp_path_factory):
    """A folder with the page and ONNX Runtime Web, and the address at which it is served."""
    if not (npm := shutil.which("npm")):
        pytest.skip("needs npm")
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([npm, "install", "--prefix", folder, "--no-audit", "onnxruntime-web"], check=True)
    manual = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    (folder / "index.html").write_text(re.search(r"```html\n(.*?)```", manual, re.DOTALL)[1], encoding="utf-8")
    Image.fromarray(astronaut()).resize((2048, 2048)).save(folder / "photo.bmp")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def chromium(launch_chromium):
    return launch_chromium()


@pytest.mark.parametrize("kind", ["shipped", "colour"])
def test_the_page_crops_and_answers_as_python_does(kind, site, chromium, make_model, marked_face):
    (folder, address), (square, points) = site, marked_face
    if kind == "shipped":
        model = TrainedModel.load(locate("nano"))
    else:  # whose labels are also hard to show
        model = make_model("compact", Preprocessing(size=64, channels=3), stem=8, widths=(8,), depths=(1,))
    export(model, ["onnx"], folder, "float16")

    page = chromium.new_page(viewport={"width": 1040, "height": 800})  # so the photo is shown 1024 pixels wide
    page.goto(address)
    page.locator("input:enabled").set_input_files(folder / "photo.bmp")
    page.locator("#photo[width='2048']").wait_for()
    for x, y in points.values():
        page.locator("#photo").click(position={"x": round(2 * x), "y": round(2 * y)})
    page.locator("pre", has_text="%").wait_for()

    shown = dict(line.rsplit(": ", 1) for line in page.locator("pre").inner_text().splitlines())
    enlarged = Square(4 * square.x, 4 * square.y, 4 * square.side, square.tilt)
    crop = crop_face(read_image(folder / "photo.bmp"), enlarged, model.shape)
    expected = dict(zip(model.manifest.labels, model.classify(crop[None])[0], strict=True))
    assert {label: float(text.rstrip("%")) / 100 for label, text in shown.items()} == pytest.approx(expected, abs=0.02)
    drawn = base64.b64decode(page.locator("#face").evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    assert np.abs(resize_crop(read_image(drawn), model.shape).astype(int) - crop).mean() < 4
