"""Decode each source case once, and keep its pixels on disk until the classes and splits are known."""

import shutil
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from data_prep.errors import InputError, raise_if_errors
from data_prep.io import extensions
from data_prep.io.nifti import write_nifti
from data_prep.io.png import write_png
from data_prep.io.raster_reader import read_raster
from data_prep.io.reader import read_image, validate_scan
from data_prep.io.scan import Scan
from data_prep.io.validation import convert_decoder_errors
from data_prep.labels.alignment import align_mask_to_image
from data_prep.labels.mask_source import MaskSource
from data_prep.labels.options import ReadOptions
from data_prep.labels.source_reader import is_dicom_annotation, read_mask_source
from data_prep.labels.statistics import MaskStatistics, compute_statistics
from data_prep.rounds import Correction
from data_prep.source_dataset import SourceCase
from data_prep.splitting.duplicates import Fingerprint, compute_fingerprint


@dataclass
class StagedMask:
    """A mask's stored values on its image's grid.

    Args:
        file: The compressed array, in Fortran order.
        dtype: The array's dtype.
        statistics: The mask's values.
        correction: The pick that the mask answers, unless it is one of the source's masks.
    """

    file: Path
    dtype: np.dtype
    statistics: MaskStatistics
    correction: Correction | None = None


@dataclass
class StagedCase:
    """A source case that has been read.

    Args:
        source_case: The case.
        image: The image, in a format that datasets store.
        grid: The image's shape and geometry, without its pixels.
        fingerprint: Identifies duplicates. None for a constant image.
        masks: The case's masks.
        label: The file of class indices, once `write_annotation` has written it.
        class_pixel_counts: The number of pixels of each class in `label`.
        is_partial: Whether `label` has unlabeled voxels.
        new_corrections: The corrections that the dataset has yet to store.
        empty_pick_count: The number of their picked slices or images that have no foreground.
    """

    source_case: SourceCase
    image: Path
    grid: Scan
    fingerprint: Fingerprint | None
    masks: list[StagedMask] = field(default_factory=list)
    label: Path | None = None
    class_pixel_counts: np.ndarray | None = None
    is_partial: bool = False
    new_corrections: list[Correction] = field(default_factory=list)
    empty_pick_count: int = 0


def stage_case(source_case: SourceCase, stem: Path, options: ReadOptions) -> StagedCase:
    """Return a case whose image and masks are validated and staged. One `InputError` names all its invalid files.

    Args:
        source_case: The case.
        stem: The prefix of the files to write.
        options: How to read ambiguous files.
    """
    errors = []
    scan = None
    try:
        scan, is_copyable = _read_case_image(source_case, options)
    except InputError as error:
        errors.append(str(error))
    masks = []
    corrections: dict[MaskSource, Correction | None] = {
        correction.path: correction for correction in source_case.corrections
    }
    for index, (source, correction) in enumerate((dict.fromkeys(source_case.masks) | corrections).items()):
        if scan is None and is_dicom_annotation(source):
            continue
        try:
            # A corrected draft has the dataset's classes, which an editor may not have named.
            stored_mask = read_mask_source(source, replace(options, segments=None) if correction else options, scan)
            statistics = compute_statistics(stored_mask, options)
            if scan is not None:
                array = align_mask_to_image(stored_mask.scan, scan, options, bool(stored_mask.segments)).array
                masks.append(StagedMask(Path(f"{stem}-{index}.raw"), array.dtype, statistics, correction))
                masks[-1].file.write_bytes(zlib.compress(array.tobytes(order="F"), 1))
        except InputError as error:
            errors.append(str(error))
    raise_if_errors(errors)
    assert scan is not None
    grid = replace(scan, array=np.broadcast_to(np.uint8(0), scan.array.shape), dicom_planes=())
    return StagedCase(source_case, _write_image(scan, is_copyable, stem), grid, compute_fingerprint(scan), masks)


def _read_case_image(source_case: SourceCase, options: ReadOptions) -> tuple[Scan, bool]:
    """Return the image, and whether its file can be copied without conversion."""
    path = source_case.images[0]
    extension = extensions.get_extension(path)
    if source_case.series:
        from data_prep.io.dicom import read_series

        with convert_decoder_errors(path):
            return validate_scan(read_series(source_case.series, path, source_case.frame)), False
    if len(source_case.images) > 1:
        return read_image(source_case.images, options.spacing), False
    if extension in extensions.IMAGE_2D and path.is_file():
        with convert_decoder_errors(path):
            raster = read_raster(path)
        return validate_scan(raster.to_scan(options.spacing)), raster.is_copyable
    return read_image(path), extension in extensions.NIFTI


def _write_image(scan: Scan, is_copyable: bool, stem: Path) -> Path:
    if is_copyable and scan.path:
        return Path(shutil.copyfile(scan.path, f"{stem}{extensions.get_extension(scan.path)}"))
    array = scan.array
    if scan.affine is None and (array.dtype.name, len(array)) in (("uint8", 1), ("uint8", 3), ("uint16", 1)):
        path = Path(f"{stem}.png")
        write_png(array, path, pixel_spacing=scan.pixel_spacing)
    else:
        path = Path(f"{stem}.nii.gz")
        write_nifti(array.astype(np.float32) if array.dtype == np.float16 else array, scan, path)
    return path
