"""The two data sets that can be downloaded. Only a file with the published checksum enters the cache."""

import hashlib
import logging
import tempfile
import zipfile
import zlib
from pathlib import Path

from ferjax.errors import FerjaxError
from ferjax.files import cache_directory

_logger = logging.getLogger(__name__)

FER2013_URL = "https://www.kaggle.com/api/v1/datasets/download/deadskull7/fer2013"  # a zip of the file
FER2013_MD5 = "f8428a1edbd21e88f42c73edd2a14f95"
FERPLUS_URL = "https://raw.githubusercontent.com/microsoft/FERPlus/master/fer2013new.csv"
FERPLUS_SHA256 = "9206e20d62f56475939f516847d61753e4860caeac9718b560129541b776fc2c"
TIMEOUTS = 5.0, 20.0  # seconds to connect, and of silence afterwards


def fer2013() -> Path:
    """Download `fer2013.csv` from Kaggle into the cache."""
    path = _target("fer2013.csv")
    _logger.info("Downloading FER2013 from Kaggle into %s.", path.parent)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            with zipfile.ZipFile(_retrieve(FER2013_URL, None, Path(folder, "download"))) as archive:
                unpacked = Path(archive.extract(path.name, folder))
            with unpacked.open("rb") as file:
                digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
            if digest != FER2013_MD5:
                raise ValueError(f"its MD5 hash {digest} does not match the published {FER2013_MD5}")
            unpacked.replace(path)
    except (OSError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise _failure(path, "https://www.kaggle.com/datasets/deadskull7/fer2013", error) from None
    return path


def ferplus() -> Path:
    """Download `fer2013new.csv` from Microsoft's repository into the cache."""
    path = _target("fer2013new.csv")
    try:
        return _retrieve(FERPLUS_URL, f"sha256:{FERPLUS_SHA256}", path)
    except (OSError, ValueError) as error:
        raise _failure(path, "https://github.com/microsoft/FERPlus", error) from None


def _retrieve(url: str, checksum: str | None, path: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    return Path(
        pooch.retrieve(url, checksum, path.name, path.parent, downloader=pooch.HTTPDownloader(timeout=TIMEOUTS))
    )


def _target(name: str) -> Path:
    try:
        return cache_directory("downloads") / name
    except OSError as error:
        raise FerjaxError(
            f"{name} was not found, and {error.filename} cannot be made to download it into: {error.strerror}.\n"
            "Set $FERJAX_CACHE to a folder that can be written, or name your copy with --data."
        ) from None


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
