"""Read a mask file as integers, before its values are assigned to classes."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from data_prep.errors import InputError
from data_prep.io import extensions
from data_prep.io.raster import Raster
from data_prep.io.reader import read_image, validate_scan
from data_prep.io.scan import Scan
from data_prep.io.segment import Region
from data_prep.io.validation import convert_decoder_errors
from data_prep.labels.label_map import MAX_CLASSES, Value, normalize_label_value
from data_prep.labels.options import ReadOptions
from data_prep.labels.regions import flatten_masks, merge_regions

_FLOAT_TOLERANCE = 0.01
# NIfTI's scl_slope quantizes labels to values such as 0.9882 and 2.0235.
_QUANTIZATION_TOLERANCE = 0.2
_MAX_JPEG_CHROMA_NOISE = 16


@dataclass
class StoredMask:
    """A decoded mask file.

    Args:
        path: The file.
        scan: Non-negative integers in one channel, or 8-bit colors in three.
        is_lossy: Whether compression may have changed the values.
        is_fractional: Whether the file has fractions from 0 to 1, which `scan` has as 0 to 255.
        segments: The name of each value, if the file names its segments.
        palette: The index of each color of a palette image.
    """

    path: Path
    scan: Scan
    is_lossy: bool = False
    is_fractional: bool = False
    segments: dict[Value, str] = field(default_factory=dict)
    palette: dict[Value, int] = field(default_factory=dict)


def read_stored_mask(
    path: Path, options: ReadOptions, needs_spacing: bool = False, frame: int | None = None
) -> StoredMask:
    """Return the values of a mask file.

    Args:
        path: The file.
        options: `spacing` applies to a TIFF stack, and `mask_decoding` to fractional values.
        needs_spacing: Whether a TIFF stack of unknown spacing is an error. Otherwise it will take its image's.
        frame: The index along the fourth axis. Without it, that axis holds one channel per class.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such mask file. Check the path.")
    extension = extensions.get_extension(path)
    with convert_decoder_errors(path):
        if extension in extensions.IMAGE_2D:
            mask = _read_raster_mask(path, options, needs_spacing)
        elif extension in extensions.ITK:
            mask = _read_itk_mask(path, options)
        elif extension in extensions.NIFTI + extensions.VIDEO:
            mask = StoredMask(path, read_image(path))
        else:
            raise InputError(f"{path}: is not in a supported mask format. Save it as PNG, NIfTI, NRRD or DICOM SEG.")
        mask.scan = validate_scan(mask.scan)
    array = mask.scan.array
    is_color = extension in extensions.IMAGE_2D and len(array) == 3
    if frame is not None:
        mask.scan.array = array[frame : frame + 1]
    elif len(array) > 1 and not is_color:
        mask.scan.array = _decode_channels(array, path, options)
    if is_color and array.dtype != np.uint8:
        raise InputError(f"{path}: is a color mask of more than 8 bits. Save it as an 8-bit PNG.")
    _convert_to_integers(mask, options)
    return mask


def _read_raster_mask(path: Path, options: ReadOptions, needs_spacing: bool) -> StoredMask:
    from data_prep.io.raster_reader import read_raster

    raster = read_raster(path)
    pixels = _apply_alpha(raster)
    max_chroma = _MAX_JPEG_CHROMA_NOISE if raster.is_lossy else 0
    if len(pixels) == 3 and (pixels.max(axis=0) - pixels.min(axis=0)).max() <= max_chroma:
        pixels = pixels[1:2]
    palette = {}
    if raster.palette_indices is not None:
        indices, first_pixels = np.unique(raster.palette_indices, return_index=True)
        used_pixels = pixels.reshape(len(pixels), -1)[:, first_pixels]
        opaque_pixels = raster.pixels.reshape(len(raster.pixels), -1)[:, first_pixels]
        colors = [normalize_label_value(tuple(color)) for color in used_pixels.T.tolist()]
        stored_color_count = len(np.unique(opaque_pixels, axis=1).T)
        if len(set(colors)) < len(indices) and (stored_color_count < len(indices) or len(set(colors)) == 1):
            pixels = raster.palette_indices[None]  # The colors would merge classes.
        elif len(pixels) == 3 and len(set(colors)) == len(indices):
            palette = dict(zip(colors, indices.tolist(), strict=True))
    scan = replace(raster, pixels=pixels).to_scan(options.spacing if needs_spacing else (1, 1, 1))
    return StoredMask(path, scan, is_lossy=raster.is_lossy, palette=palette)


def _apply_alpha(raster: Raster) -> np.ndarray:
    """Return the pixels with transparent ones as 0, or the alpha channel of a mask that is drawn only there."""
    if raster.alpha is None or not raster.alpha.min() == 0 < raster.alpha.max():
        return raster.pixels
    visible = raster.pixels * (raster.alpha > raster.alpha.max() // 2)
    if visible.any():
        return visible
    return raster.pixels if raster.pixels.any() else raster.alpha[None]


def _read_itk_mask(path: Path, options: ReadOptions) -> StoredMask:
    from data_prep.io.itk import read_itk

    scan, segments = read_itk(path)
    if not segments:
        return StoredMask(path, scan)
    has_distinct_values = len({segment.value for segment in segments}) == len(segments)
    regions = [
        Region(
            segment.name,
            partial(np.equal, scan.array[segment.layer], segment.value),
            segment.value if has_distinct_values else number,
        )
        for number, segment in enumerate(segments, 1)
    ]
    names: dict[Value, str] = {region.number: region.name for region in regions}
    if options.segments:
        scan.array, names = merge_regions(regions, scan.shape, options.segments)
    elif len(scan.array) > 1 or not has_distinct_values:
        scan.array = flatten_masks(((region.number, region.rasterize()) for region in regions), scan.shape)
    return StoredMask(path, scan, segments=names)


def is_one_hot(array: np.ndarray) -> bool:
    """Return whether the channels of a mask are binary and disjoint, unlike the frames of a cine.

    Args:
        array: Values of shape (C, *spatial).
    """
    return _is_binary(array) and bool(np.count_nonzero(array) == np.count_nonzero(array.any(axis=0)))


def _is_binary(array: np.ndarray) -> bool:
    return bool(np.count_nonzero(array) in (0, np.count_nonzero(array == array.max())))


def _decode_channels(array: np.ndarray, path: Path, options: ReadOptions) -> np.ndarray:
    """Return each voxel's channel. They count from 1, unless they cover every voxel and so include the background."""
    if not _is_binary(array):
        raise InputError(
            f"{path}: has {len(array)} channels or frames that are not binary. Save one mask with one value per class."
        )
    is_disjoint = is_one_hot(array)
    if not is_disjoint and options.mask_decoding != "exact":
        raise InputError(
            f"{path}: its {len(array)} channels overlap, as the frames of a cine do. If each is a class, pass "
            "--mask-decoding exact, and the smaller wins. Otherwise save one mask per frame."
        )
    first_value = 0 if is_disjoint and array.any(axis=0).all() else 1
    return flatten_masks(((value, channel != 0) for value, channel in enumerate(array, first_value)), array.shape[1:])


def _convert_to_integers(mask: StoredMask, options: ReadOptions) -> None:
    array = mask.scan.array
    if array.dtype.kind != "u" and array.min() <= -0.5:
        raise InputError(f"{mask.path}: has negative values. Use 0 for the background and positive values for classes.")
    if array.dtype.kind != "f":
        return
    rounded = np.rint(array)
    is_unit_range = array.min() > -_FLOAT_TOLERANCE and array.max() < 1 + _FLOAT_TOLERANCE
    if _is_near_integer(array, rounded) or (options.mask_decoding == "nearest" and not is_unit_range):
        mask.scan.array = rounded.astype(np.min_scalar_type(int(rounded.max())))
    elif is_unit_range:
        mask.scan.array = np.rint(array.clip(0, 1) * 255).astype(np.uint8)
        mask.is_fractional = True
    else:
        raise InputError(
            f"{mask.path}: has fractions between class values. Resample masks with nearest-neighbor interpolation, "
            "or pass --mask-decoding nearest to round them."
        )


def _is_near_integer(array: np.ndarray, rounded: np.ndarray) -> bool:
    """Return whether the values are integers with a storage error, so that rounding merges no classes."""
    deviation = np.abs(array - rounded).max()
    if deviation > _QUANTIZATION_TOLERANCE:
        return False
    if deviation < (_FLOAT_TOLERANCE if rounded.any() else 1e-3):
        return True
    values = np.unique(array)
    return len(values) > MAX_CLASSES or len(np.unique(np.rint(values))) == len(values)
