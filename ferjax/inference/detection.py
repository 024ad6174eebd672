"""Which detector serves: YuNet from `$FERJAX_DETECTOR`, the cache or its makers; failing those, the cascade."""

import hashlib
import logging
import os
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from ferjax.errors import FerjaxError
from ferjax.files import cache_directory, replacing
from ferjax.inference.cascade import Cascade
from ferjax.inference.detector import Detector
from ferjax.inference.yunet import YuNet, with_free_size

YUNET_FILE = "face_detection_yunet_2023mar.onnx"
YUNET_REPOSITORY = "opencv/face_detection_yunet"
YUNET_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"

_FREED_FILE = "yunet_any_size.onnx"
_FREED_SHA256 = "8ac30af05a9f7267a598af409b7f5c1b91fa8ef37d098eb42c2919c02e4b6263"
_SILENCE = 3  # seconds that the server may take to answer
_DEADLINE = 10  # seconds for the whole download, of 230 kB

logger = logging.getLogger(__name__)


def load_detector() -> Detector:
    if named := os.environ.get("FERJAX_DETECTOR"):
        if model := _verified(Path(named), YUNET_SHA256):
            return _yunet(model)
        fault = "has another checksum" if Path(named).is_file() else "is not a file"
        raise FerjaxError(f"$FERJAX_DETECTOR must name {YUNET_FILE}, but {named} {fault}.")
    try:
        cached = cache_directory("detector") / YUNET_FILE
        return _yunet(_verified(cached, YUNET_SHA256) or _download(cached))
    except ValueError:
        cause = "the download had the wrong checksum"
    except OSError as error:
        cause = "it could not be downloaded" if error.filename is None else f"{error.filename} cannot be written"
    logger.warning("Using OpenCV's cascade, which misses more faces than YuNet: %s. See $FERJAX_DETECTOR.", cause)
    return Cascade()


def _yunet(published: bytes) -> YuNet:
    """The model with its input size freed is cached where possible, since importing `onnx` would double start-up."""
    with suppress(OSError):
        if cached := _verified(cache_directory("detector") / _FREED_FILE, _FREED_SHA256):
            return YuNet(cached)
    freed = with_free_size(published)
    with suppress(OSError), replacing(cache_directory("detector") / _FREED_FILE) as scratch:
        scratch.write_bytes(freed)
    return YuNet(freed)


def _verified(path: Path, sha256: str) -> bytes | None:
    content = path.read_bytes() if path.is_file() else b""
    return content if hashlib.sha256(content).hexdigest() == sha256 else None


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
