"""Read the tables that users give as options."""

from pathlib import Path

from data_prep.errors import InputError


def read_csv_text(path: Path, option: str) -> str:
    """Return the text of a CSV file.

    Args:
        path: The file, in UTF-8 with or without a byte-order mark.
        option: The option that names it, for messages.
    """
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{option} {path}: cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{option} {path}: is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
