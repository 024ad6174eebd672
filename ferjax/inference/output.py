"""Where results go: standard output, or a file that a stopped job continues."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from ferjax.errors import FerjaxError
from ferjax.files import replacing, write_json
from ferjax.inference.formats import Csv, JsonLines, Table
from ferjax.inference.results import Result

Format = Table | JsonLines | Csv


@dataclass(frozen=True)
class Output:
    stream: TextIO
    format: Format
    earlier: Counter[str] = field(default_factory=Counter)  # how many results an earlier run wrote, by source

    def write(self, result: Result) -> None:
        self.stream.write(self.format.text(result))
        self.stream.flush()


@contextmanager
def open_output(path: Path | None, form: Format, files: Sequence[Path], settings: dict[str, Any]) -> Iterator[Output]:
    """Standard output if `path` is None. A file keeps what it holds, and must have been written with `settings`."""
    if path is None:
        sys.stdout.write(form.header)
        yield Output(sys.stdout, form)
    elif path.exists() and not path.is_file():  # a device or a pipe
        with _open(path, "w") as stream:
            stream.write(form.header)
            yield Output(stream, form)
    else:
        path = path.resolve() if path.is_symlink() else path
        path.parent.mkdir(parents=True, exist_ok=True)
        with _sole_writer(path):
            earlier = _prepare(path, form, files, settings)
            with _open(path, "a") as stream:
                yield Output(stream, form, earlier)


def _prepare(path: Path, form: Format, files: Sequence[Path], settings: dict[str, Any]) -> Counter[str]:
    """Leave `path` ready to be appended to."""
    record = path.with_name(f".{path.name}.settings.json")
    earlier: Counter[str] = Counter()
    if not path.exists() or path.stat().st_size == 0:
        with _open(path, "w") as stream:
            stream.write(form.header)
    elif isinstance(form, Table) or not files:
        raise FerjaxError(f"{path} exists, and neither a table nor a camera can be continued. Choose another --out.")
    else:
        before = json.loads(record.read_bytes()) if record.exists() else settings
        if changes := [
            f"{name} {before.get(name)}, not {now}" for name, now in settings.items() if before.get(name) != now
        ]:
            raise FerjaxError(f"{path} was written with {'; '.join(changes)}. Delete it or choose another --out.")
        earlier = _keep_sound_entries(path, form, files)
    write_json(record, settings)
    return earlier


def _keep_sound_entries(path: Path, form: JsonLines | Csv, files: Sequence[Path]) -> Counter[str]:
    """Drop what is to be done again: a torn last entry, and the failed or since changed among `files`."""
    written = path.stat().st_mtime
    sources = {form.key(str(file)): str(file) for file in files if file.exists()}
    changed = {key for key, source in sources.items() if Path(source).stat().st_mtime > written}
    named = {form.key(str(file)) for file in files}
    kept: Counter[str] = Counter()
    try:
        with replacing(path) as scratch, _open(path, "r") as old, _open(scratch, "w") as new:
            scratch.chmod(path.stat().st_mode)
            new.write(form.header)
            for entry in form.entries(old):
                if entry.key in changed or (entry.failed and entry.key in named):
                    continue
                new.write(entry.text)
                if entry.key in sources:
                    kept[sources[entry.key]] += 1
    except (ValueError, csv.Error) as error:
        raise FerjaxError(f"{path} holds something other than this job's results. Choose another --out.") from error
    return kept


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    import filelock

    try:
        lock = filelock.FileLock(path.with_name(f".{path.name}.lock")).acquire(blocking=False)
    except filelock.Timeout as error:
        raise FerjaxError(f"{path} is being written by another process.") from error
    with lock:
        yield


def _open(path: Path, mode: str) -> Any:
    # A file's name need not be valid UTF-8.
    return path.open(mode, encoding="utf-8", errors="surrogateescape", newline="")
