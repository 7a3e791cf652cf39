"""Decide which files of the input directories are images and which are masks."""

from dataclasses import dataclass, replace
from pathlib import Path

from data_prep.errors import InputError, format_name_list
from data_prep.source_dataset import SourceDataset
from data_prep.sources.annotations import list_annotations, name_label_studio_masks, read_label_studio_tasks
from data_prep.sources.channels import group_channels, infer_channels, parse_channels
from data_prep.sources.class_files import pair_class_files
from data_prep.sources.inventory import (
    SUPPORTED_FORMATS,
    InputFile,
    Inventory,
    create_inventory,
    get_names,
    partition_by_name,
    partition_by_pairing,
)
from data_prep.sources.names import MaskNaming, find_path_token, remove_token
from data_prep.sources.options import FolderOptions
from data_prep.sources.series import format_descriptions, select_series


@dataclass
class Layout:
    """The files of `prepare folder`, by role.

    Attributes:
        image_directory: The directory of the images.
        mask_directory: The directory of the masks.
        images: The image files and DICOM series, sorted by name.
        masks: The mask files.
        annotations: The DICOM and polygon annotations in either directory.
        unsupported_masks: The files and series that lie among the masks and cannot be read as masks.
        unsupported_descriptions: A description of each file, in either directory, that is known to be such a mask.
        unusable_cases: The cases that lack a channel. Their masks are no further error.
    """

    image_directory: Path
    mask_directory: Path
    images: list[InputFile]
    masks: list[InputFile]
    annotations: list[InputFile]
    unsupported_masks: list[InputFile]
    unsupported_descriptions: dict[Path, str]
    unusable_cases: tuple[InputFile, ...] = ()

    @property
    def is_shared(self) -> bool:
        """Whether the masks lie among the images."""
        return self.image_directory == self.mask_directory


def find_layout(
    image_directory: Path, mask_directory: Path, naming: MaskNaming, options: FolderOptions, source: SourceDataset
) -> Layout:
    """Return the images and masks in their directories.

    Args:
        image_directory: The absolute path of the images.
        mask_directory: The absolute path of the masks, which may be `image_directory`.
        naming: The suffixes and class names that mark a mask.
        options: `series` and `channels` select and group the images.
        source: Receives the channels, problems, notes and excluded files.
    """
    inventory = create_inventory(image_directory, excluded_directory=mask_directory)
    inventory.series, mask_series = partition_by_pairing(inventory.series, naming)
    descriptions = {series.path: "a DICOM series named like a mask" for series in mask_series}
    if mask_directory == image_directory:
        images, masks = partition_by_name(inventory.files, naming)
        other_files = inventory.other_files
        candidates = other_files + mask_series
    else:
        images, misplaced_masks = partition_by_pairing(inventory.files, naming)
        inventory.skipped |= {mask.path: f"a mask outside {mask_directory}" for mask in misplaced_masks}
        mask_inventory = create_inventory(mask_directory, excluded_directory=image_directory)
        inventory.skipped |= mask_inventory.skipped
        descriptions |= {series.path: "a DICOM series among the masks" for series in mask_inventory.series}
        masks = mask_inventory.files
        other_files = inventory.other_files + mask_inventory.other_files
        candidates = mask_inventory.other_files + mask_inventory.series
    for path, reason in inventory.skipped.items():
        source.record_excluded([path], reason)

    masks = name_label_studio_masks(masks, other_files)
    annotations = list_annotations(other_files)
    source.problems += annotations.errors.values()
    if names := annotations.unannotated_names:
        source.notes.append(f"Unlabeled, because a COCO file has no annotation for them: {format_name_list(names)}.")
    readable_paths = {file.path for file in (*annotations.masks, *annotations.errors)}
    if any(mask.class_name for mask in masks):
        readable_paths |= set(filter(read_label_studio_tasks, annotations.unsupported))
    descriptions |= {path: text for path, text in annotations.unsupported.items() if path not in readable_paths}
    unsupported_masks = [
        file
        for file in candidates
        if file.path not in readable_paths
        and (mask_directory != image_directory or file.path in descriptions or naming.is_mask_name(file.name))
    ]

    images += _select_series(_drop_damaged_series(inventory, source), options, source)
    layout = Layout(image_directory, mask_directory, images, masks, annotations.masks, unsupported_masks, descriptions)
    other_images = _group_channels(layout, naming, options, source)
    if layout.is_shared and naming.class_names:
        other_images = _move_class_files(layout, other_images, naming)
    source.record_excluded((file.path for file in other_images), "an image that is none of --channels")
    _drop_annotations_of_unused_series(layout, inventory, source)
    if not layout.images and not source.problems:
        raise InputError(f"{image_directory}: holds no images. Use {SUPPORTED_FORMATS}.")
    layout.images.sort(key=lambda image: image.name)
    return layout


def _group_channels(
    layout: Layout, naming: MaskNaming, options: FolderOptions, source: SourceDataset
) -> list[InputFile]:
    """Return the images that are none of the channels, after replacing the others by their cases."""
    channels = parse_channels(options.channels)
    if options.channels is None and options.table is None:
        channels = infer_channels(layout.images, get_names(layout.masks + layout.annotations), naming)
    if not channels:
        return []
    groups = group_channels(layout.images, channels)
    if not groups.cases and not groups.errors:
        names = [file.series.description if file.series else file.name for file in layout.images]
        raise InputError(
            f"--channels {options.channels}: none is part of a file name or a series description. "
            f"Those are {format_name_list(list(dict.fromkeys(names)), limit=12)}."
        )
    source.channels = channels
    source.notes.append(f"Each case has the channels {', '.join(channels)}, on the grid of {channels[0]}.")
    source.problems += groups.errors.values()
    layout.images = groups.cases
    layout.unusable_cases = tuple(groups.errors)
    # A mask may be named after the channel that it was drawn on, unless its case has that name too.
    unpaired = pair_class_files(get_names(groups.cases), get_names(layout.masks), naming).orphans
    for index in unpaired:
        if channel := find_path_token(layout.masks[index].name, channels):
            layout.masks[index] = replace(layout.masks[index], name=remove_token(layout.masks[index].name, channel))
    return groups.other_files


def _move_class_files(layout: Layout, other_images: list[InputFile], naming: MaskNaming) -> list[InputFile]:
    """Return what remains of `other_images`, after moving the files that are an image's classes to the masks."""
    files = [file for file in layout.images + other_images if not file.series and not file.channels]
    candidates = [file for file in files if find_path_token(file.name, naming.class_names)]
    candidate_paths = {file.path for file in candidates}
    image_names = [image.name for image in layout.images if image.path not in candidate_paths]
    masks = [candidates[index] for index in pair_class_files(image_names, get_names(candidates), naming).class_names]
    mask_paths = {mask.path for mask in masks}
    layout.masks += masks
    layout.images = [image for image in layout.images if image.path not in mask_paths]
    return [file for file in other_images if file.path not in mask_paths]


def _drop_annotations_of_unused_series(layout: Layout, inventory: Inventory, source: SourceDataset) -> None:
    used_paths = {path for image in layout.images for path in (image.path, *image.channels)}
    all_uids = {file.series.uid for file in inventory.series if file.series}
    unused_uids = all_uids - {file.series.uid for file in inventory.series if file.series and file.path in used_paths}
    paths = {file.path for file in layout.annotations if file.references and file.references.series_uids & unused_uids}
    source.record_excluded(sorted(paths), "an annotation of a DICOM series that is not used")
    layout.annotations = [file for file in layout.annotations if file.path not in paths]


def _drop_damaged_series(inventory: Inventory, source: SourceDataset) -> list[InputFile]:
    if not inventory.unreadable:
        return inventory.series
    from data_prep.io.dicom_index import format_unreadable_error

    source.problems += map(format_unreadable_error, inventory.unreadable)
    # Any volume in the directory of an unreadable file may have lost its first or last slice.
    directories = {path.parent for path in inventory.unreadable}
    damaged_paths = {
        file.path
        for file in inventory.series
        if file.series and file.series.positions and file.path.parent in directories
    }
    source.record_excluded(sorted(damaged_paths), "a DICOM series beside an unreadable file")
    return [file for file in inventory.series if file.path not in damaged_paths]


def _select_series(files: list[InputFile], options: FolderOptions, source: SourceDataset) -> list[InputFile]:
    if options.series is not None:
        return select_series(files, options.series)
    if not options.channels and len({file.series.description for file in files if file.series}) > 1:
        source.notes.append(
            f"All types of DICOM series were used; --series selects among {format_descriptions(files)}."
        )
    return files
