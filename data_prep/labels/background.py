"""Decide which value of a set of masks is the background."""

from collections import Counter
from collections.abc import Sequence

from data_prep.errors import InputError
from data_prep.labels.class_spec import ClassSpec
from data_prep.labels.label_map import Value, format_label_value
from data_prep.labels.statistics import MaskStatistics

# If a nonzero value covers this fraction of the masks' borders, 0 may be a class.
_AMBIGUOUS_BORDER_FRACTION = 0.75


def find_background(
    statistics: Sequence[MaskStatistics],
    counts: Counter[Value],
    border_counts: Sequence[Counter[Value]],
    classes: ClassSpec,
) -> Value:
    """Return the background's value: the named one, else 0, else the value that surrounds the others.

    Args:
        statistics: Those of every mask.
        counts: The pixels per class value in all masks together.
        border_counts: The pixels per class value on the border of each mask.
        classes: The user's class names.
    """
    if (named_background := classes.get_background_value()) is not None:
        return named_background
    if len(counts) < 2:
        return 0
    fractions: dict[Value, float] = {}
    for border in border_counts:
        for value, count in border.items():
            fractions[value] = fractions.get(value, 0) + count / border.total() / len(border_counts)
    outer_value = max(fractions, key=lambda value: fractions[value], default=0)
    outer_fraction = fractions.get(outer_value, 0)

    if 0 not in counts:
        if not classes.values and len(classes.get_foreground_names()) == len(counts):
            return 0
        first_colors = [color for mask in statistics for color, index in mask.palette.items() if index == 0]
        fallback = first_colors[0] if first_colors and first_colors[0] in counts else 0
        return outer_value if outer_fraction > 0.5 else fallback
    if outer_value == 0 or outer_value in classes.values or outer_fraction < _AMBIGUOUS_BORDER_FRACTION:
        return 0
    if 0 in classes.values:
        return outer_value
    example = next((mask.path for mask in statistics if outer_value in mask.counts), statistics[0].path)
    text = format_label_value(outer_value)
    raise InputError(
        f"{example}: in this and the other masks, {text} covers {outer_fraction:.0%} of the image border, so the "
        f"background may be {text} instead of 0. Pass --classes '{text}=background' or --classes '0=background', "
        "followed by any class names (,128=disc)."
    )
