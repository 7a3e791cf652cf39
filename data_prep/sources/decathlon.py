"""Dataset directories of the Medical Segmentation Decathlon and of nnU-Net."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.dataset.manifest import MANIFEST
from data_prep.errors import InputError
from data_prep.io.extensions import get_stem
from data_prep.labels.label_map import Labels
from data_prep.labels.partial import IGNORE
from data_prep.source_dataset import SourceCase, SourceDataset
from data_prep.sources.channels import group_channels, list_numbered_channels
from data_prep.sources.inventory import InputFile, create_inventory, get_names

# The split of the labeled cases in imagesTr, imagesVa and so on.
_SPLITS_BY_SUFFIX = {"Tr": None, "Va": "validation", "Val": "validation", "Ts": "test"}


def is_decathlon(directory: Path) -> bool:
    """Return whether a directory has the Decathlon layout.

    Args:
        directory: Any directory.
    """
    return (directory / "imagesTr").is_dir()


def list_decathlon_cases(directory: Path, channels: Sequence[str] = ()) -> SourceDataset:
    """Return the cases of a Decathlon or nnU-Net dataset. Names may still repeat.

    `imagesTr` is to be split. `imagesTs` and `imagesVa` are held out where they have masks, and unlabeled where not.

    Args:
        directory: The directory that holds `imagesTr`.
        channels: The channels to use. By default, all that nnU-Net stores as `x_0000`, `x_0001` and so on.
    """
    description = _read_description(directory / MANIFEST)
    source = SourceDataset("folder", labels=_parse_labels(description, directory / MANIFEST))
    validation_entries = [entry for entry in description.get("validation", []) if isinstance(entry, dict)]
    validation_names = {get_stem(Path(entry["image"])) for entry in validation_entries}
    masks_by_suffix = {suffix: _list_files(directory / f"labels{suffix}", source) for suffix in _SPLITS_BY_SUFFIX}
    images_by_suffix = {suffix: _list_files(directory / f"images{suffix}", source) for suffix in _SPLITS_BY_SUFFIX}
    # Decathlon cases may have four-digit numbers too; their masks then have the same number.
    if not channels and {mask.name for mask in masks_by_suffix["Tr"]}.isdisjoint(get_names(images_by_suffix["Tr"])):
        channels = list_numbered_channels(images_by_suffix["Tr"])
    source.channels = () if tuple(channels) == ("0000",) else tuple(channels)
    for suffix, labeled_split in _SPLITS_BY_SUFFIX.items():
        images = _group_channels(images_by_suffix[suffix], channels, source)
        masks = {mask.name: mask.path for mask in masks_by_suffix[suffix]}
        source.problems += [
            f"{path}: has no image in images{suffix}. Add the image or remove the mask."
            for name, path in masks.items()
            if name not in images
        ]
        for name, paths in images.items():
            if not paths:
                continue
            case = SourceCase(name, paths, split="validation" if name in validation_names else None)
            if name in masks:
                case.masks = (masks[name],)
                case.split = labeled_split or case.split
            source.cases.append(case)
    if not source.cases and not source.problems:
        raise InputError(f"{directory / 'imagesTr'}: holds no images. Unpack the dataset again.")
    return source


def _list_files(directory: Path, source: SourceDataset) -> list[InputFile]:
    if not directory.is_dir():
        return []
    inventory = create_inventory(directory)
    unused_paths = [file.path for file in inventory.series] + inventory.unreadable + list(inventory.skipped)
    source.record_excluded(unused_paths, "a file that the Decathlon layout does not allow")
    return inventory.files


def _group_channels(
    files: list[InputFile], channels: Sequence[str], source: SourceDataset
) -> dict[str, tuple[Path, ...]]:
    """Return the files of each case, which are none if it lacks a channel."""
    if not channels:
        return {file.name: (file.path,) for file in files}
    groups = group_channels(files, channels)
    source.problems += groups.errors.values()
    source.record_excluded((file.path for file in groups.other_files), "an image that is none of the channels")
    return {case.name: case.channels for case in groups.cases} | {case.name: () for case in groups.errors}


def _read_description(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: is not a JSON object ({error}). Correct or remove it.") from None


def _parse_labels(description: dict[str, Any], path: Path) -> Labels | None:
    """Return the declared classes. The Decathlon writes {"1": "liver"}, and nnU-Net {"liver": 1}."""
    declared = description.get("labels")
    if not isinstance(declared, dict) or not declared:
        return None
    has_regions = any(isinstance(value, list) for value in declared.values())
    if has_regions and IGNORE not in declared:
        return None  # Regions overlap, so the masks' own values become the classes.
    try:
        if has_regions:
            values = np.hstack(list(declared.values())).astype(int).tolist()
            names = {value: f"class {value}" for value in values} | {int(declared[IGNORE]): IGNORE}
        elif all(key.isdecimal() for key in declared):
            names = {int(value): str(name) for value, name in declared.items()}
        else:
            names = {int(value): name for name, value in declared.items()}
    except (ValueError, TypeError):
        raise InputError(f"{path}: its labels do not pair names with numbers. Correct or remove them.") from None
    names[0] = "background"
    return Labels(tuple(names[value] for value in sorted(names)), tuple(sorted(names)))
