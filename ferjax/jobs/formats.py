"""Results as text: a table to read, JSON Lines, or CSV. The last two can be read back to continue a job."""

import csv
import io
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ferjax.files import csv_text
from ferjax.inference.results import Result

_PLACE = ("source", "frame", "time", "faces", "track", "x", "y", "width", "height", "score", "label")


class Entry(NamedTuple):
    """All that was written for one `Result`."""

    source: str
    failed: bool
    probabilities: np.ndarray  # [faces, classes]
    text: str


def open_text(path: Path, mode: str) -> Any:
    # A file's name need not be valid UTF-8.
    return path.open(mode, encoding="utf-8", errors="surrogateescape", newline="")


class Table:
    def __init__(self, labels: Sequence[str], sources: Iterable[str]) -> None:
        self._source_width = min(max(map(len, ["source", *sources])), 60)
        self._label_width = max(map(len, ["no face", *labels]))
        self.header = self._row("source", "frame", "time", "detector", "track", "label", "prob.", "x, y, width, height")

    def text(self, result: Result) -> str:
        place = result.source, _blank(result.frame), _blank(result.time, ".3f"), result.detector or ""
        rows = [
            self._row(*place, _blank(face.track), face.label, f"{face.confidence:.0%}", ", ".join(map(str, face.box)))
            for face in result.faces
        ]
        return "".join(rows) or self._row(*place, "", "error" if result.error else "no face", "", "")

    def _row(
        self, source: str, frame: str, time: str, detector: str, track: str, label: str, probability: str, box: str
    ) -> str:
        place = f"{source:<{self._source_width}}  {frame:>6}  {time:>8}  {detector:<8}  {track:>5}"
        line = f"{place}  {label:<{self._label_width}}  {probability:>5}  {box}".rstrip()
        # A name must not break the line or steer the terminal.
        return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line) + "\n"


class JsonLines:
    header = ""

    def text(self, result: Result) -> str:
        return json.dumps(result.to_dict(), allow_nan=False) + "\n"

    def entries(self, lines: Iterable[str]) -> Iterator[Entry]:
        """The whole entries in `lines`; ValueError if something else wrote them."""
        for line in lines:
            if not line.endswith("\n") and '{"source": '.startswith(line[:11]):
                return
            match json.loads(line):
                case {"source": str(source), "faces": list(faces)} as fields:
                    rows = [list(face["probabilities"].values()) for face in faces]
                    yield Entry(source, "error" in fields, np.array(rows, float), line)
                case _:
                    raise ValueError(line)


class Csv:
    """One row for each face; a photo or frame without any still has one."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._columns = [*_PLACE, *map(csv_text, labels), "error", "detector"]
        self.header = _csv_line(self._columns)

    def text(self, result: Result) -> str:
        place = [csv_text(result.source), result.frame, result.time, len(result.faces)]
        rows = [
            [
                *place,
                face.track,
                *face.box,
                _blank(face.score, ".4f"),
                csv_text(face.label),
                *(f"{probability:.6f}" for probability in face.probabilities.values()),
                "",
                result.detector,
            ]
            for face in result.faces
        ]
        blanks = [""] * (len(self._columns) - len(place) - 2)
        return "".join(map(_csv_line, rows)) or _csv_line(
            [*place, *blanks, csv_text(result.error or ""), result.detector]
        )

    def entries(self, lines: Iterable[str]) -> Iterator[Entry]:
        """The whole entries in `lines`; ValueError if something else wrote them."""
        lines = iter(lines)
        top = "".join(itertools.islice(lines, len(self.header.splitlines())))
        # ferjax 0.1.0 wrote no column for the detector.
        padding = [""] if top == _csv_line(self._columns[:-1]) else []
        if not (padding or self.header.startswith(top)):
            raise ValueError(top)
        rows = (row + padding for row in csv.reader(line for line in lines if line.endswith(("\n", "\r"))))
        for row in rows:
            count = int(row[3]) if len(row) > 4 else 0
            together = [row, *itertools.islice(rows, max(count - 1, 0))]
            if len(together) >= count and all(len(other) == len(self._columns) for other in together):
                probabilities = np.array([other[len(_PLACE) : -2] for other in together[:count]], float)
                yield Entry(_source(row[0]), bool(row[-2]), probabilities, "".join(map(_csv_line, together)))
            elif next(rows, None) is not None:  # only the last entry can be torn
                raise ValueError(row)


def _source(cell: str) -> str:
    """The name that `csv_text` made this cell of."""
    return cell[1:] if csv_text(cell[1:]) == cell and cell else cell


def _csv_line(row: Sequence[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(row)  # it quotes a lone carriage return only if it also ends the row with one
    return text.getvalue().removesuffix("\r\n") + "\n"


def _blank(value: float | None, style: str = "") -> str:
    return "" if value is None else format(value, style)
