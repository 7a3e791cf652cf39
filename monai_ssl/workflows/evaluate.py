"""Scores a run on labeled cases."""

import os
import sys
from pathlib import Path

from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from monai_ssl.bundle.held_out import check_same_classes, require_cases, select_cases
from monai_ssl.bundle.report import predict_examples, write_run_report
from monai_ssl.bundle.scores import CROSS_VALIDATION_SPLIT, read_scores
from monai_ssl.engines.validator import Validator
from monai_ssl.errors import unwrap_input_errors
from monai_ssl.files import write_json
from monai_ssl.metrics import ScoreSummary
from monai_ssl.run_directory import RunFolder
from monai_ssl.workflows.model import Model


def open_matching_dataset(run: RunFolder, data: str | Path | None) -> Dataset:
    """Return a dataset that has a run's classes.

    Args:
        run: The run.
        data: The dataset's directory. The default is the one that the run was trained on.
    """
    directory = data or run.read_dataset_directory()
    if directory is None:
        raise InputError(f"{run.path} does not record its dataset. Name one with --data DATA.")
    dataset = Dataset.open(directory)
    check_same_classes(run, dataset)
    return dataset


def get_default_split(dataset: Dataset) -> str:
    """Return `test`, or `validation` if `dataset` has no test case."""
    return "test" if dataset.get_cases("test") else "validation"


@unwrap_input_errors()
def evaluate(
    run: str | Path,
    data: str | Path | None = None,
    split: str | None = None,
    *,
    plain: bool = False,
    device: str | None = None,
) -> ScoreSummary:
    """Score a run. Held-out cases from a patient or video that it was trained on are excluded.

    The scores and a report are saved in the run's private/ directory, unless `plain` is set or the run is read-only.

    Args:
        run: A finished run or cross-validation.
        data: A prepared dataset. The default is the one that the run was trained on.
        split: The default is `test`, or `validation` if there is no test case.
        plain: Omit test-time augmentation and post-processing.
        device: The default is CUDA if it is available.

    Returns:
        The summary that docs/metrics.md describes.
    """
    model = Model(run, device, plain)
    dataset = open_matching_dataset(model.run, data)
    is_default = not (data or split or plain)
    split = split or get_default_split(dataset)
    selection = select_cases(dataset, split, model.run)
    if is_default and not selection.cases and (held_out_scores := read_scores(model.run, CROSS_VALIDATION_SPLIT)):
        print(
            "The ensemble was trained on every labeled case. These are its members' held-out scores.", file=sys.stderr
        )
        return held_out_scores
    require_cases(selection, split, dataset.directory)
    scores = Validator(model.pipeline, selection.cases, model.labels.names, selection.excluded).score_all_cases()
    scores["split"] = split
    if not plain and os.access(model.run.path, os.W_OK):
        write_json(model.run.get_scores_path(split), scores)
        examples = predict_examples(model.pipeline, selection.cases, scores)
        write_run_report(model.run, model.run.private / f"report_{split}.html", split, scores, examples)
    return scores
