"""Work done ahead on other threads, in order and in bounded memory. Decoders and networks release the GIL."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_WORKERS = min(os.cpu_count() or 1, 8)
_AHEAD = 4  # items for each thread


def map_ahead(
    function: Callable[[Item], Outcome], items: Iterable[Item], workers: int = _WORKERS
) -> Generator[Outcome, None, None]:
    """As `map`. Unlike `Executor.map`, it draws on `items` only as the outcomes are taken."""
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The same items, none of which may be None, produced on another thread."""
    with closing(items), closing(map_ahead(lambda _: next(items, None), itertools.count(), workers=1)) as produced:
        for item in produced:
            if item is None:
                return
            yield item
