"""Recover the levels of a lossy or interpolated mask: the values that were drawn."""

from collections.abc import Collection, Sequence

import numpy as np

from data_prep.labels.filters import compute_local_maximum, compute_local_minimum, compute_local_range
from data_prep.labels.label_map import Value, normalize_label_value, to_rgb
from data_prep.labels.values import count_values, find_nearest_value, get_distance

# All differences are on a scale of 0 to 255.
# The largest error of JPEG compression near an edge.
MAX_NOISE = 40
# The largest error away from edges.
_MAX_OFFSET = 12
_MAX_PLATEAU_RANGE = 24
_MAX_CONSTANT_RANGE = 4
_MAX_LEVEL_COUNT = 12
_JPEG_BLOCK_SIZE = 16
BINARY_LEVELS: tuple[Value, ...] = (0, 255)


def is_nearly_binary(values: Collection[Value]) -> bool:
    """Return whether all values are too close to 0 or 255 to be another level of a lossy mask.

    Args:
        values: The stored values.
    """
    return all(isinstance(value, int) and min(value, abs(255 - value)) <= _MAX_OFFSET for value in values)


def find_levels(array: np.ndarray) -> tuple[Value, ...]:
    """Return black and the values of the plateaus: the areas in which only noise varies.

    Args:
        array: 8-bit values or colors of shape (C, *spatial).
    """
    is_gray = len(array) == 1
    local_range = compute_local_range(array, radius=2)
    levels: list[Value] = [0]
    _add_levels(levels, array[:, local_range <= _MAX_PLATEAU_RANGE], min_distance=MAX_NOISE)
    if not is_gray:
        return tuple(levels)
    _add_levels(levels, array[:, local_range <= _MAX_CONSTANT_RANGE], min_distance=_MAX_OFFSET)
    brightest = max(to_rgb(level)[0] for level in levels)
    if brightest > 255 - MAX_NOISE:
        levels[levels.index(brightest)] = 255
    elif brightest == 0 or array.max() > brightest + 2 * MAX_NOISE:
        levels.append(255)  # An object that is too thin to have a plateau.
    return tuple(levels)


def snap_to_levels(array: np.ndarray, levels: Sequence[Value]) -> np.ndarray:
    """Return each pixel's index in `levels`, without the channel axis.

    Args:
        array: 8-bit values or colors of shape (C, *spatial).
        levels: The values that were drawn.
    """
    if len(array) == 1 and tuple(levels) == BINARY_LEVELS:
        return (array[0] > 127).view(np.uint8)
    indices = _find_nearest_levels(array, levels, [True] * len(levels))
    if len(levels) <= 2:
        return indices
    # An edge from black to white passes through gray, so only classes with an interior nearby are candidates.
    is_close = _compute_level_errors(array, levels, indices) <= MAX_NOISE**2 / 2
    members = np.stack([(indices == index) & is_close for index in range(len(levels))])
    is_candidate = compute_local_maximum(compute_local_minimum(members), radius=4)
    is_candidate[:, is_candidate.sum(axis=0) < 2] = True
    return _find_nearest_levels(array, levels, list(is_candidate))


def differs_only_at_edges(array: np.ndarray, levels: Sequence[Value], is_lossy: bool) -> bool:
    """Return whether snapping changes only the boundaries between `levels`, so that no class is lost.

    Args:
        array: 8-bit values or colors of shape (C, *spatial).
        levels: The result of `find_levels`.
        is_lossy: Whether the file format adds noise.
    """
    if len(levels) > _MAX_LEVEL_COUNT:
        return False
    is_intermediate = ((array > MAX_NOISE) & (array < 255 - MAX_NOISE)).any(axis=0)
    if is_lossy and len(array) == 1 and not is_intermediate.any():
        return True
    brightest = np.max([to_rgb(level)[: len(array)] for level in levels], axis=0)
    if (array.reshape(len(array), -1).max(axis=1) > brightest + 127).any():
        return False  # A color that is no blend of the levels belongs to an object without a plateau.
    indices = snap_to_levels(array, levels)
    radius = max(8, max(indices.shape) // 50)
    local_range = compute_local_range(array, radius=2)
    if not is_lossy:
        is_interior = compute_local_range(indices[None], max(radius, _JPEG_BLOCK_SIZE)) == 0
        is_constant = is_interior & (local_range == 0)
        if len(count_values(array[:, is_constant])) > len(count_values(indices[None, is_constant])):
            return False  # Two exact values would become one class.

    errors = _compute_level_errors(array, levels, indices)
    is_changed = (errors > len(array) * _MAX_OFFSET**2) & is_intermediate
    if not is_changed.any():
        return True
    is_near_boundary = compute_local_range(indices[None], radius) > 0
    if (errors[~is_near_boundary] > (2 * MAX_NOISE) ** 2).any():
        return False  # An object that is too small to have a plateau would be lost.
    is_at_level = compute_local_minimum(errors[None] <= len(array) * MAX_NOISE**2)
    is_near_level = compute_local_maximum(is_at_level, radius // 2)[0]
    is_edge = is_near_boundary & is_near_level & (local_range > _MAX_PLATEAU_RANGE)
    return bool(is_changed.mean() < 0.5 and is_edge[is_changed].mean() > 0.9)


def match_level(level: Value, known_values: Collection[Value], other_levels: Collection[Value]) -> Value | None:
    """Return the known value that a level is a noisy estimate of, or None.

    Args:
        level: A level of a lossy or interpolated mask.
        known_values: The values of the classes.
        other_levels: Levels that are known to be other classes. A value is not matched if one of them is nearer.
    """
    nearest = find_nearest_value(level, known_values)
    if nearest is None:
        return None
    distance = get_distance(level, nearest)
    tolerance = 0 if level in (0, 1) else MAX_NOISE
    is_taken = any(get_distance(other, nearest) < distance for other in other_levels)
    return nearest if distance <= tolerance and not is_taken else None


def _add_levels(levels: list[Value], pixels: np.ndarray, min_distance: int) -> None:
    """Append the values of `pixels`, most frequent first, that are farther than `min_distance` from all `levels`."""
    counts = count_values(pixels)
    for value in sorted(counts, key=lambda value: -counts[value]):
        if len(levels) < 255 and all(get_distance(value, level) > min_distance for level in levels):
            red, green, blue = (0 if channel < 8 else 255 if channel > 247 else channel for channel in to_rgb(value))
            levels.append(normalize_label_value((red, green, blue)))


def _find_nearest_levels(
    array: np.ndarray, levels: Sequence[Value], is_candidate: Sequence[np.ndarray | bool]
) -> np.ndarray:
    indices = np.zeros(array.shape[1:], dtype=np.uint8)
    best_errors = np.full(indices.shape, np.iinfo(np.int32).max, dtype=np.int32)
    for index, level in enumerate(levels):
        errors = _compute_level_errors(array, [level], np.zeros([1] * indices.ndim, dtype=np.uint8))
        is_better = (errors < best_errors) & is_candidate[index]
        np.copyto(indices, np.uint8(index), where=is_better)
        np.copyto(best_errors, errors, where=is_better)
    return indices


def _compute_level_errors(array: np.ndarray, levels: Sequence[Value], indices: np.ndarray) -> np.ndarray:
    """Return each pixel's squared distance from `levels[indices]`."""
    colors = np.array([to_rgb(level)[: len(array)] for level in levels], dtype=np.int32).T
    return np.square(array - colors[:, indices]).sum(axis=0, dtype=np.int32)
