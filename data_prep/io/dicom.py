"""Stack the files of a DICOM series into regular volumes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom

from data_prep.errors import InputError
from data_prep.io.dicom_pixels import get_frame_attribute, get_frame_count, read_frames
from data_prep.io.dicom_planes import Plane, is_cine, read_volumes
from data_prep.io.scan import LPS_TO_RAS, Scan, get_spacing, remove_shear
from data_prep.io.validation import check_size, convert_decoder_errors

# A fraction of the distance between slices. Scanners round positions to as few as two decimals.
_POSITION_TOLERANCE = 0.05
# The enumerated values of an ultrasound region.
_TWO_DIMENSIONAL = 1
_CENTIMETERS = 3


def read_series(files: Sequence[Path], path: Path, frame: int | None = None) -> Scan:
    """Return a series as a volume, or as a 2D image if it has no position.

    Axis I runs along a row, J down a column, and K through the slices in the direction of their normal. Cardiac
    phases, echoes or time points follow each other along the channel axis.

    Args:
        files: The series' files, in any order.
        path: The path that identifies the series in messages.
        frame: The index of the only phase to read.
    """
    volumes = read_volumes(files, path)
    if not volumes:
        return _read_image_2d(files[0])
    if frame is not None:
        volumes = [volumes[frame]]
    planes = volumes[0]
    channel_count, row_count, column_count = planes[0].shape
    check_size(path, (column_count, row_count, len(planes) * channel_count * len(volumes)))
    lps_affine = np.eye(4)
    lps_affine[:3] = np.column_stack([*planes[0].steps, _get_slice_step(planes, path), planes[0].position])
    affine = LPS_TO_RAS @ lps_affine
    # A derived object cannot reference one phase of a multi-frame file, or stand for all phases of a cine.
    has_shared_files = len(volumes) > 1 and volumes[1][0].file == planes[0].file
    sources = () if has_shared_files or is_cine(volumes) else tuple((plane.file, plane.frame) for plane in planes)
    # ITK cannot represent gantry tilt, so masks that were edited with it have no shear.
    alternatives = (remove_shear(affine),)
    array = _stack_planes(volumes)
    return Scan(array, get_spacing(affine), affine, path, dicom_planes=sources, alternative_affines=alternatives)


def _get_slice_step(planes: Sequence[Plane], path: Path) -> np.ndarray:
    """Return the vector from one slice to the next. It is an error if the slices are not a regular grid."""
    normal = planes[0].normal
    if len(planes) == 1:
        return normal * planes[0].thickness
    positions = np.array([plane.position for plane in planes])
    gaps = np.diff(positions @ normal)
    step = (positions[-1] - positions[0]) / len(gaps)
    expected_positions = positions[0] + np.outer(np.arange(len(planes)), step)
    if np.linalg.norm(positions - expected_positions, axis=1).max() > _POSITION_TOLERANCE * np.linalg.norm(step):
        raise InputError(
            f"{path}: the DICOM series is not one regular volume: its slices are unevenly spaced, {gaps.min():.3g} to "
            f"{gaps.max():.3g} mm apart, as when files are missing. Export the whole series, or resample it to NIfTI."
        )
    return step


def _stack_planes(volumes: Sequence[Sequence[Plane]]) -> np.ndarray:
    channel_count, row_count, column_count = volumes[0][0].shape
    array = np.empty((len(volumes), channel_count, len(volumes[0]), row_count, column_count), dtype=np.float32)
    targets = {
        (plane.file, plane.frame): array[volume_index, :, slice_index]
        for volume_index, planes in enumerate(volumes)
        for slice_index, plane in enumerate(planes)
    }
    is_integer = True
    for file in dict.fromkeys(file for file, _ in targets):
        for frame, values in enumerate(read_frames(file)):
            if (file, frame) in targets:
                targets[file, frame][:] = values
                is_integer &= values.dtype.kind in "ui"
    channels = array.reshape(-1, *array.shape[2:]).transpose(0, 3, 2, 1)
    return channels.astype(np.int16) if is_integer and array.min() >= -(2**15) and array.max() < 2**15 else channels


def _read_image_2d(file: Path) -> Scan:
    """Return a radiograph, photograph or ultrasound still."""
    with convert_decoder_errors(file):
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        if get_frame_count(header) > 1:
            raise InputError(
                f"{file}: is a DICOM video. Export its frames as PNG from a viewer, one directory per video."
            )
        check_size(file, (header.Columns, header.Rows), is_2d=True)
        pixel_spacing = _get_pixel_spacing(header)
    (values,) = read_frames(file)
    array = values.astype(np.float32) if values.dtype.itemsize > 4 else values
    return Scan(array, path=file, pixel_spacing=pixel_spacing)


def _get_pixel_spacing(header: pydicom.Dataset) -> tuple[float, ...] | None:
    """Return the millimeters between rows and between columns, if the header states one scale."""
    region_spacings = {
        (round(10 * abs(region.PhysicalDeltaY), 6), round(10 * abs(region.PhysicalDeltaX), 6))
        for region in header.get("SequenceOfUltrasoundRegions", [])
        if region.get("RegionSpatialFormat") == _TWO_DIMENSIONAL
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETERS
    }
    if len(region_spacings) > 1:
        return None
    magnification = float(header.get("EstimatedRadiographicMagnificationFactor") or 1)
    for values, divisor in (
        (next(iter(region_spacings), None), 1),
        (get_frame_attribute(header, 0, "PixelMeasuresSequence", "PixelSpacing"), 1),
        (header.get("ImagerPixelSpacing"), magnification),
    ):
        # Converters write 1\1 where they know no spacing.
        if isinstance(values, Sequence) and len(values) == 2 and all(values) and tuple(values) != (1, 1):
            spacing = tuple(float(value) / divisor for value in values)
            return spacing if all(0 < length < np.inf for length in spacing) else None
    return None
