"""The scores of many cases as one result."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from monai_ssl.metrics.case import average_metrics
from monai_ssl.metrics.intervals import compute_mean_interval, get_group_indices
from monai_ssl.metrics.overlap import compute_overlap_metrics
from monai_ssl.metrics.types import CaseScores, ClassScores, ConfusionCounts, NegativeScores, ScoreSummary


def summarize(cases: Mapping[str, CaseScores]) -> ScoreSummary:
    """Combine the scores of several cases.

    Args:
        cases: Results of `score_case`, by case name. Cases with the same `group` (a patient or video) count as one
            observation in the confidence interval.

    Returns:
        The summary, in which only `cases` contains case names. Its mean distances are None if any case is partial or
        if the cases' distances have different units.

    Raises:
        ValueError: If there are no cases, or their class names differ.
    """
    case_scores = list(cases.values())
    if not case_scores:
        raise ValueError("there are no cases to summarize")
    names = list(case_scores[0]["classes"])
    if any(set(case["classes"]) != set(names) for case in case_scores):
        raise ValueError("the cases were scored with different class names")
    class_scores = [scores for case in case_scores for scores in case["classes"].values()]
    outcome_counts = Counter(scores["outcome"] for scores in class_scores)
    distance_unit = get_common_unit(case["distance_unit"] for case in case_scores)
    has_common_unit = distance_unit != "mixed"
    summary = ScoreSummary(
        count=len(case_scores),
        mean=average_metrics(class_scores, has_common_unit),
        dice_interval=compute_mean_interval([case["mean"]["dice"] for case in case_scores], get_group_indices(cases)),
        classes={
            name: average_metrics([case["classes"][name] for case in case_scores], has_common_unit) for name in names
        },
        pooled=compute_overlap_metrics(_sum_counts([case["foreground"] for case in case_scores])),
        missed=outcome_counts["missed"],
        invented=outcome_counts["invented"],
        negatives=_summarize_negatives(class_scores),
        distance_unit=distance_unit,
        cases=dict(cases),
    )
    if any(case.get("partial") for case in case_scores):
        summary["partial"] = True
    return summary


def get_common_unit(units: Iterable[str]) -> str:
    """Return the unit that all of `units` are equal to, or `mixed`.

    Args:
        units: Unit names.
    """
    distinct_units = set(units)
    return distinct_units.pop() if len(distinct_units) == 1 else "mixed"


def compute_dice_on_positives(class_scores: Iterable[ClassScores]) -> float | None:
    """Return the mean Dice of the structures that are in the ground truth, or None if there are none.

    Args:
        class_scores: Scores of any pairs of case and class.
    """
    dice_values = [scores["dice"] for scores in class_scores if scores["size"]["true"]]
    return fmean(dice_values) if dice_values else None


def _summarize_negatives(class_scores: Sequence[ClassScores]) -> NegativeScores | None:
    is_false_positive = [scores["outcome"] == "invented" for scores in class_scores if not scores["size"]["true"]]
    if not is_false_positive:
        return None
    return NegativeScores(
        count=len(is_false_positive),
        dice_on_positives=compute_dice_on_positives(class_scores),
        false_finding_share=fmean(is_false_positive),
    )


def _sum_counts(case_counts: Sequence[ConfusionCounts]) -> ConfusionCounts:
    return ConfusionCounts(
        tp=sum(counts["tp"] for counts in case_counts),
        fp=sum(counts["fp"] for counts in case_counts),
        fn=sum(counts["fn"] for counts in case_counts),
        tn=sum(counts["tn"] for counts in case_counts),
    )
