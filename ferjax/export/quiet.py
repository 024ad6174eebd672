"""TensorFlow and the converters print progress bars and advice, much of it from C++, that would bury the result."""

import contextlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """All that the block prints goes to this module's logger, at the debug level."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as printed:
        try:
            with _redirected(1, printed.fileno()), _redirected(2, printed.fileno()), _python_silenced():
                yield
        finally:
            printed.seek(0)
            logger.debug("%s", printed.read())


@contextlib.contextmanager
def _redirected(descriptor: int, target: int) -> Iterator[None]:
    _flush()
    original = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        _flush()
        os.dup2(original, descriptor)
        os.close(original)


@contextlib.contextmanager
def _python_silenced() -> Iterator[None]:
    """Some of these libraries also give the root logger a handler, which would repeat the application's messages."""
    handlers = list(logging.root.handlers)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.handlers = handlers


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            stream.flush()
