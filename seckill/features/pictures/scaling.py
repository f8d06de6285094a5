"""Turns an uploaded file into the picture that buyers load: a small, upright WebP in sRGB.

Only the pixels are carried over. So whatever the metadata says about them, which is how they are
turned and which colours they mean, is applied first.
"""

import contextlib
import io
import struct
import threading

from django.utils.translation import gettext as _
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from inventory.common.errors import Code, Problem

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF")
MAX_MIB = 15  # This leaves room for the rest of a form in the largest body.
MAX_MEGAPIXELS = 25
MAX_JPEG_MEGAPIXELS = 52  # A phone's photo fits. Only a JPEG can be unpacked at a smaller size.
MAX_SIDE = 20_000
SCALED_SIDE = 1200  # A phone that is 400 points wide has three pixels for each.
# Pillow has no error of its own for a damaged file.
_DAMAGE = (ArithmeticError, OSError, RuntimeError, SyntaxError, ValueError, struct.error)
_UPRIGHT_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_one_at_a_time = threading.Lock()  # The largest pictures unpack to hundreds of megabytes.


def scaled(content: bytes) -> bytes:
    """Of an animation, the first frame is kept."""
    if len(content) > MAX_MIB * 2**20:
        raise Problem(Code.TOO_LARGE, too_many_bytes())
    try:
        with _opened(content) as original, _one_at_a_time:
            picture = _in_srgb(_shrunk(original), original.info.get("icc_profile"))
            picture = _upright(picture, original)
    except _DAMAGE as error:
        detail = _("This picture is damaged or incomplete. Save it again, and upload that.")
        raise Problem(Code.INVALID_REQUEST, detail) from error
    picture.info.clear()
    picture.save(webp := io.BytesIO(), "WEBP", quality=82)
    return webp.getvalue()


def too_many_bytes() -> str:
    return _("A picture may have at most %d MiB.") % MAX_MIB


def _opened(content: bytes) -> Image.Image:
    """Reads only the header, so a small file that claims to be huge costs nothing."""
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
    except UnidentifiedImageError as error:
        detail = _("This file cannot be read as a JPEG, PNG, WebP, GIF or AVIF picture.")
        raise Problem(Code.INVALID_REQUEST, detail) from error
    except Image.DecompressionBombError as error:
        raise _too_many_pixels() from error
    most = MAX_JPEG_MEGAPIXELS if isinstance(image, JpegImageFile) else MAX_MEGAPIXELS
    if image.width * image.height > most * 10**6 or max(image.size) > MAX_SIDE:
        raise _too_many_pixels()
    return image


def _too_many_pixels() -> Problem:
    text = _(
        "A picture may have %(area)d megapixels, or %(jpeg)d as a JPEG, and %(side)d pixels a side."
    )
    limits = {"area": MAX_MEGAPIXELS, "jpeg": MAX_JPEG_MEGAPIXELS, "side": MAX_SIDE}
    return Problem(Code.TOO_LARGE, text % limits)


def _shrunk(image: Image.Image) -> Image.Image:
    """Pillow scales smoothly only with 8 bits a channel, and with transparency as a channel."""
    if image.mode == "I;16":
        image = _in_eight_bits(image)
    elif image.mode in ("1", "P") or "transparency" in image.info:
        colours = "L" if image.mode in ("1", "L") else "RGB"
        image = image.convert(f"{colours}A" if image.has_transparency_data else colours)
    image.thumbnail((SCALED_SIDE, SCALED_SIDE), Image.Resampling.LANCZOS)
    return image


def _in_eight_bits(grey: Image.Image) -> Image.Image:
    """Pillow's own conversion would make every level above 255 white."""
    levels, clear, wide = range(2**16), grey.info.get("transparency"), grey.convert("I")
    image = wide.point([level >> 8 for level in levels], "L")
    image.putalpha(wide.point([0 if level == clear else 255 for level in levels], "L"))
    return image


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    colours = image.convert(image.mode.removesuffix("A"))
    if profile:
        with contextlib.suppress(ImageCms.PyCMSError):  # A browser ignores a bad profile too.
            source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            colours = ImageCms.profileToProfile(colours, source, srgb, outputMode="RGB") or colours
    colours = colours.convert("RGB")
    if image.has_transparency_data:
        colours.putalpha(image.getchannel("A"))
    return colours


def _upright(picture: Image.Image, original: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also writes the other tags anew, and fails on an odd one."""
    with contextlib.suppress(KeyError, *_DAMAGE):  # Without a readable orientation, it is upright.
        orientation = original.getexif()[ExifTags.Base.Orientation]
        return picture.transpose(_UPRIGHT_BY_ORIENTATION[orientation])
    return picture
