"""Scores every labeled case by a model that never saw its patient, and keeps those models as an ensemble."""

import shutil
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from data_prep.dataset.manifest import Dataset
from data_prep.dataset.previous import compute_checksum
from data_prep.errors import InputError
from monai_ssl.bundle.ensemble import write_ensemble
from monai_ssl.bundle.scores import CROSS_VALIDATION_SPLIT, read_scores
from monai_ssl.data import open_dataset
from monai_ssl.data.folds import create_folds
from monai_ssl.errors import unwrap_input_errors
from monai_ssl.files import write_json
from monai_ssl.metrics import ScoreSummary
from monai_ssl.planning.budget import DEFAULT_MINUTES
from monai_ssl.run_directory import RunFolder
from monai_ssl.workflows.recorded_options import check_recorded_options, select_recorded_options
from monai_ssl.workflows.train import train

# For the ensemble's ONNX file, its int8 calibration and its report.
RESERVED_SECONDS_PER_FOLD = 5


def _open_dataset(data: str | Path, labeled: int | None, unlabeled: int | None) -> Dataset:
    dataset = open_dataset(data, labeled, unlabeled)
    return replace(dataset, splits=dataset.splits | {"validation": [], "test": []}) if labeled else dataset


def _write_folds(run: RunFolder, dataset: Dataset, fold_count: int | None, options: Mapping[str, Any]) -> list[Path]:
    """Return the files of the folds. Once a fold has trained, the options and the labeled cases must be unchanged."""
    cases = [case for split_cases in dataset.splits.values() for case in split_cases if case.label]
    recorded_options = select_recorded_options(options) | {"data": dataset.directory, "folds": fold_count}
    recorded_options["set of masks"] = {case.name: compute_checksum(case.label) for case in cases if case.label}
    if check_recorded_options(run.path, run.folds, recorded_options, "cross-validation") is None:
        shutil.rmtree(run.folds, ignore_errors=True)
        for number, fold in enumerate(create_folds(dataset, fold_count, options.get("seed", 0)), 1):
            write_json(run.folds / f"{number}.json", fold)
        write_json(run.recorded_options, recorded_options)
    return sorted(run.folds.glob("*.json"), key=lambda path: int(path.stem))


def _train_folds(paths: list[Path], data: Path, options: Mapping[str, Any], start_time: float) -> list[RunFolder]:
    members = [RunFolder(path.with_suffix("")) for path in paths]
    start_time -= 60 * sum(member.read_record().minutes for member in members if member.is_finished)
    for index, (path, member) in enumerate(zip(paths, members, strict=True)):
        if member.is_finished:
            continue
        print(f"Fold {index + 1} of {len(members)}", file=sys.stderr)
        fold_options = {"validations": 2, **options, "labeled": None, "unlabeled": None}
        fold_options["seed"] = options.get("seed", 0) + index  # Members that start alike would err alike.
        # An interrupted fold recalls its own minutes.
        if (total_minutes := fold_options.pop("minutes", None)) and not member.checkpoint.exists():
            used_seconds = time.monotonic() - start_time + RESERVED_SECONDS_PER_FOLD * len(members)
            minutes = (total_minutes - used_seconds / 60) / (len(members) - index)
            fold_options["minutes"] = max(minutes, 0.5 * total_minutes / len(members))
        if index:  # An ensemble needs one grid.
            fold_options["settings"] = members[0].read_record().plan.to_json() | options.get("settings", {})
        train(data, member.path, fold=path, resume=True, **fold_options)
    return members


@unwrap_input_errors()
def cross_validate(data: str | Path, out: str | Path, folds: int | None = None, **options: Any) -> ScoreSummary:
    """Train one model per fold, and score each labeled case once. A repeated call continues where it stopped.

    Args:
        data: A prepared dataset.
        out: The output directory. It becomes a run whose model is the ensemble of the folds.
        folds: The number of folds. The default is 5, or one per patient or image where those are at most 6.
        **options: The options of `train`. `minutes` is the total, and `steps` is per fold. With `labeled`, only
            those training cases take part.

    Returns:
        The summary that docs/metrics.md describes.
    """
    start_time = time.monotonic()
    options = {key: value for key, value in options.items() if value not in (None, {}) and key != "resume"}
    if folds is not None and folds < 2:
        raise InputError(f"--folds must be at least 2, not {folds}.")
    if options.get("validations") == 0:
        raise InputError("--validations must be at least 1, since a fold's last validation gives its scores.")
    if options.get("minutes", 1) <= 0:
        raise InputError(f"--minutes must be positive, not {options['minutes']}.")
    if "steps" not in options and options.get("recipe", "planned") == "planned":
        options.setdefault("minutes", DEFAULT_MINUTES)
    dataset = _open_dataset(data, options.get("labeled"), options.get("unlabeled"))
    run = RunFolder(out)
    if not run.recorded_options.exists():
        run.check_writable(resume=False)
    with run.acquire_lock():
        shutil.rmtree(run.cache, ignore_errors=True)  # That of a killed process may show an earlier dataset.
        paths = _write_folds(run, dataset, folds, options)
        if scores := read_scores(run, CROSS_VALIDATION_SPLIT):
            return scores
        scores = write_ensemble(run, _train_folds(paths, dataset.directory, options, start_time), dataset)
    print(f"Report: {run.report}", file=sys.stderr)
    return scores
