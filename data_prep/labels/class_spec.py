"""The `--classes` option."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from data_prep.errors import InputError
from data_prep.labels.label_map import BACKGROUND, Value, format_label_value, normalize_label_value

_VALUE_AND_NAME = re.compile(r"(\d+|#[0-9a-fA-F]{6})\s*=\s*(.*)", re.DOTALL)


@dataclass(frozen=True)
class ClassSpec:
    """The class names that the user gave.

    Args:
        names: The names. With `values`, a repeated name merges its values into one class.
        values: The stored value of each name. If empty, the names follow the masks' values in ascending order.
    """

    names: tuple[str, ...] = ()
    values: tuple[Value, ...] = ()

    def get_names_by_value(self) -> dict[Value, str]:
        """Return the name of each value. It is empty if the names have no values."""
        return dict(zip(self.values, self.names, strict=False))

    def get_background_value(self) -> Value | None:
        """Return the first value that is named `background`, or None."""
        names = self.get_names_by_value()
        return next((value for value in names if names[value].casefold() == BACKGROUND), None)

    def get_foreground_names(self) -> tuple[str, ...]:
        """Return the names other than `background`."""
        return tuple(name for name in self.names if name.casefold() != BACKGROUND)

    def to_text(self) -> str | None:
        """Return the text that `parse_classes` parses to this object, or None if there are no names."""
        fields = [f"{format_label_value(value)}={name}" for value, name in self.get_names_by_value().items()]
        return join_fields(fields or self.names) or None


NO_CLASS_NAMES = ClassSpec()


def parse_classes(classes: str | Sequence[str] | Mapping[Value, str] | None) -> ClassSpec:
    """Return the parsed `--classes` option.

    Args:
        classes: A CSV row such as `liver,tumor`, `1=liver,4=tumor` or `#ff0000=artery`; a sequence of such fields;
            or a mapping from value to name.
    """
    if classes is None:
        return ClassSpec()
    if isinstance(classes, Mapping):
        spec = ClassSpec(tuple(classes.values()), tuple(map(normalize_label_value, classes)))
    else:
        spec = _parse_fields(split_fields(classes) if isinstance(classes, str) else classes)
    keys = spec.values or spec.names
    if not all(spec.names) or len(set(keys)) < len(keys):
        raise InputError(
            f"--classes {classes}: give each class a name of its own, and each value once. "
            "To merge values into one class, write 1=lesion,2=lesion."
        )
    return spec


def split_fields(text: str) -> list[str]:
    """Return the fields of an option's value.

    Args:
        text: A CSV row.
    """
    rows = csv.reader(io.StringIO(text), skipinitialspace=True)
    return [field.strip() for row in rows for field in row] or [""]


def join_fields(fields: str | Sequence[str]) -> str:
    """Return the text that `split_fields` splits.

    Args:
        fields: The fields, or that text already.
    """
    if isinstance(fields, str):
        return fields
    text = io.StringIO()
    csv.writer(text).writerow(fields)
    return text.getvalue().removesuffix("\r\n")


def _parse_fields(fields: Sequence[str]) -> ClassSpec:
    matches = [match for field in fields if (match := _VALUE_AND_NAME.fullmatch(field))]
    if not matches:
        return ClassSpec(tuple(fields))
    if len(matches) < len(fields):
        raise InputError(f"--classes {','.join(fields)}: give a value for every name (1=liver,2=tumor) or for none.")
    return ClassSpec(tuple(match[2] for match in matches), tuple(_parse_value(match[1]) for match in matches))


def _parse_value(text: str) -> Value:
    if text.isdecimal():
        return int(text)
    red, green, blue = bytes.fromhex(text[1:])
    return normalize_label_value((red, green, blue))
