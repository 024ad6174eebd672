"""Where ferjax keeps files, and how it writes them so that no reader sees half of one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from ferjax.errors import FerjaxError


def cache_directory(*parts: str) -> Path:
    """A folder under `$FERJAX_CACHE`, or else under the user's cache folder. It is created if need be."""
    path = Path(os.environ.get("FERJAX_CACHE") or platformdirs.user_cache_dir("ferjax"), *parts)
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file beside `path`, with its suffix, that takes its place only if the block succeeds."""
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could keep the new name and lose the content
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise FerjaxError(f"{path} is not valid JSON: {error}.") from None


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def csv_text(value: str) -> str:
    """A CSV cell that spreadsheets keep as text: one that would start a formula gets a leading apostrophe."""
    return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
