"""Helpers for output files and directories."""

import json
from itertools import chain, count
from pathlib import Path

from data_prep.errors import InputError
from data_prep.io.atomic import write_atomically


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(path: Path, content: object) -> None:
    """Write `content` to `path` atomically. Paths become strings."""
    write_text(path, json.dumps(content, indent=2, default=str) + "\n")


def require_empty_directory(directory: str | Path) -> Path:
    """Return `directory` as a path, after checking that it is absent or holds no file."""
    directory = Path(directory)
    if directory.is_file() or any(path.is_file() for path in directory.rglob("*")):
        raise InputError(f"{directory} holds other files. Choose a new or empty directory.")
    return directory


def get_unique_path(path: Path) -> Path:
    """Return the first of `path`, `path-2`, `path-3` and so on that does not exist."""
    numbered_paths = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(candidate for candidate in chain([path], numbered_paths) if not candidate.exists())
