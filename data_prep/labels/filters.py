"""Neighborhood operations on masks. SciPy and scikit-image are imported on first use: most masks need neither."""

import numpy as np


def compute_local_minimum(array: np.ndarray, radius: int = 1) -> np.ndarray:
    """Return the minimum of a square window around each pixel, per channel.

    Args:
        array: Values of shape (C, *spatial).
        radius: The largest offset in the window.
    """
    from scipy.ndimage import minimum_filter

    result = array.copy()
    box = find_bounding_box(array, margin=radius)
    result[box] = minimum_filter(array[box], 2 * radius + 1, axes=range(1, array.ndim))
    return result


def compute_local_maximum(array: np.ndarray, radius: int = 1) -> np.ndarray:
    """Return the maximum of a square window around each pixel, per channel.

    Args:
        array: Integers or booleans of shape (C, *spatial).
        radius: The largest offset in the window.
    """
    return ~compute_local_minimum(~array, radius)


def compute_local_range(array: np.ndarray, radius: int = 1) -> np.ndarray:
    """Return the largest difference within a square window around each pixel, without the channel axis.

    Args:
        array: Non-negative integers of shape (C, *spatial).
        radius: The largest offset in the window.
    """
    return (compute_local_maximum(array, radius) - compute_local_minimum(array, radius)).max(axis=0)


def find_bounding_box(array: np.ndarray, margin: int) -> tuple[slice, ...]:
    """Return the index of a box outside which all pixels equal the first pixel.

    Args:
        array: Values of shape (C, *spatial).
        margin: The number of pixels to add on each side.
    """
    first_pixel = array[(slice(None), *[slice(1)] * (array.ndim - 1))]
    differs = array != first_pixel
    box = [slice(None)]
    for axis in range(1, array.ndim):
        indices = np.flatnonzero(differs.any(axis=tuple(set(range(array.ndim)) - {axis})))
        box.append(slice(max(indices[0] - margin, 0), indices[-1] + margin + 1) if indices.size else slice(1))
    return tuple(box)


def label_components(image: np.ndarray) -> np.ndarray:
    """Return the index, from 0, of each pixel's component: its 8-connected region of equal values.

    Args:
        image: Non-negative integers of shape (H, W).
    """
    from skimage.measure import label

    return label(image.astype(np.int64), background=-1, connectivity=2) - 1
