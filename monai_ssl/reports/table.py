"""CSV and Markdown tables in which a user's text is never interpreted as a formula or markup."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path

from data_prep.io.atomic import write_atomically

_FORMULA_PATTERN = re.compile(r"[\t\r\n]|\s*[=+\-@]")
# An underscore inside a word is not emphasis, and is common in names.
_MARKDOWN_PATTERN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_HTML_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write a CSV file atomically. Text that a spreadsheet would evaluate gets a leading apostrophe.

    Args:
        path: The output file.
        rows: Cells by column name. The columns are the union of the keys. None and NaN are written as empty cells.
    """
    columns = _get_columns(rows)
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_format_csv_cell, columns))
    writer.writerows([_format_csv_cell(row.get(column)) for column in columns] for row in rows)
    text = buffer.getvalue()
    # Excel needs a byte-order mark to read non-ASCII text, but it breaks simple parsers.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(text.encode(encoding, errors="replace"))


def format_markdown_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Return a Markdown table, with Markdown and HTML in its cells escaped.

    Args:
        rows: Cells by column name. The columns are the union of the keys.
    """
    columns = _get_columns(rows)
    lines: list[Iterable[object]] = [columns, ["---"] * len(columns), *(map(row.get, columns) for row in rows)]
    return "\n".join(f"| {' | '.join(map(_format_markdown_cell, line))} |" for line in lines)


def _get_columns(rows: Sequence[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def _format_csv_cell(value: object) -> Real | str:
    if isinstance(value, Real):
        return value if math.isfinite(value) else ""
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def _format_markdown_cell(value: object) -> str:
    text = "" if value is None else " ".join(str(value).split())
    return _MARKDOWN_PATTERN.sub(r"\\\g<0>", text).translate(_HTML_ENTITIES)
