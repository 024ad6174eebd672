import contextlib
import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ferjax import FerjaxError
from ferjax.faces.images import IMAGE_SUFFIXES, read_image


def encoded(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def deep(pixels, bits=16):
    return np.round(pixels / 255 * (2**bits - 1)).astype(np.uint16)


@pytest.fixture(scope="module")
def photo(scenes):
    return Image.fromarray(scenes.portrait[:240, 100:400])


# How each orientation's pixels are stored, from the table in the EXIF standard.
STORED = {
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_gives_the_upright_image(photo, orientation, format):
    upright = np.asarray(photo)[80:144, 80:176]
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {} if format == "TIFF" else {"quality": 95}
    content = encoded(Image.fromarray(STORED[orientation](upright)), format, exif=exif.tobytes(), **options)
    for source in (content, Image.open(io.BytesIO(content))):
        assert np.abs(read_image(source).astype(int) - upright).mean() < 4


@pytest.mark.parametrize("orientation", STORED)
def test_boxes_are_in_upright_coordinates(recognizer, photo, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(STORED[orientation](np.asarray(photo)))
    assert recognizer(encoded(stored, "PNG", exif=exif)) == recognizer(photo) != []


KINDS = {
    "RGBA": lambda photo: encoded(photo.convert("RGBA"), "PNG"),
    "grey": lambda photo: encoded(photo.convert("L"), "PNG"),
    "grey with alpha": lambda photo: encoded(photo.convert("LA"), "PNG"),
    "palette": lambda photo: encoded(photo.quantize(), "PNG"),
    "CMYK": lambda photo: encoded(photo.convert("CMYK"), "JPEG", quality=95),
    "16-bit grey PNG": lambda photo: encoded(Image.fromarray(deep(np.asarray(photo.convert("L")))), "PNG"),
    "16-bit grey TIFF": lambda photo: encoded(Image.fromarray(deep(np.asarray(photo.convert("L")))), "TIFF"),
    "big-endian TIFF": lambda photo: encoded(
        Image.fromarray(deep(np.asarray(photo.convert("L"))).astype(">u2")), "TIFF"
    ),
    "12 bits in 16": lambda photo: encoded(Image.fromarray(deep(np.asarray(photo.convert("L")), 12)), "TIFF"),
    "16-bit RGB PNG": lambda photo: cv2.imencode(".png", deep(np.asarray(photo)[..., ::-1]))[1].tobytes(),
    "16-bit RGB TIFF": lambda photo: cv2.imencode(".tiff", deep(np.asarray(photo)[..., ::-1]))[1].tobytes(),
    "WebP": lambda photo: encoded(photo, "WEBP", quality=95),
    "BMP": lambda photo: encoded(photo, "BMP"),
    "GIF": lambda photo: encoded(photo, "GIF", save_all=True, append_images=[photo.rotate(180)]),
    "MPO": lambda photo: encoded(photo, "MPO", save_all=True, append_images=[photo.rotate(180)], quality=95),
    "HEIC": lambda photo: encoded(photo, "HEIF", quality=90),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_file_gives_the_same_label(recognizer, photo, kind):
    content = KINDS[kind](photo)
    grey = cv2.cvtColor(read_image(content), cv2.COLOR_RGB2GRAY)
    assert np.abs(grey.astype(int) - np.asarray(photo.convert("L"))).mean() < 3
    assert [face.label for face in recognizer(content)] == [recognizer(photo)[0].label]


@pytest.mark.parametrize("suffix", [".jpe", ".jp2", ".j2k", ".pnm", ".apng", ".tga", ".pcx", ".qoi", ".sgi", ".dib"])
def test_rarer_formats_are_images_too(photo, tmp_path, suffix):
    photo.save(tmp_path / f"photo{suffix}")
    assert suffix in IMAGE_SUFFIXES
    assert np.abs(read_image(tmp_path / f"photo{suffix}").astype(int) - photo).mean() < 5


def test_a_face_erased_to_transparency_is_not_there(recognizer, photo):
    erased = photo.convert("RGBA")
    erased.putalpha(0)
    assert recognizer(erased) == []


@pytest.mark.parametrize("name", ["with space.jpg", "été.JPG", "얼굴 사진.JPEG"])
def test_path_bytes_pil_and_array_give_the_same_numbers(recognizer, photo, tmp_path, name):
    path = tmp_path / name
    photo.save(path, "JPEG")
    with Image.open(path) as opened:
        forms = [str(path), path.read_bytes(), opened, np.asarray(opened), np.asfortranarray(opened)]
        assert all(recognizer(form) == recognizer(path) != [] for form in forms)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.random.default_rng(0).random((64, 64, 3)), "uint8"),
        (Image.new("F", (64, 64), 0.5), "floats"),
        (np.zeros((3, 64, 64), np.uint8), "shape"),
        (np.zeros((0, 0, 3), np.uint8), "shape"),
        (None, "NoneType"),
        (b"", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        ("missing.jpg", "missing.jpg.*No such file"),
    ],
    ids=range(8),
)
def test_what_is_no_image_is_an_error(source, cause):
    with pytest.raises(FerjaxError, match=cause):
        read_image(source)


def test_a_file_cut_short_is_an_error(photo):
    with pytest.raises(FerjaxError, match="truncated"):
        read_image(encoded(photo, "JPEG")[:4000])


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_an_image_past_the_limit_is_refused_before_memory_is_spent(side):
    content = bytearray(encoded(Image.new("RGB", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(FerjaxError, match="limit of 160 megapixels"):
        read_image(bytes(content))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP", "HEIF"])
@given(st.data())
def test_a_damaged_file_gives_pixels_or_an_error(photo, format, data):
    content = bytearray(encoded(photo.resize((32, 32)), format))
    for _ in range(3):
        content[data.draw(st.integers(0, min(len(content) - 1, 400)))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(FerjaxError):
        pixels = read_image(bytes(content[: data.draw(st.sampled_from([None, 20, 200]))]))
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)
