import re

import numpy as np
import pytest

from monai_ssl.reports.curves import create_curve_charts

CURVE = [(10, 0.5), (20, 0.7)]


def get_axis_labels(chart):
    return re.findall(r">([A-Z][^<]*)</text>", chart.svg)


def test_validation_curves_are_in_one_chart():
    tags = ["validation/dice/_RV", "validation/dice", "validation/best_dice", "validation/new_score"]
    (chart,) = create_curve_charts(dict.fromkeys(tags, CURVE))
    assert (chart.title, get_axis_labels(chart)) == ("Validation Dice", ["Training step", "Dice"])
    assert [line.label for line in chart.legend] == ["Mean", "New score", "_RV"]
    assert all(f"stroke: {line.color}" in chart.svg for line in chart.legend)


def test_many_classes_have_one_legend_entry():
    (chart,) = create_curve_charts({f"validation/dice/class{index}": CURVE for index in range(40)})
    assert [line.label for line in chart.legend] == ["Each of 40 classes"]


@pytest.mark.parametrize(
    ("tag", "title", "y_label"),
    [
        ("loss/total", "Total loss", "Loss"),
        ("loss/unlabeled_pseudo", "Pseudo-label loss", "Loss"),
        ("train/learning_rate", "Highest learning rate of any layer", "Learning rate"),
        ("train/images_per_second", "Training throughput", "Images per second"),
        (r"custom/gradient_$\bad$", r"Custom: gradient $\bad$", r"Gradient $\bad$"),
    ],
)
def test_a_curve_has_a_title_and_axis_labels(tag, title, y_label):
    (chart,) = create_curve_charts({tag: CURVE})
    assert (chart.title, get_axis_labels(chart)) == (title, ["Training step", y_label])


@pytest.mark.parametrize(
    ("values", "suffix"),
    [
        ([0.0], ""),
        ([-3.0, -3.0], ""),
        (np.random.default_rng(0).lognormal(0, 5, 20_000), ""),
        ([1, np.nan, np.inf, 2], " (2 values not finite)"),
        ([np.nan, np.nan], " (2 values not finite)"),
    ],
)
def test_any_curve_gives_a_small_chart_that_counts_non_finite_values(values, suffix):
    (chart,) = create_curve_charts({"loss/total": list(enumerate(values))})
    assert chart.title == f"Total loss{suffix}"
    assert len(chart.svg) < 30_000
