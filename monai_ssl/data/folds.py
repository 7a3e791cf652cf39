"""The folds of a cross-validation."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_prep.dataset.manifest import SPLITS, Case, Dataset
from data_prep.errors import InputError, format_name_list, raise_if_errors
from data_prep.io.reader import read_image
from data_prep.parallel import map_collecting_errors
from data_prep.splitting.duplicates import compute_fingerprint, find_duplicates
from data_prep.splitting.splits import merge_groups
from data_prep.splitting.strata import CaseTraits, assign_folds, get_stratum

DEFAULT_FOLD_COUNT = 5
MAX_LEAVE_ONE_OUT_GROUPS = 6

# Case names by split. The held-out cases are under `validation`.
type Fold = dict[str, list[str]]


def _find_clusters(cases: Sequence[Case]) -> dict[str, str]:
    fingerprints, errors = map_collecting_errors(lambda case: compute_fingerprint(read_image(case.image)), cases)
    raise_if_errors(errors)
    return merge_groups([case.group for case in cases], find_duplicates(fingerprints))


def _measure_traits(case: Case, class_count: int) -> CaseTraits:
    mask, _ = case.read_ground_truth()
    fractions = tuple(np.count_nonzero(mask == index) / mask.size for index in range(1, class_count))
    return CaseTraits(get_stratum(case.name, case.stratum), fractions)


def create_folds(dataset: Dataset, fold_count: int | None, seed: int) -> list[Fold]:
    """Return folds that hold out each labeled case once, with all other images of its group.

    Test cases are held out once too, and are in no fold's training.

    Args:
        dataset: The result of `open_dataset`.
        fold_count: The number of folds, up to one per group. None chooses it.
        seed: The seed of the assignment.
    """
    trainable = dataset.get_cases("training") + dataset.get_cases("validation")
    test_cases = dataset.get_cases("test")
    unlabeled = dataset.get_cases("unlabeled")
    clusters = _find_clusters([*trainable, *test_cases, *unlabeled])
    cluster_count = len({clusters[case.group] for case in trainable})
    if cluster_count < 2:
        raise InputError(
            f"Cross-validation needs masks of two patients or images apart from the test cases, and "
            f"{dataset.directory} has {cluster_count}. Label more."
        )
    default_count = cluster_count if cluster_count <= MAX_LEAVE_ONE_OUT_GROUPS else DEFAULT_FOLD_COUNT
    fold_count = min(fold_count or default_count, cluster_count)

    fold_indices: dict[str, int] = {}
    for cases in (trainable, test_cases):
        traits: dict[str, list[CaseTraits]] = {}
        for case in cases:
            traits.setdefault(clusters[case.group], []).append(_measure_traits(case, len(dataset.labels)))
        fold_indices = dict(zip(traits, assign_folds([*traits.values()], fold_count, seed), strict=True)) | fold_indices

    def select_names(cases: Sequence[Case], index: int, is_held_out: bool) -> list[str]:
        return [case.name for case in cases if (fold_indices.get(clusters[case.group]) == index) == is_held_out]

    return [
        {
            "training": select_names(trainable, index, is_held_out=False),
            "unlabeled": select_names(unlabeled, index, is_held_out=False),
            "validation": select_names(trainable + test_cases, index, is_held_out=True),
        }
        for index in range(fold_count)
    ]


def apply_fold(dataset: Dataset, path: Path) -> Dataset:
    """Return `dataset` with the splits of the fold that is stored at `path`."""
    fold: Fold = json.loads(path.read_bytes())
    cases = {case.name: case for split in SPLITS for case in dataset.get_cases(split)}
    if missing_names := [name for names in fold.values() for name in names if name not in cases]:
        raise InputError(f"{dataset.directory} no longer has {format_name_list(missing_names)}. Start a new run.")
    splits = {split: [cases[name] for name in fold.get(split, [])] for split in SPLITS}
    splits["unlabeled"] = [replace(case, label=None) for case in splits["unlabeled"]]
    return replace(dataset, splits=splits)
