"""The options of `prepare folder`, which a dataset stores and reuses until they are changed."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

from data_prep.dataset.manifest import Manifest
from data_prep.labels.class_spec import join_fields, parse_classes
from data_prep.labels.label_map import Labels
from data_prep.labels.options import ReadOptions

DEFAULT_VALIDATION_FRACTION = 0.2

_DEFAULT_CLASS_NAME = re.compile(r"background|foreground|class (\d+|#[0-9a-f]{6})")


@dataclass(frozen=True)
class FolderOptions(ReadOptions):
    """The stored options of `prepare folder`. Each field is the command-line option of the same name.

    Attributes:
        validation: The fraction of labeled groups to validate on. None is 0.2, unless the source has validation cases.
        test: The fraction of labeled groups to test on.
        labeled: The number of training groups that keep their masks. None is all.
        seed: The seed of the split.
        single_object: Whether each class is one connected component.
        classes: The class names, as text for `parse_classes`.
        group_pattern: A regular expression that finds the patient or video in a case's name.
        table: The absolute path of a CSV file that lists the cases.
        fill_groups: Whether an empty group cell of `table` repeats the one above.
        mask_suffix: The suffix of the mask names.
        series: A regular expression that selects DICOM series by their description.
        merge_masks: Whether to merge several masks of one image.
        channels: The channel names, as text for `parse_channels`. None groups the files that are numbered as in
            nnU-Net, and an empty text none.
    """

    validation: float | None = None
    test: float | None = None
    labeled: int | None = None
    seed: int = 0
    single_object: bool = False
    classes: str | None = None
    group_pattern: str | None = None
    table: str | None = None
    fill_groups: bool = False
    mask_suffix: str | None = None
    series: str | None = None
    merge_masks: bool = False
    channels: str | None = None

    @classmethod
    def from_manifest(cls, manifest: Manifest) -> Self:
        """Return the options that a dataset stores, or the defaults for a dataset of another kind.

        Args:
            manifest: The contents of `dataset.json`, or an empty dictionary.
        """
        if manifest.get("name") != "folder":
            return cls()
        stored = manifest["options"] if "options" in manifest else _recover_options(manifest)
        return cls().update({field.name: stored.get(field.name) for field in fields(cls)})

    def update(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with other values.

        Args:
            values: Keyword arguments of `prepare_folder`, or their stored JSON. None keeps the present value.
        """
        converters: dict[str, Callable[[Any], Any]] = {
            "classes": lambda classes: parse_classes(classes).to_text(),
            "table": lambda table: str(Path(table).absolute()),
            "spacing": tuple,
            "segments": join_fields,
            "channels": join_fields,
        }
        changes = {}
        for name, value in values.items():
            if name not in asdict(self):
                raise TypeError(f"prepare_folder() got an unexpected keyword argument {name!r}")
            if value is not None:
                changes[name] = converters[name](value) if name in converters else value
        return type(self)(**asdict(self) | changes)

    def to_json(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        defaults = asdict(FolderOptions())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}

    def format_arguments(self, omitted_names: set[str]) -> str:
        """Return the options that differ from their defaults, as command-line arguments.

        Args:
            omitted_names: The fields to omit.
        """
        arguments = []
        for name, value in self.to_json().items():
            if name not in omitted_names:
                arguments.append(f"--{'no-' if value is False else ''}{name.replace('_', '-')}")
                if not isinstance(value, bool):
                    arguments.append(",".join(map(str, value)) if isinstance(value, tuple) else str(value))
        return shlex.join(arguments)


def _recover_options(manifest: Manifest) -> dict[str, Any]:
    """Return the options that are evident from a manifest without the optional key `options`."""
    labels = Labels.from_json(manifest["classes"])
    names = {
        value: name
        for value, name in zip(labels.values, labels.names, strict=True)
        if not _DEFAULT_CLASS_NAME.fullmatch(name)
    }
    split = manifest.get("split", {})
    validation = split.get("validation")
    is_default = validation == DEFAULT_VALIDATION_FRACTION or (not validation and "validation" in manifest)
    return {
        "classes": names or None,
        "single_object": manifest["single_object"],
        "seed": split.get("seed"),
        "test": split.get("test") or None,
        "validation": None if is_default else validation,
    }
