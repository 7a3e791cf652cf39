"""Scores formatted as text."""

from collections.abc import Iterable

from monai_ssl.metrics.case import METRICS
from monai_ssl.metrics.distances import DISTANCE_METRICS
from monai_ssl.metrics.summary import compute_dice_on_positives
from monai_ssl.metrics.types import ClassScores, MetricName, MetricValues, ScoreSummary

DICE_ON_POSITIVES_HEADING = "Dice on positives"


def format_scores(summary: ScoreSummary) -> str:
    """Return a plain-text table with a row per class and their mean, followed by notes and the excluded cases.

    Args:
        summary: The result of `summarize`.
    """
    has_negatives = summary["negatives"] is not None
    cases = summary["cases"].values()
    labeled_rows = [
        (name, format_score_cells(means, [case["classes"][name] for case in cases], has_negatives))
        for name, means in summary["classes"].items()
    ]
    all_class_scores = [scores for case in cases for scores in case["classes"].values()]
    mean_cells = format_score_cells(summary["mean"], all_class_scores, has_negatives)
    labeled_rows.append(("mean", mean_cells))

    rows = [["", *mean_cells], *([label, *cells.values()] for label, cells in labeled_rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table_lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    excluded_lines = [f"  {name}: {reason}" for name, reason in summary.get("excluded", {}).items()]
    return "\n".join([*table_lines, "", *format_score_notes(summary), *excluded_lines])


def format_score_cells(means: MetricValues, class_scores: Iterable[ClassScores], has_negatives: bool) -> dict[str, str]:
    """Return the cells of one row of a score table, by column heading.

    Args:
        means: The row's metrics.
        class_scores: The scores that `means` averages.
        has_negatives: Whether the table has a column for Dice on the positives.
    """
    cells = {METRICS["dice"]: format_metric("dice", means["dice"])}
    if has_negatives:
        cells[DICE_ON_POSITIVES_HEADING] = format_metric("dice", compute_dice_on_positives(class_scores))
    return cells | {heading: format_metric(metric, means[metric]) for metric, heading in METRICS.items()}


def format_metric(metric: MetricName, value: float | None) -> str:
    """Return a distance with two decimals, another metric with four, and None as `n/a`.

    Args:
        metric: The metric's key.
        value: Its value.
    """
    if value is None:
        return "n/a"
    return f"{value:.2f}" if metric in DISTANCE_METRICS else f"{value:.4f}"


def format_distance_note(distance_unit: str, is_partial: bool) -> str:
    """Return a sentence with the unit of the mean distances, or the reason why they are undefined.

    Args:
        distance_unit: `mm`, `pixels` or `mixed`.
        is_partial: Whether any case has partial ground truth.
    """
    if is_partial:
        return "The ground truth is partial: only annotated voxels are scored, and distances are undefined."
    if distance_unit == "mixed":
        return "Mean distances are undefined, because only some cases have a spacing: they would mix mm and pixels."
    return f"Distances are in {distance_unit}."


def format_score_notes(summary: ScoreSummary) -> list[str]:
    """Return the sentences that accompany a table of means. They contain no case names.

    Args:
        summary: The result of `summarize`.
    """
    mean_note = f"Mean Dice {summary['mean']['dice']:.4f}"
    if interval := summary["dice_interval"]:
        mean_note += f" (95% CI {interval[0]:.4f} to {interval[1]:.4f})"
    notes = [f"{mean_note} over {_format_case_count(summary['count'])}."]
    if negatives := summary["negatives"]:
        notes.append(
            f"{DICE_ON_POSITIVES_HEADING} {format_metric('dice', negatives['dice_on_positives'])}. "
            f"Negatives (a class absent from a case's ground truth): {negatives['count']}, "
            f"{negatives['false_finding_share']:.0%} with a false positive."
        )
    notes += [
        f"Pooled Dice {summary['pooled']['dice']:.4f} (foreground against background, over all pixels).",
        f"Structures missed: {summary['missed']}, invented: {summary['invented']}.",
        format_distance_note(summary["distance_unit"], summary.get("partial", False)),
    ]
    if excluded := summary.get("excluded"):
        notes.append(f"Excluded from these scores: {_format_case_count(len(excluded))}.")
    return notes


def _format_case_count(count: int) -> str:
    return f"{count} {'case' if count == 1 else 'cases'}"
