"""Any image, from a file or from memory, as upright 8-bit RGB: its first picture, or each page or frame."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from ferjax.errors import FerjaxError
from ferjax.faces.inputs import Bytes, binary_file, is_file_object, name_of, shortened
from ferjax.faces.memory import within_memory

pillow_heif.register_heif_opener()

ImageSource = str | os.PathLike | Bytes | IO[bytes] | Image.Image | np.ndarray

# Each of Pillow's own decoders of still images, the usual ones first and those without a signature last. PostScript is
# not among them: Pillow would hand it to Ghostscript, even from a file named `.jpg`. Nor is IPTC, which can wrap it.
_FORMATS = {
    "JPEG": ".jpg .jpeg .jpe .jfif .mpo",
    "PNG": ".png .apng",
    "GIF": ".gif",
    "BMP": ".bmp",
    "PPM": ".ppm .pgm .pbm .pnm .pfm",
    "HEIF": ".heic .heics .heif .heifs .hif",
    "WEBP": ".webp",
    "TIFF": ".tif .tiff",
    "AVIF": ".avif .avifs",
    "JPEG2000": ".jp2 .j2k .j2c .jpc .jpf .jpx",
    "BLP": ".blp",
    "CUR": ".cur",
    "DCX": ".dcx",
    "DDS": ".dds",
    "DIB": ".dib",
    "FITS": ".fit .fits",
    "FLI": ".fli .flc",
    "FTEX": ".ftc .ftu",
    "GBR": ".gbr",
    "ICNS": ".icns",
    "ICO": ".ico",
    "MSP": ".msp",
    "PCX": ".pcx",
    "PIXAR": ".pxr",
    "PSD": ".psd",
    "QOI": ".qoi",
    "SGI": ".sgi .bw .rgb .rgba",
    "SUN": ".ras",
    "XBM": ".xbm",
    "XPM": ".xpm",
    "IM": ".im",
    "PCD": ".pcd",
    "TGA": ".tga .icb .vda .vst",
}
IMAGE_SUFFIXES = frozenset(" ".join(_FORMATS.values()).split())
MAX_PIXELS = 160_000_000

_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF", "FLI")
_PAGED = ("TIFF", "HEIF", "DCX", "IM")  # not MPO and PSD, whose further pictures are previews, depth maps and layers
_SUBFILE_TYPE, _PREVIEW_OR_MASK = 254, 0b101  # a TIFF tag, and its bits for a picture that is no page


class UnreadableError(FerjaxError):
    """The fault lies in this one image."""


@dataclass(frozen=True, eq=False)
class Page:
    pixels: np.ndarray  # RGB, uint8 [h, w, 3]
    index: int | None = None  # from 0, in a file that has several pages or frames
    time: float | None = None  # seconds, in an animation


def read_image(source: ImageSource) -> np.ndarray:
    """A path, bytes, a file object, a PIL image or a `uint8` grey, RGB or RGBA array as RGB, `uint8` [h, w, 3].

    Of a file with several pages or frames, this is the first.
    """
    with closing(read_pages(source)) as pages:
        return next(pages).pixels


def read_pages(source: ImageSource) -> Generator[Page]:
    """Each page or frame of a file. A PIL image is the one that it is turned to."""
    if not (isinstance(source, str | os.PathLike | Bytes | Image.Image | np.ndarray) or is_file_object(source)):
        kind = type(source).__name__
        raise UnreadableError(f"An image is a path, bytes, a file object, a PIL image or a NumPy array, not a {kind}.")
    name = name_of(source, "The image")
    if isinstance(source, str) and re.match(r"data:\w+/|https?://", source):
        raise UnreadableError(f"{name_of(source)}: is not a path. Pass the bytes that it stands for.")
    with _reading(name):
        if isinstance(source, np.ndarray):
            yield Page(_from_array(source))
        elif isinstance(source, Image.Image):
            check_size(*source.size, name)
            yield Page(_to_rgb(source.copy()))
        else:
            with _open(source) as image:
                check_size(*image.size, name)
                if len(positions := _positions(image)) == 1:
                    yield Page(_to_rgb(image))
                else:
                    yield from _several(image, positions, name)


def count_pages(path: Path) -> int | None:
    """How many pages or frames a file holds; None if it cannot be read."""
    with suppress(FerjaxError), _reading(str(path)), _open(path) as image:
        return len(_positions(image))
    return None


def _open(source: str | os.PathLike | Bytes | IO[bytes]) -> Image.Image:
    file = Path(source) if isinstance(source, str | os.PathLike) else binary_file(source)
    return Image.open(file, formats=tuple(_FORMATS))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        with within_memory(name):
            yield
    except Image.DecompressionBombError as error:
        raise UnreadableError(f"{name}: larger than the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except UnidentifiedImageError as error:
        raise UnreadableError(
            f"{name}: not an image in a format that ferjax reads, or damaged at its start."
        ) from error
    except FerjaxError:
        raise
    except Exception as error:  # a damaged file can make a decoder raise almost anything
        cause = getattr(error, "strerror", None) or shortened(str(error))
        raise UnreadableError(f"{name}: cannot be read: {cause}.") from None  # an OSError repeats the path whole


def _positions(image: Image.Image) -> list[int]:
    """Where the file's pages or frames are, for `seek`."""
    count = getattr(image, "n_frames", 1) if image.format in _ANIMATED + _PAGED else 1
    if count == 1 or image.format != "TIFF":
        return list(range(count))
    pages = []
    for position in range(count):
        image.seek(position)
        if not image.getexif().get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK:
            pages.append(position)
    pages = pages or [0]
    image.seek(pages[0])
    return pages


def _several(image: Image.Image, positions: list[int], name: str) -> Iterator[Page]:
    milliseconds = 0.0
    for index, position in enumerate(positions):
        image.seek(position)
        check_size(*image.size, f"{name}, page {index}")
        yield Page(_to_rgb(image.copy()), index, round(milliseconds / 1000, 6) if image.format in _ANIMATED else None)
        milliseconds += image.info.get("duration") or 0


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableError(f"{name}: {width}x{height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels.")


def require_uint8(array: np.ndarray) -> None:
    if array.dtype != np.uint8:
        raise UnreadableError(
            f"Pixels must be uint8 in 0-255, not {array.dtype}. From 0-1: (pixels * 255).round().astype('uint8')."
        )


def _from_array(array: np.ndarray) -> np.ndarray:
    require_uint8(array)
    channels = array.shape[2] if array.ndim == 3 else 1
    is_row = array.ndim == 2 and array.shape[1] in (3, 4)  # of a colour image
    if array.ndim not in (2, 3) or channels > 4 or array.size == 0 or is_row:
        raise UnreadableError(
            f"An image must have the shape [height, width] or [height, width, 3], not {list(array.shape)}."
        )
    check_size(array.shape[1], array.shape[0], "The image")
    if channels == 3:
        return np.ascontiguousarray(array)
    return _to_rgb(Image.fromarray(array.reshape(array.shape[:2]) if channels == 1 else array))


def _to_rgb(image: Image.Image) -> np.ndarray:
    """`image` is used up."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F":
        raise ValueError("its pixels are floats, whose range is unknown; convert it to 8 or 16 bits")
    if image.mode.startswith("I"):
        # Pillow would clip deep grey at 255. Cameras fill 10, 12, 14 or all 16 bits, so keep the top eight in use.
        deep = np.asarray(image).clip(min=0)
        image = Image.fromarray((deep >> max(0, int(deep.max()).bit_length() - 8)).astype(np.uint8))
    if image.has_transparency_data:
        # Shown on white, as a viewer does: a face that was erased to transparency is not there.
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
