"""Selects the cases that a run may be scored on."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from data_prep.dataset.manifest import SPLITS, Case, Dataset
from data_prep.errors import InputError
from monai_ssl.data.identity import find_known_cases, read_identities
from monai_ssl.run_directory import RunFolder


@dataclass(frozen=True)
class CaseSelection:
    """The labeled cases of a split.

    Attributes:
        cases: Those to score.
        excluded: The names of the others, each with the reason.
    """

    cases: list[Case]
    excluded: dict[str, str] = field(default_factory=dict)


def check_same_classes(run: RunFolder, dataset: Dataset) -> None:
    """Raise `InputError` unless a class index means the same in `run` and in `dataset`."""
    run_labels = run.read_labels()
    labels = dataset.labels
    is_renamed = run_labels.values == labels.values and all(
        name not in run_labels.names or run_labels.names.index(name) == index for index, name in enumerate(labels.names)
    )
    if run_labels.names != labels.names and not is_renamed:
        raise InputError(
            f"{dataset.directory} has the classes {', '.join(labels.names)}, but the run has "
            f"{', '.join(run_labels.names)}. Prepare it with the run's classes (--classes)."
        )


def _check_unrecorded_run(run: RunFolder, dataset: Dataset) -> None:
    """Apply the one check that is possible for an exported run, or one of format 1."""
    trained_count = run.read_record().labeled_cases
    training_directory = run.read_dataset_directory()
    is_training_dataset = training_directory and training_directory.resolve() == dataset.directory
    if is_training_dataset and len(dataset.get_cases("training")) < trained_count:
        raise InputError(
            f"{run.path} learned from {trained_count} cases, and {dataset.directory} now has fewer training cases, so "
            "some may be held out now. The run does not record which. Train again, or score other --data."
        )
    print(f"{run.path} does not record its training cases, so they cannot be excluded from scoring.", file=sys.stderr)


def select_cases(dataset: Dataset, split: str, run: RunFolder | None) -> CaseSelection:
    """Return the cases of a split, without the groups that a run learned from unless the split is `training`.

    Args:
        dataset: The dataset.
        split: The split.
        run: The run whose weights are scored or continued, if there is one.
    """
    cases = [case for case in dataset.get_cases(split) if case.label]
    if run is None or not cases or split == "training":
        return CaseSelection(cases)
    if not run.training_cases.is_file():
        _check_unrecorded_run(run, dataset)
    groups = {case.group for case in cases}
    group_cases = [case for name in SPLITS for case in dataset.get_cases(name) if case.group in groups]
    known_cases = {case.group: case for case in find_known_cases(group_cases, read_identities(run.training_cases))}
    excluded = {
        case.name: f"the run was trained on {known_cases[case.group].name}"
        for case in cases
        if case.group in known_cases
    }
    return CaseSelection([case for case in cases if case.name not in excluded], excluded)


def require_cases(selection: CaseSelection, split: str, dataset: str | Path) -> None:
    """Raise `InputError` if a selection is empty.

    Args:
        selection: The result of `select_cases`.
        split: Its split, for the message.
        dataset: Its dataset, for the message.
    """
    if selection.excluded and not selection.cases:
        raise InputError(
            f"The run was trained on all {split} cases of {dataset}, or on other scans of their patients. "
            "Train again on the present split, or score other --data."
        )
    if not selection.cases:
        raise InputError(f"{dataset} has no {split} cases with masks. Choose another --split, or other --data.")
