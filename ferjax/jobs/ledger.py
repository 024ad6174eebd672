"""Which file each name in an output stands for, noted in a hidden file beside it."""

import hashlib
import json
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ferjax.files import write_text


class Origin(NamedTuple):
    place: Path | None  # None for a pipe, or where it is not known
    checksum: str | None  # of the file that gave the results; None if they are to be done again
    seal: int  # of its first entry in the output, which shows that this note is about that output


def checksum_of(file: Path) -> str | None:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return None


def seal_of(entry: str) -> int:
    return zlib.crc32(entry.encode(errors="surrogateescape"))


class Ledger:
    """One line of JSON for each name. Places under the output's folder move with it."""

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f".{output.name}.sources.jsonl")
        self._folder = output.parent.resolve()

    def read(self) -> dict[str, Origin]:
        origins = {}
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(ValueError, TypeError):  # a torn line, whose entries were never written
                name, place, checksum, seal = json.loads(line)
                origins[name] = Origin(place and self._folder / place, checksum, seal)
        return origins

    def replace(self, origins: Mapping[str, Origin]) -> None:
        write_text(self.path, "".join(self._line(name, origin) for name, origin in origins.items()))

    def add(self, name: str, origin: Origin) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(self._line(name, origin))

    def _line(self, name: str, origin: Origin) -> str:
        place = origin.place
        if place and place.is_relative_to(self._folder):
            place = place.relative_to(self._folder)
        return json.dumps([name, place and os.fspath(place), origin.checksum, origin.seal]) + "\n"
