"""Read any `MaskSource` as label values."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from data_prep.errors import InputError, format_name_list
from data_prep.io import extensions
from data_prep.io.polygons import Drawing, read_drawings
from data_prep.io.scan import Scan
from data_prep.io.segment import Region
from data_prep.io.validation import convert_decoder_errors
from data_prep.labels.alignment import align_mask_to_image
from data_prep.labels.decoding import decode_mask
from data_prep.labels.label_map import create_default_labels
from data_prep.labels.mask_source import ClassFiles, MaskFrame, MaskSource, get_source_path
from data_prep.labels.options import ReadOptions
from data_prep.labels.regions import merge_regions, select_regions
from data_prep.labels.statistics import compute_statistics
from data_prep.labels.stored import StoredMask, read_stored_mask


def is_dicom_annotation(source: MaskSource) -> bool:
    """Return whether a mask is in a DICOM file, and so lacks its image's full grid.

    Args:
        source: The mask.
    """
    path = get_source_path(source)
    return path.is_file() and extensions.is_dicom(path)


def read_mask_source(
    source: MaskSource, options: ReadOptions, like: Scan | None = None, needs_spacing: bool = False
) -> StoredMask:
    """Return the values of a mask. It remains to be aligned to its image.

    Args:
        source: The mask.
        options: How to read ambiguous files, and which segments.
        like: The image, on whose grid contours are filled.
        needs_spacing: Whether a TIFF stack of unknown spacing is an error.
    """
    if isinstance(source, ClassFiles):
        return _read_class_files(source, options, like, needs_spacing)
    if isinstance(source, Drawing):
        return _read_drawing(source, options, like)
    path = get_source_path(source)
    frame = source if isinstance(source, MaskFrame) else None
    if is_dicom_annotation(source):
        return _read_dicom_annotation(path, options, like, frame.instance_uids if frame else ())
    if extensions.get_extension(path) == ".json" and path.is_file():
        if len(drawings := read_drawings(path)) != 1:
            raise InputError(f"{path}: is not the LabelMe or COCO file of one image. Pass its directory instead.")
        return _read_drawing(drawings[0], options, like)
    return read_stored_mask(path, options, needs_spacing, frame.index if frame else None)


def _create_mask(path: Path, grid: Scan, regions: Sequence[Region], options: ReadOptions) -> StoredMask:
    array, names = merge_regions(regions, grid.shape, options.segments)
    return StoredMask(path, replace(grid, array=array, path=path), segments=names)


def _read_class_files(source: ClassFiles, options: ReadOptions, like: Scan | None, needs_spacing: bool) -> StoredMask:
    grid = like or read_stored_mask(source.files[0][1], options, needs_spacing).scan
    regions = [Region(name, partial(_read_binary_mask, path, name, grid, options)) for name, path in source.files]
    return _create_mask(source.path, grid, regions, options)


def _read_binary_mask(path: Path, name: str, grid: Scan, options: ReadOptions) -> np.ndarray:
    mask = read_stored_mask(path, replace(options, segments=None))
    statistics = replace(compute_statistics(mask, options), segments={})
    values = [value for value in statistics.counts if value != 0]
    if len(values) > 1:
        raise InputError(
            f"{path}: is named as the mask of the class {name}, but has {len(values)} values other than 0. "
            "Save it as a binary mask, or name it after its image alone."
        )
    indices = decode_mask(mask.scan.array, statistics, create_default_labels((0, *(values or [1]))), options)
    return align_mask_to_image(replace(mask.scan, array=indices), grid, options, bool(mask.segments)).array[0] > 0


def _read_drawing(drawing: Drawing, options: ReadOptions, like: Scan | None) -> StoredMask:
    shape = drawing.shape or (like.shape if like else ())
    if len(shape) != 2:
        raise InputError(f"{drawing}: does not state the size of a 2D image. Export it with its height and width.")
    regions = drawing.get_regions(shape)
    # LabelMe shows an image in its EXIF orientation. COCO's many writers differ.
    orientation = like.exif_orientation if like and not drawing.is_coco else 1
    grid = Scan(np.broadcast_to(np.uint8(0), (1, *shape)), exif_orientation=orientation)
    return _create_mask(drawing.path, grid, regions, options)


def _read_dicom_annotation(
    path: Path, options: ReadOptions, like: Scan | None, instance_uids: Collection[str]
) -> StoredMask:
    from data_prep.io.dicom_regions import read_dicom_regions

    with convert_decoder_errors(path, "it is truncated, or not a valid DICOM SEG or RTSTRUCT"):
        grid, regions = read_dicom_regions(path, like, instance_uids)
        if not select_regions(regions, options.segments):
            # ROI names vary between patients, so this is more likely another spelling than a negative case.
            names = format_name_list([region.name for region in regions], limit=30) or "no closed contour"
            raise InputError(f"{path}: has none of the classes, but {names}. Match one with --segments NAME=REGEX.")
        return _create_mask(path, grid, regions, options)
