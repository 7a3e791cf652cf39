"""The meaning of file and directory names. A name is a relative POSIX path without extension."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from data_prep.errors import InputError
from data_prep.io.extensions import get_extension
from data_prep.labels.class_spec import ClassSpec
from data_prep.labels.regions import parse_segments

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "training"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}

_MASK_WORDS = "masks?|gt|seg|segmentations?|labels?"
_MASK_DIRECTORY = re.compile(rf"{_MASK_WORDS}|labelst[rs]|annotations?|ground[ _-]?truths?")
# MONAI Label keeps the approved masks in labels/final.
_ROLE_DIRECTORY = re.compile(rf"{_MASK_DIRECTORY.pattern}|images?|imgs?|imagest[rs]|originals?|final")
_SPLIT_DIRECTORY = re.compile(rf"({'|'.join(SPLIT_WORDS)})[ _-]?(set|data|dataset|folder|images)?")
_READER_NUMBER = r"([_ .-]?\d{1,2})?$"


def normalize_name(name: str) -> str:
    """Return a name in the form in which names are compared: case-folded and in Unicode NFC.

    Args:
        name: Any text.
    """
    return unicodedata.normalize("NFC", name).casefold()


class MaskNaming:
    """Recognizes mask names such as `x_mask`, `x-gt` and, for a second mask, `x_mask_1`.

    Args:
        suffix: The value of `--mask-suffix`, which is recognized as well.
        class_names: The names that mark a file as the mask of one class, as in `x_liver` or `liver/x`.
    """

    def __init__(self, suffix: str | None = None, class_names: Sequence[str] = ()) -> None:
        self.class_names = class_names
        if suffix is not None and not suffix:
            raise InputError("--mask-suffix is empty. Pass the suffix of the mask names, such as _manual.")
        escaped_suffix = re.escape(normalize_name(suffix or ""))
        alternatives = [f"[_ .-]?{escaped_suffix}"] if suffix else []
        alternatives += [f"[_ .-]({_MASK_WORDS})", f"(?<![^/])({_MASK_WORDS})"]
        self._given_suffix = re.compile(escaped_suffix + _READER_NUMBER)
        self._any_suffix = re.compile(f"({'|'.join(alternatives)}){_READER_NUMBER}")

    def remove_suffix(self, name: str) -> str | None:
        """Return the normalized name without its mask suffix, or None if it has none.

        Args:
            name: A file's name.
        """
        normalized = normalize_name(name)
        match = self._any_suffix.search(normalized)
        return normalized[: match.start()].rstrip("/") if match else None

    def has_given_suffix(self, name: str) -> bool:
        """Return whether a name has the `--mask-suffix`, which selects among the masks of several readers.

        Args:
            name: A mask's name.
        """
        return bool(self._given_suffix.search(normalize_name(name)))

    def is_mask_name(self, name: str) -> bool:
        """Return whether a name has a mask suffix or a directory such as `masks`.

        Args:
            name: A file's name.
        """
        directories = normalize_name(name).split("/")[:-1]
        return self.remove_suffix(name) is not None or any(map(_MASK_DIRECTORY.fullmatch, directories))


def is_role_directory(directory: str) -> bool:
    """Return whether a directory name, such as `images` or `masks`, gives its files' role and not their case.

    Args:
        directory: One normalized path component.
    """
    return bool(_ROLE_DIRECTORY.fullmatch(directory))


def get_directory_split(directory: str) -> str | None:
    """Return the split that a directory name such as `train` or `test_set` denotes, if any.

    Args:
        directory: One normalized path component.
    """
    match = _SPLIT_DIRECTORY.fullmatch(directory)
    return SPLIT_WORDS[match[1]] if match else None


def get_unique_names(names: Sequence[str], paths: Sequence[Path]) -> list[str]:
    """Return names that differ even on a case-insensitive disk: equal ones get their extension, then a number.

    Args:
        names: The names.
        paths: The file of each name.
    """
    counts = Counter(map(normalize_name, names))
    extensions_by_name: dict[str, set[str]] = {}
    for name, path in zip(names, paths, strict=True):
        extensions_by_name.setdefault(normalize_name(name), set()).add(get_extension(path))
    used_names = {name for name, count in counts.items() if count == 1}
    unique_names = []
    for name, path in zip(names, paths, strict=True):
        unique_name = name
        if counts[normalize_name(name)] > 1:
            has_other_extensions = len(extensions_by_name[normalize_name(name)]) > 1
            base_name = name + get_extension(path).replace(".", "_") if has_other_extensions else name
            unique_name = base_name
            number = 1
            while normalize_name(unique_name) in used_names:
                number += 1
                unique_name = f"{base_name}_{number}"
            used_names.add(normalize_name(unique_name))
        unique_names.append(unique_name)
    return unique_names


def create_mask_naming(suffix: str | None, classes: ClassSpec, segments: str | None) -> MaskNaming:
    """Return the naming of a command's masks.

    Args:
        suffix: The value of `--mask-suffix`.
        classes: The value of `--classes`.
        segments: The value of `--segments`.
    """
    return MaskNaming(suffix, [*classes.get_foreground_names(), *parse_segments(segments)])


def compile_pattern(option: str, pattern: str) -> re.Pattern[str]:
    """Return a case-insensitive regular expression.

    Args:
        option: The option's name, for the error message.
        pattern: The option's value.
    """
    try:
        return re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"{option} {pattern}: is not a regular expression ({error}). Write .* for any text.") from None


def find_token(name: str, tokens: Sequence[str]) -> str | None:
    """Return the token that is a whole word, or several, of a name. Of several, the last and then the longest wins.

    Args:
        name: A name or a DICOM description.
        tokens: Channel or class names, in any letter case.
    """
    spans = {
        (match.end(), len(token)): token
        for token in tokens
        for match in re.finditer(_get_token_pattern(normalize_name(token)), normalize_name(name))
    }
    return spans[max(spans)] if spans else None


def find_path_token(name: str, tokens: Sequence[str]) -> str | None:
    """Return the token that is part of a name's last component, or else is one of its directories.

    Args:
        name: A file's name.
        tokens: Channel or class names, in any letter case.
    """
    *directories, base_name = normalize_name(name).split("/")
    directory_tokens = (token for part in directories[::-1] for token in tokens if normalize_name(token) == part)
    return find_token(base_name, tokens) or next(directory_tokens, None)


def remove_token(name: str, token: str) -> str:
    """Return a name without a token: `p1` for `p1_flair`, `flair_p1`, `p1/flair` or `flair/p1`.

    Args:
        name: A name.
        token: A result of `find_token`.
    """
    pattern = _get_token_pattern(token)
    *directories, base_name = unicodedata.normalize("NFC", name).split("/")
    directories = [directory for directory in directories if not re.fullmatch(pattern, directory, re.IGNORECASE)]
    # Only the last occurrence, since a case number may equal a channel number.
    base_name = re.sub(rf"^(.*)[\W_]{pattern}|^{pattern}[\W_]?", r"\1", base_name, count=1, flags=re.IGNORECASE)
    return "/".join(filter(None, [*directories, base_name]))


def _get_token_pattern(token: str) -> str:
    return rf"(?<![^\W_]){re.escape(unicodedata.normalize('NFC', token))}(?![^\W_])"
