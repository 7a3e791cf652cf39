"""Lets a command that trains several runs continue, as long as its options are unchanged."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from data_prep.errors import InputError
from monai_ssl.run_directory import RunFolder

# These options do not affect a result, so they may change between calls.
UNRECORDED_OPTIONS = ("device", "weights", "checkpoint_every")


def select_recorded_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return those `options` of `train` that affect its result."""
    return {key: value for key, value in options.items() if key not in UNRECORDED_OPTIONS}


def check_recorded_options(
    directory: Path, run_parent: Path, options: Mapping[str, Any], description: str, defaults: tuple[str, ...] = ()
) -> dict[str, Any] | None:
    """Return the options of the runs that have been trained, or None if there is no such run.

    Args:
        directory: The command's output directory.
        run_parent: The directory that holds its runs.
        options: The present options.
        description: What the command creates, for the error message.
        defaults: Options that keep their recorded value where they are absent now.

    Raises:
        InputError: The options differ.
    """
    path = RunFolder(directory).recorded_options
    runs = map(RunFolder, run_parent.glob("*/"))
    if not (path.exists() and any(run.is_finished or run.checkpoint.exists() for run in runs)):
        return None
    saved = json.loads(path.read_bytes())
    current = {key: saved[key] for key in defaults} | json.loads(json.dumps(options, default=str))
    if changed := [key for key in saved | current if saved.get(key) != current.get(key)]:
        raise InputError(
            f"{directory} holds a {description} with another {', '.join(changed)}. Choose another directory."
        )
    return saved
