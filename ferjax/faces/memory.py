"""Running out of memory, which each library reports in its own way, as one error about one file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ferjax.errors import FerjaxError

# The words of OpenCV and ONNX Runtime, whose exceptions' types say nothing of the cause.
_WORDS = re.compile("Insufficient memory|Failed to allocate|bad[_ ]alloc")


class OutOfMemoryError(FerjaxError):
    pass


@contextmanager
def within_memory(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or (not isinstance(error, FerjaxError) and _WORDS.search(str(error))):
            raise OutOfMemoryError(f"{name}: does not fit in memory. Scale it down, or free some.") from error
        raise
