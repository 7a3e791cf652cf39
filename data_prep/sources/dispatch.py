"""Select the function that prepares a source by the name of its kind."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from data_prep.sources.acdc import prepare_acdc
from data_prep.sources.directory import prepare_folder
from data_prep.sources.polyps import prepare_clinicdb, prepare_kvasir

_PUBLISHED_SOURCES: dict[str, Callable[..., Dataset]] = {
    "acdc": prepare_acdc,
    "kvasir": prepare_kvasir,
    "clinicdb": prepare_clinicdb,
}


def prepare_source(kind: str, source: str | Path, out: str | Path, **options: Any) -> Dataset:
    """Return the dataset that the function of one kind of source writes.

    Args:
        kind: "folder", "acdc", "kvasir" or "clinicdb".
        source: The image directory, or the unpacked download.
        out: The dataset directory to write.
        **options: Keyword arguments of that function. None selects the default.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if kind == "folder":
        return prepare_folder(source, options.pop("masks", None), out, **options)
    if kind not in _PUBLISHED_SOURCES:
        raise InputError(f"There is no source {kind!r}. Choose one of folder, {', '.join(_PUBLISHED_SOURCES)}.")
    return _PUBLISHED_SOURCES[kind](source, out, **options)
