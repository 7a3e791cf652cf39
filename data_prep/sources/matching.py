"""Create the cases of an image directory and a mask directory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from data_prep.errors import InputError, format_name_list
from data_prep.labels.class_spec import parse_classes
from data_prep.labels.mask_source import list_mask_files
from data_prep.source_dataset import HELD_OUT_SPLITS, SourceCase, SourceDataset
from data_prep.sources.channels import suggest_channels
from data_prep.sources.frames import Frames, distribute_masks, format_frame_name, list_series_frames
from data_prep.sources.inventory import InputFile, get_names
from data_prep.sources.layout import Layout, find_layout
from data_prep.sources.mask_matching import MaskMatches, combine_class_files, match_masks
from data_prep.sources.names import MaskNaming, create_mask_naming, find_path_token
from data_prep.sources.options import FolderOptions
from data_prep.sources.pairing import find_unknown_suffixes, format_suffix_hint
from data_prep.sources.table import Row, read_table
from data_prep.sources.table_lookup import FileLookup, MatchedImage, resolve_rows
from data_prep.sources.unsupported_masks import find_unconverted_masks

_CLASS_HINT = "If each file holds one class, name them with --classes."


def list_directory_cases(image_directory: Path, mask_directory: Path, options: FolderOptions) -> SourceDataset:
    """Return the images with their masks, paired by `options.table` or by name. Names may still repeat.

    Args:
        image_directory: The absolute path of the images.
        mask_directory: The absolute path of the masks, which may be `image_directory`.
        options: The options of `prepare folder`.
    """
    source = SourceDataset("folder")
    naming = create_mask_naming(options.mask_suffix, parse_classes(options.classes), options.segments)
    layout = find_layout(image_directory, mask_directory, naming, options, source)
    frames = {image.path: list_series_frames(image) for image in layout.images}
    if options.table is None:
        matches = [MatchedImage(image) for image in layout.images]
        has_mask_column = False
    else:
        rows, columns = read_table(Path(options.table), options.fill_groups)
        if options.group_pattern is None:
            _validate_group_column(rows)
        matches = _match_rows(rows, layout, Path(options.table).parent, source)
        has_mask_column = "mask" in columns

    reported_paths: set[Path] = set()
    if has_mask_column:
        _combine_listed_class_files(matches, naming)
    else:
        masks_by_image, problems = _pair_by_name(layout, naming, frames)
        for match in matches:
            match.masks = masks_by_image.get(match.image.path, [])
        source.problems += problems.values()
        reported_paths = {file.path for file in problems}

    used_paths = {match.image.path for match in matches}
    used_paths |= {path for match in matches for mask in match.masks for path in list_mask_files(mask.source)}
    accounted_paths = used_paths | reported_paths
    source.record_excluded(_get_other_paths(layout.images, accounted_paths), "an image that the table does not list")
    source.record_excluded(
        _get_other_paths(layout.masks, accounted_paths), "a mask that --table or --mask-suffix does not select"
    )
    source.record_excluded(
        dict.fromkeys(_get_other_paths(layout.annotations, accounted_paths)),
        "an annotation of an image that has another mask or is not used",
    )
    source.record_excluded(
        (path for path in layout.unsupported_descriptions if path not in accounted_paths),
        "a mask in an unsupported format",
    )
    for match in matches:
        if cine_frames := frames.get(match.image.path):
            _add_frames(source, match, cine_frames, options.merge_masks)
        else:
            _add_case(source, match, options.merge_masks)
    return source


def _validate_group_column(rows: Sequence[Row]) -> None:
    ungrouped_rows = [row for row in rows if not row.group]
    if 0 < len(ungrouped_rows) < len(rows):
        raise InputError(
            f"{ungrouped_rows[0].location}: the group is empty in {len(ungrouped_rows)} of {len(rows)} rows "
            f"({format_name_list([row.image for row in ungrouped_rows])}). Fill in every cell or, if they were merged "
            "cells that repeat the group above, pass --fill-groups."
        )


def _match_rows(
    rows: Sequence[Row], layout: Layout, table_directory: Path, source: SourceDataset
) -> list[MatchedImage]:
    # The table says which file is a mask, whatever the names suggest.
    image_roots = (layout.image_directory, table_directory)
    mask_roots = (layout.mask_directory, table_directory, layout.image_directory)
    image_lookup = FileLookup(layout.images, image_roots, layout.masks if layout.is_shared else ())
    mask_lookup = FileLookup(layout.masks + layout.annotations, mask_roots, layout.images if layout.is_shared else ())
    matches, problems = resolve_rows(rows, image_lookup, mask_lookup)
    source.problems += problems
    return matches


def _combine_listed_class_files(matches: Sequence[MatchedImage], naming: MaskNaming) -> None:
    """Combine the masks that a table lists for one image, where their names give their classes."""
    has_several_masks = any(len(match.masks) > 1 for match in matches)
    class_names = naming.class_names if has_several_masks else ()
    for match in matches:
        match.masks = combine_class_files(
            [
                replace(mask, class_name=mask.class_name or find_path_token(mask.name, class_names) or "")
                for mask in match.masks
            ]
        )


def _pair_by_name(
    layout: Layout, naming: MaskNaming, frames: dict[Path, Frames]
) -> tuple[dict[Path, list[InputFile]], dict[InputFile, str]]:
    """Return the masks of each image, and an error message for each mask that cannot be used."""
    images = [*layout.images, *layout.unusable_cases]
    cine_indices = [index for index, image in enumerate(images) if frames.get(image.path)]
    matches = match_masks(images, layout.masks, layout.annotations, naming, cine_indices)
    # A mask file beside an annotation is its export, which may have been edited since.
    masks_by_image = {images[index].path: masks for index, masks in (matches.annotations | matches.masks).items()}
    if len(masks_by_image) == len(images):
        matches.orphans = [file for file in matches.orphans if not file.references and not file.mask]
    problems = _describe_unmatched_masks(matches, images, naming)

    descriptions = layout.unsupported_descriptions
    unconverted = find_unconverted_masks(layout.unsupported_masks, descriptions, images, masks_by_image, naming)
    for file in unconverted:
        description = descriptions.get(file.path, "named like a mask")
        problems[file] = (
            f"{file.path}: is {description}, but masks cannot be read from this format. "
            "Export them as PNG, NIfTI or NRRD files named like their images, and pass their directory as --masks."
        )
    if layout.is_shared and not (layout.masks or layout.annotations or unconverted):
        # The likely cause is that the masks were taken for images.
        hint = format_suffix_hint(find_unknown_suffixes(get_names(images), get_names(images)))
        if hint:
            raise InputError(f"{layout.image_directory}: holds no masks. {_CLASS_HINT} {hint}")
    return masks_by_image, problems


def _describe_unmatched_masks(
    matches: MaskMatches, images: Sequence[InputFile], naming: MaskNaming
) -> dict[InputFile, str]:
    problems = {}
    image_names = get_names(images)
    suffixes = find_unknown_suffixes(get_names(matches.orphans), image_names)
    channels = suggest_channels(matches.orphans[0].name, image_names, naming) if matches.orphans else ""
    for file, suffix in zip(matches.orphans, suffixes, strict=True):
        hint = None if file.references or file.mask else format_suffix_hint([suffix])
        remedy = f"{_CLASS_HINT} {hint}" if hint else "Add the image, or pair them with --table."
        if channels and not hint:
            remedy += f" If its image is several files, pass --channels {channels}."
        if file.reader:
            remedy = "Put Label Studio's JSON export among the masks, or pair them with --table."
        problems[file] = f"{file.source}: has no image. {remedy}"
    for file, candidates in matches.ambiguous.items():
        choices = format_name_list([str(images[index].series or images[index].path) for index in candidates])
        remedy = "Select one with --series or --table" if images[candidates[0]].series else "Pair them with --table"
        problems[file] = f"{file.source}: could belong to {choices}. {remedy}. If those are one case, pass --channels."
    return problems


def _get_other_paths(files: Sequence[InputFile], paths: set[Path]) -> list[Path]:
    return [file.path for file in files if file.path not in paths]


def _add_frames(source: SourceDataset, match: MatchedImage, frames: Frames, merge_masks: bool) -> None:
    image = match.image
    try:
        masks_by_frame = distribute_masks(image, frames, match.masks)
    except InputError as error:
        source.problems.append(str(error))
        return
    row = replace(match.row, group=match.row.group or (image.series and image.series.patient) or image.name)
    for index, masks in enumerate(masks_by_frame):
        if masks or not match.masks or row.split not in HELD_OUT_SPLITS:
            frame = replace(image, name=format_frame_name(image.name, index), frame=index)
            _add_case(source, MatchedImage(frame, masks, row), merge_masks)


def _add_case(source: SourceDataset, match: MatchedImage, merge_masks: bool) -> None:
    image = match.image
    row = match.row
    masks = tuple(mask.source for mask in match.masks)
    if len(masks) > 1 and not merge_masks:
        paths = " and ".join(map(str, masks))
        hint = "" if any(mask.mask or mask.references for mask in match.masks) else f" {_CLASS_HINT}"
        source.problems.append(f"{image.path}: has {len(masks)} masks, {paths}. Keep one, or pass --merge-masks.{hint}")
    elif not masks and row.split in HELD_OUT_SPLITS:
        source.problems.append(f"{row.location}: a {row.split} case needs a mask. Add one, or change its split.")
    else:
        group = row.group or (image.series.patient if image.series else None)
        paths_by_channel = image.channels or (image.path,)
        series = image.series.files if image.series and len(paths_by_channel) == 1 else ()
        case = SourceCase(image.name, paths_by_channel, masks, group or None, row.split or None, series=series)
        case.stratum = row.stratum or None
        source.cases.append(replace(case, frame=image.frame))
