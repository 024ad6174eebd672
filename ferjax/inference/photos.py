"""Many photos, several at once and page by page. One that fails does not stop the rest."""

import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing

from ferjax.faces.images import ImageSource, Page, UnreadableError, read_pages
from ferjax.faces.inputs import is_stream
from ferjax.faces.memory import OutOfMemoryError, within_memory
from ferjax.inference.parallel import WORKERS, map_ahead
from ferjax.inference.results import Result

Photo = tuple[str, ImageSource]  # what results call it, and the image


def examine_photos(photos: Iterable[Photo], examine: Callable[[str, Page], Result]) -> Generator[Result]:
    """In order: what `examine` makes of each page of each photo, given its name, or else the photo's error."""
    working = threading.Semaphore(WORKERS)

    def results(name: str, image: ImageSource) -> Generator[Result]:
        try:
            with within_memory(name), closing(read_pages(image)) as pages:
                for page in pages:
                    yield examine(name, page)
        except UnreadableError as error:
            yield Result(name, [], error=str(error))

    def attempt(photo: Photo) -> tuple[Photo, Result | None, bool]:
        """Its first result and whether that is its only one; None for a photo that has to be done alone."""
        if is_stream(photo[1]):
            return photo, None, False  # it may wait for ever, and only the main thread can be interrupted
        try:
            with working, closing(results(*photo)) as outcomes:
                first = next(outcomes)
        except OutOfMemoryError:  # perhaps for the fault of the photo beside it
            return photo, None, False
        return photo, first, first.frame is None

    with closing(map_ahead(attempt, photos)) as attempts:
        for (name, image), first, only in attempts:
            if first and only:
                yield first
                continue
            with ExitStack() as alone:
                for _ in range(WORKERS if first is None else 0):
                    alone.enter_context(working)
                try:
                    yield from results(name, image)
                except OutOfMemoryError as error:
                    yield Result(name, [], error=str(error))
