"""Parse the `--table` of cases, as spreadsheets save it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from data_prep.errors import InputError, raise_if_errors
from data_prep.io.text import read_csv_text
from data_prep.sources.names import SPLIT_WORDS

_GROUP_TITLES = tuple(
    noun + suffix
    for noun in ("group", "patient", "subject", "participant", "video")
    for suffix in ("", "id", "no", "nr", "number", "name")
)
# The accepted titles of each column, in order of precedence.
_COLUMN_TITLES = {
    "image": ("image", "images", "imagefile", "imagepath"),
    "mask": ("mask", "masks", "maskfile", "maskpath", "label", "segmentation"),
    "group": (*_GROUP_TITLES, "patients", "subjects", "pid", "mrn", "caseid"),
    "split": ("split", "set", "subset"),
    "stratum": ("stratum", "strata", "stratify", "diagnosis", "pathology", "site", "center", "centre"),
}
_SPLITS_BY_WORD = SPLIT_WORDS | dict.fromkeys(("unlabeled", "unlabelled"), "unlabeled")
_MAX_HEADER_ROW = 20

type _NumberedRows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    """One row of a table. An empty or absent cell is an empty string.

    Attributes:
        location: The file and line, for messages.
        image: A path, a file name, or a DICOM UID or patient ID.
        mask: A path or a file name.
        group: The patient or video.
        split: One of `SPLITS`.
        stratum: A category, such as a diagnosis, of which each split gets its share.
    """

    location: str = ""
    image: str = ""
    mask: str = ""
    group: str = ""
    split: str = ""
    stratum: str = ""


def read_table(path: Path, fill_groups: bool = False) -> tuple[list[Row], set[str]]:
    """Read a CSV file. Unknown columns are ignored.

    Args:
        path: The file.
        fill_groups: Whether an empty group cell repeats the one above, as merged cells do.

    Returns:
        The rows, and which of "image", "mask", "group", "split" and "stratum" are columns.
    """
    numbered_rows, columns = _parse_csv(read_csv_text(path, "--table"), path)

    rows: list[Row] = []
    problems = []
    for line_number, cells in numbered_rows:
        values = {column: cells[index].strip() for column, index in columns.items() if index < len(cells)}
        if not any(values.values()) or _find_columns(cells) == columns:
            continue
        location = f"{path}, line {line_number}"
        split_word = values.get("split", "")
        split = _SPLITS_BY_WORD.get(split_word.casefold(), "")
        if split_word and not split:
            problems.append(f"{location}: {split_word!r} is not a split. Write train, validation, test or unlabeled.")
        elif not values.get("image"):
            problems.append(f"{location}: has no image. Fill in the cell or delete the row.")
        else:
            image = values["image"].replace("\\", "/")
            mask = values.get("mask", "").replace("\\", "/")
            group = values.get("group") or (rows[-1].group if fill_groups and rows else "")
            rows.append(Row(location, image, mask, group, split, values.get("stratum", "").casefold()))
    raise_if_errors(problems)
    if not rows:
        raise InputError(f"--table {path}: has no rows below its header. Add one per image.")
    return rows, set(columns)


def _parse_csv(text: str, path: Path) -> tuple[_NumberedRows, dict[str, int]]:
    """Return the rows below the header and the column indices, for the delimiter that finds the most columns."""
    candidates = []
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            numbered_rows = [(reader.line_num, cells) for cells in reader]
        except csv.Error as error:
            raise InputError(f"--table {path}: is not a CSV file ({error}). Save it as 'CSV UTF-8'.") from None
        for index, (_, cells) in enumerate(numbered_rows[:_MAX_HEADER_ROW]):
            if "image" in (columns := _find_columns(cells)):
                candidates.append((numbered_rows[index + 1 :], columns))
    if not candidates:
        raise InputError(f"--table {path}: has no column 'image'. Start it with the header image,mask,group,split.")
    return max(candidates, key=lambda candidate: len(candidate[1]))


def _find_columns(cells: list[str]) -> dict[str, int]:
    titles = [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]
    columns = {}
    for column, accepted_titles in _COLUMN_TITLES.items():
        if title := next((title for title in accepted_titles if title in titles), None):
            columns[column] = titles.index(title)
    return columns
