import io
import random
import struct
import zlib

import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from inventory.common.errors import Problem
from seckill.features.pictures.scaling import FORMATS, scaled
from seckill.features.pictures.tests.files import plain, saved

RED, BLUE = (255, 0, 0, 255), (0, 0, 255, 255)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# In this profile, the first channel means blue and the third means red.
SWAPPED = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
NOISE = Image.frombytes("RGB", (200, 200), random.Random(1).randbytes(120_000))


def shown(content):
    return Image.open(io.BytesIO(scaled(content)), formats=["WEBP"])


def flat(mode, colour, format="PNG", **options):
    return saved(Image.new(mode, (32, 32), colour), format, **options)


def claiming(width, height):
    png = plain()
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def blank_jpeg(*size):
    return saved(Image.new("L", size), "JPEG")


def test_a_large_picture_shrinks_in_proportion_and_a_small_one_does_not_grow():
    sizes = [shown(plain(size=size)).size for size in ((2400, 600), (1, 5000), (40, 30))]
    assert sizes == [(1200, 300), (1, 1200), (40, 30)]
    assert shown(blank_jpeg(8192, 6144)).size == (1200, 900)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(10))
def test_it_is_turned_upright_and_loses_all_metadata(format, orientation):
    photo, exif = Image.new("RGB", (64, 32), "blue"), Image.Exif()
    photo.paste("red", (0, 0, 32, 16))
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = orientation, "secret"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"secret"
    content = saved(photo, format, exif=exif, xmp=b"<a>secret</a>", icc_profile=SRGB)
    webp, upright = scaled(content), ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert b"secret" in content
    assert (webp[12:16], int.from_bytes(webp[16:20], "little")) == (b"VP8 ", len(webp) - 20)
    picture = Image.open(io.BytesIO(webp))
    assert picture.size == upright.size
    corners = [image.resize((2, 2), Image.Resampling.BOX) for image in (picture, upright)]
    assert list(corners[0].tobytes()) == pytest.approx(list(corners[1].tobytes()), abs=25)


COLOURS = {
    "cmyk": (flat("CMYK", (0, 255, 255, 0), "JPEG"), RED),
    "palette": (flat("P", (255, 0, 0)), RED),
    "one bit": (flat("1", 1), (255, 255, 255, 255)),
    "sixteen bits": (flat("I;16", 0x8000), (128, 128, 128, 255)),
    "half clear": (flat("RGBA", (255, 0, 0, 128)), (255, 0, 0, 128)),
    "half clear grey": (flat("LA", (90, 128)), (90, 90, 90, 128)),
    "profile": (flat("RGB", "red", "JPEG", icc_profile=SWAPPED), BLUE),
    "profile of a palette": (flat("P", (255, 0, 0), icc_profile=SWAPPED), BLUE),
    "profile, half clear": (flat("RGBA", (255, 0, 0, 128), icc_profile=SWAPPED), (0, 0, 255, 128)),
    "bad profile": (flat("RGB", "red", icc_profile=b"none"), RED),
    "unfitting profile": (flat("L", 90, icc_profile=SRGB), (90, 90, 90, 255)),
    "bad exif": (flat("RGB", "red", "WEBP", exif=b"none"), RED),
} | {
    f"animated {format}": (
        flat("RGB", "red", format, save_all=True, append_images=[Image.new("RGB", (32, 32))]),
        RED,
    )
    for format in ("GIF", "PNG", "WEBP", "AVIF", "MPO")
}


@pytest.mark.parametrize("name", COLOURS)
def test_each_kind_of_file_keeps_its_colour(name):
    content, colour = COLOURS[name]
    assert shown(content).convert("RGBA").getpixel((9, 9)) == pytest.approx(colour, abs=6)


@pytest.mark.parametrize(
    ("mode", "format", "clear"),
    [
        ("P", "GIF", 0),
        ("P", "PNG", 0),
        ("L", "PNG", 0),
        ("I;16", "PNG", 0),
        ("1", "PNG", 0),
        ("RGB", "PNG", (0, 0, 0)),
    ],
)
def test_a_colour_that_stands_for_clear_stays_clear(mode, format, clear):
    picture = shown(flat(mode, clear, format, transparency=clear))
    assert picture.getchannel("A").getextrema() == (0, 0)


REFUSED = {
    "empty": (b"", 400, "cannot be read as a JPEG"),
    "svg": (b'<svg xmlns="http://www.w3.org/2000/svg"/>', 400, "cannot be read as a JPEG"),
    "another format": (flat("RGB", "red", "EPS"), 400, "cannot be read as a JPEG"),
    "bytes": (plain().ljust(15 * 2**20 + 1), 413, "15 MiB"),
    "pixels": (claiming(5001, 5000), 413, "25 megapixels"),
    "pixels that Pillow refuses": (claiming(20_000, 20_000), 413, "25 megapixels"),
    "pixels of a jpeg": (blank_jpeg(8000, 6501), 413, "52 as a JPEG"),
    "side": (claiming(1, 20_001), 413, "20000 pixels a side"),
} | {f"cut {each}": (saved(NOISE, each)[:-2000], 400, "damaged|cannot") for each in FORMATS}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(name):
    content, status, cause = REFUSED[name]
    with pytest.raises(Problem, match=cause) as refused:
        scaled(content)
    assert refused.value.code.status == status
