"""The largest input that is read. Each is far above real use: FER2013 is 35,887 images in 0.3 GB of CSV."""

from pathlib import Path

from ferjax.errors import FerjaxError

MAX_CSV_BYTES = 8 * 10**9  # unpacked
MAX_ARCHIVE_BYTES = 64 * 10**9  # unpacked
MAX_ITEMS = 2_000_000  # rows of a CSV, files in a folder or an archive, examples in a TFDS set
MAX_LINE = 100_000  # characters in a line of a CSV; a face takes at most 9,216
MAX_NESTING = 2  # Kaggle's zip of FER2013 holds a tar.gz


def check_bytes(source: Path, size: int, limit: int) -> None:
    if size > limit:
        raise FerjaxError(f"{source}: holds more than the limit of {limit / 1e9:g} GB.")


def check_count(source: Path | str, count: int, things: str) -> None:
    if count > MAX_ITEMS:
        raise FerjaxError(f"{source}: holds more than the limit of {MAX_ITEMS:,} {things}.")
