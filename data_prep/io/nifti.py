"""Read and write NIfTI, the format of every stored volume and every predicted volume mask."""

import math
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from data_prep.errors import InputError
from data_prep.io.scan import Scan, get_spacing, remove_shear
from data_prep.io.validation import check_size, convert_decoder_errors

# The intent name of a stored 2D image that PNG cannot represent. It is part of the dataset format.
_IMAGE_2D_INTENT = b"picture"
_MILLIMETERS_PER_UNIT_CODE = {1: 1000.0, 3: 0.001}
_GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "quatern_b", "quatern_c", "quatern_d"),
    *("qoffset_x", "qoffset_y", "qoffset_z", "srow_x", "srow_y", "srow_z"),
)


def read_nifti(path: Path) -> Scan:
    """Return a volume, or a 2D image that `write_nifti` stored.

    Args:
        path: A NIfTI-1 or NIfTI-2 file.
    """
    image = _open_image(path)
    check_size(path, image.shape)
    if sum(length > 1 for length in image.shape[3:]) > 1:
        raise InputError(f"{path}: has both frames and channels {image.shape}. Save one file per frame.")
    array = np.asarray(image.dataobj)
    if array.dtype.names:
        array = structured_to_unstructured(array)[..., :3]
    if array.dtype == np.float64 and image.get_data_dtype() != np.float64:
        array = array.astype(np.float32)  # nibabel widens scaled integers to 8 bytes.
    spatial_shape = (*image.shape, 1, 1)[:3]
    array = np.moveaxis(array.reshape(*spatial_shape, -1, order="F"), -1, 0)
    header = image.header
    if header["intent_name"] == _IMAGE_2D_INTENT:
        pixel_spacing = tuple(header["pixdim"][2:0:-1].tolist()) if header.get_xyzt_units()[0] == "mm" else None
        return Scan(array[..., 0].swapaxes(1, 2), path=path, pixel_spacing=pixel_spacing)
    affine = _convert_to_millimeters(image.affine, header)
    if not _is_invertible(affine):
        raise InputError(f"{path}: its header has no valid voxel size. Export it again or remove it.")
    return Scan(array, get_spacing(affine), affine, path, header, alternative_affines=_get_qform_alternative(header))


def read_channel_count(path: Path) -> int:
    """Return the length of the fourth axis, from the header alone.

    Args:
        path: A NIfTI-1 or NIfTI-2 file.
    """
    with convert_decoder_errors(path):
        return math.prod(_open_image(path).shape[3:])


def _open_image(path: Path) -> Any:
    # nib.load would look for "a.nii" when given "a.Nii".
    with nib.openers.Opener(str(path)) as file:
        cls = nib.Nifti2Image if nib.Nifti2Header.may_contain_header(file.read(540)) else nib.Nifti1Image
    return cls.from_file_map(cls.make_file_map({"image": str(path)}), mmap=False)


def write_nifti(array: np.ndarray, like: Scan, path: Path) -> None:
    """Write an array on the grid of a scan.

    Args:
        array: Values of shape (C, *spatial).
        like: The scan. Only the geometry is copied from its header.
        path: The destination.
    """
    data = np.moveaxis(array, 0, -1)
    if like.affine is None:
        data = data.swapaxes(0, 1)
        data = data if len(array) == 1 else data[:, :, None]
    if len(array) == 1:
        stored_shape = like.header.get_data_shape() if like.header is not None else ()
        data = data.reshape(stored_shape, order="F") if np.prod(stored_shape) == data.size > 1 else data[..., 0]
    cls = nib.Nifti2Image if isinstance(like.header, nib.Nifti2Header) else nib.Nifti1Image
    image = cls(data, None, dtype=data.dtype)
    if like.header is not None:
        for name in _GEOMETRY_FIELDS:
            image.header[name] = like.header[name]
    elif like.affine is not None:
        # ITK falls back to the qform if the sform is sheared.
        image.header.set_qform(remove_shear(like.affine), code="scanner")
        image.header.set_sform(like.affine, code="scanner")
        image.header.set_xyzt_units("mm")
    else:
        image.header["intent_name"] = _IMAGE_2D_INTENT
        if like.pixel_spacing:
            image.header["pixdim"][1:3] = like.pixel_spacing[::-1]
            image.header.set_xyzt_units("mm")
    image.to_filename(path)


def _get_qform_alternative(header: Any) -> tuple[np.ndarray, ...]:
    """Return the qform if there is an sform too: nibabel uses the sform, and ITK often the qform."""
    if not (header["qform_code"] and header["sform_code"]):
        return ()
    try:
        qform = _convert_to_millimeters(header.get_qform(), header)
    except (ValueError, nib.spatialimages.HeaderDataError):
        return ()  # No program can use an invalid quaternion.
    return (qform,) if _is_invertible(qform) else ()


def _is_invertible(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3)


def _convert_to_millimeters(stored_affine: np.ndarray, header: Any) -> np.ndarray:
    affine = np.array(stored_affine, dtype=float)
    pixdim = np.abs(header["pixdim"][1:4].astype(float))
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    is_sheared = abs(np.linalg.det(affine[:3, :3])) < 0.999 * lengths.prod()
    # Some files, including all of ACDC, have a placeholder affine of 1 mm and their spacing only in pixdim.
    if np.allclose(lengths, 1, atol=1e-4) and not is_sheared:
        affine[:3, :3] *= np.where(pixdim > 0, pixdim, 1)
    affine[:3] *= _MILLIMETERS_PER_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)
    return affine
