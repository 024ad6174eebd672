"""Which of several folders, side by side, are splits."""

import re
from collections.abc import Collection
from pathlib import Path

from ferjax.data.dataset import Part, part_named
from ferjax.data.notes import examples
from ferjax.errors import FerjaxError

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")


def parts_among(names: Collection[str], source: Path) -> dict[str, Part]:
    """Those that name a part. `fer_train` does if every name beside it has such a word too, and so no class does."""
    parts = {name: part for name in names if (part := part_named(name)) is not None}
    hinted = {name: part for name in names if (part := _hinted(name)) is not None} | parts
    if len(parts) < len(hinted) == len(names) and len(kinds := set(hinted.values())) > 1:
        if len(kinds) < len(names):
            raise _unclear(source, names)
        parts = hinted
    # `eval` is whichever held-out part the others leave free.
    evaluation = [name for name in parts if name.lower().startswith("eval")]
    others = {part for name, part in parts.items() if name not in evaluation}
    if evaluation and Part.VALIDATION in others:
        if Part.TEST in others:
            raise _unclear(source, parts)
        parts |= dict.fromkeys(evaluation, Part.TEST)
    return parts


def _hinted(name: str) -> Part | None:
    """The one part that a word in the name stands for, as in `FER2013Train`."""
    parts = {part_named(word) for word in _WORD.findall(name)} - {None}
    return parts.pop() if len(parts) == 1 else None


def _unclear(source: Path, names: Collection[str]) -> FerjaxError:
    return FerjaxError(
        f"{source}: two of the folders {examples(sorted(names), 6)} could be the same split. "
        "Join or move them, so that one each of train, val and test is left."
    )
