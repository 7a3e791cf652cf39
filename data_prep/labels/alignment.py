"""Put a mask on its image's grid. Voxels are moved and never interpolated."""

from dataclasses import replace
from itertools import product

import numpy as np

from data_prep.errors import InputError
from data_prep.io.raster import apply_exif_orientation
from data_prep.io.scan import LPS_TO_RAS, Scan, format_size
from data_prep.labels.options import ReadOptions

# In voxels, anywhere in the volume. It allows for rounded headers and slightly skewed direction cosines.
_TOLERANCE = 0.2
_TRUST_REMEDY = "Export the mask on the image's grid. If its voxels match one to one, pass --trust-image-geometry."


def align_mask_to_image(mask: Scan, image: Scan, options: ReadOptions, may_be_cropped: bool = False) -> Scan:
    """Return a mask with the geometry of its image.

    Args:
        mask: The mask, in any axis order. For a 2D image, it may be a volume of one slice, and conversely.
        image: The image.
        options: `trust_image_geometry` and `mask_orientation` resolve ambiguous pairs.
        may_be_cropped: Whether the mask may cover only part of the image. The rest is filled with 0.
    """
    if image.exif_orientation in range(2, 9) and mask.exif_orientation == 1 and image.affine is None:
        return _align_to_oriented_image(mask, image, options, may_be_cropped)
    return _copy_geometry(_align_array(mask, image, options, may_be_cropped), mask, image)


def _copy_geometry(array: np.ndarray, mask: Scan, image: Scan) -> Scan:
    pixel_spacing = image.pixel_spacing or mask.pixel_spacing
    return replace(image, array=array, path=mask.path, dicom_planes=(), exif_orientation=1, pixel_spacing=pixel_spacing)


def _align_to_oriented_image(mask: Scan, image: Scan, options: ReadOptions, may_be_cropped: bool) -> Scan:
    """Return the aligned mask, which has no EXIF orientation: it was drawn on the displayed or the stored pixels."""
    is_transposed = image.exif_orientation >= 5
    stored_image = replace(image, array=image.array.swapaxes(1, 2) if is_transposed else image.array)
    arrays = {}
    errors = []
    for name, grid in (("displayed", image), ("stored", stored_image)):
        try:
            array = _align_array(mask, grid, options, may_be_cropped)
        except InputError as error:
            errors.append(str(error))
        else:
            arrays[name] = apply_exif_orientation(array, image.exif_orientation) if name == "stored" else array
    if not arrays:
        raise InputError(errors[0])
    if options.mask_orientation in arrays:
        return _copy_geometry(arrays[str(options.mask_orientation)], mask, image)
    if len(arrays) == 2 and not np.array_equal(arrays["displayed"], arrays["stored"]):
        raise InputError(
            f"{mask.path}: has no EXIF orientation, but {image.path} has orientation {image.exif_orientation}. Pass "
            "--mask-orientation displayed if the mask was drawn on the image as a photo viewer shows it, or "
            "--mask-orientation stored if it was drawn on the unrotated pixels."
        )
    return _copy_geometry(next(iter(arrays.values())), mask, image)


def _align_array(mask: Scan, image: Scan, options: ReadOptions, may_be_cropped: bool) -> np.ndarray:
    mask_array = _to_volume(mask)
    shape = _to_volume(image).shape[1:]
    has_same_shape = mask_array.shape[1:] == shape
    if has_same_shape and _has_same_voxel_order(mask, image):
        return _from_volume(mask_array, image)

    # Headers usually read alike in every way, and each placement may cost a copy of the volume.
    transforms = _get_index_transforms(mask, image)
    distinct_transforms = {(transform.round(4) + 0).tobytes(): transform for transform in transforms}
    placements = [
        (transform, array)
        for transform in distinct_transforms.values()
        if (array := _reindex(mask_array, transform, shape, may_be_cropped)) is not None
    ]
    is_ambiguous = any(not np.array_equal(array, placements[0][1]) for _, array in placements[1:])
    if is_ambiguous and options.trust_image_geometry:
        placements = [(transform, array) for transform, array in placements if np.rint(transform).trace() == 4]
    elif is_ambiguous:
        raise InputError(
            f"{mask.path}: the qform and sform of this mask or of {image.path} contradict each other, so programs "
            "disagree on where the mask lies. Pass --trust-image-geometry if it has the image's voxel order, as when "
            "it was drawn in ITK-SNAP or 3D Slicer. Otherwise, save the file with one of the two forms."
        )
    if placements:
        return _from_volume(placements[0][1], image)
    if has_same_shape and (options.trust_image_geometry or _has_evident_axis_order(mask, image)):
        return _from_volume(mask_array, image)
    if has_same_shape:
        raise InputError(f"{mask.path}: its spacing, origin or direction differs from {image.path}. {_TRUST_REMEDY}")
    raise InputError(
        f"{mask.path}: is {format_size(mask.shape)}, but {image.path} is {format_size(image.shape)}. "
        "Export the mask at that size."
    )


def _to_volume(scan: Scan) -> np.ndarray:
    """Return the array as (C, I, J, K). A 2D image becomes one slice whose axis I runs along a row, as in ITK."""
    return scan.array.swapaxes(1, 2)[..., None] if scan.affine is None else scan.array


def _from_volume(array: np.ndarray, image: Scan) -> np.ndarray:
    return array[..., 0].swapaxes(1, 2) if image.affine is None else array


def _has_position(scan: Scan) -> bool:
    return scan.affine is not None and scan.has_position


def _has_same_voxel_order(mask: Scan, image: Scan) -> bool:
    """Return whether the headers are equal or have no orientation to compare."""
    if not _has_position(mask) or not _has_position(image):
        return not _has_position(mask) and not _has_position(image)
    headers = [scan.header for scan in (mask, image) if scan.header is not None]
    if any(header["sform_code"] == header["qform_code"] == 0 for header in headers):
        return bool(np.allclose(mask.spacing or 1, image.spacing or 1, rtol=1e-3))
    if len(headers) < 2 or not np.allclose(headers[0].get_best_affine(), headers[1].get_best_affine(), atol=1e-5):
        return False
    # One of the two may have its spacing only in pixdim.
    has_unit_spacing = any(np.allclose(scan.spacing or 1, 1) for scan in (mask, image))
    return has_unit_spacing or bool(np.allclose(mask.spacing or 1, image.spacing or 1))


def _has_evident_axis_order(mask: Scan, image: Scan) -> bool:
    """Return whether a scan without a position can be paired with the other by shape alone."""
    if _has_position(mask) and _has_position(image):
        return False
    volume = mask if _has_position(mask) else image
    assert volume.affine is not None
    has_itk_direction = np.array_equal(np.rint(_normalize_affine(volume.affine)[:3, :3]), np.eye(3))
    # Scripts write NIfTI with rows or columns first, which a square slice does not reveal.
    return volume.header is None or has_itk_direction or volume.shape[0] != volume.shape[1]


def _normalize_affine(affine: np.ndarray) -> np.ndarray:
    """Return the transform to the indices of an image without a position, as ITK places it: at the LPS origin."""
    lps_affine = LPS_TO_RAS @ affine
    return np.diag([*1 / np.linalg.norm(lps_affine[:3, :3], axis=1), 1]) @ lps_affine


def _get_index_transforms(mask: Scan, image: Scan) -> list[np.ndarray]:
    """Return the transforms from mask to image indices, one for each way to read the two headers."""
    if mask.affine is None or not mask.has_position:
        return [] if image.affine is None else [np.linalg.inv(_normalize_affine(image.affine))]
    if image.affine is None or not image.has_position:
        return [_normalize_affine(mask.affine)]
    pairs = product((mask.affine, *mask.alternative_affines), (image.affine, *image.alternative_affines))
    return [np.linalg.solve(image_affine, mask_affine) for mask_affine, image_affine in pairs]


def _reindex(
    array: np.ndarray, transform: np.ndarray, shape: tuple[int, ...], may_be_cropped: bool
) -> np.ndarray | None:
    """Return the array on a grid of `shape`, or None unless `transform` only permutes, flips and shifts it."""
    integer_transform = np.rint(transform).astype(int)
    rotation = integer_transform[:3, :3]
    drift = np.abs(transform - integer_transform)[:3] @ [*np.subtract(array.shape[1:], 1), 1]
    if drift.max() > _TOLERANCE or not np.array_equal(rotation @ rotation.T, np.eye(3)):
        return None
    source_axes = np.abs(rotation).argmax(axis=1)
    is_flipped = rotation.sum(axis=1) < 0
    rotated = np.flip(array.transpose(0, *source_axes + 1), tuple(np.flatnonzero(is_flipped) + 1))
    start = integer_transform[:3, 3] - is_flipped * np.subtract(rotated.shape[1:], 1)
    if rotated.shape[1:] == shape and not start.any():
        return rotated
    if not may_be_cropped:
        return None
    low = np.clip(start, 0, shape)
    high = np.clip(start + rotated.shape[1:], 0, shape)
    padded = np.zeros((len(array), *shape), dtype=array.dtype)
    if (high > low).all():
        padded[:, *map(slice, low, high)] = rotated[:, *map(slice, low - start, high - start)]
    return padded if np.count_nonzero(padded) == np.count_nonzero(rotated) else None
