"""Operations on the values of a stored mask, integers and colors alike."""

from collections.abc import Iterable

import numpy as np

from data_prep.labels.label_map import Value, normalize_label_value, to_rgb

# For more values than this, a lookup table is faster than one comparison per value.
_MAX_COMPARISON_COUNT = 6


def count_values(array: np.ndarray) -> dict[Value, int]:
    """Return the number of pixels of each value, in ascending order of value.

    Args:
        array: Integers of shape (1, *spatial), or colors of shape (3, *spatial).
    """
    pixels = pack_colors(array).ravel(order="K")
    if not pixels.size:
        return {}
    # Masks are mostly constant, so sorting runs is much faster than sorting pixels.
    run_starts = np.flatnonzero(np.concatenate([[True], pixels[1:] != pixels[:-1]]))
    numbers, run_indices = np.unique(pixels[run_starts], return_inverse=True)
    counts = np.bincount(run_indices, weights=np.diff(run_starts, append=pixels.size))
    values = map(_unpack_color, numbers.tolist()) if len(array) == 3 else numbers.tolist()
    return {value: int(count) for value, count in zip(values, counts, strict=True)}


def map_values(array: np.ndarray, class_indices: dict[Value, int]) -> np.ndarray:
    """Return the uint8 class index of each pixel, of shape (1, *spatial).

    Args:
        array: Integers of shape (1, *spatial), or colors of shape (3, *spatial).
        class_indices: The class index of each value in `array`.
    """
    packed = pack_colors(array)
    numbers = [to_rgb(value) if len(array) == 3 else (value,) for value in class_indices]
    keys = pack_colors(np.array(numbers).T).astype(packed.dtype)
    indices = np.array(list(class_indices.values()), dtype=np.uint8)
    if np.array_equal(keys, indices):
        return packed.astype(np.uint8)[None]
    if len(keys) > _MAX_COMPARISON_COUNT and keys.max() < 2**16:
        lookup_table = np.zeros(2**16, dtype=np.uint8)
        lookup_table[keys] = indices
        return lookup_table[packed][None]
    result = np.zeros_like(packed, dtype=np.uint8)
    for key, index in zip(keys[indices > 0], indices[indices > 0], strict=True):
        result[packed == key] = index
    return result[None]


def pack_colors(array: np.ndarray) -> np.ndarray:
    """Return one integer per pixel, without the channel axis.

    Args:
        array: Integers of shape (1, ...), or colors of shape (3, ...), which become 0xRRGGBB.
    """
    if len(array) == 1:
        return array[0]
    red, green, blue = array.astype(np.uint32)
    return red << 16 | green << 8 | blue


def get_distance(first: Value, second: Value) -> int:
    """Return the largest difference in any channel.

    Args:
        first: An integer or a color.
        second: An integer or a color.
    """
    return max(abs(one - other) for one, other in zip(to_rgb(first), to_rgb(second), strict=True))


def find_nearest_value(value: Value, candidates: Iterable[Value]) -> Value | None:
    """Return the candidate at the smallest `get_distance`, or None if there is none.

    Args:
        value: An integer or a color.
        candidates: Integers or colors.
    """
    return min(candidates, key=lambda candidate: get_distance(value, candidate), default=None)


def _unpack_color(number: int) -> Value:
    return normalize_label_value((number >> 16, number >> 8 & 255, number & 255))
