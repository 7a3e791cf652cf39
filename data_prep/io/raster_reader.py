"""Read PNG, JPEG, BMP, GIF and WebP with Pillow, and TIFF with `data_prep.io.tiff`."""

import re
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from data_prep.errors import InputError
from data_prep.io.extensions import get_extension
from data_prep.io.png import PIXEL_SPACING_KEY
from data_prep.io.raster import Raster, apply_exif_orientation
from data_prep.io.validation import MAX_PIXELS, check_size, create_video_error

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_16_BIT_COLOR_MODES = ("RGB;16B", "RGBA;16B", "LA;16B")
_PIXEL_SPACING = re.compile(r"(\d+\.\d+)\\(\d+\.\d+)")


def read_raster(path: Path) -> Raster:
    """Return the content of a raster file.

    Args:
        path: The file. Its signature decides the format, since extensions are often wrong.
    """
    with path.open("rb") as file:
        is_tiff = file.read(4) in _TIFF_SIGNATURES
    if is_tiff:
        from data_prep.io.tiff import read_tiff

        return read_tiff(path)
    try:
        image = Image.open(path)
    except Image.DecompressionBombError:
        raise InputError(f"{path}: exceeds the limit of {MAX_PIXELS:,} pixels. Crop or downsample it.") from None
    with image:
        return _decode_image(image, path)


def _decode_image(image: Image.Image, path: Path) -> Raster:
    check_size(path, image.size, is_2d=True)
    if image.format in ("GIF", "PNG", "WEBP") and getattr(image, "is_animated", False):
        raise create_video_error(path)
    is_16_bit_color = image.format == "PNG" and str(image.tile[0].args) in _16_BIT_COLOR_MODES  # type: ignore[attr-defined]
    array = _decode_16_bit_png(path) if is_16_bit_color else _convert_to_array(image)
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    channels = apply_exif_orientation(np.moveaxis(np.atleast_3d(array), -1, 0), orientation)

    raster = Raster(path, channels, is_lossy=image.format in ("JPEG", "MPO"), exif_orientation=orientation)
    if len(channels) in (2, 4):
        raster.pixels = channels[:-1]
        raster.alpha = channels[-1]
    match = _PIXEL_SPACING.fullmatch(str(image.info.get(PIXEL_SPACING_KEY)))
    if match and all(map(float, match.groups())):
        raster.pixel_spacing = (float(match[1]), float(match[2]))
    if image.mode == "P":
        raster.palette_indices = apply_exif_orientation(np.array(image), orientation)
    has_portable_pixels = orientation == 1 and image.mode in ("L", "RGB", "I;16") and not is_16_bit_color
    portable_extensions = {"PNG": (".png",), "JPEG": (".jpg", ".jpeg")}.get(str(image.format), ())
    raster.is_copyable = has_portable_pixels and get_extension(path) in portable_extensions
    return raster


def _convert_to_array(image: Image.Image) -> np.ndarray:
    if image.mode in ("L", "LA", "RGB", "RGBA", "I", "F") or image.mode.startswith("I;16"):
        return np.array(image)
    if image.mode == "1":
        return np.array(image.convert("L"))
    return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _decode_16_bit_png(path: Path) -> np.ndarray:
    # Pillow keeps only the high byte of 16-bit color.
    import imagecodecs

    return imagecodecs.png_decode(path.read_bytes())
