"""Find the classes of a set of masks."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from data_prep.errors import InputError, format_name_list
from data_prep.labels.background import find_background
from data_prep.labels.class_spec import NO_CLASS_NAMES, ClassSpec
from data_prep.labels.decoding import find_class_indices
from data_prep.labels.label_map import (
    BINARY_FOREGROUND_VALUES,
    MAX_CLASSES,
    Labels,
    Value,
    create_default_labels,
    to_rgb,
)
from data_prep.labels.levels import match_level
from data_prep.labels.naming import apply_class_names, create_labels_from_names
from data_prep.labels.segments import find_segment_labels, has_named_segments
from data_prep.labels.statistics import MaskStatistics


def find_labels(
    statistics: Sequence[MaskStatistics], classes: ClassSpec = NO_CLASS_NAMES, declared: Labels | None = None
) -> Labels:
    """Return the label map of a set of masks.

    Args:
        statistics: Those of every mask.
        classes: The user's class names.
        declared: The label map of a source that fixes it. `classes` still applies to it.
    """
    if declared is not None:
        return apply_class_names(declared, classes)
    if has_named_segments(statistics):
        return _name_segment_classes(find_segment_labels(statistics), classes)

    counts, border_counts = _pool_counts(statistics, classes)
    background = find_background(statistics, counts, border_counts, classes)
    values = sorted((value for value in counts if value != background), key=to_rgb)
    if background == 0 and _is_mixed_binary(values, statistics, classes):
        values = [max(values, key=lambda value: (value in classes.values, counts[value]))]
    if classes.values and any(mask.allows_nearest for mask in statistics):
        values = [value for value in values if value in classes.values]
    if len(values) >= MAX_CLASSES:
        raise InputError(
            f"The masks, such as {statistics[0].path}, have {len(values)} values together; the limit is "
            f"{MAX_CLASSES - 1}. Give every object of a class the same value."
        )
    return apply_class_names(_create_labels(background, values, statistics), classes)


def has_foreground(statistics: Sequence[MaskStatistics], labels: Labels) -> bool:
    """Return whether any mask has a pixel that is not background.

    Args:
        statistics: Those of every mask.
        labels: Their label map.
    """
    for mask in statistics:
        try:
            if any(find_class_indices(mask, labels).values()):
                return True
        except InputError:
            return True  # An unknown value, which is reported when the mask is decoded.
    return False


def _pool_counts(
    statistics: Sequence[MaskStatistics], classes: ClassSpec
) -> tuple[Counter[Value], list[Counter[Value]]]:
    """Return the pixels per class value in all masks together, and on the border of each mask."""
    # Beside masks of plain integers, a palette's colors are only for display.
    plain_values = {value for mask in statistics if not mask.palette for value in mask.counts if value != 0}
    uses_palette_indices = bool(plain_values) and all(isinstance(value, int) for value in plain_values)
    if classes.values and all(isinstance(value, int) for value in classes.values) and classes.values != (0,):
        uses_palette_indices |= not plain_values and any(
            index in classes.values for mask in statistics for index in mask.palette.values() if index
        )

    counts: Counter[Value] = Counter()
    border_counts: list[Counter[Value]] = []
    estimates: Counter[Value] = Counter()
    other_levels: dict[Value, set[Value]] = {}
    for mask in statistics:
        if mask.levels:
            estimates.update(mask.counts)
            for level in mask.counts:
                other_levels.setdefault(level, set()).update(mask.levels.values())
        else:
            indices = mask.palette if uses_palette_indices and mask.palette.get(0, 0) == 0 else {}
            counts.update({indices.get(value, value): count for value, count in mask.counts.items()})
    counts.update(_find_fringe_classes(statistics, classes))

    matched_values: dict[Value, Value] = {}
    for estimate, count in estimates.most_common():
        match = match_level(estimate, [*counts, *classes.values], other_levels[estimate])
        matched_values[estimate] = estimate if match is None else match
        counts[matched_values[estimate]] += count
    for mask in statistics:
        renamed = matched_values if mask.levels else mask.palette if uses_palette_indices else {}
        if 0 in mask.counts or 0 not in counts:
            border_counts.append(Counter({renamed.get(value, value): n for value, n in mask.border_counts.items()}))
    return counts, border_counts


def _find_fringe_classes(statistics: Sequence[MaskStatistics], classes: ClassSpec) -> Collection[Value]:
    """Return the dark values that the user named or that most masks have. An artifact is not that consistent."""
    fringes = [set(mask.stored_values) - {0, 255} for mask in statistics if mask.has_fringe]
    mask_counts = Counter(value for fringe in fringes for value in fringe)
    foreground_mask_count = sum(len(mask.counts) > 1 for mask in statistics)
    consistent_values = {value for value, count in mask_counts.items() if count > foreground_mask_count / 2}
    # A fringe of many values is noise, however often some of them recur.
    accepted_fringes = [fringe for fringe in fringes if len(fringe) <= 3 and fringe <= consistent_values]
    return set().union(*accepted_fringes) | (mask_counts.keys() & set(classes.values))


def _is_mixed_binary(values: Sequence[Value], statistics: Sequence[MaskStatistics], classes: ClassSpec) -> bool:
    """Return whether the masks have one class, which some encode as 1 and others as 255."""
    named_count = len(set(values) & set(classes.values)) if classes.values else len(classes.get_foreground_names())
    if len(values) < 2 or named_count > 1 or not set(values) <= set(BINARY_FOREGROUND_VALUES):
        return False
    return all(len(set(mask.counts) - {0}) <= 1 for mask in statistics)


def _create_labels(background: Value, values: Sequence[Value], statistics: Sequence[MaskStatistics]) -> Labels:
    all_values = (background, *values)
    if all(isinstance(value, int) for value in all_values):
        return create_default_labels(all_values)
    palette = _find_shared_palette(statistics)
    if background not in palette:
        return create_default_labels(tuple(map(to_rgb, all_values)))
    all_values = (background, *sorted(values, key=lambda value: palette[value]))
    labels = create_default_labels(tuple(map(to_rgb, all_values)))
    return replace(labels, palette=tuple(palette[value] for value in all_values))


def _find_shared_palette(statistics: Sequence[MaskStatistics]) -> dict[Value, int]:
    """Return the palette index of every color, or nothing unless all masks agree on them."""
    pairs = {pair for mask in statistics for pair in mask.palette.items()}
    palette = dict(pairs)
    is_complete = all(value in palette for mask in statistics for value in mask.counts)
    return palette if is_complete and len(pairs) == len(palette) == len(set(palette.values())) else {}


def _name_segment_classes(segment_labels: Labels, classes: ClassSpec) -> Labels:
    """Return the classes of `--classes`. If it has every segment's name, it orders them, and otherwise renames them."""
    segment_names = [name.casefold() for name in segment_labels.names[1:]]
    class_names = [name.casefold() for name in classes.get_foreground_names()]
    if set(segment_names) <= set(class_names) and (classes.values or segment_names != class_names):
        return create_labels_from_names(classes)
    if not classes.values and (set(class_names) < set(segment_names)) and class_names:
        raise InputError(
            f"--classes gives {len(class_names)} names, but the masks have the segments "
            f"{format_name_list(segment_labels.names[1:], limit=30)}. To use only some of them, pass --segments."
        )
    labels = apply_class_names(segment_labels, classes)
    # Segments are matched by name, so the replaced names are kept.
    indices = labels.get_class_indices()
    pairs = zip(segment_labels.names[1:], segment_labels.values[1:], strict=True)
    renamed = tuple((name, indices[value]) for name, value in pairs if labels.names[indices[value]] != name)
    return replace(labels, segment_names=renamed)
