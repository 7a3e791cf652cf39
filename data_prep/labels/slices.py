"""Volumes in which only some slices are annotated."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_prep.errors import InputError

_MAX_SLAB_SLICES = 2
# A drawn slice has this many times the foreground of its neighbors, which a slice along another axis may cross.
_MIN_PEAK_RATIO = 4
_MIN_COVERAGE = 0.95
_MIN_SLICE_COUNT = 5
# A slab's diameter over its thickness, from which it is too flat to be a whole structure: alone, or one of several
# that lie above each other.
_SINGLE_SLAB_FLATNESS = 5
_STACKED_SLAB_FLATNESS = 2
_MAX_STACKED_PROJECTION = 0.8


@dataclass(frozen=True)
class _Slab:
    axis: int
    indices: range
    flatness: float


def create_slice_mask(shape: Sequence[int], axis: int, indices: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return a boolean array that is true on some slices, and broadcasts to a volume.

    Args:
        shape: The volume's shape.
        axis: The axis that the slices are taken along.
        indices: The slices.
    """
    is_selected = np.zeros(shape[axis], bool)
    is_selected[indices] = True
    return np.expand_dims(is_selected, _get_other_axes(axis))


def count_per_slice(mask: np.ndarray, axis: int) -> np.ndarray:
    """Return the number of nonzero voxels of the volume `mask` in each slice along `axis`."""
    return np.count_nonzero(mask, axis=_get_other_axes(axis))


def find_annotated_axis(annotated: np.ndarray) -> int | None:
    """Return the axis along which the volume `annotated` has both complete and unlabeled slices, if there is one."""
    if annotated.all():
        return None
    for axis in range(3):
        fractions = count_per_slice(annotated, axis) * annotated.shape[axis] / annotated.size
        if fractions.max() == 1 and fractions.min() < 0.5:
            return axis
    return None


def _get_other_axes(axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(3) if other != axis)


def _find_slabs(foreground: np.ndarray, spacing: Sequence[float]) -> list[_Slab]:
    """Return the flat runs of slices that have far more foreground than the slices on either side."""
    slabs = []
    for axis in range(3):
        if foreground.shape[axis] < _MIN_SLICE_COUNT:
            continue
        counts = np.pad(count_per_slice(foreground, axis), 1)
        pixel_area = np.prod(spacing) / spacing[axis]
        for length in range(1, _MAX_SLAB_SLICES + 1):
            windows = np.lib.stride_tricks.sliding_window_view(counts, length + 2)
            inner_counts = windows[:, 1:-1].min(1)
            flatness = np.sqrt(4 / np.pi * inner_counts * pixel_area) / (length * spacing[axis])
            is_slab = (inner_counts > _MIN_PEAK_RATIO * windows[:, [0, -1]].max(1)) & (
                flatness > _STACKED_SLAB_FLATNESS
            )
            slabs += [_Slab(axis, range(start, start + length), flatness[start]) for start in np.flatnonzero(is_slab)]
    return slabs


def _combine_slabs(shape: Sequence[int], slabs: Sequence[_Slab]) -> np.ndarray:
    combined = np.zeros((1, 1, 1), bool)
    for axis in {slab.axis for slab in slabs}:
        indices = [index for slab in slabs if slab.axis == axis for index in slab.indices]
        combined = combined | create_slice_mask(shape, axis, indices)
    return combined


def _covers(foreground: np.ndarray, slabs: Sequence[_Slab]) -> bool:
    if not slabs:
        return False
    covered_count = np.count_nonzero(foreground & _combine_slabs(foreground.shape, slabs))
    return bool(covered_count >= _MIN_COVERAGE * np.count_nonzero(foreground))


def _are_stacked(foreground: np.ndarray, slabs: Sequence[_Slab]) -> bool:
    """Return whether the slabs along one axis show the same structure, and not separate small ones."""
    for axis in range(3):
        projections = [foreground.take(slab.indices, axis).any(axis) for slab in slabs if slab.axis == axis]
        if np.count_nonzero(np.any(projections, 0)) < _MAX_STACKED_PROJECTION * np.count_nonzero(projections):
            return True
    return False


def _find_drawn_slices(foreground: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    slabs = _find_slabs(foreground, spacing)
    covering_axes = [axis for axis in range(3) if _covers(foreground, [slab for slab in slabs if slab.axis == axis])]
    if not covering_axes and _covers(foreground, slabs):
        return _combine_slabs(foreground.shape, slabs)

    def get_mean_run_length(axis: int) -> float:
        has_foreground = count_per_slice(foreground, axis) > 0
        run_count = np.count_nonzero(np.diff(has_foreground, prepend=False) & has_foreground)
        return int(has_foreground.sum()) / max(int(run_count), 1)

    axis = min(covering_axes or (2, 1, 0), key=get_mean_run_length)
    return create_slice_mask(foreground.shape, axis, count_per_slice(foreground, axis) > 0)


def find_annotated_slices(
    mask: np.ndarray, spacing: Sequence[float] | None, sparse_slices: bool | None, path: Path
) -> np.ndarray | None:
    """Return the annotated voxels of a mask, as an array that broadcasts to it, or None if all are annotated.

    Args:
        mask: Class indices, without a channel axis.
        spacing: Its spacing, or None for a 2D mask, which is always complete.
        sparse_slices: Whether empty slices are unlabeled. They lie along the axis on which the foreground is thinnest.
        path: The file, for the error message.

    Raises:
        InputError: `sparse_slices` is None, and the foreground lies on isolated slices.
    """
    if spacing is None or sparse_slices is False:
        return None
    foreground = mask > 0
    if sparse_slices:
        annotated = _find_drawn_slices(foreground, spacing)
        return None if annotated.all() else annotated
    slabs = _find_slabs(foreground, spacing)
    if _covers(foreground, slabs) and (
        max(slab.flatness for slab in slabs) > _SINGLE_SLAB_FLATNESS or _are_stacked(foreground, slabs)
    ):
        raise InputError(
            f"{path}: its foreground lies on {sum(len(slab.indices) for slab in slabs)} isolated slice(s). If only "
            "those were annotated, pass --sparse-slices. If the others are background, pass --no-sparse-slices."
        )
    return None
