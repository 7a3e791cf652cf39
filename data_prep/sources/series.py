"""The `--series` option."""

from collections import Counter
from collections.abc import Iterable, Sequence

from data_prep.errors import InputError, format_name_list
from data_prep.sources.inventory import InputFile
from data_prep.sources.names import compile_pattern


def select_series(files: Sequence[InputFile], pattern: str) -> list[InputFile]:
    """Return the series whose description matches, and the files that are not series.

    Args:
        files: Files and series. It is an error if no series matches.
        pattern: The value of `--series`.
    """
    expression = compile_pattern("--series", pattern)
    selected = [file for file in files if not file.series or expression.search(file.series.description)]
    if not any(file.series for file in selected):
        raise InputError(
            f"--series {pattern}: matches no DICOM series. The descriptions are: {format_descriptions(files)}."
        )
    return selected


def format_descriptions(files: Iterable[InputFile]) -> str:
    """Return the most frequent series descriptions with their counts.

    Args:
        files: Files and series.
    """
    counts = Counter(file.series.description for file in files if file.series)
    return format_name_list([f"{text!r} ({count})" for text, count in counts.most_common()], limit=12) or "none"
