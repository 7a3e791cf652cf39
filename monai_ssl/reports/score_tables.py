"""The report's tables of scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

import numpy as np

from monai_ssl.metrics.case import METRICS
from monai_ssl.metrics.intervals import compute_mean_interval, get_group_indices
from monai_ssl.metrics.text import format_metric, format_score_cells
from monai_ssl.metrics.types import MetricValues, ScoreSummary

# The interval needs the value of a failed case. That is 0 for these metrics, and depends on the image for the others.
_INTERVAL_METRICS: Final = ("dice", "jaccard", "precision", "recall")


@dataclass(frozen=True)
class ScoreRow:
    """One row of a table of scores.

    Attributes:
        label: The class or case name.
        cells: Formatted values by column heading.
        intervals: Formatted confidence intervals by column heading.
    """

    label: str
    cells: dict[str, str]
    intervals: dict[str, str] = field(default_factory=dict)


def create_class_rows(scores: ScoreSummary) -> list[ScoreRow]:
    """Return a row with confidence intervals for each class and, if there are several, for their mean.

    Args:
        scores: The summary.
    """
    cases = scores["cases"].values()
    group_indices = get_group_indices(scores["cases"])
    has_negatives = scores["negatives"] is not None
    rows = []
    for name, means in scores["classes"].items():
        class_scores = [case["classes"][name] for case in cases]
        cells = format_score_cells(means, class_scores, has_negatives)
        rows.append(ScoreRow(name, cells, _format_intervals(class_scores, group_indices)))
    if len(rows) > 1:
        all_class_scores = [class_scores for case in cases for class_scores in case["classes"].values()]
        cells = format_score_cells(scores["mean"], all_class_scores, has_negatives)
        rows.append(ScoreRow("Mean", cells, _format_intervals([case["mean"] for case in cases], group_indices)))
    return rows


def create_case_rows(scores: ScoreSummary) -> list[ScoreRow]:
    """Return a row for each case, in ascending order of Dice.

    Args:
        scores: The summary.
    """
    has_negatives = scores["negatives"] is not None
    return [
        ScoreRow(name, format_score_cells(case["mean"], case["classes"].values(), has_negatives))
        for name, case in sorted(scores["cases"].items(), key=lambda item: item[1]["mean"]["dice"])
    ]


def _format_intervals(case_values: Sequence[MetricValues], group_indices: np.ndarray) -> dict[str, str]:
    intervals = {}
    for metric in _INTERVAL_METRICS:
        if limits := compute_mean_interval([values[metric] for values in case_values], group_indices):
            intervals[METRICS[metric]] = "\N{EN DASH}".join(format_metric(metric, limit) for limit in limits)
    return intervals
