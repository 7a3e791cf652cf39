"""Recognizes CT, whose units are absolute, and gives it fixed intensity windows."""

import warnings

import numpy as np

from monai_ssl.config.sections import Window

AIR_HOUNSFIELD = -1000
LOW_PERCENTILE = 2
CT_LOW_RANGE = (-3100, -700)  # Only CT has many values this low.
MAX_HOUNSFIELD = 4000
MIN_MARGIN = 100


def get_padding_value(values: np.ndarray) -> float | None:
    """Return the constant far below air with which a scanner fills the corners, if `values` have one."""
    minimum = float(values.min())
    is_padded = minimum < AIR_HOUNSFIELD - 100 and np.percentile(values, LOW_PERCENTILE) == minimum
    return minimum if is_padded else None


def create_window(low_percentiles: np.ndarray, class_ranges: np.ndarray) -> Window | None:
    """Return the low and high end of each class's window in one channel, or None if it is not CT.

    In a single window, bone or air would flatten the contrast of soft tissue.

    Args:
        low_percentiles: Each case's intensity at `LOW_PERCENTILE`.
        class_ranges: Shape (cases, classes, 2): the low and high end of each class's intensities, or NaN.
    """
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A class may be in no mask.
        ranges = np.nanmedian(class_ranges, 0)
    lows, highs = ranges[~np.isnan(ranges[:, 0])].T
    if not (CT_LOW_RANGE[0] < np.median(low_percentiles) < CT_LOW_RANGE[1] and highs.min() < MAX_HOUNSFIELD):
        return None
    margins = np.maximum(0.25 * (highs - lows), MIN_MARGIN)
    return tuple(np.stack([lows - margins, highs + margins], 1).round().ravel().tolist())
