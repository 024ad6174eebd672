"""Zip and tar archives, unpacked into a scratch folder that they cannot write outside of."""

import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, Any, NamedTuple

from ferjax.data import limits
from ferjax.errors import FerjaxError

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# RuntimeError is zipfile's answer to a password or an unknown compression method.
_FAULTS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | Any]


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and path.is_file()


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A folder with the archive's name and files. Errors raised in the block name the archive in its place."""
    with tempfile.TemporaryDirectory(prefix="ferjax-") as scratch:
        folder = Path(scratch, path.name)
        folder.mkdir()
        try:
            _unpack(path, folder)
        except _FAULTS as error:
            cause = str(error).splitlines()[0].rstrip(":") if str(error) else type(error).__name__
            raise FerjaxError(f"{path}: cannot be unpacked ({cause}). Is it damaged or cut short?") from None
        try:
            yield folder
        except FerjaxError as error:
            raise FerjaxError(str(error).replace(str(folder), str(path))) from None


def _unpack(path: Path, folder: Path) -> None:
    """Every member is checked before the first is written, and only plain files are ever made."""
    free = shutil.disk_usage(folder).free
    with zipfile.ZipFile(path) if path.suffix.lower() == ".zip" else tarfile.open(path) as archive:
        targets, size = [], 0
        for member in _zip_members(archive) if isinstance(archive, zipfile.ZipFile) else _tar_members(archive, path):
            name = PureWindowsPath(member.name)  # it takes both kinds of slash, and knows drives
            if name.anchor or any(part == ".." or PureWindowsPath(part).drive for part in name.parts):
                raise FerjaxError(f"{path}: its member {member.name!r} points outside the archive.")
            targets.append((member, folder.joinpath(*name.parts)))
            size += member.size
            limits.check_count(path, len(targets), "files")
            limits.check_bytes(path, size, limits.MAX_ARCHIVE_BYTES)
            if size > free:
                raise FerjaxError(f"{path}: does not fit into {tempfile.gettempdir()}. Set $TMPDIR to a larger disk.")
        for member, target in targets:
            target.parent.mkdir(parents=True, exist_ok=True)
            with member.open() as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)


def _zip_members(archive: zipfile.ZipFile) -> Iterator[_Member]:
    for info in archive.infolist():
        if not info.filename.endswith(("/", "\\")):
            yield _Member(info.filename, info.file_size, partial(archive.open, info))


def _tar_members(archive: tarfile.TarFile, path: Path) -> Iterator[_Member]:
    for info in archive:
        if info.isfile():
            yield _Member(info.name, info.size, partial(archive.extractfile, info))
        elif not info.isdir():
            raise FerjaxError(f"{path}: its member {info.name!r} is a link or a device. Unpack the archive yourself.")
    archive.fileobj.read(2**20)  # gzip checks its CRC at the end of the stream, which tarfile stops short of
