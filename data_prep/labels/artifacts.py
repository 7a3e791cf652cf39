"""Detect values in a lossless 2D mask that are not classes.

A class forms regions or lines. Interpolation and earlier JPEG compression leave fragments: components of one or two
pixels, along the boundaries between classes.
"""

import numpy as np

from data_prep.labels.filters import compute_local_maximum, compute_local_range, find_bounding_box, label_components
from data_prep.labels.label_map import Value, to_rgb
from data_prep.labels.levels import MAX_NOISE
from data_prep.labels.values import count_values, pack_colors

_MAX_FRAGMENT_PIXELS = 2
_MIN_FRAGMENT_COUNT = 4
_MIN_FRAGMENT_FRACTION = 1 / 3
# Uniform random labels reach about 0.6, plus the sampling error.
_MIN_GRADUAL_FRACTION = 0.66
# Values up to this are class numbers beside an "ignore" value of 255, and not a fringe.
_MAX_CLASS_NUMBER = 4
_MAX_FRINGE_WIDTH = 8
_MAX_FRINGE_FRACTION = 0.1
_MIN_NOISY_FRINGE_VALUE_COUNT = 12


def has_edge_artifacts(array: np.ndarray) -> bool:
    """Return whether the transitions between values are interpolated or noisy instead of sharp.

    Args:
        array: Integers or colors of shape (C, H, W).
    """
    array = array[find_bounding_box(array, margin=3)]
    components = label_components(pack_colors(array))
    sizes = np.bincount(components.ravel())
    is_fragment = sizes <= _MAX_FRAGMENT_PIXELS
    if np.count_nonzero(is_fragment) < _MIN_FRAGMENT_COUNT:
        return False
    is_thin_component = np.ones(len(sizes), dtype=bool)
    is_thin_component[components[compute_local_range(array) == 0]] = False
    if np.count_nonzero(is_fragment) < _MIN_FRAGMENT_FRACTION * np.count_nonzero(is_thin_component):
        return False

    # The extreme values are those of classes, however thin.
    low = array.min(axis=(1, 2), keepdims=True)
    high = array.max(axis=(1, 2), keepdims=True)
    is_thin = is_thin_component[components] & ((low < array) & (array < high)).any(axis=0)
    widest_channel = array[np.ptp(array, axis=(1, 2)).argmax()]
    midpoint = (int(widest_channel.min()) + int(widest_channel.max())) / 2
    if not is_thin.any() or not widest_channel[is_thin].min() < midpoint < widest_channel[is_thin].max():
        return False
    is_gradual = _find_gradual_pixels(array, is_thin)[is_thin]
    return bool(is_gradual.mean() >= _MIN_GRADUAL_FRACTION + min(len(is_gradual) ** -0.5, 0.25))


def is_regular_pattern(array: np.ndarray) -> bool:
    """Return whether all values but the background are equally frequent, unlike in a photograph or a probability map.

    Args:
        array: Integers or colors of shape (C, H, W).
    """
    counts = sorted(count_values(array).values())
    return counts[-2] - counts[0] <= 1


def has_dark_fringe(array: np.ndarray, counts: dict[Value, int]) -> bool:
    """Return whether a 0/255 mask has nearly black pixels between the object and the background.

    They remain where an outline was cut from a video frame's black margin, as in CVC-ClinicDB.

    Args:
        array: Integers or colors of shape (C, H, W).
        counts: The result of `count_values(array)`.
    """
    if len(array) > 1 or 0 not in counts or 255 not in counts or to_rgb(max(counts))[0] > 255:
        return False
    array = array[find_bounding_box(array, margin=3)]
    is_white = array == 255
    is_fringe = (array > 0) & ~is_white
    fringe_values = array[is_fringe]
    if not _MAX_CLASS_NUMBER < np.median(fringe_values) <= MAX_NOISE:
        return False
    outline = array[compute_local_maximum(is_white) & ~is_white]
    if (outline > 127).mean() > 0.1 or outline.min() > 0:
        return False

    is_narrow = compute_local_maximum(is_white, _MAX_FRINGE_WIDTH)[is_fringe].all()
    if is_narrow and len(fringe_values) < _MAX_FRINGE_FRACTION * counts[255]:
        return bool(compute_local_maximum(array == 0)[is_fringe].any())
    has_class_numbers = (fringe_values <= _MAX_CLASS_NUMBER).mean() > 0.05
    if has_class_numbers or len(counts) < _MIN_NOISY_FRINGE_VALUE_COUNT or len(fringe_values) >= counts[255]:
        return False
    sizes = np.bincount(label_components(array[0]).ravel())
    return bool((sizes <= _MAX_FRAGMENT_PIXELS).mean() >= _MIN_FRAGMENT_FRACTION)


def _find_gradual_pixels(array: np.ndarray, is_thin: np.ndarray) -> np.ndarray:
    """Return which pixels lie between two neighbors in value, or differ from a neighbor only by noise."""
    signed = array.astype(np.float32)
    # Only 8-bit masks can have been JPEG files.
    max_noise_step = int(np.ptp(array)) // 31 if array.dtype == np.uint8 else 0
    is_gradual = np.zeros_like(is_thin)
    for values, thin, gradual in ((signed, is_thin, is_gradual), (signed.swapaxes(1, 2), is_thin.T, is_gradual.T)):
        steps = np.diff(values, axis=1)
        step_sizes = np.abs(steps).max(axis=0)
        # A pixel lies between its neighbors if the steps to it and from it have the same direction.
        lengths = np.linalg.norm(steps, axis=0)
        gradual[1:-1] |= (steps[:, 1:] * steps[:, :-1]).sum(axis=0) > 0.8 * lengths[1:] * lengths[:-1]
        # Ringing overshoots a region's value by more than noise varies.
        is_ringing_step = (thin[1:] != thin[:-1]) & (step_sizes <= 4 * max_noise_step)
        is_noise_step = (step_sizes > 0) & (is_ringing_step | (step_sizes <= max_noise_step))
        gradual[1:] |= is_noise_step
        gradual[:-1] |= is_noise_step
    return is_gradual
