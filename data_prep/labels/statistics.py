"""The mask decoding rule: which of a mask's values are classes.

Exact values are classes. Only lossy or interpolated edges are snapped, and never in an integer volume. Anything else
is an error that `--mask-decoding` resolves.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from data_prep.errors import InputError
from data_prep.labels import artifacts
from data_prep.labels.label_map import MAX_CLASSES, Labels, Value
from data_prep.labels.levels import (
    BINARY_LEVELS,
    MAX_NOISE,
    differs_only_at_edges,
    find_levels,
    is_nearly_binary,
    snap_to_levels,
)
from data_prep.labels.options import ReadOptions
from data_prep.labels.stored import StoredMask
from data_prep.labels.values import count_values, get_distance


@dataclass
class MaskStatistics:
    """The values of one mask. It is small enough to keep for every file of a dataset.

    Args:
        path: The file.
        counts: The number of pixels of each class value.
        border_counts: The same for the pixels on the image border.
        levels: If the mask is snapped, the class value of each 8-bit level that it is snapped to.
        stored_values: The values before snapping, unless the format is lossy or they are too many to be classes.
        has_fringe: Whether the snapped values are a dark fringe, which the other masks may show to be a class.
        allows_nearest: Whether values without a class may be snapped, as `--mask-decoding nearest` requests.
        segments: The name of each value, if the file names its segments.
        palette: The index of each color of a palette image.
    """

    path: Path
    counts: dict[Value, int] = field(default_factory=dict)
    border_counts: dict[Value, int] = field(default_factory=dict)
    levels: dict[Value, Value] = field(default_factory=dict)
    stored_values: tuple[Value, ...] = ()
    has_fringe: bool = False
    allows_nearest: bool = False
    segments: dict[Value, str] = field(default_factory=dict)
    palette: dict[Value, int] = field(default_factory=dict)

    def is_subset_of(self, labels: Labels) -> bool:
        """Return whether every stored value is a class, even one that resembles an edge.

        Args:
            labels: The classes.
        """
        return bool(self.stored_values) and labels.get_class_indices().keys() >= set(self.stored_values)


def compute_statistics(mask: StoredMask, options: ReadOptions, labels: Labels | None = None) -> MaskStatistics:
    """Return the class values of a mask.

    Args:
        mask: The mask as stored.
        options: `mask_decoding` overrides the rule.
        labels: The classes, if they are known. A lossless mask that has only their values is exact.
    """
    array = mask.scan.array
    counts = count_values(array)
    statistics = MaskStatistics(mask.path, counts, segments=mask.segments, palette=mask.palette)
    statistics.allows_nearest = options.mask_decoding == "nearest"
    if len(counts) <= MAX_CLASSES and not (mask.is_lossy or mask.is_fractional):
        statistics.stored_values = tuple(counts)

    is_exact = mask.segments or options.mask_decoding == "exact" or (labels and statistics.is_subset_of(labels))
    levels = None
    if mask.is_fractional or not is_exact:
        levels = _choose_levels(mask, statistics)
    if levels is None:
        if len(counts) > MAX_CLASSES:
            raise _create_decoding_error(statistics)
        statistics.border_counts = count_values(_get_border(array))
        return statistics

    white = _get_white_value(array)
    values = [round(level * white / 255) if isinstance(level, int) else level for level in levels]
    if mask.is_fractional:
        values = [0, 1]
    indices = snap_to_levels(scale_to_8_bits(array), levels)[None]
    statistics.levels = dict(zip(levels, values, strict=True))
    statistics.counts = _count_levels(indices, values)
    statistics.border_counts = _count_levels(_get_border(indices), values)
    statistics.palette = {}
    return statistics


def _get_white_value(array: np.ndarray) -> int:
    return 255 if array.dtype == np.uint8 else max(255, int(array.max()))


def scale_to_8_bits(array: np.ndarray) -> np.ndarray:
    """Return an array as uint8, scaled down if it exceeds 255.

    Args:
        array: Non-negative integers.
    """
    white = _get_white_value(array)
    return (array if white == 255 else np.rint(array * (255 / white))).astype(np.uint8, copy=False)


def _choose_levels(mask: StoredMask, statistics: MaskStatistics) -> tuple[Value, ...] | None:
    """Return the 8-bit levels to snap the mask to, or None if its values are exact."""
    array = mask.scan.array
    counts = statistics.counts
    if mask.is_fractional or (mask.is_lossy and len(counts) > 1):
        if array.max() < MAX_NOISE and not statistics.allows_nearest:
            raise InputError(
                f"{mask.path}: its values are too low to tell classes from noise. Save the original losslessly, with "
                "one integer per class. If the mask is empty, pass --mask-decoding nearest."
            )
        if is_nearly_binary(counts):
            return BINARY_LEVELS
        scaled = scale_to_8_bits(array)
        levels = find_levels(scaled)
        if statistics.allows_nearest:
            return BINARY_LEVELS if mask.is_fractional else levels
        if (len(levels) == 2 or not mask.is_fractional) and differs_only_at_edges(scaled, levels, is_lossy=True):
            return levels
        raise _create_decoding_error(statistics)

    first_value = next(iter(counts))
    if len(counts) <= 2 or all(get_distance(value, first_value) <= MAX_NOISE for value in counts):
        return None
    is_volume = min(array.shape[1:]) > 1 and array.ndim == 4
    plane = _get_fullest_plane(array)
    if not is_volume and artifacts.has_dark_fringe(plane, counts):
        statistics.has_fringe = True
        return BINARY_LEVELS
    if not artifacts.has_edge_artifacts(plane) or artifacts.is_regular_pattern(plane):
        return None
    if statistics.allows_nearest:
        return find_levels(scale_to_8_bits(array))

    if not is_volume:
        scaled = scale_to_8_bits(plane)
        levels = find_levels(scaled)
        if differs_only_at_edges(scaled, levels, is_lossy=False):
            return levels
    raise _create_decoding_error(statistics)


def _get_fullest_plane(array: np.ndarray) -> np.ndarray:
    """Return a 2D mask, or the slice of a volume with the most foreground, as (C, H, W)."""
    if array.ndim == 3:
        return array
    axis = 3 - int(np.argmin(array.shape[:0:-1]))
    planes = np.moveaxis(array, axis, 0)
    return planes[np.count_nonzero(planes != array.flat[0], axis=(1, 2, 3)).argmax()]


def _get_border(array: np.ndarray) -> np.ndarray:
    """Return the outermost pixels of a 2D mask, or the edges of a volume, whose faces an organ may cover, as (C, N)."""
    edges = []
    for long_axis in range(1, array.ndim):
        index = [slice(None, None, max(length - 1, 1)) for length in array.shape]
        index[0] = slice(None)
        index[long_axis] = slice(None)
        edges.append(array[tuple(index)].reshape(len(array), -1))
    return np.concatenate(edges, axis=1)


def _count_levels(indices: np.ndarray, values: list[Value]) -> dict[Value, int]:
    counts = [int(np.count_nonzero(indices == index)) for index in range(1, len(values))]
    counts.insert(0, indices.size - sum(counts))
    return {value: count for value, count in zip(values, counts, strict=True) if count}


def _create_decoding_error(statistics: MaskStatistics) -> InputError:
    exact_remedy = " If each value is a class, pass --mask-decoding exact." if statistics.stored_values else ""
    return InputError(
        f"{statistics.path}: its {len(statistics.counts)} values are neither exact classes nor edges that can be "
        f"snapped. Save the mask without interpolation, with one value for each of at most {MAX_CLASSES - 1} classes."
        f"{exact_remedy} If it was interpolated, pass --mask-decoding nearest."
    )
