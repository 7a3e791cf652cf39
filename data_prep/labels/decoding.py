"""Convert a stored mask to class indices."""

import numpy as np

from data_prep.errors import InputError
from data_prep.labels.label_map import (
    BINARY_FOREGROUND_VALUES,
    Labels,
    Value,
    create_default_labels,
    format_label_value,
)
from data_prep.labels.levels import match_level, snap_to_levels
from data_prep.labels.options import ReadOptions
from data_prep.labels.segments import match_segments
from data_prep.labels.statistics import MaskStatistics, scale_to_8_bits
from data_prep.labels.values import find_nearest_value, map_values


def decode_mask(array: np.ndarray, statistics: MaskStatistics, labels: Labels, options: ReadOptions) -> np.ndarray:
    """Return uint8 class indices of shape (1, *spatial).

    Args:
        array: The stored values.
        statistics: Those of the mask.
        labels: The classes.
        options: With `mask_decoding` set to `nearest`, a value without a class takes the nearest class.
    """
    class_indices = find_class_indices(statistics, labels, allow_nearest=options.mask_decoding == "nearest")
    if not statistics.levels or statistics.is_subset_of(labels):
        return map_values(array, class_indices)
    level_classes = [class_indices.get(value, 0) for value in statistics.levels.values()]
    level_indices = snap_to_levels(scale_to_8_bits(array), list(statistics.levels))
    return map_values(level_indices[None], dict(enumerate(level_classes)))


def find_class_indices(statistics: MaskStatistics, labels: Labels, allow_nearest: bool = False) -> dict[Value, int]:
    """Return the class index of each value of a mask.

    Args:
        statistics: Those of the mask.
        labels: The classes.
        allow_nearest: Whether a value without a class takes the nearest class. Otherwise it is an `InputError`.
    """
    if statistics.segments and labels.names != create_default_labels(labels.values).names:
        return match_segments(statistics, labels)
    known_indices = labels.get_class_indices()
    if statistics.is_subset_of(labels):
        return {value: known_indices[value] for value in statistics.stored_values}
    matches = {value: _match_value(value, statistics, labels, known_indices) for value in statistics.counts}
    unknown_values = [value for value, match in matches.items() if match is None]
    if allow_nearest:
        matches |= {value: find_nearest_value(value, known_indices) for value in unknown_values}
    elif unknown_values:
        raise InputError(
            f"{statistics.path}: has the values {', '.join(map(format_label_value, unknown_values[:8]))}, but the "
            f"classes have {', '.join(map(format_label_value, known_indices))}. Save the mask with those values, "
            "name every value with --classes, or pass --mask-decoding nearest."
        )
    return {value: known_indices[match] for value, match in matches.items() if match is not None}


def _match_value(
    value: Value, statistics: MaskStatistics, labels: Labels, known_indices: dict[Value, int]
) -> Value | None:
    """Return the key of `known_indices` that a mask's value encodes, or None."""
    candidates: list[Value | None] = [value]
    if statistics.levels:
        candidates.append(match_level(value, known_indices, statistics.levels.values()))
    if statistics.palette.get(0, 0) == 0 and all(isinstance(known, int) for known in labels.values):
        candidates.append(statistics.palette.get(value))
    is_binary = len(labels) == 2 and labels.values[0] == 0 and len(statistics.counts.keys() - {0}) == 1
    if is_binary and labels.values[1] in BINARY_FOREGROUND_VALUES and set(candidates) & set(BINARY_FOREGROUND_VALUES):
        candidates.append(labels.values[1])
    return next((candidate for candidate in candidates if candidate in known_indices), None)
