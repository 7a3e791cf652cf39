"""The report's charts, drawn as inline SVG by matplotlib.

Titles and legends are HTML, so a user's class names are never parsed as math text and need no matplotlib font.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from xml.dom import minidom

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from monai_ssl.metrics.clinical import get_defined_pairs
from monai_ssl.metrics.types import Agreement

_DEFAULT_COLOR = "#1565a8"
_REFERENCE_COLOR = "#b3400b"
_MAX_MARKER_COUNT = 30
_CASE_MARKERS_ID = "case-markers"


@dataclass(frozen=True)
class Series:
    """One line of a chart.

    Attributes:
        label: Its legend entry.
        points: Finite steps and values, of shape (N, 2).
        color: A CSS hex color.
        line_style: `solid` or `dashed`.
    """

    label: str
    points: np.ndarray
    color: str = _DEFAULT_COLOR
    line_style: str = "solid"


@dataclass(frozen=True)
class Chart:
    """A figure in the report.

    Attributes:
        title: Its caption.
        svg: The drawing.
        legend: The lines to name below the drawing.
    """

    title: str
    svg: Markup
    legend: Sequence[Series] = ()


def draw_line_chart(series: Sequence[Series], y_label: str) -> Markup:
    """Return an SVG element with values against the training step.

    Args:
        series: The lines. Earlier ones are drawn on top.
        y_label: The label of the vertical axis.
    """
    axes = _create_axes("Training step", y_label)
    for line in reversed(series):
        marker = "o" if len(line.points) <= _MAX_MARKER_COUNT else ""
        marker_size = 7 if len(line.points) == 1 else 3.5
        axes.plot(*line.points.T, color=line.color, linestyle=line.line_style, marker=marker, markersize=marker_size)
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", integer=True)
    return Markup(_render_svg(axes))


def draw_bland_altman_plot(agreement: Agreement) -> Markup:
    """Return an SVG element with each case's error against its mean value, the bias and the limits of agreement.

    Args:
        agreement: The statistics of a measure that has at least one defined pair.
    """
    pairs = get_defined_pairs(agreement["cases"])
    predicted, true = np.array(list(pairs.values())).T
    errors = predicted - true
    axes = _create_axes("Mean of predicted and true", "Predicted \N{MINUS SIGN} true")
    axes.axhline(0, color="0.6", linewidth=0.6)
    axes.axhline(errors.mean(), color=_REFERENCE_COLOR, linewidth=1)
    for limit in agreement["limits"] or []:
        axes.axhline(limit, color=_REFERENCE_COLOR, linewidth=1, linestyle="dashed")
    axes.plot((predicted + true) / 2, errors, "o", color=_DEFAULT_COLOR, alpha=0.75, markersize=4, gid=_CASE_MARKERS_ID)
    if not errors.any():
        axes.set_ylim(-1, 1)  # Autoscaling would magnify rounding errors.
    return Markup(_add_tooltips(_render_svg(axes), list(pairs)))


def _create_axes(x_label: str, y_label: str) -> Axes:
    # Fixed margins and label positions: automatic layout would measure all text again, and double the time.
    axes = Figure(figsize=(4.2, 2.8)).add_axes((0.18, 0.17, 0.78, 0.76))
    axes.set_xlabel(x_label)
    axes.set_ylabel(y_label, parse_math=False)
    axes.xaxis.set_label_coords(0.5, -0.13)
    axes.yaxis.set_label_coords(-0.175, 0.5)
    axes.locator_params(nbins=5)
    axes.ticklabel_format(scilimits=(-3, 5), useOffset=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e8ebef")
    return axes


def _render_svg(axes: Axes) -> str:
    buffer = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "monai-ssl"}):
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        axes.figure.canvas.print_figure(buffer, format="svg", metadata=metadata)
    document = buffer.getvalue()
    return document[document.index("<svg") :]  # HTML takes no XML declaration.


def _add_tooltips(svg: str, case_names: Sequence[str]) -> str:
    """Return `svg` with a `title` element in each case's marker, for which matplotlib has no option."""
    document = minidom.parseString(svg)
    group = next(group for group in document.getElementsByTagName("g") if group.getAttribute("id") == _CASE_MARKERS_ID)
    for marker, case_name in zip(group.getElementsByTagName("use"), case_names, strict=True):
        marker.appendChild(document.createElement("title")).appendChild(document.createTextNode(case_name))
    return document.childNodes[0].toxml()
