"""Which detector serves: YuNet from `$FERJAX_DETECTOR`, the cache or its makers; failing those, the cascade."""

import hashlib
import logging
import os
import threading
from concurrent.futures import Future
from pathlib import Path

from ferjax.errors import FerjaxError
from ferjax.files import cache_directory
from ferjax.inference.cascade import Cascade
from ferjax.inference.detector import Detector
from ferjax.inference.yunet import YuNet

YUNET_FILE = "face_detection_yunet_2023mar.onnx"
YUNET_REPOSITORY = "opencv/face_detection_yunet"
YUNET_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"

_SILENCE = 3  # seconds that the server may take to answer
_DEADLINE = 10  # seconds for the whole download, of 230 kB

logger = logging.getLogger(__name__)


def load_detector() -> Detector:
    if named := os.environ.get("FERJAX_DETECTOR"):
        if model := _verified(Path(named)):
            return YuNet(model)
        fault = "has another checksum" if Path(named).is_file() else "is not a file"
        raise FerjaxError(f"$FERJAX_DETECTOR must name {YUNET_FILE}, but {named} {fault}.")
    try:
        cached = cache_directory("detector") / YUNET_FILE
        return YuNet(_verified(cached) or _download(cached))
    except ValueError:
        cause = "the download had the wrong checksum"
    except OSError as error:
        cause = "it could not be downloaded" if error.filename is None else f"{error.filename} cannot be written"
    logger.warning("Using OpenCV's cascade, which misses more faces than YuNet: %s. See $FERJAX_DETECTOR.", cause)
    return Cascade()


def _verified(path: Path) -> bytes | None:
    content = path.read_bytes() if path.is_file() else b""
    return content if hashlib.sha256(content).hexdigest() == YUNET_SHA256 else None


def _download(target: Path) -> bytes:
    """One plain request, with no token and no retry. It heeds Hugging Face's variables for a mirror and for offline."""
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ConnectionError("offline")
    import pooch

    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    url = f"{hub}/{YUNET_REPOSITORY}/resolve/main/{YUNET_FILE}"
    pooch.get_logger().setLevel(logging.WARNING)
    outcome: Future[bytes] = Future()

    def fetch() -> None:
        try:
            pooch.retrieve(
                url, YUNET_SHA256, target.name, target.parent, downloader=pooch.HTTPDownloader(timeout=_SILENCE)
            )
            outcome.set_result(target.read_bytes())
        except Exception as error:
            outcome.set_exception(error)

    # A socket's timeout covers neither the name look-up nor the sum over a host's addresses, so wait on a thread.
    threading.Thread(target=fetch, daemon=True).start()
    return outcome.result(_DEADLINE)
