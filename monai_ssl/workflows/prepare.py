"""Convert image and mask files to a dataset."""

from pathlib import Path
from typing import Any

from data_prep.dataset.manifest import Dataset
from data_prep.sources import prepare_source


def prepare(kind: str, source: str | Path, out: str | Path, **options: Any) -> Dataset:
    """Write a dataset, as `monai-ssl prepare KIND SOURCE --out OUT` does.

    For example, `prepare("folder", "scans", "data", masks="masks", classes="liver,tumor")`.

    Args:
        kind: "folder" for your own files, or the published dataset "acdc", "kvasir" or "clinicdb".
        source: The image directory, or the unpacked download.
        out: The dataset directory to write or update.
        **options: The command's options, with underscores: `labeled`, `seed`, `group_pattern` and so on.

    Returns:
        The dataset. Its directory also holds `summary.txt` and `contact_sheet.png`.

    Raises:
        InputError: If a file or an option is invalid. `out` is then unchanged.
    """
    return prepare_source(kind, source, out, **options)
