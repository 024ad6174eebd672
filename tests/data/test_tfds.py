"""Each script runs in a process of its own, since TFDS notes once whether TensorFlow can be imported."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

PRELUDE = """
import importlib.machinery, socket, sys
def refuse(*arguments): raise SystemExit(f"went online: {arguments}")
socket.socket.connect = socket.getaddrinfo = refuse
find = importlib.machinery.PathFinder.find_spec  # hide packages, as if they were not installed
importlib.machinery.PathFinder.find_spec = lambda name, *rest: None if name in sys.argv[1:] else find(name, *rest)

import numpy as np, pytest, tensorflow_datasets as tfds
from PIL import Image
from ferjax import FerjaxError
from ferjax.data import load

class Shapes(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    def _info(self):
        features = {"picture": tfds.features.Image(), "kind": tfds.features.ClassLabel(names=["square", "Happiness"])}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))
    def _split_generators(self, _):
        return {"train": self._generate_examples([0, 1, 1]), "test": self._generate_examples([-1, -1])}
    def _generate_examples(self, labels):
        for key, label in enumerate(labels):
            yield key, {"picture": Image.new("RGB", (30, 32), (100 + 50 * label,) * 3), "kind": label}

def check_shapes():
    shapes = load(None, "tfds:shapes")
    found = sorted((shapes.classes[label], image.mean()) for label, image in zip(shapes.labels, shapes.images))
    assert found == [("happy", 150), ("happy", 150), ("square", 100)], found
    assert shapes.notes[-1].startswith("2 images have no label")
"""

WITHOUT_TENSORFLOW = """
check_shapes()
assert load(None, "tfds:ferjax_demo").fingerprint() == load("demo").fingerprint()
for name in ("fer2013", "ferplus", "ckplus"):
    direct, through = load(name), load(None, f"tfds:{name}")
    direct.parts[direct.parts < 0] = 0  # TFDS calls the only split "train"
    assert (through.fingerprint(), through.terms) == (direct.fingerprint(), direct.terms), name
    assert np.array_equal(through.index, direct.index)
example = tfds.builder("fer2013").as_data_source("validation")[0]
assert np.array_equal(example["image"][..., 0], load("fer2013").images[example["index"]])
with pytest.raises(FerjaxError, match="Did you mean 'fer2013'"):
    load(None, "tfds:fer2031")
with pytest.raises(FerjaxError, match="exactly one Image"):
    load(None, "tfds:ag_news_subset")
import platform
platform.system = lambda: "Windows"
with pytest.raises(FerjaxError, match="no build for Windows"):
    load(None, "tfds:fer2013")
"""


@pytest.fixture
def run(tmp_path):
    def run(script, *blocked):
        (tmp_path / "script.py").write_text(PRELUDE + script)
        places = {"FERJAX_DATA": tmp_path, "TFDS_DATA_DIR": tmp_path / "tfds", "PYTHONPATH": Path(__file__).parents[2]}
        command = [sys.executable, tmp_path / "script.py", *blocked]
        result = subprocess.run(command, env=os.environ | places, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr[-3000:]

    return run


def test_builders_and_source_without_tensorflow(run, rows, vote_rows, faces, write_csv, save):
    write_csv(rows)
    write_csv(vote_rows, "fer2013new.csv")
    for row in range(6):
        save(faces.images[row], f"CK+48/{('anger', 'contempt')[row % 2]}/S{10 * (row % 3):03}_001_{row:08}.png")
    run(WITHOUT_TENSORFLOW, "tensorflow")


PARQUET = """
import pyarrow.parquet as parquet
builder = Shapes()
builder.download_and_prepare(file_format="parquet")
check_shapes()
(shard,) = map(str, builder.data_path.glob("*-train.parquet*"))
parquet.write_table(parquet.read_table(shard).slice(1), shard)
with pytest.raises(FerjaxError, match="train has 2 of its 3 examples"):
    load(None, "tfds:shapes")
"""


@pytest.mark.slow
def test_a_prepared_set_that_lacks_rows_is_refused(run):
    run(PARQUET, "tensorflow")


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("tensorflow"), reason="needs TensorFlow")
def test_a_set_prepared_as_tfrecord(run):
    run("Shapes().download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))")
    run("with pytest.raises(FerjaxError, match='only TensorFlow reads'): check_shapes()", "tensorflow")
    run("check_shapes()")
