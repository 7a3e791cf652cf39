"""Match the named segments of masks to classes."""

import re
from collections.abc import Sequence

from data_prep.errors import InputError
from data_prep.labels.label_map import BACKGROUND, BINARY_FOREGROUND_VALUES, Labels, Value, format_label_value, to_rgb
from data_prep.labels.statistics import MaskStatistics

# Slicer's default name, as when it opens a predicted mask.
_DEFAULT_NAME = re.compile(r"Segment_\d+")


def has_named_segments(statistics: Sequence[MaskStatistics]) -> bool:
    """Return whether segment names, instead of values, define the classes.

    Args:
        statistics: Those of every mask.
    """
    names = [name for mask in statistics for name in mask.segments.values()]
    return bool(names) and (all(mask.segments for mask in statistics) or not all(map(_DEFAULT_NAME.fullmatch, names)))


def find_segment_labels(statistics: Sequence[MaskStatistics]) -> Labels:
    """Return one class per segment name.

    Args:
        statistics: Those of every mask. Segments keep their values if all files agree on them, and are numbered
            alphabetically otherwise.
    """
    spellings: dict[str, str] = {}
    pairs = set()
    for mask in statistics:
        for value, name in mask.segments.items():
            if name.casefold() != BACKGROUND:
                pairs.add((to_rgb(value)[0], spellings.setdefault(name.casefold(), name)))
    names_by_value = dict(pairs)
    if len(pairs) == len(spellings) == len(names_by_value):
        unnamed_values = {to_rgb(value)[0] for mask in statistics for value in mask.counts} - {0, *names_by_value}
        if len(pairs) > 1 or not unnamed_values <= set(BINARY_FOREGROUND_VALUES):
            names_by_value |= {value: f"class {value}" for value in unnamed_values}
        values = sorted(names_by_value)
        return Labels((BACKGROUND, *(names_by_value[value] for value in values)), (0, *values))
    unnamed_paths = [str(mask.path) for mask in statistics if not mask.segments and set(mask.counts) != {0}]
    if unnamed_paths and len(spellings) > 1:
        raise InputError(
            f"{', '.join(unnamed_paths)}: no segment names, and the other masks number their segments differently. "
            "Save all masks as .seg.nrrd with named segments."
        )
    return Labels((BACKGROUND, *(spellings[key] for key in sorted(spellings))), tuple(range(len(spellings) + 1)))


def match_segments(statistics: MaskStatistics, labels: Labels) -> dict[Value, int]:
    """Return the class index of each value of a segmentation.

    Args:
        statistics: Those of the segmentation. A segment with Slicer's default name is matched by value.
        labels: The classes.
    """
    indices_by_name = {name.casefold(): index for index, name in enumerate(labels.names)}
    indices_by_name |= {name.casefold(): index for name, index in labels.segment_names}
    indices_by_value = labels.get_class_indices()
    # If the background is a segment itself, as when Slicer opens a mask with a white background, 0 is a class.
    has_background_segment = _DEFAULT_NAME.fullmatch(statistics.segments.get(labels.values[0], ""))
    class_indices: dict[Value, int] = {}
    for value in statistics.counts:
        name = statistics.segments.get(value, f"with value {format_label_value(value)}")
        if value == 0:
            class_indices[value] = indices_by_value.get(0, 0) if has_background_segment else 0
        elif name.casefold() in indices_by_name:
            class_indices[value] = indices_by_name[name.casefold()]
        elif _DEFAULT_NAME.fullmatch(name) and value in indices_by_value:
            class_indices[value] = indices_by_value[value]
        else:
            raise InputError(
                f"{statistics.path}: the segment {name} is none of the classes {', '.join(labels.names[1:])}. "
                "Rename it, or select the classes with --segments."
            )
    return class_indices
