"""Combine named regions, which may overlap, into one array of label values."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from data_prep.errors import InputError
from data_prep.io.segment import Region
from data_prep.labels.class_spec import split_fields
from data_prep.labels.label_map import BACKGROUND, Value


def parse_segments(text: str | None) -> dict[str, re.Pattern[str]]:
    """Return the classes of `--segments`, each with the pattern of the region names that it takes.

    Args:
        text: A CSV row of names, each of which may be followed by `=` and a regular expression.
    """
    patterns: dict[str, re.Pattern[str]] = {}
    for field in split_fields(text) if text else []:
        name, _, expression = map(str.strip, field.partition("="))
        if not name or name.casefold() in map(str.casefold, patterns):
            raise InputError(f"--segments {text}: give each class a name of its own, as in 'liver,tumor=GTV.*'.")
        try:
            patterns[name] = re.compile(f"{re.escape(name)}|(?:{expression})", re.IGNORECASE)
        except re.error as error:
            raise InputError(f"--segments {text}: {expression} is not a regular expression ({error}).") from None
    return patterns


def select_regions(regions: Sequence[Region], segments: str | None) -> list[Region]:
    """Return the regions that `--segments` selects, named and numbered as its classes.

    Args:
        regions: All regions of a mask.
        segments: The option's value. Without it, all are returned.
    """
    if not (patterns := parse_segments(segments)):
        return list(regions)
    selected = [region for region in regions if region.name.casefold() == BACKGROUND]
    for region in regions:
        for number, (name, pattern) in enumerate(patterns.items(), 1):
            if pattern.fullmatch(region.name):
                selected.append(Region(name, region.rasterize, number))
                break
    return selected


def merge_regions(
    regions: Sequence[Region], shape: tuple[int, ...], segments: str | None = None
) -> tuple[np.ndarray, dict[Value, str]]:
    """Return label values of shape (1, *shape), and the name of each.

    Regions of one name are one class. Its value is the regions' number if all have one, and otherwise its rank in
    alphabetical order.

    Args:
        regions: The regions of one mask.
        shape: Their shape.
        segments: The value of `--segments`, which selects and numbers the classes instead.
    """
    regions = select_regions(regions, segments)
    foreground = [region for region in regions if region.name.casefold() != BACKGROUND]
    names = {region.name.casefold(): region.name for region in foreground}
    if segments:
        names = {name.casefold(): name for name in parse_segments(segments)}
        values = {key: number for number, key in enumerate(names, 1)}
    elif len({region.number for region in foreground if region.number > 0}) == len(foreground):
        values = {region.name.casefold(): region.number for region in reversed(foreground)}
    else:
        values = {key: number for number, key in enumerate(sorted(names), 1)}
    masks = ((values.get(region.name.casefold(), 0), region.rasterize()) for region in regions)
    return flatten_masks(masks, shape), {value: names[key] for key, value in values.items()}


def flatten_masks(masks: Iterable[tuple[int, np.ndarray]], shape: tuple[int, ...]) -> np.ndarray:
    """Return label values of shape (1, *shape). The smaller of overlapping masks wins: a tumor in an organ.

    Args:
        masks: A value and a boolean array each. Only one array is needed at a time.
        shape: The arrays' shape.
    """
    owners = np.zeros(shape, np.uint16, order="F")
    values = [0]
    sizes = [owners.size]
    for value, mask in masks:
        # Volumes are in Fortran order, and boolean indexing iterates in C order.
        previous_owners = owners.T[mask.T]
        is_smaller = np.array(sizes) >= len(previous_owners)
        owners.T[mask.T] = np.where(is_smaller[previous_owners], np.uint16(len(values)), previous_owners)
        values.append(value)
        sizes.append(len(previous_owners))
    return np.array(values, np.min_scalar_type(max(values)))[owners][None]
