"""The one exception for faults that the user can mend."""

import difflib
from collections.abc import Iterable


class FerjaxError(Exception):
    """A line or two naming the file, the place in it and the cause. The command prints it without a traceback."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> FerjaxError:
    """The error for a misspelt name: it offers the nearest known one, or all of them if none is near."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names) or '(none)'}."
    return FerjaxError(f"Unknown {kind} {name!r}. {hint}")
