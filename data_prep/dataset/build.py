"""Build a dataset from a source: read the cases, find the classes, split, and write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from data_prep.dataset.annotation import write_annotation
from data_prep.dataset.contact_sheet import CONTACT_SHEET, save_contact_sheet
from data_prep.dataset.corrections import stage_corrections
from data_prep.dataset.manifest import FORMAT_VERSION, Dataset, Manifest
from data_prep.dataset.output import commit_dataset, open_staging_directory, read_previous_manifest
from data_prep.dataset.previous import parse_previous_split, validate_replaceable
from data_prep.dataset.screening import find_duplicate_cases, stage_cases
from data_prep.dataset.staging import StagedCase
from data_prep.dataset.summary import EXCLUDED, SUMMARY, format_exclusions, write_summary
from data_prep.errors import InputError, format_name_list, raise_if_errors
from data_prep.labels.classes import find_labels, has_foreground
from data_prep.labels.label_map import Labels
from data_prep.labels.naming import create_labels_from_names
from data_prep.labels.options import DEFAULT_READ_OPTIONS, ReadOptions
from data_prep.labels.partial import PartialLabels
from data_prep.parallel import map_collecting_errors
from data_prep.source_dataset import HELD_OUT_SPLITS, SourceDataset
from data_prep.splitting.previous import PreviousSplit
from data_prep.splitting.rule import SplitRule
from data_prep.splitting.splits import find_split_conflicts, split_cases
from data_prep.splitting.strata import CaseTraits, get_stratum


@dataclass(frozen=True)
class BuildOptions:
    """The options of `build_dataset`.

    Attributes:
        keep_split: Whether cases stay in the split that they have in the existing dataset.
        skip_bad: Whether to exclude the cases that cannot be used, and list them in the summary.
        read_options: How to read ambiguous files.
        stored_options: The JSON to store as the manifest's `options`, if any.
        accept_drafts: Whether a model's draft that was not changed counts as ground truth.
    """

    keep_split: bool = False
    skip_bad: bool = False
    read_options: ReadOptions = DEFAULT_READ_OPTIONS
    stored_options: dict[str, Any] | None = None
    accept_drafts: bool = False


def build_dataset(
    source: SourceDataset, output_directory: str | Path, rule: SplitRule, options: BuildOptions | None = None
) -> Dataset:
    """Write a dataset. An `InputError` leaves `output_directory` unchanged.

    Args:
        source: The cases. Notes and excluded cases are added to it.
        output_directory: A dataset to replace, or an empty or new directory.
        rule: The parameters of the split.
        options: The other options.

    Returns:
        The dataset.
    """
    options = options or BuildOptions()
    if rule.labeled is not None and any(case.corrections for case in source.cases):
        raise InputError("--labeled would discard corrections. Pass --reset-options, and your other options again.")
    directory = Path(output_directory).resolve()
    previous_manifest = read_previous_manifest(directory)
    validate_replaceable(previous_manifest, directory, source.cases)
    previous = parse_previous_split(previous_manifest if options.keep_split else {})
    with open_staging_directory(directory) as staging_directory:
        staged = _stage_usable_cases(source, staging_directory, options)
        labels = PartialLabels.from_labels(_find_dataset_labels(staged, source, previous_manifest))
        may_be_partial = labels.ignore_index or options.read_options.sparse_slices
        if rule.is_stratified or may_be_partial or any(case.rounds for case in source.cases):
            # The split must know each mask's classes, and whether it has any annotated voxel.
            _write_annotations([case for case in staged if case.source_case.is_labeled], labels, source, options)
        splits = _split_staged_cases(staged, source, rule, previous)
        labeled = [case for split in ("training", *HELD_OUT_SPLITS) for case in splits[split]]
        _write_annotations([case for case in labeled if case.label is None], labels, source, options)
        splits["unlabeled"] = [replace(case, label=None, class_pixel_counts=None) for case in splits["unlabeled"]]
        training_counts = [case.class_pixel_counts for case in splits["training"]]
        if training_counts and not any(counts is not None and counts[1:].any() for counts in training_counts):
            raise InputError("No training mask has any foreground. Label more cases, or try another --seed.")

        save_contact_sheet(labeled or splits["unlabeled"], labels.classes, staging_directory / CONTACT_SHEET)
        write_summary(splits, labels.classes, source, staging_directory)
        metadata = _create_metadata(source, labels.classes, rule, previous)
        metadata["format_version"] = FORMAT_VERSION if any(case.is_partial for case in labeled) else 1
        if source.channels:
            metadata["channels"] = list(source.channels)
        if options.stored_options is not None:
            metadata["options"] = options.stored_options
        corrections = [(case.source_case.name, correction) for case in staged for correction in case.new_corrections]
        other_files = {name: name for name in (CONTACT_SHEET, SUMMARY, EXCLUDED)}
        other_files |= stage_corrections(corrections, staging_directory)
        commit_dataset(staging_directory, splits, metadata, other_files, previous_manifest)
    return Dataset.open(directory)


def _write_annotations(
    cases: Sequence[StagedCase], labels: PartialLabels, source: SourceDataset, options: BuildOptions
) -> None:
    _, problems = map_collecting_errors(
        lambda case: write_annotation(case, labels, options.read_options, options.accept_drafts), cases
    )
    raise_if_errors(problems)
    if names := [case.source_case.name for case in cases if case.label is None]:
        source.notes.append(f"Unlabeled, because their masks have no annotated voxel: {format_name_list(names)}.")
    corrected_cases = [case for case in cases if case.new_corrections]
    is_drawn = any(
        case.class_pixel_counts is not None and case.class_pixel_counts[1:].any() for case in corrected_cases
    )
    if len(corrected_cases) > 1 and not is_drawn and not options.accept_drafts:
        raise InputError(
            f"All {len(corrected_cases)} corrections are empty. Draw and save them. "
            "If none of them shows a structure, pass --accept-drafts."
        )
    if names := [case.source_case.name for case in cases if case.empty_pick_count]:
        count = sum(case.empty_pick_count for case in cases)
        source.notes.append(f"{count} picks were left empty and count as background, in {format_name_list(names)}.")


def _stage_usable_cases(source: SourceDataset, staging_directory: Path, options: BuildOptions) -> list[StagedCase]:
    staged, read_problems = stage_cases(source.cases, staging_directory, options.read_options)
    problems = source.problems + read_problems
    conflicts = find_split_conflicts(source.cases)
    if conflicts or not staged or not options.skip_bad:
        can_skip = source.kind == "folder" and problems and any(case.masks for case in staged)
        raise_if_errors(problems + conflicts, "To exclude these files, pass --skip-bad." if can_skip else "")
    source.notes += [f"Excluded: {line}" for problem in problems for line in problem.splitlines()]
    return staged


def _find_dataset_labels(staged: Sequence[StagedCase], source: SourceDataset, previous_manifest: Manifest) -> Labels:
    statistics = [mask.statistics for case in staged for mask in case.masks]
    has_source_masks = any(case.source_case.masks for case in staged)
    if not statistics and "training" in previous_manifest:
        lines = ["No image has a mask, but the existing dataset has some. Pass --masks, or another --out."]
        raise InputError("\n".join(lines + format_exclusions(source.excluded)))
    if not has_source_masks and (source.classes.names or not statistics):
        # The first drafts need not show every class.
        return source.labels or create_labels_from_names(source.classes)
    labels = find_labels(statistics, source.classes, source.labels)
    if not has_foreground(statistics, labels):
        names = format_name_list([str(mask.path) for mask in statistics])
        raise InputError(f"There is no foreground in any mask ({names}). Check that the masks were exported.")
    return labels


def _get_traits(staged: Sequence[StagedCase]) -> dict[str, CaseTraits]:
    return {
        case.source_case.name: CaseTraits(
            get_stratum(case.source_case.name, case.source_case.stratum), tuple((counts[1:] / counts.sum()).tolist())
        )
        for case in staged
        if (counts := case.class_pixel_counts) is not None
    }


def _split_staged_cases(
    staged: Sequence[StagedCase], source: SourceDataset, rule: SplitRule, previous: PreviousSplit
) -> dict[str, list[StagedCase]]:
    duplicate_pairs, duplicate_notes = find_duplicate_cases(staged)
    source.notes += duplicate_notes
    cases = [case.source_case for case in staged]
    splits = split_cases(cases, rule, duplicate_pairs, previous, _get_traits(staged) if rule.is_stratified else None)

    case_splits = {case.name: split for split, members in splits.items() for case in members}
    held_out = {name: split for name, split in previous.case_splits.items() if split in HELD_OUT_SPLITS}
    if held_out:
        source.notes.append("The previous validation and test cases are kept; --resplit draws new ones.")
    if moved_names := [name for name, split in held_out.items() if case_splits.get(name) != split]:
        source.notes.append(f"No longer in their validation or test split: {format_name_list(moved_names)}.")
    for case in cases:
        if case.name not in case_splits:
            reason = "beyond --labeled within its group" if case.is_labeled else "unlabeled, in a held-out group"
            source.record_excluded([case.name], reason)

    staged_by_name = {case.source_case.name: case for case in staged}
    return {split: [staged_by_name[case.name] for case in members] for split, members in splits.items()}


def _create_metadata(source: SourceDataset, labels: Labels, rule: SplitRule, previous: PreviousSplit) -> Manifest:
    fractions = {
        split: previous.fractions[split] if previous.is_frozen(split, rule) else fraction
        for split, fraction in rule.fractions.items()
    }
    return {
        "name": source.kind,
        "labels": {str(index): name for index, name in enumerate(labels.names)},
        "classes": labels.to_json(),
        "single_object": source.single_object,
        "split": {"seed": rule.seed, **fractions},
    }
