"""CSV files as people and spreadsheets save them, read as rows of named cells."""

import csv
import functools
import gzip
import itertools
import re
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ferjax.data import limits
from ferjax.errors import FerjaxError

_HEADER_WITHIN = 30  # lines; titles and comments may come first
_NUMBER = re.compile(r"[+-]?\d+(,0{1,2}|(\.\d*)?([eE][+-]?\d+)?)")  # `1,000` could be one or a thousand


class Row(NamedTuple):
    path: Path
    line: int  # from 1, as an editor or a spreadsheet counts
    cells: dict[str, str]

    def fault(self, cause: str) -> FerjaxError:
        return FerjaxError(f"{self.path}, row {self.line}: {cause}")


@functools.lru_cache(maxsize=1024)  # votes and pixels repeat a few values
def whole_number(text: str) -> int | None:
    """3 for `3`, `3.0`, `3,0` or `3.00e+00`; None for anything that is no whole number."""
    if not _NUMBER.fullmatch(text := text.strip()):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else None


def read_rows(path: Path, columns: Mapping[str, str], required: str) -> Iterator[Row]:
    """The rows below the header, which is the first line that has the column `required`; empty rows are skipped.

    `columns` maps each heading of interest, in lower case, to the name of its cells.
    """
    if _is_packed(path):  # its size shows only on reading it, which is better done before memory is spent
        deque(_lines(path), maxlen=0)
    lines = _lines(path)
    if (header := _find_header(lines, columns, required)) is None:
        raise FerjaxError(f"{path}: found no header row with a {required!r} column. It must be CSV, saved as UTF-8.")
    above, separator, headings = header
    names = [columns.get(heading) for heading in headings]
    positions = {name: position for position, name in enumerate(names) if name}
    for name in positions:
        if names.count(name) > 1:
            raise FerjaxError(f"{path}, row {above}: more than one column could be {name!r}. Remove the others.")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    row = None
    try:
        for cells in (cells for cells in reader if any(map(str.strip, cells))):
            row = Row(path, above + reader.line_num, {})
            if len(cells) <= max(positions.values()):
                raise row.fault(f"has {len(cells)} of the header's {len(headings)} columns. Was the file cut short?")
            if any(map(str.strip, cells[len(headings) :])):
                raise row.fault(f"has {len(cells)} columns, but the header has {len(headings)}.")
            row.cells.update((name, cells[position].strip()) for name, position in positions.items())
            yield row
    except csv.Error as error:
        raise FerjaxError(f"{path}, row {above + reader.line_num}: {error}. Is a quotation mark unclosed?") from None
    if row is None:
        raise FerjaxError(f"{path}: has a header but no rows.")


def has_column(path: Path, columns: Mapping[str, str], name: str) -> bool:
    return _find_header(_lines(path), columns, name) is not None


def _find_header(lines: Iterator[str], columns: Mapping[str, str], required: str) -> tuple[int, str, list[str]] | None:
    """The header's line number, its separator and its headings."""
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN), 1):
        try:
            separator = csv.Sniffer().sniff(line[:1000], ",;\t|").delimiter
        except csv.Error:  # a single column has no separator
            separator = ","
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        headings = [cell.strip().lower() for cell in cells]
        if required in map(columns.get, headings):
            return number, separator, headings
    return None


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _lines(path: Path) -> Iterator[str]:
    limits.check_bytes(path, path.stat().st_size, limits.MAX_CSV_BYTES)
    opener = gzip.open if _is_packed(path) else open
    size = number = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(lambda: file.readline(limits.MAX_LINE + 1), ""), 1):
                if len(line) > limits.MAX_LINE:
                    raise FerjaxError(f"{path}, row {number}: longer than the limit of {limits.MAX_LINE:,} characters.")
                limits.check_bytes(path, size := size + len(line), limits.MAX_CSV_BYTES)
                limits.check_count(path, number, "rows")
                yield line
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise FerjaxError(f"{path}, row {number + 1}: the file is damaged or cut short ({error}).") from None
