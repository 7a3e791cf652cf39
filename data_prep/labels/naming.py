"""Apply `--classes` to a label map."""

from dataclasses import replace

from data_prep.errors import InputError
from data_prep.labels.class_spec import ClassSpec
from data_prep.labels.label_map import BACKGROUND, Labels, Value, format_label_value, normalize_label_value, to_rgb


def apply_class_names(labels: Labels, classes: ClassSpec) -> Labels:
    """Return a label map with the user's names and background. Values with the same name become one class.

    Args:
        labels: The label map that the masks or their source give.
        classes: The user's class names.
    """
    if not classes.names:
        return labels
    found_values = ", ".join(map(format_label_value, labels.values[1:])) or "of the background only"
    if not classes.values:
        names = classes.get_foreground_names()
        if len(labels) > 1 and len(names) != len(labels) - 1:
            raise InputError(
                f"--classes gives {len(names)} names, but the masks have the values {found_values}. Name each value."
            )
        return replace(labels, names=(BACKGROUND, *names)[: len(labels)])

    given_names = classes.get_names_by_value()
    names_by_value = dict(zip(map(normalize_label_value, labels.values), labels.names, strict=True))
    absent_values = [value for value in given_names if value not in names_by_value]
    has_unnamed_values = not set(list(names_by_value)[1:]) <= set(given_names)
    if absent_values and has_unnamed_values:
        raise InputError(
            f"--classes names {', '.join(map(format_label_value, absent_values))}, but the masks have the values "
            f"{found_values}. Name those."
        )
    names_by_value |= given_names
    if absent_values and not labels.palette:
        background, *foreground = names_by_value
        names_by_value = {value: names_by_value[value] for value in (background, *sorted(foreground, key=to_rgb))}
    return _merge_values_by_name(names_by_value, classes, labels)


def create_labels_from_names(classes: ClassSpec) -> Labels:
    """Return the label map that `classes` gives before there is a mask. Names without values are numbered from 1."""
    names = classes.get_foreground_names() or ("foreground",)
    if not classes.values:
        return Labels((BACKGROUND, *names), tuple(range(len(names) + 1)))
    return apply_class_names(Labels((BACKGROUND,), (0,)), classes)


def _merge_values_by_name(names_by_value: dict[Value, str], classes: ClassSpec, labels: Labels) -> Labels:
    """Return one class per name. `names_by_value` starts with the background of `labels`."""
    background = classes.get_background_value()
    if background is None:
        background = next(iter(names_by_value))
    groups: dict[str, list[Value]] = {names_by_value[background]: [background]}
    for value, name in names_by_value.items():
        if value != background:
            groups.setdefault(names_by_value[background] if name.casefold() == BACKGROUND else name, []).append(value)

    values = tuple(group[0] for group in groups.values())
    merged_values = tuple((value, index) for index, group in enumerate(groups.values()) for value in group[1:])
    palette = dict(zip(map(normalize_label_value, labels.values), labels.palette or (), strict=False))
    indices = tuple(palette[value] for value in values) if palette.keys() >= set(values) else None
    if not all(isinstance(value, int) for value in names_by_value):
        values = tuple(map(to_rgb, values))
    return Labels(tuple(groups), values, indices, merged_values)
