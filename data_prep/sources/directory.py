"""A researcher's own images and masks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from data_prep.dataset.build import BuildOptions, build_dataset
from data_prep.dataset.corrections import attach_corrections
from data_prep.dataset.manifest import Dataset, Manifest
from data_prep.dataset.output import read_previous_manifest
from data_prep.dataset.previous import parse_previous_split
from data_prep.errors import InputError, format_name_list, raise_if_errors
from data_prep.labels.class_spec import parse_classes
from data_prep.source_dataset import HELD_OUT_SPLITS, SourceCase, SourceDataset
from data_prep.sources.channels import parse_channels
from data_prep.sources.decathlon import is_decathlon, list_decathlon_cases
from data_prep.sources.groups import assign_groups_by_pattern, infer_groups
from data_prep.sources.matching import list_directory_cases
from data_prep.sources.names import get_directory_split, get_unique_names, normalize_name
from data_prep.sources.options import DEFAULT_VALIDATION_FRACTION, FolderOptions
from data_prep.splitting.rule import SplitRule


def prepare_folder(
    images: str | Path,
    masks: str | Path | None,
    out: str | Path,
    *,
    corrections: str | Path | None = None,
    accept_drafts: bool = False,
    skip_bad: bool = False,
    resplit: bool = False,
    reset_options: bool = False,
    **options: Any,
) -> Dataset:
    """Prepare a directory of images with masks for some of them, or a Decathlon or nnU-Net dataset.

    Args:
        images: The image directory. Subdirectories are searched.
        masks: The mask directory, or None if the masks lie among the images.
        out: The dataset directory to write or update.
        corrections: A directory from `suggest` whose drafts were corrected. The dataset keeps a copy of them.
        accept_drafts: Accept a model's draft that was not changed, instead of raising an error.
        skip_bad: Exclude the cases that cannot be used, instead of raising an error.
        resplit: Draw a new split in an existing dataset.
        reset_options: Discard the options that an existing dataset stores.
        **options: The fields of `FolderOptions`; `classes` may also be a list, or a mapping from value to name.
            An option that is omitted or None keeps the value that the dataset in `out` stores.

    Returns:
        The dataset.
    """
    image_directory = Path(images).resolve()
    mask_directory = image_directory if masks is None else Path(masks).resolve()
    directories = dict.fromkeys((image_directory, mask_directory))
    raise_if_errors([f"{path}: is not a directory. Check the path." for path in directories if not path.is_dir()])
    manifest = {} if reset_options else read_previous_manifest(Path(out).resolve())
    settings = FolderOptions.from_manifest(manifest).update(options)
    stored_arguments = settings.format_arguments({name for name, value in options.items() if value is not None})
    stored_note = f"The dataset's stored options apply: {stored_arguments} (--reset-options discards them)."
    try:
        source = _list_cases(image_directory, mask_directory, settings)
        rule = _create_split_rule(source.cases, settings)
        _assign_names_and_groups(source, settings.group_pattern, is_drawn=any(rule.fractions.values()))
        attach_corrections(source, Path(out).resolve(), None if corrections is None else Path(corrections).resolve())
        if settings.group_pattern is None and settings.table is None:
            _validate_unrecorded_groups(source.cases, manifest)
        if stored_arguments:
            source.notes.append(stored_note)
        build_options = BuildOptions(not resplit, skip_bad, settings, settings.to_json(), accept_drafts)
        return build_dataset(source, out, rule, build_options)
    except InputError as error:
        if stored_arguments:
            raise InputError(f"{error}\n{stored_note}") from None
        raise


def _list_cases(image_directory: Path, mask_directory: Path, options: FolderOptions) -> SourceDataset:
    is_training_pair = image_directory.name == "imagesTr" and mask_directory == image_directory.with_name("labelsTr")
    root = image_directory.parent if is_training_pair else image_directory
    if options.table is None and is_decathlon(root) and mask_directory in (root, root / "labelsTr"):
        source = list_decathlon_cases(root, parse_channels(options.channels))
    else:
        source = list_directory_cases(image_directory, mask_directory, options)
        _assign_splits_by_directory(source)
    return replace(source, single_object=options.single_object, classes=parse_classes(options.classes))


def _assign_splits_by_directory(source: SourceDataset) -> None:
    """Take subdirectories named train, val and test as the source's own split."""
    if any(case.split for case in source.cases):
        return
    splits = []
    for case in source.cases:
        directories = normalize_name(case.name).split("/")[:-1]
        splits.append(next(filter(None, map(get_directory_split, directories)), None))
    has_training = any(
        split == "training" or (split is None and case.masks) for case, split in zip(source.cases, splits, strict=True)
    )
    if has_training and any(split in HELD_OUT_SPLITS for split in splits):
        source.notes.append("The split follows the subdirectories named train, val and test.")
        for case, split in zip(source.cases, splits, strict=True):
            case.split = split


def _create_split_rule(cases: Sequence[SourceCase], options: FolderOptions) -> SplitRule:
    fractions = {"test": options.test, "validation": options.validation}
    requested_splits = tuple(split for split, fraction in fractions.items() if fraction is not None)
    rule = SplitRule(options.validation or 0, options.test or 0, options.labeled, seed=options.seed)
    if options.validation is None and not any(case.split == "validation" for case in cases):
        # By default, validation takes at most half of what the test split leaves.
        is_test = [case.split == "test" for case in cases if case.is_labeled]
        test_fraction = max(rule.test, sum(is_test) / max(len(is_test), 1))
        rule = replace(rule, validation=min(DEFAULT_VALIDATION_FRACTION, (1 - test_fraction) / 2))
    return replace(rule, requested_splits=requested_splits, is_stratified=True)


def _assign_names_and_groups(source: SourceDataset, group_pattern: str | None, is_drawn: bool) -> None:
    cases = source.cases
    if group_pattern is None:
        _assign_inferred_groups(source, is_drawn)
    names = get_unique_names([case.name for case in cases], [case.images[0] for case in cases])
    for case, name in zip(cases, names, strict=True):
        case.name = name
    if group_pattern is not None:
        assign_groups_by_pattern(cases, group_pattern)
    if not any(case.group for case in cases):
        source.notes.append(
            "The names show no shared patient or video, so each image is a group of its own. "
            "If some do share one, pass --group-pattern or --table."
        )


def _assign_inferred_groups(source: SourceDataset, is_drawn: bool) -> None:
    cases = [case for case in source.cases if case.group is None]
    has_masks = any(case.masks for case in source.cases)  # Without masks, `suggest` may pick any case.
    ambiguous_patterns: dict[str, str] = {}
    for case, group in zip(cases, infer_groups(cases), strict=True):
        if group and group.confirming_pattern is None:
            case.group = group.name
        elif (
            group
            and group.confirming_pattern
            and case.split not in HELD_OUT_SPLITS
            and (case.is_labeled or not has_masks)
        ):
            ambiguous_patterns[group.name] = group.confirming_pattern
    if is_drawn and len(ambiguous_patterns) > 1:
        raise InputError(
            f"Several images share each of the names {format_name_list(list(ambiguous_patterns))}, which may be "
            f"patients, or classes or sites. If each is one patient or video, pass "
            f"--group-pattern '{next(iter(ambiguous_patterns.values()))}'. "
            "If every image is from another patient, pass --group-pattern '.+'."
        )
    if names := list(dict.fromkeys(case.group for case in cases if case.group)):
        source.notes.append(f"Grouped by name as {format_name_list(names)}; --group-pattern overrides this.")


def _validate_unrecorded_groups(cases: Sequence[SourceCase], manifest: Manifest) -> None:
    """Raise `InputError` if a dataset without stored options has groups that the names do not reproduce."""
    if manifest.get("name") != "folder" or "options" in manifest:
        return
    previous_groups = parse_previous_split(manifest).case_groups
    current_groups: dict[str, set[str | None]] = {}
    for case in cases:
        if previous_groups.get(case.name, case.name) != case.name:
            current_groups.setdefault(previous_groups[case.name], set()).add(case.group)
    if names := [name for name, groups in current_groups.items() if None in groups or len(groups) > 1]:
        raise InputError(
            f"The existing dataset has the groups {format_name_list(names)}, but does not store how they were found. "
            "Pass its --group-pattern or --table once more, or --reset-options to discard the groups."
        )
