"""The live app: a camera or an upload in a browser, with boxes and probability bars. Needs `ferjax[demo]`."""

import atexit
import importlib.util
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ferjax.errors import FerjaxError
from ferjax.manifest import DEFAULT_MODEL


def launch(model: str | Path = DEFAULT_MODEL, *, port: int | None = None, open_browser: bool = False) -> Any:
    """Start the app on this machine's loopback address and return it, running; `.close()` stops it.

    In Jupyter or Colab it appears under the cell.
    """
    if importlib.util.find_spec("gradio") is None:
        raise FerjaxError("The demo needs Gradio: pip install 'ferjax[demo]'")
    scratch = Path(tempfile.mkdtemp(prefix="ferjax-demo-"))  # for uploads; only this user can read it
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    os.environ.update(GRADIO_TEMP_DIR=str(scratch), GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")
    from ferjax.demo.app import build, serve
    from ferjax.recognizer import Recognizer

    return serve(build(Recognizer(model), scratch), port, open_browser)
