import socket

import numpy as np
import pytest
from PIL import Image

from ferjax.data import Dataset, downloads
from ferjax.data.dataset import FER2013_CLASSES
from ferjax.data.drawn import draw_faces

VOTES_HEADER = "Usage,Image name,neutral,happiness,surprise,sadness,anger,disgust,fear,contempt,unknown,NF"


@pytest.fixture
def point_downloads_at(monkeypatch):
    def point(port):
        monkeypatch.setattr(downloads, "FER2013_URL", f"http://127.0.0.1:{port}/faces")
        monkeypatch.setattr(downloads, "FERPLUS_URL", f"http://127.0.0.1:{port}/votes")

    return point


@pytest.fixture(autouse=True)
def offline(point_downloads_at, monkeypatch, tmp_path_factory):
    """An empty cache, no `$FERJAX_DATA`, and downloads aimed at a port of our own that takes no connections."""
    monkeypatch.setenv("FERJAX_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.delenv("FERJAX_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_downloads_at(closed.getsockname()[1])
        yield


@pytest.fixture(scope="session")
def faces():
    """What `rows` holds: 14 training, 7 validation and 7 test faces."""
    images, labels = draw_faces(28, seed=1)
    parts = np.repeat(np.int8([0, 1, 2]), [14, 7, 7])
    return Dataset("fer2013", FER2013_CLASSES, images, labels, parts, np.arange(28))


@pytest.fixture
def rows(faces):
    """The cells of a small fer2013.csv, header first."""
    usages = ["Training", "PublicTest", "PrivateTest"]
    return [["emotion", "pixels", "Usage"]] + [
        [str(label), " ".join(map(str, image.ravel().tolist())), usages[part]]
        for image, label, part in zip(faces.images, faces.labels, faces.parts, strict=True)
    ]


@pytest.fixture
def write_csv(tmp_path):
    def write(rows, name="fer2013.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(",".join(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture
def vote_rows(rows):
    """The cells of a fer2013new.csv for `rows`, in which all ten people see happiness."""
    return [VOTES_HEADER.split(",")] + [[row[2], "fer.png", "0", "10", *"00000000"] for row in rows[1:]]


@pytest.fixture
def save(tmp_path):
    def write(pixels, name):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        return path

    return write


@pytest.fixture(scope="session")
def portrait():
    """Grace Hopper, a public-domain photo that Matplotlib ships: RGB, 300 by 256."""
    from matplotlib import cbook

    with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        return np.asarray(image.reduce(2))
