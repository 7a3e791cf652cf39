"""Read TIFF images and stacks with tifffile."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from data_prep.errors import InputError
from data_prep.io.raster import Raster, apply_exif_orientation
from data_prep.io.units import get_millimeters_per_unit
from data_prep.io.validation import check_size

_JPEG_COMPRESSIONS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_COLOR_MODELS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)


def read_tiff(path: Path) -> Raster:
    """Return all pages, channels and bits of a TIFF file, without its thumbnails.

    Args:
        path: The file. Several pages are a stack, unless ImageJ or OME metadata declares them as channels.
    """
    with tifffile.TiffFile(path) as file:
        series = _select_series(file, path)
        page = series[0].keyframe
        check_size(path, (page.imagewidth, page.imagelength), is_2d=True)
        check_size(path, (len(series), *series[0].shape) if len(series) > 1 else series[0].shape)
        arrays = [_read_series(one_series, path) for one_series in series]
        array = arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=1)
        orientation = int(page.tags.valueof("Orientation", 1))
        array = apply_exif_orientation(array, orientation)
        is_stack = array.shape[1] > 1
        array = array.transpose(0, 3, 2, 1) if is_stack else array[:, 0]

        raster = Raster(path, array, is_lossy=page.compression in _JPEG_COMPRESSIONS, exif_orientation=orientation)
        raster.spacing = _read_spacing(file) if is_stack else None
        _split_alpha(raster, page)
        _apply_color_model(raster, page)
        return raster


def _select_series(file: tifffile.TiffFile, path: Path) -> list[tifffile.TiffPageSeries]:
    """Return the series of full size. Pages that were appended one at a time are a series each."""
    full_series = [series for series in file.series if not series.keyframe.is_reduced] or file.series
    largest = max(full_series, key=lambda series: series.keyframe.size).keyframe
    # Not every writer flags its thumbnails.
    selected = [series for series in full_series if series.keyframe.size > largest.size / 3]
    if len({(series.keyframe.shape, series.dtype) for series in selected}) > 1:
        raise InputError(f"{path}: its pages differ in size or type. Save one file per page.")
    if file.is_ome and len(selected) > 1:
        raise InputError(f"{path}: contains {len(selected)} separate images. Save one file per image.")
    return selected


def _read_series(series: tifffile.TiffPageSeries, path: Path) -> np.ndarray:
    """Return the pixels as (C, Z, Y, X)."""
    array = series.asarray()
    channel_axes = [index for index, axis in enumerate(series.axes) if axis in "CS"]
    page_axes = [index for index, axis in enumerate(series.axes) if axis not in "CSYX"]
    if sum(array.shape[index] > 1 for index in page_axes) > 1:
        raise InputError(f"{path}: has the axes {series.axes} {array.shape}. Save one stack per time point.")
    channel_count = math.prod(array.shape[index] for index in channel_axes)
    array = array.transpose(*channel_axes, *page_axes, series.axes.index("Y"), series.axes.index("X"))
    return array.reshape(channel_count, -1, *array.shape[-2:])


def _split_alpha(raster: Raster, page: tifffile.TiffPage) -> None:
    """Move the last sample to `raster.alpha` unless it is a data channel."""
    pixels = raster.pixels
    if len(pixels) not in (2, 4) or len(pixels) != page.samplesperpixel:
        return
    is_alpha = bool(page.extrasamples) and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED
    is_padding = page.photometric == PHOTOMETRIC.RGB and pixels[-1].min() == pixels[-1].max()
    if is_alpha or is_padding:
        raster.pixels = pixels[:-1]
        raster.alpha = pixels[-1]


def _apply_color_model(raster: Raster, page: tifffile.TiffPage) -> None:
    """Convert `raster.pixels` to RGB, or to gray in which higher values are brighter."""
    pixels = raster.pixels
    maximum = 2**page.bitspersample - 1
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # The standard requires 16-bit colors, but some writers store 8 bits.
        colors = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        raster.palette_indices = pixels[0].astype(np.min_scalar_type(maximum))
        raster.pixels = colors.astype(np.uint8)[:, raster.palette_indices]
    elif pixels.dtype == bool:
        raster.pixels = (pixels != (page.photometric == PHOTOMETRIC.MINISWHITE)) * np.uint8(255)
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        raster.pixels = maximum - pixels if pixels.dtype.kind == "u" else -pixels
    elif page.photometric == PHOTOMETRIC.SEPARATED and len(pixels) == 4:
        raster.pixels = np.rint((maximum - pixels[:3]) * (1 - pixels[3] / np.float32(maximum))).astype(pixels.dtype)
    elif page.photometric == PHOTOMETRIC.YCBCR and not raster.is_lossy and pixels.dtype == np.uint8:
        raster.pixels = _convert_ycbcr_to_rgb(pixels)
    elif page.photometric not in _COLOR_MODELS and not raster.is_lossy:
        raise InputError(f"{raster.path}: has the color model {page.photometric!r}. Save it as RGB or grayscale.")


def _convert_ycbcr_to_rgb(pixels: np.ndarray) -> np.ndarray:
    from pydicom.pixels import convert_color_space

    return np.moveaxis(convert_color_space(np.moveaxis(pixels, 0, -1), "YBR_FULL", "RGB"), -1, 0)


def _read_spacing(file: tifffile.TiffFile) -> tuple[float, ...] | None:
    """Return the voxel size in millimeters that OME or ImageJ metadata states."""
    lengths: list[str | float | None]
    if file.ome_metadata:
        element = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
        attributes = {} if element is None else element.attrib
        lengths = [attributes.get(f"PhysicalSize{axis}") for axis in "XYZ"]
        units = [attributes.get(f"PhysicalSize{axis}Unit", "um") for axis in "XYZ"]
    else:
        metadata = file.imagej_metadata or {}
        lengths = [*(1 / count if count else None for count in file.pages.first.resolution), metadata.get("spacing")]
        units = [str(metadata.get(key, metadata.get("unit"))) for key in ("unit", "yunit", "zunit")]
    spacing = tuple(
        float(length or 0) * (get_millimeters_per_unit(unit) or 0) for length, unit in zip(lengths, units, strict=True)
    )
    return spacing if all(spacing) else None
