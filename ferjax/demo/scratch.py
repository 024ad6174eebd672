"""A folder for uploads that does not outlive this process, however the process ends."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SWEEP = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1])"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Only this user can read it. No handler runs on `kill -9` or a crash, so a second process waits to delete it.

    That process waits for the end of a pipe from this one, and in its own session a closing terminal spares it.
    """
    with (
        tempfile.TemporaryDirectory(prefix="ferjax-demo-", ignore_cleanup_errors=True) as folder,
        subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _SWEEP, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ),
    ):
        yield Path(folder)
