"""Recursive file listing."""

import os
from collections.abc import Callable
from pathlib import Path

from data_prep.errors import InputError

_METADATA_DIRECTORIES = ("__MACOSX", "@eaDir")


def list_files(directory: Path, is_excluded: Callable[[Path], bool] = lambda _: False) -> list[Path]:
    """Return the sorted files below a directory, without hidden files and file-manager metadata.

    Args:
        directory: The root. Symbolic links are followed, and each directory is visited once.
        is_excluded: Whether to skip a subdirectory.
    """
    files: list[Path] = []
    visited: set[Path] = set()
    for parent_name, subdirectories, names in os.walk(directory, onerror=_raise_listing_error, followlinks=True):
        parent = Path(parent_name)
        if parent.resolve() in visited or (parent != directory and is_excluded(parent)):
            subdirectories.clear()
            continue
        visited.add(parent.resolve())
        subdirectories[:] = sorted(
            name for name in subdirectories if not name.startswith(".") and name not in _METADATA_DIRECTORIES
        )
        files += [parent / name for name in names if not name.startswith(".")]
    return sorted(files)


def _raise_listing_error(error: OSError) -> None:
    raise InputError(f"{error.filename}: cannot be listed ({error.strerror}). Check the path and its permissions.")
