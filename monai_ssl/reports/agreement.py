"""The report's Bland-Altman analysis of structure sizes or cardiac measures."""

import re
from collections import defaultdict

from monai_ssl.metrics.clinical import compute_agreement, get_defined_pairs
from monai_ssl.metrics.types import Agreement, MeasurePair, ScoreSummary
from monai_ssl.reports.charts import Chart, draw_bland_altman_plot

# Drawing takes about 50 ms a plot, and an atlas has hundreds of classes.
_MAX_PLOT_COUNT = 15


def collect_agreements(scores: ScoreSummary) -> dict[str, Agreement]:
    """Return the statistics of the cardiac measures, or else of each class's size, by title.

    Args:
        scores: The summary. If it is partial, sizes are used, because they count only annotated voxels.
    """
    if scores.get("cardiac") and not scores.get("partial"):
        # `LV_EDV_ml` becomes `LV EDV (ml)`.
        return {
            re.sub(r"_([^_]+)$", r" (\1)", measure).replace("_", " "): agreement
            for measure, agreement in scores["cardiac"].items()
        }
    pairs: dict[str, dict[str, MeasurePair]] = defaultdict(dict)
    for case_name, case in scores["cases"].items():
        for class_name, class_scores in case["classes"].items():
            size = class_scores["size"]
            title = f"{class_name} ({case['size_unit']})"
            pairs[title][case_name] = MeasurePair(predicted=size["predicted"], true=size["true"])
    return {title: compute_agreement(sizes) for title, sizes in pairs.items()}


def create_agreement_charts(agreements: dict[str, Agreement]) -> list[Chart]:
    """Return a Bland-Altman plot of each measure, or of those with the largest relative error if there are many.

    Args:
        agreements: The result of `collect_agreements`.
    """
    titles = [title for title, agreement in agreements.items() if agreement["mae"] is not None]
    if len(titles) > _MAX_PLOT_COUNT:
        titles.sort(key=lambda title: _compute_relative_error(agreements[title]), reverse=True)
    return [Chart(title, draw_bland_altman_plot(agreements[title])) for title in titles[:_MAX_PLOT_COUNT]]


def _compute_relative_error(agreement: Agreement) -> float:
    pairs = get_defined_pairs(agreement["cases"]).values()
    total_error = sum(abs(predicted - true) for predicted, true in pairs)
    return total_error / sum(map(max, pairs)) if total_error else 0.0
