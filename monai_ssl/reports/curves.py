"""The report's training and validation curves."""

from collections.abc import Mapping, Sequence

import numpy as np

from monai_ssl.reports.charts import Chart, Series, draw_line_chart

type Curves = Mapping[str, Sequence[tuple[int, float]]]

_MAX_POINT_COUNT = 400
_VALIDATION_PREFIX = "validation/"
_CLASS_DICE_PREFIX = "validation/dice/"
_CLASS_COLORS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#9467bd", "#8c564b", "#bcbd22", "#17becf")
# The label, color and line style of the validation curves that are not a class's.
_VALIDATION_STYLES = {
    "validation/dice": ("Mean", "#1c2530", "solid"),
    "validation/dice_on_positives": ("Mean on positives", "#d62728", "solid"),
    "validation/dice_all_cases": ("Final mean, all cases", "#e377c2", "solid"),
    "validation/dice_on_positives_all_cases": ("Final mean on positives, all cases", "#6b0f2b", "solid"),
}
# The running maximum would suggest that a checkpoint was selected by it.
_OMITTED_TAG = "validation/best_dice"
# The title and axis label of the curves whose names do not spell them out.
_CURVE_LABELS = {
    "train/unlabeled_weight": ("Weight of the unsupervised loss", "Loss weight"),
    "train/learning_rate": ("Highest learning rate of any layer", "Learning rate"),
    "train/images_per_second": ("Training throughput", "Images per second"),
    "loss/unlabeled": ("Unsupervised loss", "Loss"),
    "loss/unlabeled_pseudo": ("Pseudo-label loss", "Loss"),
    "loss/unlabeled_strong": ("Unsupervised loss on strong views", "Loss"),
    "loss/unlabeled_features": ("Unsupervised loss under feature dropout", "Loss"),
    "loss/unlabeled_adversarial": ("Adversarial loss on unlabeled images", "Loss"),
    "loss/unlabeled_self": ("Self-training loss", "Loss"),
    "loss/critic": ("Discriminator loss", "Loss"),
    "pseudo_labels/admitted": ("Accepted pseudo-labels", "Fraction of cases"),
}


def create_curve_charts(curves: Curves) -> list[Chart]:
    """Return one chart of all validation curves, followed by a chart for each other curve.

    Args:
        curves: Pairs of step and value, by TensorBoard tag. Empty curves are omitted.
    """
    curves = {tag: curve for tag, curve in curves.items() if len(curve) and tag != _OMITTED_TAG}
    validation_curves = {tag: curve for tag, curve in curves.items() if tag.startswith(_VALIDATION_PREFIX)}
    charts = [_create_validation_chart(validation_curves)] if validation_curves else []
    for tag, curve in curves.items():
        if tag not in validation_curves:
            title, y_label = _get_curve_labels(tag)
            svg = draw_line_chart([Series(title, _reduce_points(curve))], y_label)
            charts.append(Chart(title + _describe_non_finite_values({tag: curve}), svg))
    return charts


def _create_validation_chart(curves: Curves) -> Chart:
    class_tags = [tag for tag in curves if tag.startswith(_CLASS_DICE_PREFIX)]
    series = []
    for tag, curve in curves.items():
        if tag not in class_tags:
            default_style = (_format_tag(tag.removeprefix(_VALIDATION_PREFIX)), "#d62728", "dashed")
            label, color, line_style = _VALIDATION_STYLES.get(tag, default_style)
            series.append(Series(label, _reduce_points(curve), color, line_style))
    for index, tag in enumerate(class_tags):
        points = _reduce_points(curves[tag])
        if len(class_tags) <= len(_CLASS_COLORS):
            series.append(Series(tag.removeprefix(_CLASS_DICE_PREFIX), points, _CLASS_COLORS[index]))
        else:
            series.append(Series(f"Each of {len(class_tags)} classes", points, "#b5cfe6"))
    legend = list({(line.label, line.color): line for line in series}.values())
    return Chart("Validation Dice" + _describe_non_finite_values(curves), draw_line_chart(series, "Dice"), legend)


def _get_curve_labels(tag: str) -> tuple[str, str]:
    """Return a curve's title and the label of its vertical axis."""
    if tag in _CURVE_LABELS:
        return _CURVE_LABELS[tag]
    if tag.startswith("loss/"):
        return f"{_format_tag(tag.removeprefix('loss/'))} loss", "Loss"
    return _format_tag(tag.removeprefix("train/")), _format_tag(tag.rpartition("/")[2])


def _format_tag(tag: str) -> str:
    words = tag.replace("_", " ").replace("/", ": ")
    return words[:1].upper() + words[1:]


def _reduce_points(curve: Sequence[tuple[int, float]]) -> np.ndarray:
    """Return the finite points. Those of a long curve are averaged over consecutive steps."""
    points = np.array(curve, dtype=float)
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) <= _MAX_POINT_COUNT:
        return points
    return np.array([chunk.mean(axis=0) for chunk in np.array_split(points, _MAX_POINT_COUNT)])


def _describe_non_finite_values(curves: Curves) -> str:
    count = sum(np.count_nonzero(~np.isfinite(np.array(curve, dtype=float))) for curve in curves.values())
    return f" ({count} values not finite)" if count else ""
