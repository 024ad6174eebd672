"""The two data sets that can be downloaded. Only a file with the published checksum enters the cache."""

import functools
import hashlib
import logging
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from ferjax.errors import FerjaxError
from ferjax.files import cache_directory, replacing

_logger = logging.getLogger(__name__)

FER2013_HANDLE = "deadskull7/fer2013"
FER2013_MD5 = "f8428a1edbd21e88f42c73edd2a14f95"
FERPLUS_URL = "https://raw.githubusercontent.com/microsoft/FERPlus/master/fer2013new.csv"
FERPLUS_SHA256 = "9206e20d62f56475939f516847d61753e4860caeac9718b560129541b776fc2c"
TIMEOUTS = 5.0, 20.0  # seconds to connect, and of silence afterwards


def fer2013() -> Path:
    """Download `fer2013.csv` from Kaggle into the cache."""
    path = _target("fer2013.csv")
    _logger.info("Downloading FER2013 from Kaggle into %s.", path.parent)
    try:
        with replacing(path) as scratch:
            _from_kaggle(scratch)
    except Exception as error:  # kagglehub's exceptions share no base class
        raise _failure(path, f"https://www.kaggle.com/datasets/{FER2013_HANDLE}", error) from None
    return path


def ferplus() -> Path:
    """Download `fer2013new.csv` from Microsoft's repository into the cache."""
    path = _target("fer2013new.csv")
    import pooch

    try:
        downloader = pooch.HTTPDownloader(timeout=TIMEOUTS)
        pooch.retrieve(FERPLUS_URL, f"sha256:{FERPLUS_SHA256}", path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        raise _failure(path, "https://github.com/microsoft/FERPlus", error) from None
    return path


def _target(name: str) -> Path:
    try:
        return cache_directory("downloads") / name
    except OSError as error:
        raise FerjaxError(
            f"{name} was not found, and {error.filename} cannot be made to download it into: {error.strerror}.\n"
            "Set $FERJAX_CACHE to a folder that can be written, or name your copy with --data."
        ) from None


def _from_kaggle(target: Path) -> None:
    from unittest import mock

    import requests

    # kagglehub sends its requests with no timeout, and would hang behind a firewall or on a stalled transfer.
    timed = mock.patch.object(
        requests.Session, "send", functools.partialmethod(requests.Session.send, timeout=TIMEOUTS)
    )
    with timed, redirect_stdout(sys.stderr), tempfile.TemporaryDirectory(dir=target.parent) as folder:
        import kagglehub  # its logger takes the standard output of this moment

        # On Colab and Kaggle the result lies in a read-only mount, not in `folder`.
        fetched = Path(kagglehub.dataset_download(FER2013_HANDLE, output_dir=folder), "fer2013.csv")
        shutil.copyfile(fetched, target)
    with target.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if digest != FER2013_MD5:
        raise ValueError(f"its MD5 hash {digest} does not match the published {FER2013_MD5}")


def _failure(path: Path, page: str, error: Exception) -> FerjaxError:
    import requests

    if isinstance(error, requests.ConnectionError | requests.Timeout):
        cause = "the server cannot be reached, or fell silent"
    elif isinstance(error, requests.exceptions.ChunkedEncodingError):
        cause = "the transfer was cut short"
    else:
        cause = " ".join(str(error).split())[:240]
    return FerjaxError(
        f"{path.name} was not found, and could not be downloaded: {cause}.\n"
        f"Get it from {page}, then name it with --data or put it in the folder $FERJAX_DATA. "
        "To try ferjax with no data, use --data demo."
    )
