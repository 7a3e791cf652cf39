"""Finds the corrections of each labeling round, and stages the new ones for storing in the dataset."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from data_prep.errors import InputError
from data_prep.io import extensions
from data_prep.io.walk import list_files
from data_prep.rounds import PICKS, Correction, Round, read_rounds
from data_prep.source_dataset import SourceDataset

DRAFTS = "drafts"
# Their pixels are in a second file, which a copy would lose.
_HEADER_EXTENSIONS = (".mhd", ".nhdr")


def _find_mask_files(directory: Path, case_names: Iterable[str]) -> dict[str, Path]:
    """Return the newest mask of each case. An editor may save a draft in another format and extend its name."""
    names = sorted(case_names, key=len, reverse=True)
    paths = {}
    for path in sorted(list_files(directory), key=lambda path: path.stat().st_mtime_ns):
        extension = extensions.get_extension(path)
        if extension not in extensions.IMAGE:
            continue
        stem = (path.relative_to(directory).parent / extensions.get_stem(path)).as_posix().removeprefix(f"{DRAFTS}/")
        matches = [name for name in names if stem.startswith(name) and not stem[len(name) : len(name) + 1].isalnum()]
        if not matches or extension in _HEADER_EXTENSIONS:
            raise InputError(f"{path}: is not a NIfTI, NRRD, MHA or PNG file named like a draft. Rename or move it.")
        paths[matches[0]] = path
    return paths


def attach_corrections(source: SourceDataset, dataset_directory: Path, new_directory: Path | None) -> None:
    """Give each case the rounds that picked it, and its corrections, oldest first.

    Args:
        source: The cases.
        dataset_directory: The dataset, which stores the corrections of earlier rounds.
        new_directory: The output of `suggest` with corrected drafts, if there is one.
    """
    rounds = {labeling_round.created_ns: labeling_round for labeling_round in read_rounds(dataset_directory)}
    new_round = Round.read(new_directory) if new_directory else None
    if new_round:
        rounds[new_round.created_ns] = new_round
    cases = {case.name: case for case in source.cases}
    for _, labeling_round in sorted(rounds.items()):
        stored_directory = dataset_directory / labeling_round.relative_directory
        stored_paths = _find_mask_files(stored_directory, labeling_round.picks) if stored_directory.exists() else {}
        new_paths = {}
        if new_directory and labeling_round is new_round:
            new_paths = _find_mask_files(new_directory, labeling_round.picks)
            source.record_excluded(
                sorted(labeling_round.picks.keys() - {*new_paths, *stored_paths}), "a pick without a mask"
            )
        for name, pick in labeling_round.picks.items():
            path = new_paths.get(name) or stored_paths.get(name)
            if (case := cases.get(name)) is None:
                if path:
                    source.problems.append(f"{path}: is a correction for {name}, which is not among the images.")
                continue
            case.rounds += (labeling_round,)
            if path:
                is_new = name not in stored_paths or path.read_bytes() != stored_paths[name].read_bytes()
                case.corrections += (Correction(path, labeling_round, pick, is_new),)
                case.masks = tuple(mask for mask in case.masks if mask != path)
                if case.split == "unlabeled":
                    case.split = "training"
                    case.masks = ()


def stage_corrections(corrections: Sequence[tuple[str, Correction]], staging_directory: Path) -> dict[str, str]:
    """Copy new corrections and their rounds into the staging directory.

    Args:
        corrections: Pairs of case name and correction.
        staging_directory: Receives the copies.

    Returns:
        The name of each copy, by its path in the dataset.
    """
    moves = {}
    for index, (name, correction) in enumerate(corrections):
        directory = correction.round.relative_directory
        moves[f"{directory}/{name}{extensions.get_extension(correction.path)}"] = f"correction-{index}"
        shutil.copyfile(correction.path, staging_directory / f"correction-{index}")
        if f"{directory}/{PICKS}" not in moves:
            correction.round.write(staging_directory)
            moves[f"{directory}/{PICKS}"] = (
                (staging_directory / PICKS).rename(staging_directory / f"picks-{index}").name
            )
    return moves
