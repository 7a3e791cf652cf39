"""A run's report: one HTML file that needs no other file, no network and no script."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from monai_ssl.metrics.text import format_score_notes
from monai_ssl.metrics.types import ScoreSummary
from monai_ssl.reports.gallery import create_gallery
from monai_ssl.reports.overlay import ERROR_COLORS, UNANNOTATED_COLOR, Example
from monai_ssl.reports.rendering import write_page
from monai_ssl.reports.score_tables import create_case_rows, create_class_rows


def write_report(
    path: Path,
    *,
    title: str,
    description: str,
    plan: Mapping[str, object],
    curves: Mapping[str, Sequence[tuple[int, float]]],
    scores: ScoreSummary | None,
    split: str,
    examples: Sequence[Example],
) -> None:
    """Write the report atomically. Sections without content are omitted.

    Args:
        path: The output HTML file.
        title: The run's name.
        description: A paragraph that describes the method.
        plan: The plan as nested mappings of plain values.
        curves: Pairs of step and value, by TensorBoard tag.
        scores: The summary of `split`, or None if no cases were scored. Its `cardiac` measures, or else its structure
            sizes, are compared with those of the ground truth.
        split: The name of the scored split.
        examples: The cases to display.
    """
    # These import matplotlib, which would slow down every command's start.
    from monai_ssl.reports.agreement import collect_agreements, create_agreement_charts
    from monai_ssl.reports.curves import create_curve_charts

    agreements = collect_agreements(scores) if scores else {}
    overlay_colors = dict(ERROR_COLORS)
    if any(example.annotated is not None and not example.annotated.all() for example in examples):
        overlay_colors["not annotated"] = UNANNOTATED_COLOR
    write_page(
        Path(path),
        "report.html",
        title=title,
        description=description,
        split=split,
        scores=scores,
        score_notes=format_score_notes(scores) if scores else [],
        class_rows=create_class_rows(scores) if scores else [],
        case_rows=create_case_rows(scores) if scores else [],
        curve_charts=create_curve_charts(curves),
        gallery=create_gallery(examples, scores["cases"] if scores else {}),
        overlay_colors=overlay_colors,
        agreements=agreements,
        agreement_charts=create_agreement_charts(agreements),
        settings=dict(_flatten_settings(plan)),
    )


def _flatten_settings(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _format_setting(value)


def _format_setting(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_setting, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value)
