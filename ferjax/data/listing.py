"""The files under a folder, with each linked folder visited once and under its best name."""

import heapq
import os
from pathlib import Path
from typing import NamedTuple

from ferjax.data import limits
from ferjax.data.notes import left_out
from ferjax.errors import FerjaxError
from ferjax.labels import is_expression

_LITTER = ("._", ".ds_store", ".git", ".ipynb_checkpoints", "__macosx", "@eadir", "thumbs.db", "desktop.ini", "icon\r")


class Listing(NamedTuple):
    files: list[Path]  # in the same order on any machine
    notes: list[str]  # what was passed over


def is_stray(name: str) -> bool:
    """Whether a file or folder is hidden, or was left behind by an operating system or a tool."""
    return name.startswith(".") or _is_litter(name)


def _is_litter(name: str) -> bool:
    return name.lower().startswith(_LITTER)


def list_files(root: Path) -> Listing:
    files: list[Path] = []
    passed: dict[str, list[Path]] = {}
    seen = set(root.resolve().parents)  # a link that leads upwards is a loop
    waiting = [(0, 0, 0, root)]  # folders behind fewer doubtful links come first, then the shallower ones
    while waiting:
        doubts, depth, _, folder = heapq.heappop(waiting)
        if (real := folder.resolve()) in seen:
            passed.setdefault("Second ways, through links, to the same folder", []).append(folder)
            continue
        seen.add(real)
        for entry in list(os.scandir(folder)):
            path = folder / entry.name
            if _is_litter(entry.name):
                continue
            if is_stray(entry.name):
                passed.setdefault("Hidden files and folders", []).append(path)
            elif entry.is_symlink() and not path.exists():
                raise FerjaxError(f"{path}: is a link to {path.readlink()}, which is not there. Mend or remove it.")
            elif entry.is_dir():
                doubt = _doubt(path) if entry.is_symlink() else 0
                heapq.heappush(waiting, (doubts + max(doubt, 0), depth + 1, doubt, path))
            elif entry.is_file():
                files.append(path)
            else:
                passed.setdefault("Pipes and devices", []).append(path)
        limits.check_count(root, len(files), "files")
    files.sort(key=lambda file: (file.parts[:-1], file.name))
    named = {kind: sorted(path.relative_to(root) for path in paths) for kind, paths in sorted(passed.items())}
    return Listing(files, [note for kind, paths in named.items() for note in left_out(kind, paths)])


def _doubt(link: Path) -> int:
    """How a link's name ranks against its folder's own, at 0: `happy -> 4` wins, and `favourites -> happy` loses."""
    own = link.resolve().name
    if is_expression(link.name) and not is_expression(own):
        return -1
    return 1 if link.name == own else 2
