"""Resolve the cells of a `--table` to files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from data_prep.errors import InputError
from data_prep.io import extensions
from data_prep.sources.inventory import InputFile
from data_prep.sources.names import normalize_name
from data_prep.sources.pairing import get_base_name
from data_prep.sources.table import Row

_MAX_LISTED_MATCHES = 6


@dataclass
class MatchedImage:
    """An image with its masks.

    Attributes:
        image: The image.
        masks: Its masks.
        row: Its first row in the table, or an empty row without a table.
    """

    image: InputFile
    masks: list[InputFile] = field(default_factory=list)
    row: Row = field(default_factory=Row)


class FileLookup:
    """Finds a file by its path, its name with or without extension, or its DICOM series UID or patient ID.

    Args:
        files: The known files and series.
        roots: The directories to which a path may be relative, starting with the one that holds `files`.
        other_files: Files of the other role, which count only for a name that none of `files` has.
    """

    def __init__(self, files: Sequence[InputFile], roots: Sequence[Path], other_files: Sequence[InputFile]) -> None:
        self._roots = roots
        self._other_paths = {file.path for file in other_files}
        self._by_path: dict[str, list[InputFile]] = {}
        self._by_name: dict[str, list[InputFile]] = {}
        for file in (*files, *other_files):
            if series := file.series:
                parents = [parent for parent in series.files[0].parents if parent.is_relative_to(roots[0])]
                paths = [*series.files, *parents]
                names = {file.name, series.uid, series.patient}
            else:
                paths = [file.path]
                extension = extensions.get_extension(file.path)
                names = {file.name, file.name + extension, get_base_name(file.name), file.path.name}
            for path in dict.fromkeys([*paths, *file.channels]):
                self._by_path.setdefault(os.path.abspath(path), []).append(file)
            for name in set(map(normalize_name, names)):
                self._by_name.setdefault(name, []).append(file)

    def find_file(self, cell: str, location: str) -> InputFile:
        """Return the one file or series that a cell denotes.

        Args:
            cell: The cell's text.
            location: The table and line, for messages.
        """
        paths = [os.path.abspath(root / cell) for root in self._roots]
        matches = next(filter(None, map(self._by_path.get, paths)), None) or self._by_name.get(normalize_name(cell))
        if not matches:
            path = next(map(Path, filter(os.path.isfile, paths)), None)
            if path is None:
                raise InputError(f"{location}: {cell!r} is not in {self._roots[0]}. Correct or delete the row.")
            if extensions.is_dicom(path):
                raise InputError(
                    f"{location}: {path} is not a DICOM image, SEG or RTSTRUCT in {self._roots[0]}. Correct the row."
                )
            matches = self._by_path[str(path)] = [InputFile(extensions.get_stem(path), path)]
        matches = [file for file in matches if file.path not in self._other_paths] or matches
        if len(matches) > 1:
            choices = ", ".join(str(file.series or file.source) for file in matches[:_MAX_LISTED_MATCHES])
            remedy = "Select one with --series, or write the series UID" if matches[0].series else "Write its path"
            raise InputError(f"{location}: {cell!r} could be {choices}. {remedy}.")
        return matches[0]


def resolve_rows(rows: Sequence[Row], images: FileLookup, masks: FileLookup) -> tuple[list[MatchedImage], list[str]]:
    """Find the files of each row.

    Args:
        rows: The table's rows. An image may have one row per mask.
        images: Resolves the image cells.
        masks: Resolves the mask cells.

    Returns:
        The listed images, sorted by name, and an error message for each unusable row.
    """
    matches: dict[Path, MatchedImage] = {}
    problems = []
    group_spellings: dict[str, str] = {}
    for row in rows:
        row = replace(row, group=group_spellings.setdefault(normalize_name(row.group), row.group))
        try:
            image = images.find_file(row.image, row.location)
            mask = masks.find_file(row.mask, row.location) if row.mask else None
        except InputError as error:
            problems.append(str(error))
            continue
        match = matches.setdefault(image.path, MatchedImage(image, row=row))
        if mask and mask not in match.masks:
            match.masks.append(mask)
        if (match.row.group, match.row.split) != (row.group, row.split):
            problems.append(f"{row.location}: {row.image} is listed above with another group or split. Keep one row.")
    return sorted(matches.values(), key=lambda match: match.image.name), problems
