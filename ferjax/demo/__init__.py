"""The live app: a camera or an upload in a browser, with boxes and probability bars. Needs the demo extra."""

import atexit
import importlib.util
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ferjax.demo.scratch import scratch_folder
from ferjax.errors import FerjaxError
from ferjax.manifest import DEFAULT_MODEL


def launch(
    model: str | Path = DEFAULT_MODEL,
    *,
    port: int | None = None,
    open_browser: bool = False,
    code: str | Path | None = None,
) -> Any:
    """Start the app on this machine's loopback address and return it, running.

    `.close()` stops it and deletes the uploads. In Jupyter or Colab it appears under the cell.
    """
    if port is not None and not 0 < port < 2**16:
        raise FerjaxError(f"--port must be from 1 to 65535, not {port}.")
    if importlib.util.find_spec("gradio") is None:
        raise FerjaxError('The demo needs Gradio. In your clone of ferjax, run: pip install ".[demo]"')
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        os.environ.update(GRADIO_TEMP_DIR=str(scratch), GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")
        from ferjax.demo.app import build, serve
        from ferjax.recognizer import Recognizer

        page = build(Recognizer(model, code=code), scratch)
        try:
            app = serve(page, port, open_browser)
        except OSError as error:
            if "Cannot find empty port" not in str(error):
                raise
            which = f"Port {port} is" if port else "The usual ports are"
            raise FerjaxError(f"{which} in use or not permitted. Choose another with --port.") from None
        cleanup = stack.pop_all()
    atexit.register(cleanup.close)
    stop_serving = app.close

    def close(verbose: bool = True) -> None:
        with cleanup:
            stop_serving(verbose)

    app.close = close
    return app
