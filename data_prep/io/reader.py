"""The image reader of every command. A format's library is imported when the first such file is read."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from data_prep.errors import InputError
from data_prep.io import extensions
from data_prep.io.scan import Scan
from data_prep.io.validation import convert_decoder_errors, create_video_error


def read_image(path: str | Path | Sequence[str | Path], spacing: Sequence[float] | None = None) -> Scan:
    """Return a 2D image or a volume.

    Args:
        path: An image file, or a DICOM series given by its directory or one of its files. Several are the
            channels of one scan.
        spacing: The voxel size (x, y, z) in millimeters if `path` is a TIFF stack. It overrides the file's own.
    """
    if not isinstance(path, str | PathLike):
        from data_prep.io.channels import stack_channels

        return stack_channels([read_image(channel, spacing) for channel in path])
    path = Path(path)
    with convert_decoder_errors(path):
        return validate_scan(_read_any_format(path, spacing))


def validate_scan(scan: Scan) -> Scan:
    """Return the scan in native byte order.

    Args:
        scan: A scan. It is an `InputError` if any value is not a finite real number.
    """
    array = scan.array
    if array.dtype.kind not in "uif":
        raise InputError(f"{scan.path}: has the dtype {array.dtype}. Save its magnitude as real numbers.")
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        raise InputError(
            f"{scan.path}: {np.count_nonzero(~np.isfinite(array)):,} values are NaN or infinite. "
            "Replace them (numpy.nan_to_num) or remove the file."
        )
    return replace(scan, array=array.astype(array.dtype.newbyteorder("="), copy=False))


def _read_any_format(path: Path, spacing: Sequence[float] | None) -> Scan:
    extension = extensions.get_extension(path)
    if path.is_file():
        if extension in extensions.IMAGE_2D:
            from data_prep.io.raster_reader import read_raster

            return read_raster(path).to_scan(spacing)
        if extension in extensions.NIFTI:
            from data_prep.io.nifti import read_nifti

            return read_nifti(path)
        if extension in extensions.ITK:
            from data_prep.io.itk import read_itk

            return read_itk(path)[0]
        if extension in extensions.VIDEO:
            raise create_video_error(path)
        if not extensions.is_dicom(path):
            raise InputError(f"{path}: is not an image. Use PNG, JPEG, TIFF, BMP, NIfTI, MHA, NRRD or DICOM.")
    elif not path.is_dir() and not extensions.SERIES_UID.fullmatch(path.name):
        raise InputError(f"{path}: no such file or directory. Check the path.")

    from data_prep.io.dicom import read_series
    from data_prep.io.dicom_index import find_series_files

    return read_series(find_series_files(path), path)
