"""Work done ahead on other threads, in order and in bounded memory. Decoders and networks release the GIL."""

import atexit
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress

WORKERS = min(os.cpu_count() or 1, 8)
_AHEAD = 4  # items for each thread
_PATIENCE = 1.0  # seconds for a reader to finish its item, once no more are wanted


def map_ahead[Item, Outcome](
    function: Callable[[Item], Outcome], items: Iterable[Item], workers: int = WORKERS
) -> Generator[Outcome]:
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


def read_ahead[Item](items: Generator[Item]) -> Generator[Item]:
    """The same items, none of which may be None, produced on another thread."""
    # Simple queues, since Ctrl-C can leave the lock of any other kind held.
    produced: queue.SimpleQueue[Item | BaseException | None] = queue.SimpleQueue()
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def produce() -> None:
        try:
            with closing(items):
                while wanted.get():
                    produced.put(next(items, None))
        except BaseException as error:
            produced.put(error)

    def stop() -> None:
        with suppress(queue.Empty):
            while True:
                wanted.get_nowait()
        wanted.put(False)
        if reader.is_alive():
            reader.join(_PATIENCE)

    reader = threading.Thread(target=produce, daemon=True)
    atexit.register(stop)  # a thread that is inside a network when Python exits would abort the process
    for _ in range(_AHEAD):
        wanted.put(True)
    try:
        reader.start()
        while (item := produced.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            wanted.put(True)
            yield item
    finally:
        atexit.unregister(stop)
        stop()
