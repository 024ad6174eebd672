"""Running a Python file that the user has named: a config, or the code of a network."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ferjax.errors import FerjaxError


@contextmanager
def running(path: Path) -> Iterator[dict[str, Any]]:
    """Run a file, and yield the names that it defines. An error, in the file or in the block, gives the file's line.

    It can import the files beside it. They are forgotten afterwards, so another folder's files can have the same names.
    """
    file = path.resolve()
    before = set(sys.modules)
    sys.path.insert(0, str(file.parent))
    try:
        yield runpy.run_path(str(file))
    except FerjaxError:
        raise
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        raise FerjaxError(f"{path}{f', line {frames[-1].lineno}' if frames else ''}: {error}") from error
    finally:
        sys.path.remove(str(file.parent))
        beside = {entry.name.removesuffix(".py") for entry in file.parent.iterdir()} - before
        for name in set(sys.modules) - before:
            origin = getattr(sys.modules[name], "__file__", None)
            if name.partition(".")[0] in beside and (origin is None or Path(origin).is_relative_to(file.parent)):
                del sys.modules[name]
