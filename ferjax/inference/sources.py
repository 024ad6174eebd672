"""The inputs that a list of files, folders and streams stands for."""

import errno
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from pathlib import Path

from ferjax.errors import FerjaxError
from ferjax.faces.images import IMAGE_SUFFIXES
from ferjax.faces.inputs import Stream, is_stream, name_of

logger = logging.getLogger(__name__)

_VIDEO_SUFFIXES = """
    .264 .265 .3g2 .3gp .asf .avi .divx .dv .f4v .flv .h264 .h265 .hevc .ivf .m1v .m2t .m2ts .m2v .m4v .mjpeg .mjpg .mkv
    .mov .mp4 .mpe .mpeg .mpg .mts .mxf .ogm .ogv .qt .rm .rmvb .tod .ts .vob .webm .wmv .wtv .y4m
"""
VIDEO_SUFFIXES = frozenset(_VIDEO_SUFFIXES.split())
PIXEL_TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".gz", ".tgz", ".zip"})

Input = Path | Stream


class Kind(Enum):
    PHOTO = auto()
    VIDEO = auto()
    PIXEL_TABLE = auto()


def kind_of(file: Input) -> Kind:
    """By its ending. A pipe whose name does not tell is taken for a video, of one frame if it holds a photo."""
    if isinstance(file, Stream) or (suffix := file.suffix.lower()) in VIDEO_SUFFIXES:
        return Kind.VIDEO
    if suffix in PIXEL_TABLE_SUFFIXES:
        return Kind.PIXEL_TABLE
    return Kind.VIDEO if suffix not in IMAGE_SUFFIXES and is_stream(file) else Kind.PHOTO


def input_named(text: str) -> Input:
    """What the user means by a word on the command line."""
    if stream := Stream.named(text):
        return stream
    try:
        Path(text).lstat()
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise FerjaxError(f"{name_of(text)}: {error.strerror}.") from None
    return Path(text)


def place_of(path: Path) -> Path:
    """Where a file lies, however its path is spelt. A link to a file keeps its own name."""
    return Path(os.path.realpath(path.parent), path.name)


def find_files[Named: Input](
    inputs: Sequence[Named], is_own: Callable[[Path], bool] = lambda _: False
) -> list[Named | Path]:
    """Each file once: those named, and the photos and videos at any depth in the folders named, by name.

    Whatever else the folders hold is counted in the log, unless it `is_own` output.
    """
    files: dict[Path | str, Named | Path] = {}
    others: list[Path] = []
    for path in inputs:
        if not isinstance(path, Path):
            files.setdefault(str(path), path)
            continue
        found: list[Path] = [] if path.is_dir() else [path]
        for entry in _search(path, set()) if path.is_dir() else ():
            if not is_own(entry):
                (found if _is_readable_kind(entry) else others).append(entry)
        if not found:
            raise FerjaxError(f"{path} holds no photos or videos.")
        for file in found:
            files.setdefault(place_of(file), file)
    if others := [other for other in dict.fromkeys(others) if place_of(other) not in files]:
        some = ", ".join(repr(str(other)) for other in others[:3]) + (", ..." if len(others) > 3 else "")
        logger.info("Passed over %d that are hidden, or are not files of a photo or a video: %s", len(others), some)
    return list(files.values())


def _is_readable_kind(path: Path) -> bool:
    named = path.suffix.lower() in IMAGE_SUFFIXES or path.suffix.lower() in VIDEO_SUFFIXES
    return not path.name.startswith(".") and ((named and not is_stream(path)) or os.path.isdir(path))  # noqa: PTH112


def _search(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Every entry at any depth. A folder stands for itself if it is hidden, or closed to us, which is then an error."""
    if folder.resolve() in visited:  # by way of a link
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except PermissionError:
        yield folder
        return
    for entry in entries:
        if os.path.isdir(entry) and not entry.name.startswith("."):  # noqa: PTH112
            yield from _search(folder / entry.name, visited)
        else:
            yield folder / entry.name
