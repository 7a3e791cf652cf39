"""Group the files or DICOM series of a multi-channel study into cases."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from os.path import commonpath

from data_prep.errors import InputError, format_name_list
from data_prep.io.extensions import IMAGE_2D, get_extension
from data_prep.labels.class_spec import split_fields
from data_prep.sources.class_files import pair_class_files
from data_prep.sources.inventory import InputFile
from data_prep.sources.names import MaskNaming, find_path_token, find_token, normalize_name, remove_token
from data_prep.sources.pairing import get_base_name

_NUMBERED_NAME = re.compile(r"(.+)_(\d{4})")
# Without masks, longer sequences of numbered files are taken for time points or cases.
_MAX_UNCONFIRMED_CHANNELS = 8


@dataclass
class ChannelGroups:
    """The result of `group_channels`.

    Attributes:
        cases: The first channel of each complete case, with the case's name and the paths of all its channels.
        errors: An error message for each case that lacks or repeats a channel, by one of its files.
        other_files: The files that are none of the channels.
    """

    cases: list[InputFile] = field(default_factory=list)
    errors: dict[InputFile, str] = field(default_factory=dict)
    other_files: list[InputFile] = field(default_factory=list)


def parse_channels(channels: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the names that `--channels` gives.

    Args:
        channels: Names, or one text with commas between them.
    """
    if not channels:
        return ()
    names = tuple(str(name).strip() for name in (split_fields(channels) if isinstance(channels, str) else channels))
    if not all(names) or len(set(map(normalize_name, names))) < len(names):
        raise InputError(f"--channels {','.join(names)}: give each channel a name of its own, as in flair,t1,t2.")
    return names


def list_numbered_channels(images: Sequence[InputFile]) -> tuple[str, ...]:
    """Return `0000`, `0001` and so on if all images are named as in nnU-Net, and otherwise nothing.

    Args:
        images: Image files.
    """
    matches = [match for image in images if not image.series and (match := _NUMBERED_NAME.fullmatch(image.name))]
    numbers = {match[2] for match in matches}
    channels = tuple(f"{number:04d}" for number in range(len(numbers)))
    return channels if len(matches) == len(images) and numbers == set(channels) else ()


def infer_channels(images: Sequence[InputFile], mask_names: Sequence[str], naming: MaskNaming) -> tuple[str, ...]:
    """Return the numbered channels, unless the numbers may denote cases or video frames.

    Args:
        images: All images.
        mask_names: The masks' names. They confirm the channels by having no such number.
        naming: The suffixes that mark a mask.
    """
    channels = list_numbered_channels(images)
    if len(channels) < 2:
        return ()
    file_counts = Counter(image.name.rpartition("_")[0] for image in images)
    if mask_names:
        is_confirmed = len(pair_class_files(list(file_counts), mask_names, naming).orphans) < len(mask_names) / 2
    else:
        is_2d = any(get_extension(image.path) in IMAGE_2D for image in images)
        is_complete = len(file_counts) > 1 and set(file_counts.values()) == {len(channels)}
        is_confirmed = is_complete and not is_2d and len(channels) <= _MAX_UNCONFIRMED_CHANNELS
    return channels if is_confirmed else ()


def suggest_channels(mask_name: str, image_names: Sequence[str], naming: MaskNaming) -> str:
    """Return the value of `--channels` that would give a mask its image, or an empty text.

    Args:
        mask_name: The name of a mask that matches no image.
        image_names: The names of all images.
        naming: The suffixes that mark a mask.
    """
    case_name = get_base_name(naming.remove_suffix(mask_name) or normalize_name(mask_name))
    pattern = re.compile(rf"{re.escape(case_name)}[_ .-](.+)", re.IGNORECASE)
    channels = [match[1] for name in image_names if (match := pattern.fullmatch(get_base_name(name)))]
    return ",".join(channels) if len(channels) > 1 else ""


def group_channels(files: Sequence[InputFile], channels: Sequence[str]) -> ChannelGroups:
    """Return the cases of a study.

    A file's channel is a word of its name or of a directory, and its case is the rest of the name. A series' channel
    is its directory's name, or else part of its description, and its case is then its DICOM study.

    Args:
        files: Image files and series.
        channels: The channel names, in order.
    """
    groups = ChannelGroups()
    members: dict[Hashable, dict[str, list[InputFile]]] = {}
    for file in files:
        if assignment := _assign_channel(file, channels):
            key, channel = assignment
            members.setdefault(key, {}).setdefault(channel, []).append(file)
        else:
            groups.other_files.append(file)
    for key, files_by_channel in members.items():
        case_files = [file for channel in channels for file in files_by_channel.get(channel, [])]
        first = case_files[0]
        name = remove_token(first.name, next(filter(files_by_channel.get, channels))) if isinstance(key, str) else ""
        case = replace(first, name=name or _name_study(case_files), channels=tuple(file.path for file in case_files))
        if problem := _find_problem(files_by_channel, channels):
            groups.errors[case] = f"{first.path}: its case {problem}"
        else:
            groups.cases.append(case)
    return groups


def _assign_channel(file: InputFile, channels: Sequence[str]) -> tuple[Hashable, str] | None:
    """Return the key of a file's case, and its channel."""
    series = file.series
    # The directory names of an archive repeat the description, among numbers that differ between the series.
    if series and normalize_name(get_base_name(file.name)) not in map(normalize_name, channels):
        if channel := find_token(series.description, channels):
            return (series.patient, series.study_uid), channel
        channel = find_token(get_base_name(file.name), channels)
    else:
        channel = find_path_token(file.name, channels)
    return None if channel is None else (normalize_name(remove_token(file.name, channel)), channel)


def _name_study(files: Sequence[InputFile]) -> str:
    """Return the directory that holds all channels, or the first channel's name if that is the searched one."""
    directory = commonpath([file.name.rpartition("/")[0] for file in files]).replace("\\", "/")
    return directory or files[0].name


def _find_problem(files_by_channel: dict[str, list[InputFile]], channels: Sequence[str]) -> str | None:
    for channel, files in files_by_channel.items():
        if len(files) > 1:
            choices = format_name_list([str(file.series or file.path) for file in files])
            remedy = "Select one with --series" if files[0].series else "Remove one"
            return f"has the channel {channel} {len(files)} times: {choices}. {remedy}, or name it more exactly."
    if missing_channels := [channel for channel in channels if channel not in files_by_channel]:
        return f"lacks the channel {format_name_list(missing_channels)}. Add it, or correct --channels."
    return None
