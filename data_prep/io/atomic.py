"""Atomic file writes."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from data_prep.io.extensions import get_extension


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Write to a temporary file, and rename it to `path` if no exception is raised.

    Args:
        path: The destination. Its directory is created.

    Yields:
        A hidden path in the same directory, with the same extension.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{get_extension(path)}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
