"""What a dataset that is prepared again keeps, and what must not be lost."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data_prep.dataset.manifest import Manifest
from data_prep.errors import InputError, raise_if_errors
from data_prep.labels.mask_source import list_mask_files
from data_prep.source_dataset import HELD_OUT_SPLITS, SPLITS, SourceCase
from data_prep.splitting.previous import PreviousSplit


def parse_previous_split(manifest: Manifest) -> PreviousSplit:
    """Return the split that a manifest records.

    Args:
        manifest: The contents of `dataset.json`, or an empty dictionary.
    """
    if not manifest:
        return PreviousSplit()
    return PreviousSplit(
        case_splits={entry["name"]: split for split in SPLITS for entry in manifest.get(split, [])},
        case_groups={entry["name"]: entry["group"] for entry in _get_entries(manifest)},
        fractions={split: manifest.get("split", {}).get(split, 0) for split in HELD_OUT_SPLITS},
    )


def validate_replaceable(manifest: Manifest, directory: Path, cases: Sequence[SourceCase]) -> None:
    """Raise `InputError` if replacing a dataset would destroy an input file or an edited mask.

    Args:
        manifest: The dataset's manifest.
        directory: The dataset directory.
        cases: The cases of the new dataset.
    """
    if not manifest:
        return
    generated_paths = {(directory / name).resolve() for name in list_generated_files(manifest)}
    input_paths = {path for case in cases for path in case.images}
    input_paths |= {path for case in cases for mask in case.masks for path in list_mask_files(mask)}
    if any(path.resolve() in generated_paths for path in input_paths):
        raise InputError(f"--out {directory}: is the dataset that holds the input files. Pass another directory.")
    problems = []
    for entry in _get_entries(manifest):
        if "label_crc32" in entry:
            path = directory / entry["label"]
            if path.is_file() and compute_checksum(path) != entry["label_crc32"]:
                problems.append(f"{path}: was edited after preparing. Move it to your masks, or pass another --out.")
    raise_if_errors(problems)


def list_generated_files(manifest: Manifest) -> set[str]:
    """Return the relative paths of the images and masks that `prepare` wrote.

    Args:
        manifest: A dataset's manifest. If it was edited to point elsewhere, those files are the user's.
    """
    paths = [Path(entry[key]) for entry in _get_entries(manifest) for key in ("image", "label") if key in entry]
    return {path.as_posix() for path in paths if path.parts[0] in ("images", "labels") and ".." not in path.parts}


def compute_checksum(path: Path) -> int:
    """Return the CRC-32 of a file.

    Args:
        path: The file.
    """
    return zlib.crc32(path.read_bytes())


def _get_entries(manifest: Manifest) -> list[dict[str, Any]]:
    return [entry for split in SPLITS for entry in manifest.get(split, [])]
