"""The classes of a dataset, and the values that encode them in the user's masks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Value = int | tuple[int, int, int]

BACKGROUND = "background"
# Including the background. Class indices are stored as uint8.
MAX_CLASSES = 256
# The usual encodings of the foreground in a binary mask.
BINARY_FOREGROUND_VALUES = (1, 255, 65535)


@dataclass(frozen=True)
class Labels:
    """A label map. Class 0 is the background.

    Args:
        names: The name of each class.
        values: The integer or RGB color of each class in mask files. The background's need not be 0.
        palette: The palette index of each class, if the masks are palette images.
        merged_values: Further stored values, each with its class index. They are read and never written.
        segment_names: The names of 3D Slicer segments that differ from their class's, each with the class index.
    """

    names: tuple[str, ...]
    values: tuple[Value, ...]
    palette: tuple[int, ...] | None = None
    merged_values: tuple[tuple[Value, int], ...] = ()
    segment_names: tuple[tuple[str, int], ...] = ()

    def __post_init__(self) -> None:
        if len(self.names) != len(self.values):
            raise ValueError(f"{len(self.names)} class names for {len(self.values)} values")

    def __len__(self) -> int:
        return len(self.names)

    def get_class_indices(self) -> dict[Value, int]:
        """Return the class index of every stored value, with gray colors as integers."""
        pairs = [*zip(self.values, range(len(self)), strict=True), *self.merged_values]
        return {normalize_label_value(value): index for value, index in pairs}

    def get_numeric_values(self) -> np.ndarray:
        """Return each class's value in the smallest dtype, or the class indices if the values are colors."""
        numbers = [value for value in self.values if isinstance(value, int)]
        if len(numbers) < len(self):
            numbers = list(range(len(self)))
        return np.array(numbers, dtype=np.min_scalar_type(max(numbers)))

    def to_json(self) -> dict[str, Any]:
        """Return the JSON form. Optional fields are omitted when empty."""
        data: dict[str, Any] = {"names": list(self.names), "values": [_value_to_json(value) for value in self.values]}
        if self.palette:
            data["palette"] = list(self.palette)
        if self.merged_values:
            data["merged_values"] = [[_value_to_json(value), index] for value, index in self.merged_values]
        if self.segment_names:
            data["segment_names"] = dict(self.segment_names)
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Labels":
        """Return the label map of a JSON object.

        Args:
            data: The result of `to_json`.
        """
        return cls(
            names=tuple(data["names"]),
            values=tuple(map(_value_from_json, data["values"])),
            palette=tuple(data.get("palette", ())) or None,
            merged_values=tuple((_value_from_json(value), index) for value, index in data.get("merged_values", ())),
            segment_names=tuple(data.get("segment_names", {}).items()),
        )


def create_default_labels(values: tuple[Value, ...]) -> Labels:
    """Return a label map whose classes are named after their values.

    Args:
        values: The value of each class, starting with the background.
    """
    names = ["foreground"] if len(values) == 2 else [f"class {format_label_value(value)}" for value in values[1:]]
    return Labels((BACKGROUND, *names), values)


def format_label_value(value: Value) -> str:
    """Return a value as `--classes` spells it.

    Args:
        value: An integer, or a color, which becomes `#rrggbb`.
    """
    return "#{:02x}{:02x}{:02x}".format(*value) if isinstance(value, tuple) else str(value)


def to_rgb(value: Value) -> tuple[int, int, int]:
    """Return a value as a color.

    Args:
        value: A color, or an integer, which becomes gray.
    """
    return value if isinstance(value, tuple) else (value, value, value)


def normalize_label_value(value: Value) -> Value:
    """Return a gray color as an integer, so that gray stored as RGB equals gray.

    Args:
        value: An integer or a color.
    """
    return value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value


def _value_to_json(value: Value) -> int | list[int]:
    return list(value) if isinstance(value, tuple) else value


def _value_from_json(value: int | list[int]) -> Value:
    return value if isinstance(value, int) else (value[0], value[1], value[2])
