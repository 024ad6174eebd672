"""Which detector serves: YuNet from `$FERJAX_DETECTOR`, the cache or its makers; failing those, the cascade."""

import hashlib
import logging
import os
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from ferjax.errors import FerjaxError
from ferjax.faces.cascade import Cascade
from ferjax.faces.detector import Detector
from ferjax.faces.yunet import YuNet, with_free_size
from ferjax.files import cache_directory, replacing

YUNET_FILE = "face_detection_yunet_2023mar.onnx"
YUNET_REPOSITORY = "opencv/face_detection_yunet"
YUNET_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"

_FREED_FILE = "yunet_any_size.onnx"
_FREED_SHA256 = "8ac30af05a9f7267a598af409b7f5c1b91fa8ef37d098eb42c2919c02e4b6263"
_DEADLINE = 10  # seconds for the whole download, of 230 kB
_PATIENT_DEADLINE = 60  # when the download is what was asked for
_SILENCE = 0.3  # the share of either that the server may take to answer

logger = logging.getLogger(__name__)


def load_detector() -> Detector:
    try:
        published = _at_hand() or _download(_DEADLINE)
    except ConnectionError as error:
        logger.warning("Using OpenCV's cascade, which misses more faces than YuNet: %s. See `ferjax fetch`.", error)
        return Cascade()
    return _yunet(published)


def fetch_yunet() -> Path:
    """Put YuNet into the cache, for use with no network."""
    try:
        published = _at_hand() or _download(_PATIENT_DEADLINE)
    except ConnectionError as error:
        raise FerjaxError(
            f"{YUNET_FILE}: {error}.\nGet it from https://huggingface.co/{YUNET_REPOSITORY}, "
            "and name it in $FERJAX_DETECTOR."
        ) from None
    try:
        return _store(YUNET_FILE, published)
    except OSError as error:
        raise FerjaxError(f"{error.filename}: {error.strerror}. Set $FERJAX_CACHE to another folder.") from None


def _at_hand() -> bytes | None:
    if named := os.environ.get("FERJAX_DETECTOR"):
        if model := _verified(Path(named), YUNET_SHA256):
            return model
        fault = "has another checksum" if Path(named).is_file() else "is not a file"
        raise FerjaxError(f"$FERJAX_DETECTOR must name {YUNET_FILE}, but {named} {fault}.")
    return _cached(YUNET_FILE, YUNET_SHA256)


def _yunet(published: bytes) -> YuNet:
    """The model with its input size freed is cached where possible, since importing `onnx` would double start-up."""
    if (freed := _cached(_FREED_FILE, _FREED_SHA256)) is None:
        freed = with_free_size(published)
        with suppress(OSError):
            _store(_FREED_FILE, freed)
    return YuNet(freed)


def _cached(name: str, sha256: str) -> bytes | None:
    with suppress(OSError):
        return _verified(cache_directory("detector") / name, sha256)
    return None


def _store(name: str, content: bytes) -> Path:
    path = cache_directory("detector") / name
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return path


def _verified(path: Path, sha256: str) -> bytes | None:
    content = path.read_bytes() if path.is_file() else b""
    return content if hashlib.sha256(content).hexdigest() == sha256 else None


def _download(deadline: float) -> bytes:
    """One plain request, with no token and no retry. It heeds Hugging Face's variables for a mirror and for offline."""
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ConnectionError("$HF_HUB_OFFLINE forbids its download")
    import pooch

    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    url = f"{hub}/{YUNET_REPOSITORY}/resolve/main/{YUNET_FILE}"
    pooch.get_logger().setLevel(logging.WARNING)
    outcome: Future[bytes] = Future()

    def fetch() -> None:
        try:
            with tempfile.TemporaryDirectory() as folder:
                downloader = pooch.HTTPDownloader(timeout=deadline * _SILENCE)
                content = Path(pooch.retrieve(url, YUNET_SHA256, path=folder, downloader=downloader)).read_bytes()
            outcome.set_result(content)
        except Exception as error:
            outcome.set_exception(error)

    # A socket's timeout covers neither the name look-up nor the sum over a host's addresses, so wait on a thread.
    threading.Thread(target=fetch, daemon=True).start()
    try:
        content = outcome.result(deadline)
    except ValueError as error:
        raise ConnectionError("its download had the wrong checksum") from error
    except OSError as error:
        raise ConnectionError("it could not be downloaded") from error
    with suppress(OSError):  # a cache that cannot be written costs another download, and no faces
        _store(YUNET_FILE, content)
    return content
