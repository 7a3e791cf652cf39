"""Stack the channels of a study, one file or series each, on the grid of the first."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import affine_transform

from data_prep.errors import InputError
from data_prep.io.scan import Scan, format_size
from data_prep.io.validation import check_size

# In voxels, anywhere in the volume. Within it, voxels are copied and not interpolated.
_TOLERANCE = 0.01
# The fraction of the smaller field of view that two channels must share.
_MIN_OVERLAP = 0.5


def stack_channels(scans: Sequence[Scan]) -> Scan:
    """Return one scan with the geometry of the first. Volumes on other grids are interpolated linearly.

    Args:
        scans: The channels, in order. Outside its field of view, a channel has its minimum value.
    """
    first = scans[0]
    check_size(Path(str(first.path)), (*first.shape, sum(len(scan.array) for scan in scans)))
    return replace(first, array=np.concatenate([first.array, *(_resample(scan, first) for scan in scans[1:])]))


def _has_position(scan: Scan) -> bool:
    if scan.affine is None or not scan.has_position:
        return False
    # Scripts save arrays with the identity matrix.
    is_placeholder = np.array_equal(scan.affine, np.eye(4))
    return not is_placeholder and (scan.header is None or bool(scan.header["sform_code"] or scan.header["qform_code"]))


def _resample(scan: Scan, reference: Scan) -> np.ndarray:
    if not (_has_position(scan) and _has_position(reference)):
        has_same_header = scan.affine is None or reference.affine is None or np.allclose(scan.affine, reference.affine)
        if scan.shape == reference.shape and has_same_header:
            return scan.array
        raise InputError(
            f"{scan.path} ({format_size(scan.shape)}) and {reference.path} ({format_size(reference.shape)}): these "
            "channels are not on one grid, and lack the positions to resample them. Export them on one grid."
        )
    assert scan.affine is not None
    assert reference.affine is not None
    transform = np.linalg.solve(scan.affine, reference.affine)
    is_exact = (np.abs(transform - np.rint(transform)) @ [*reference.shape, 1]).max() < _TOLERANCE
    if is_exact and scan.shape == reference.shape and np.array_equal(np.rint(transform), np.eye(4)):
        return scan.array

    def apply_transform(volume: np.ndarray, order: int, mode: str) -> np.ndarray:
        return affine_transform(volume, transform, output_shape=reference.shape, order=order, mode=mode)

    is_covered = apply_transform(np.ones(scan.shape, np.uint8), 0, "grid-constant") > 0
    voxel_count = min(is_covered.size, scan.array[0].size / abs(np.linalg.det(transform)))
    if (overlap := np.count_nonzero(is_covered) / voxel_count) < _MIN_OVERLAP:
        raise InputError(
            f"{scan.path} and {reference.path}: these channels share only {overlap:.0%} of their field of view. "
            "Register them, or correct their headers."
        )
    volumes = scan.array if is_exact else scan.array.astype(np.float32)
    order = 0 if is_exact else 1
    return np.stack(
        [np.where(is_covered, apply_transform(volume, order, "nearest"), volume.min()) for volume in volumes]
    )
