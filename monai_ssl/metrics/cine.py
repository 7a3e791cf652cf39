"""Cardiac measures from the masks of a whole cardiac cycle."""

from collections.abc import Sequence

import numpy as np

from monai_ssl.metrics.clinical import cardiac_measures, is_cardiac
from monai_ssl.metrics.types import CardiacMeasures, Spacing


def compute_cine_measures(frames: np.ndarray, names: Sequence[str], spacing: Spacing) -> CardiacMeasures:
    """Compute cardiac measures, taking the frames with the largest and smallest LV as end-diastole and end-systole.

    Args:
        frames: Class indices of shape (frames, *spatial).
        names: Class names by index, starting with the background.
        spacing: Millimeters per voxel along each spatial axis, or None if unknown.

    Returns:
        The `cardiac_measures`, or an empty dictionary if the classes are not cardiac or the spacing is unknown.
    """
    if spacing is None or not is_cardiac(names):
        return {}
    lv_index = [name.lower() for name in names].index("lv")
    lv_sizes = [np.count_nonzero(frame == lv_index) for frame in frames]
    return cardiac_measures(frames[np.argmax(lv_sizes)], frames[np.argmin(lv_sizes)], names, spacing)
