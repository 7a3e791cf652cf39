"""A comparison of methods: two tables and a plot of Dice against the labeled count."""

import math
from collections.abc import Sequence
from pathlib import Path

from data_prep.io.atomic import write_atomically
from monai_ssl.metrics.case import METRICS
from monai_ssl.metrics.summary import get_common_unit
from monai_ssl.metrics.text import DICE_ON_POSITIVES_HEADING, format_distance_note, format_metric
from monai_ssl.reports.comparison_rows import (
    BASELINE_METHOD,
    ComparisonRow,
    RunResult,
    SeedStatistics,
    create_comparison_rows,
)
from monai_ssl.reports.table import format_markdown_table, write_csv

__all__ = ["RunResult", "write_comparison"]

_DIFFERENCE_HEADING = f"Dice - {BASELINE_METHOD} (95% CI)"
_MAIN_COLUMNS = {
    "Method",
    "Labeled",
    "Dice",
    DICE_ON_POSITIVES_HEADING,
    _DIFFERENCE_HEADING,
    "Pooled Dice",
    "HD95",
    "Minutes",
}
_NOTES = (
    f"Means over seeds; ± is the standard deviation between seeds. The difference from `{BASELINE_METHOD}` is paired "
    "by seed and case. Its confidence interval covers the variation between seeds and between patients (or videos), "
    "so it needs at least two of each (`--seeds`). Pooled Dice is foreground against background over all pixels."
)


def write_comparison(results: Sequence[RunResult], output_directory: Path) -> str:
    """Write results.md, results.csv and dice.png.

    Args:
        results: All runs of the comparison.
        output_directory: The directory for the three files.

    Returns:
        The main columns as a Markdown table.

    Raises:
        ValueError: If `results` is empty, or a method and its baseline were scored on different cases.
    """
    if not results:
        raise ValueError("there are no results to compare")
    output_directory = Path(output_directory)
    rows = create_comparison_rows(results)
    has_negatives = any(run.scores["negatives"] for run in results)
    formatted_rows = [_format_row(row, has_negatives) for row in rows]
    distance_note = format_distance_note(
        get_common_unit(row.distance_unit for row in rows), any(run.scores.get("partial") for run in results)
    )
    paragraphs = [
        "# Comparison",
        format_markdown_table(formatted_rows),
        f"{_NOTES} {distance_note}",
        "![Dice against the labeled count](dice.png)\n",
    ]

    write_csv(output_directory / "results.csv", [_create_csv_row(row, has_negatives) for row in rows])
    with write_atomically(output_directory / "results.md") as temporary_path:
        temporary_path.write_text("\n\n".join(paragraphs), encoding="utf-8")
    _save_dice_plot(output_directory / "dice.png", rows, has_negatives)
    main_rows = [{heading: cell for heading, cell in row.items() if heading in _MAIN_COLUMNS} for row in formatted_rows]
    return format_markdown_table(main_rows)


def _create_csv_row(row: ComparisonRow, has_negatives: bool) -> dict[str, object]:
    lower_limit, upper_limit = row.difference_interval or (None, None)
    cells: dict[str, object] = {
        "method": row.method,
        "labeled": row.labeled,
        "seeds": row.seed_count,
        "dice": row.dice.mean,
        "dice_std": row.dice.std,
        "dice_difference": row.dice_difference,
        "dice_difference_low": lower_limit,
        "dice_difference_high": upper_limit,
        "pooled_dice": row.pooled_dice,
        **{metric: row.means[metric] for metric in METRICS if metric != "dice"},
        "distance_unit": row.distance_unit,
        "minutes": row.minutes,
        "steps": row.steps,
    }
    if has_negatives:
        cells["dice_on_positives"] = row.dice_on_positives.mean if row.dice_on_positives else None
    return cells


def _format_row(row: ComparisonRow, has_negatives: bool) -> dict[str, object]:
    difference = "" if row.dice_difference is None else f"{row.dice_difference:+.4f}"
    if row.difference_interval:
        difference += " ({:+.4f} to {:+.4f})".format(*row.difference_interval)
    return {
        "Method": row.method,
        "Labeled": row.labeled,
        "Seeds": row.seed_count,
        "Dice": _format_dice(row.dice),
        **({DICE_ON_POSITIVES_HEADING: _format_dice(row.dice_on_positives)} if has_negatives else {}),
        _DIFFERENCE_HEADING: difference,
        "Pooled Dice": format_metric("dice", row.pooled_dice),
        **{name: format_metric(metric, row.means[metric]) for metric, name in METRICS.items() if metric != "dice"},
        "Minutes": f"{row.minutes:.1f}",
        "Steps": row.steps,
    }


def _format_dice(dice: SeedStatistics | None) -> str:
    text = format_metric("dice", dice.mean if dice else None)
    return f"{text} ± {dice.std:.4f}" if dice and dice.std is not None else text


def _save_dice_plot(path: Path, rows: Sequence[ComparisonRow], has_negatives: bool) -> None:
    from matplotlib.figure import Figure

    panels: dict[str, list[SeedStatistics | None]] = {"Mean Dice": [row.dice for row in rows]}
    if has_negatives:
        panels[DICE_ON_POSITIVES_HEADING] = [row.dice_on_positives for row in rows]
    methods = list(dict.fromkeys(row.method for row in rows))
    labeled_counts = sorted({row.labeled for row in rows})
    figure = Figure(figsize=(3 + 5 * len(panels), 4.5), layout="constrained")
    lines = {}
    for axes, (y_label, scores) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for index, method in enumerate(methods):
            points = [(row.labeled, dice) for row, dice in zip(rows, scores, strict=True) if row.method == method]
            # Counts are evenly spaced, and methods are offset so that their error bars do not overlap.
            offset = (index - (len(methods) - 1) / 2) * min(0.02, 0.3 / len(methods))
            lines[method] = axes.errorbar(
                [labeled_counts.index(labeled) + offset for labeled, _ in points],
                [dice.mean if dice else math.nan for _, dice in points],
                yerr=[dice.std if dice and dice.std else 0 for _, dice in points],
                color="black" if method == BASELINE_METHOD else f"C{index}",
                marker="os^Dv"[index // 10 % 5],
            ).lines[0]
        axes.set_xticks(range(len(labeled_counts)), list(map(str, labeled_counts)))
        axes.set(xlabel="Labeled count", ylabel=f"{y_label} (± SD between seeds)")
        axes.grid(axis="y", alpha=0.3)
    for label in figure.legend(lines.values(), methods, loc="outside right upper", frameon=False).get_texts():
        label.set_parse_math(False)
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=130)
