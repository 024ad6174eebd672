"""Results as text: a table to read, JSON Lines, or CSV. The last two can be read back to continue a job."""

import csv
import io
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ferjax.files import csv_text
from ferjax.inference.results import Result


class Entry(NamedTuple):
    """All that was written for one `Result`."""

    key: str  # its source, as the format's `key` spells it
    failed: bool
    text: str


class Table:
    def __init__(self, labels: Sequence[str], sources: Iterable[str]) -> None:
        self._source_width = min(max(map(len, ["source", *sources])), 60)
        self._label_width = max(map(len, ["no face", *labels]))
        self.header = self._row("source", "frame", "time", "track", "label", "prob.", "x, y, width, height")

    def text(self, result: Result) -> str:
        place = result.source, _blank(result.frame), _blank(result.time, ".3f")
        rows = [
            self._row(*place, _blank(face.track), face.label, f"{face.confidence:.0%}", ", ".join(map(str, face.box)))
            for face in result.faces
        ]
        return "".join(rows) or self._row(*place, "", "error" if result.error else "no face", "", "")

    def _row(self, source: str, frame: str, time: str, track: str, label: str, probability: str, box: str) -> str:
        place = f"{source:<{self._source_width}}  {frame:>6}  {time:>8}  {track:>5}"
        line = f"{place}  {label:<{self._label_width}}  {probability:>5}  {box}".rstrip()
        # A name must not break the line or steer the terminal.
        return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line) + "\n"


class JsonLines:
    header = ""

    def text(self, result: Result) -> str:
        return json.dumps(result.to_dict(), allow_nan=False) + "\n"

    def key(self, source: str) -> str:
        return source

    def entries(self, lines: Iterable[str]) -> Iterator[Entry]:
        """The whole entries in `lines`; ValueError if something else wrote them."""
        for line in lines:
            if not line.endswith("\n") and '{"source": '.startswith(line[:11]):
                return
            match json.loads(line):
                case {"source": str(source), "faces": list()} as fields:
                    yield Entry(source, "error" in fields, line)
                case _:
                    raise ValueError(line)


class Csv:
    """One row for each face; a photo or frame without any still has one."""

    def __init__(self, labels: Sequence[str]) -> None:
        place = ["source", "frame", "time", "faces", "track", "x", "y", "width", "height", "score", "label"]
        self._columns = [*place, *map(csv_text, labels), "error"]
        self.header = _csv_line(self._columns)

    def text(self, result: Result) -> str:
        place = [self.key(result.source), result.frame, result.time, len(result.faces)]
        rows = [
            [
                *place,
                face.track,
                *face.box,
                _blank(face.score, ".4f"),
                csv_text(face.label),
                *(f"{probability:.6f}" for probability in face.probabilities.values()),
                "",
            ]
            for face in result.faces
        ]
        blanks = [""] * (len(self._columns) - len(place) - 1)
        return "".join(map(_csv_line, rows)) or _csv_line([*place, *blanks, csv_text(result.error or "")])

    def key(self, source: str) -> str:
        return csv_text(source)

    def entries(self, lines: Iterable[str]) -> Iterator[Entry]:
        """The whole entries in `lines`; ValueError if something else wrote them."""
        lines = iter(lines)
        top = "".join(itertools.islice(lines, len(self.header.splitlines())))
        if not self.header.startswith(top):
            raise ValueError(top)
        rows = csv.reader(line for line in lines if line.endswith(("\n", "\r")))
        for row in rows:
            count = max(int(row[3]), 1) if len(row) > 3 else 1
            together = [row, *itertools.islice(rows, count - 1)]
            if len(together) == count and all(len(other) == len(self._columns) for other in together):
                yield Entry(row[0], bool(row[-1]), "".join(map(_csv_line, together)))
            elif next(rows, None) is not None:  # only the last entry can be torn
                raise ValueError(row)


def _csv_line(row: Sequence[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(row)  # it quotes a lone carriage return only if it also ends the row with one
    return text.getvalue().removesuffix("\r\n") + "\n"


def _blank(value: float | None, style: str = "") -> str:
    return "" if value is None else format(value, style)
