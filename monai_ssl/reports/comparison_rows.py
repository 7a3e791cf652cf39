"""The statistics of a comparison: one row for each method and labeled count."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from monai_ssl.metrics.case import average_metrics
from monai_ssl.metrics.intervals import compute_difference_interval, get_group_indices
from monai_ssl.metrics.summary import get_common_unit
from monai_ssl.metrics.types import MetricValues, ScoreSummary

BASELINE_METHOD = "supervised"


@dataclass(frozen=True)
class RunResult:
    """One trained and scored run.

    Attributes:
        method: The method's name.
        labeled: The number of labeled groups in training.
        seed: The random seed.
        minutes: The training time.
        steps: The number of training steps.
        scores: The summary of the held-out cases.
    """

    method: str
    labeled: int
    seed: int
    minutes: float
    steps: int
    scores: ScoreSummary


@dataclass(frozen=True)
class SeedStatistics:
    """A score's mean over seeds, and its standard deviation if there are several."""

    mean: float
    std: float | None


@dataclass(frozen=True)
class ComparisonRow:
    """The results of one method and labeled count, averaged over seeds.

    Attributes:
        method: The method's name.
        labeled: The number of labeled groups in training.
        seed_count: The number of runs.
        dice: Mean Dice.
        dice_on_positives: Mean Dice without the negatives, or None if there are no positives.
        dice_difference: Mean Dice minus the baseline's, over the seeds that both ran, or None without such seeds.
        difference_interval: Its 95% confidence interval, or None for a single seed or group.
        pooled_dice: Dice of foreground against background over all voxels.
        means: The mean of every metric.
        distance_unit: `mm`, `pixels` or `mixed`.
        minutes: The mean training time.
        steps: The mean number of training steps.
    """

    method: str
    labeled: int
    seed_count: int
    dice: SeedStatistics
    dice_on_positives: SeedStatistics | None
    dice_difference: float | None
    difference_interval: list[float] | None
    pooled_dice: float
    means: MetricValues
    distance_unit: str
    minutes: float
    steps: int


def create_comparison_rows(results: Sequence[RunResult]) -> list[ComparisonRow]:
    """Return the rows in ascending order of labeled count, with each count's baseline first.

    Args:
        results: All runs of the comparison.

    Raises:
        ValueError: If a method and its baseline were scored on different cases.
    """
    grouped_runs: dict[tuple[int, str], list[RunResult]] = defaultdict(list)
    for run in sorted(results, key=lambda run: (run.labeled, run.method != BASELINE_METHOD)):
        grouped_runs[run.labeled, run.method].append(run)
    rows = []
    for (labeled, method), runs in grouped_runs.items():
        baseline_runs = [] if method == BASELINE_METHOD else grouped_runs.get((labeled, BASELINE_METHOD), [])
        rows.append(_create_row(runs, baseline_runs))
    return rows


def _create_row(runs: Sequence[RunResult], baseline_runs: Sequence[RunResult]) -> ComparisonRow:
    summaries = [run.scores for run in runs]
    distance_unit = get_common_unit(summary["distance_unit"] for summary in summaries)
    positive_dice_values = [dice for dice in map(_get_dice_on_positives, summaries) if dice is not None]
    dice_difference, difference_interval = _compute_paired_difference(runs, baseline_runs)
    return ComparisonRow(
        method=runs[0].method,
        labeled=runs[0].labeled,
        seed_count=len(runs),
        dice=_compute_seed_statistics([summary["mean"]["dice"] for summary in summaries]),
        dice_on_positives=_compute_seed_statistics(positive_dice_values) if positive_dice_values else None,
        dice_difference=dice_difference,
        difference_interval=difference_interval,
        pooled_dice=fmean(summary["pooled"]["dice"] for summary in summaries),
        means=average_metrics([summary["mean"] for summary in summaries], distance_unit != "mixed"),
        distance_unit=distance_unit,
        minutes=fmean(run.minutes for run in runs),
        steps=round(fmean(run.steps for run in runs)),
    )


def _get_dice_on_positives(summary: ScoreSummary) -> float | None:
    negatives = summary["negatives"]
    return negatives["dice_on_positives"] if negatives else summary["mean"]["dice"]


def _compute_seed_statistics(values: Sequence[float]) -> SeedStatistics:
    return SeedStatistics(fmean(values), stdev(values) if len(values) > 1 else None)


def _compute_paired_difference(
    runs: Sequence[RunResult], baseline_runs: Sequence[RunResult]
) -> tuple[float | None, list[float] | None]:
    """Return the mean Dice difference and its interval, paired by seed and case."""
    baseline_cases_by_seed = {run.seed: run.scores["cases"] for run in baseline_runs}
    paired_runs = [run for run in runs if run.seed in baseline_cases_by_seed]
    if not paired_runs:
        return None, None
    reference_cases = paired_runs[0].scores["cases"]
    differences = []
    for run in paired_runs:
        cases = run.scores["cases"]
        baseline_cases = baseline_cases_by_seed[run.seed]
        if not cases.keys() == baseline_cases.keys() == reference_cases.keys():
            raise ValueError(f"{run.method} and {BASELINE_METHOD} were not scored on the same cases")
        differences.append(
            [cases[name]["mean"]["dice"] - baseline_cases[name]["mean"]["dice"] for name in reference_cases]
        )
    interval = compute_difference_interval(np.array(differences), get_group_indices(reference_cases))
    return float(np.mean(differences)), interval
