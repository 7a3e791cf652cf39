"""Joins the runs of a cross-validation's folds into one run, whose network is their ensemble."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from monai_ssl.bundle.inference_config import load_pipeline
from monai_ssl.bundle.model_card import format_model_card
from monai_ssl.bundle.rendering import write_inference_files, write_train_configs
from monai_ssl.bundle.report import complete_run, predict_examples, write_run_report
from monai_ssl.bundle.scores import CROSS_VALIDATION_SPLIT, merge_scores, read_scores
from monai_ssl.config.record import RunRecord
from monai_ssl.data.identity import read_identities, write_identities
from monai_ssl.engines.validator import get_dice_on_positives
from monai_ssl.files import write_json, write_text
from monai_ssl.handlers.checkpoint import save_atomically
from monai_ssl.metrics import ScoreSummary
from monai_ssl.metrics.quality import QualityReference, fit_exponent
from monai_ssl.reports.overlay import Example
from monai_ssl.run_directory import RunFolder


def _create_record(members: Sequence[RunFolder], scores: ScoreSummary, labeled_count: int) -> RunRecord:
    records = [member.read_record() for member in members]
    plan = records[0].plan
    any_colour = any(record.plan.scaling.any_colour for record in records)
    return replace(
        records[0],
        members=len(members),
        steps=sum(record.steps for record in records),
        minutes=round(sum(record.minutes for record in records), 2),
        labeled_cases=labeled_count,
        unlabeled_cases=max(record.unlabeled_cases for record in records),
        has_partial_labels=any(record.has_partial_labels for record in records),
        validation_dice=scores["mean"]["dice"],
        validation_dice_on_positives=get_dice_on_positives(scores),
        validation_is_partial=bool(scores.get("partial")),
        plan=replace(plan, scaling=replace(plan.scaling, any_colour=any_colour)),
    )


def _predict_extreme_cases(members: Sequence[RunFolder], dataset: Dataset, scores: ScoreSummary) -> list[Example]:
    """Return the best and the worst case, each as predicted by the member that it was held out from."""
    cases = {case.name: case for split_cases in dataset.splits.values() for case in split_cases if case.label}
    ranked_names = sorted(scores["cases"], key=lambda name: scores["cases"][name]["mean"]["dice"])
    examples = []
    for member in members:
        member_scores = read_scores(member, "validation")
        held_out_names = member_scores["cases"].keys() if member_scores else set()
        if names := held_out_names & {ranked_names[0], ranked_names[-1]}:
            examples += predict_examples(load_pipeline(member, "cpu"), [cases[name] for name in names], scores)
    return examples


def write_ensemble(run: RunFolder, members: Sequence[RunFolder], dataset: Dataset) -> ScoreSummary:
    """Write the ensemble's bundle and its report.

    Args:
        run: The cross-validation's directory.
        members: The finished runs of its folds, which have one plan.
        dataset: The dataset.

    Returns:
        The scores of all held-out cases.
    """
    summaries = [summary for member in members if (summary := read_scores(member, "validation"))]
    if not summaries:
        raise InputError("The run of --init-from was trained on every labeled case, so none can be scored.")
    scores = merge_scores(summaries)
    labeled_count = len(dataset.get_cases("training") + dataset.get_cases("validation"))
    record = _create_record(members, scores, labeled_count)
    config = members[0].read_train_config()
    write_json(run.train_config, config | {"output_dir": run.path, "fold": None})
    write_identities(
        run.training_cases, [item for member in members for item in read_identities(member.training_cases)]
    )
    write_inference_files(run, record, config["description"], dataset.labels, dataset.channels)
    write_train_configs(run, record)
    test_names = {case.name for case in dataset.get_cases("test")}
    exponent = fit_exponent([case for name, case in scores["cases"].items() if name not in test_names])
    write_json(run.quality, replace(QualityReference.read(members[0].quality), exponent=exponent).to_json())
    write_text(run.model_card, format_model_card(run))
    state = {
        f"members.{index}.{name}": value
        for index, member in enumerate(members)
        for name, value in torch.load(member.model, weights_only=True).items()
    }
    save_atomically(state, run.model)
    write_run_report(run, run.report, CROSS_VALIDATION_SPLIT, scores, _predict_extreme_cases(members, dataset, scores))
    complete_run(run)
    # This file marks the cross-validation as finished, so it comes last.
    write_json(run.get_scores_path(CROSS_VALIDATION_SPLIT), scores)
    return scores
