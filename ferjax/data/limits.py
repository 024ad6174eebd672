"""The largest input that is read. Each is far above real use: FER2013 is 35,887 images in 0.3 GB of CSV."""

from pathlib import Path

from ferjax.errors import FerjaxError

MAX_BYTES = 16 * 10**9  # of a CSV or an archive, packed or unpacked
MAX_IMAGES = 2_000_000  # rows of a CSV, files in a folder or an archive, examples in a TFDS set
MAX_LINE = 100_000  # characters in a line of a CSV; a face takes at most 9,216


def check_bytes(source: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise FerjaxError(f"{source}: holds more than the limit of {MAX_BYTES / 1e9:g} GB.")


def check_count(source: Path | str, count: int, things: str) -> None:
    if count > MAX_IMAGES:
        raise FerjaxError(f"{source}: holds more than the limit of {MAX_IMAGES:,} {things}.")
