"""The files that a list of files and folders stands for."""

import os
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import Path

from ferjax.errors import FerjaxError
from ferjax.inference.images import IMAGE_SUFFIXES

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}
)
PIXEL_TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".gz", ".tgz", ".zip"})


class Kind(Enum):
    PHOTO = auto()
    VIDEO = auto()
    PIXEL_TABLE = auto()


def kind_of(path: Path) -> Kind:
    suffix = path.suffix.lower()
    return (
        Kind.VIDEO if suffix in VIDEO_SUFFIXES else Kind.PIXEL_TABLE if suffix in PIXEL_TABLE_SUFFIXES else Kind.PHOTO
    )


def find_files(inputs: Sequence[Path]) -> list[Path]:
    """Each file once: those named, and the photos and videos at any depth in the folders named, by name."""
    files: list[Path] = []
    for path in inputs:
        found = list(_search(path, set())) if path.is_dir() else [path]
        if not found:
            raise FerjaxError(f"{path} holds no photos or videos.")
        files += found
    return list(dict.fromkeys(files))


def _search(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:  # by way of a link
        return
    visited.add(folder.resolve())
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = folder / entry.name
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _search(path, visited)
        elif path.suffix.lower() in IMAGE_SUFFIXES or kind_of(path) is Kind.VIDEO:
            yield path
