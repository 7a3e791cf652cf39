"""Read all cases of a source, and check them against each other."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from data_prep.dataset.staging import StagedCase, stage_case
from data_prep.labels.options import ReadOptions
from data_prep.parallel import map_collecting_errors
from data_prep.source_dataset import SourceCase
from data_prep.splitting.duplicates import find_duplicates


def stage_cases(
    cases: Sequence[SourceCase], staging_directory: Path, options: ReadOptions
) -> tuple[list[StagedCase], list[str]]:
    """Decode each case into the staging directory.

    Args:
        cases: The cases of a source.
        staging_directory: Receives the files.
        options: How to read ambiguous files.

    Returns:
        The usable cases, and an error message for each of the others.
    """
    with tqdm(total=len(cases), desc="Reading", unit="case", leave=False, disable=None, file=sys.stderr) as progress:

        def stage_by_index(index: int) -> StagedCase:
            try:
                return stage_case(cases[index], staging_directory / str(index), options)
            finally:
                progress.update()

        staged, problems = map_collecting_errors(stage_by_index, range(len(cases)))
    for find_outliers in (_find_other_image_types, _find_masks_among_images):
        outliers = find_outliers(staged)
        problems += [f"{staged[index].source_case.images[0]}: {problem}" for index, problem in outliers.items()]
        staged = [case for index, case in enumerate(staged) if index not in outliers]
    return staged, problems


def find_duplicate_cases(staged: Sequence[StagedCase]) -> tuple[list[tuple[int, int]], list[str]]:
    """Find the identical and near-identical images of different groups.

    Args:
        staged: All cases.

    Returns:
        The index pairs whose groups must be put in one split, and a note on each duplicate.
    """
    pairs = []
    notes = []
    fingerprints = [case.fingerprint for case in staged]
    for pair in find_duplicates(fingerprints):
        first, second = (staged[index].source_case for index in pair)
        if first.group_name == second.group_name:
            continue
        digests = {fingerprint.digest for index in pair if (fingerprint := fingerprints[index])}
        relation = "identical" if len(digests) == 1 else "near-identical"
        notes.append(f"{first.name} and {second.name} are {relation}; they are on the same side of the split.")
        if first.split is None or first.split != second.split:
            pairs.append(pair)
    return pairs, notes


def _find_other_image_types(staged: Sequence[StagedCase]) -> dict[int, str]:
    types = ["2D image" if case.grid.affine is None else f"{len(case.grid.array)}-channel volume" for case in staged]
    if not types:
        return {}
    usual_type = Counter(types).most_common(1)[0][0]
    return {
        index: f"is a {image_type}, and most cases are a {usual_type}. Prepare it as a separate dataset."
        for index, image_type in enumerate(types)
        if image_type != usual_type
    }


def _find_masks_among_images(staged: Sequence[StagedCase]) -> dict[int, str]:
    """Return a problem for each unlabeled image that has the pixels of a mask, unless labeled images do too."""
    suspects = {
        index: case for index, case in enumerate(staged) if case.fingerprint and case.fingerprint.resembles_label_map
    }
    if not suspects or any(case.masks for case in suspects.values()):
        return {}
    image_names = {_get_base_name(case) for index, case in enumerate(staged) if index not in suspects}
    problems = {}
    for index, case in suspects.items():
        name = _get_base_name(case)
        # A dark video frame has few values too, so a 2D image must also be named after another.
        prefixes = {name[:length] for length in range(1, len(name) + 1) if not name[length : length + 1].isdigit()}
        if case.grid.affine is not None or prefixes & image_names:
            problems[index] = (
                "has as few values as a mask, but would be used as an unlabeled image. "
                "If it is a mask to train on, pair it with --mask-suffix or --table."
            )
    return problems


def _get_base_name(case: StagedCase) -> str:
    return case.source_case.name.rpartition("/")[2].casefold()
