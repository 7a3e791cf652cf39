"""A prepared dataset: a relocatable directory with a `dataset.json` in Decathlon format."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from data_prep.errors import InputError, raise_if_errors
from data_prep.labels.label_map import Labels
from data_prep.labels.partial import split_unlabeled
from data_prep.labels.reader import read_mask
from data_prep.source_dataset import SPLITS

__all__ = ["FORMAT_VERSION", "MANIFEST", "SPLITS", "Case", "Dataset", "Manifest", "is_prepared", "read_manifest"]

# Format 2 adds partial labels. A dataset without them is written as format 1.
FORMAT_VERSION = 2
MANIFEST = "dataset.json"

type Manifest = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """One image of a prepared dataset.

    Attributes:
        name: Unique within the dataset.
        group: The patient or video.
        image: The image file.
        label: The mask file, which holds class indices. None for an unlabeled case.
        phase: The cardiac phase, "ED" or "ES", where known.
        is_partial: Whether the mask has voxels without ground truth, at `UNLABELED_INDEX`.
        stratum: The value of the table's column by which folds are stratified.
    """

    name: str
    group: str
    image: Path
    label: Path | None = None
    phase: str | None = None
    is_partial: bool = False
    stratum: str | None = None

    def read_ground_truth(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the class indices, 0 where unlabeled, and the annotated voxels, or None if all are."""
        assert self.label is not None
        return split_unlabeled(read_mask(self.label).array[0], self.is_partial)


@dataclass(frozen=True)
class Dataset:
    """A prepared dataset.

    Attributes:
        directory: The absolute path of the directory that holds `dataset.json`.
        labels: The classes.
        single_object: Whether each class is one connected component.
        splits: The cases of each of `SPLITS`.
        channels: The names by which the source's files were grouped into channels, if they were.
    """

    directory: Path
    labels: Labels
    single_object: bool
    splits: dict[str, list[Case]] = field(repr=False)
    channels: tuple[str, ...] = ()

    @classmethod
    def open(cls, directory: str | Path) -> Self:
        """Return the dataset in a directory, after checking that all of its files exist.

        Args:
            directory: The output directory of `prepare`.
        """
        directory = Path(directory).resolve()
        manifest = read_manifest(directory)
        try:
            splits = {split: [_parse_case(entry, directory) for entry in manifest.get(split, [])] for split in SPLITS}
            labels = Labels.from_json(manifest["classes"])
            dataset = cls(directory, labels, manifest["single_object"], splits, tuple(manifest.get("channels", ())))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{directory / MANIFEST}: is corrupt ({error!r}). Prepare the dataset again.") from None
        files = [file for cases in splits.values() for case in cases for file in (case.image, case.label) if file]
        raise_if_errors([f"{file}: is missing." for file in files if not file.is_file()], "Prepare the dataset again.")
        return dataset

    def get_cases(self, split: str) -> list[Case]:
        """Return the cases of one split. The first N groups of `training` are the subset "N labeled".

        Args:
            split: One of `SPLITS`.
        """
        if split not in SPLITS:
            raise InputError(f"There is no split {split!r}. Choose one of {', '.join(SPLITS)}.")
        return list(self.splits[split])


def read_manifest(directory: Path) -> Manifest:
    """Return the contents of `dataset.json`, after checking its format version.

    Args:
        directory: The dataset directory.
    """
    path = directory / MANIFEST
    if not path.is_file():
        raise InputError(
            f"{directory}: is not a dataset, as it has no {MANIFEST}. Create one with `monai-ssl prepare`."
        )
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: is not valid JSON ({error}). Prepare the dataset in a new directory.") from None
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if not isinstance(version, int):
        raise InputError(
            f"{path}: was not written by monai-ssl. Convert the directory with `monai-ssl prepare folder` first."
        )
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: has format {version}; this version reads up to {FORMAT_VERSION}. Upgrade monai-ssl.")
    return manifest


def is_prepared(directory: Path) -> bool:
    """Return whether `prepare` wrote a dataset there.

    Args:
        directory: Any path.
    """
    path = directory / MANIFEST
    return path.is_file() and b'"format_version"' in path.read_bytes()


def _parse_case(entry: dict[str, Any], directory: Path) -> Case:
    label = directory / entry["label"] if "label" in entry else None
    return Case(
        entry["name"],
        entry["group"],
        directory / entry["image"],
        label,
        entry.get("phase"),
        entry.get("partial", False),
        entry.get("stratum"),
    )
