"""Replace the files of a dataset directory, so that an interruption leaves the old dataset or completes the new one.

All files are first written to a hidden staging directory. A journal of the pending moves is written last. Whoever
removes the staging directory, this process or the next `prepare`, first replays the journal.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from data_prep.dataset.manifest import MANIFEST, Manifest, is_prepared, read_manifest
from data_prep.dataset.previous import compute_checksum, list_generated_files
from data_prep.dataset.staging import StagedCase
from data_prep.errors import InputError, raise_if_errors
from data_prep.io.atomic import write_atomically
from data_prep.io.extensions import get_extension

_STAGING_PREFIX = ".preparing-"
_JOURNAL = "journal.json"
_LOCK = "lock"


def read_previous_manifest(directory: Path) -> Manifest:
    """Return the directory's manifest, or an empty one, after cleaning up any interrupted `prepare`.

    Args:
        directory: The absolute path of `--out`. It must be a dataset, empty or absent.
    """
    if directory.is_file():
        raise InputError(f"--out {directory}: is a file. Pass a new directory.")
    for staging_directory in directory.glob(f"{_STAGING_PREFIX}*/"):
        try:
            with FileLock(staging_directory / _LOCK, timeout=0):
                pass
        except Timeout:
            raise InputError(f"--out {directory}: another `prepare` is writing it. Wait until that ends.") from None
        _close_staging_directory(staging_directory)
    if is_prepared(directory):
        return read_manifest(directory)
    if directory.exists() and any(not child.name.startswith(".") for child in directory.iterdir()):
        raise InputError(
            f"--out {directory}: holds files and is not a prepared dataset. Pass a new or empty directory."
        )
    return {}


@contextmanager
def open_staging_directory(directory: Path) -> Iterator[Path]:
    """Create a staging directory. On exit, publish the files that `commit_dataset` listed and remove the others.

    Args:
        directory: The dataset directory.

    Yields:
        A hidden subdirectory, from which files move into place without a copy.
    """
    existed = directory.exists()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        staging_directory = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=directory))
    except OSError as error:
        raise InputError(f"--out {directory}: cannot be written ({error.strerror}). Pass another directory.") from None
    try:
        with FileLock(staging_directory / _LOCK):
            yield staging_directory
            _replay_journal(staging_directory)
    finally:
        _close_staging_directory(staging_directory)
        if not existed and not any(directory.iterdir()):
            directory.rmdir()


def commit_dataset(
    staging_directory: Path,
    splits: Mapping[str, Sequence[StagedCase]],
    metadata: Manifest,
    other_files: Mapping[str, str],
    previous_manifest: Manifest,
) -> None:
    """Write the manifest and the journal. After this call, the dataset is published even if the process is killed.

    Args:
        staging_directory: From `open_staging_directory`.
        splits: The cases of each split.
        metadata: The other keys of the manifest.
        other_files: The names of other files in `staging_directory` to publish, by their path in the dataset.
        previous_manifest: The manifest of the dataset to replace.
    """
    manifest = dict(metadata)
    # The name of each staged file, by its path in the dataset.
    moves: dict[str, str] = {}
    for split, cases in splits.items():
        for case in cases:
            entry = _create_entry(case)
            manifest.setdefault(split, []).append(entry)
            moves[entry["image"]] = case.image.name
            if case.label:
                moves[entry["label"]] = case.label.name

    previous_files = list_generated_files(previous_manifest)
    new_paths = [staging_directory.parent / name for name in sorted(moves.keys() - previous_files)]
    problem = "was not written by `prepare` and would be overwritten. Move it elsewhere."
    raise_if_errors([f"{path}: {problem}" for path in new_paths if path.exists()])
    (staging_directory / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
    moves |= {**other_files, MANIFEST: MANIFEST}
    with write_atomically(staging_directory / _JOURNAL) as path:
        path.write_text(json.dumps({"moves": moves, "obsolete": sorted(previous_files - moves.keys())}))


def _create_entry(case: StagedCase) -> dict[str, Any]:
    name = case.source_case.name
    entry: dict[str, Any] = {"name": name, "group": case.source_case.group_name}
    entry["image"] = f"images/{name}{get_extension(case.image)}"
    if case.label:
        entry["label"] = f"labels/{name}{get_extension(case.label)}"
        entry["label_crc32"] = compute_checksum(case.label)
        if case.is_partial:
            entry["partial"] = True
    if case.source_case.stratum:
        entry["stratum"] = case.source_case.stratum
    if case.source_case.phase:
        entry["phase"] = case.source_case.phase
    return entry


def _close_staging_directory(staging_directory: Path) -> None:
    _replay_journal(staging_directory)
    shutil.rmtree(staging_directory)


def _replay_journal(staging_directory: Path) -> None:
    """Make the moves that are still pending, if there is a journal."""
    journal_path = staging_directory / _JOURNAL
    if not journal_path.exists():
        return
    journal = json.loads(journal_path.read_bytes())
    directory = staging_directory.parent
    pending_names = set(os.listdir(staging_directory))
    # Deleting comes first: on a case-insensitive disk, an obsolete name may denote a new file afterwards.
    if pending_names.issuperset(journal["moves"].values()):
        for name in journal["obsolete"]:
            (directory / name).unlink(missing_ok=True)
    for parent in {name.rpartition("/")[0] for name in journal["moves"]}:
        (directory / parent).mkdir(parents=True, exist_ok=True)
    for name, staged_name in journal["moves"].items():
        if staged_name in pending_names:
            os.replace(os.path.join(staging_directory, staged_name), os.path.join(directory, name))
    journal_path.unlink()
