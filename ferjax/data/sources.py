"""From a data set's name and `--data` to the reader that fits."""

import os
from dataclasses import replace
from pathlib import Path

from ferjax.data import drawn, fer_csv, ferplus
from ferjax.data.cache import cached
from ferjax.data.dataset import Dataset


def load(name: str | None, source: str | None = None) -> Dataset:
    if (source or name) == "demo":
        return drawn.demo()
    path = Path(source or os.environ["FERJAX_DATA"]).resolve()
    path = path / "fer2013.csv" if path.is_dir() else path
    faces = cached(str(path), [path], lambda: replace(fer_csv.read_csv(path), name="fer2013"))
    return ferplus.with_votes(faces, path.with_name("fer2013new.csv")) if name == "ferplus" else faces
