"""Any still image, from a file or from memory, as upright 8-bit RGB."""

import io
import os
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from ferjax.errors import FerjaxError

pillow_heif.register_heif_opener()

ImageSource = str | os.PathLike | bytes | Image.Image | np.ndarray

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


def read_image(source: ImageSource) -> np.ndarray:
    """A path, a file's bytes, a PIL image or a `uint8` grey, RGB or RGBA array as upright RGB, `uint8` [h, w, 3]."""
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if not isinstance(source, ImageSource):
        raise FerjaxError(f"An image is a path, bytes, a PIL image or a NumPy array, not a {type(source).__name__}.")
    name = str(source) if isinstance(source, str | os.PathLike) else "The image"
    try:
        if isinstance(source, Image.Image):
            check_size(*source.size, name)
            return _to_rgb(source.copy())
        file = io.BytesIO(source) if isinstance(source, bytes) else Path(source)
        with Image.open(file, formats=tuple(_FORMATS)) as image:
            check_size(*image.size, name)
            return _to_rgb(image)
    except Image.DecompressionBombError as error:
        raise FerjaxError(f"{name}: larger than the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except UnidentifiedImageError as error:
        raise FerjaxError(f"{name}: not an image in a format that ferjax reads, or damaged at its start.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # what the decoders raise
        raise FerjaxError(f"{name}: cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise FerjaxError(f"{name}: {width}x{height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels.")


def require_uint8(array: np.ndarray) -> None:
    if array.dtype != np.uint8:
        raise FerjaxError(
            f"Pixels must be uint8 in 0-255, not {array.dtype}. From 0-1: (pixels * 255).round().astype('uint8')."
        )


def _from_array(array: np.ndarray) -> np.ndarray:
    require_uint8(array)
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels > 4 or array.size == 0:
        raise FerjaxError(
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
