"""Overlays of a prediction and its ground truth on the image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_prep.io.atomic import write_atomically
from monai_ssl.metrics.types import Spacing

# Yellow, red and green as in the CESS-ViT paper, in shades that color-blind readers can distinguish.
ERROR_COLORS = {
    "true positive": (240, 228, 66),
    "false positive": (225, 60, 10),
    "false negative": (0, 190, 150),
    "wrong class": (90, 90, 255),
}
UNANNOTATED_COLOR = (128, 128, 128)
_OPACITY = 0.6


@dataclass(frozen=True)
class Example:
    """A scored case to display.

    Attributes:
        name: The case name.
        dice: Its mean Dice.
        image: Intensities of shape (C, *spatial).
        prediction: Predicted class indices of shape (*spatial).
        ground_truth: True class indices of shape (*spatial).
        spacing: Millimeters per voxel along each axis, or None if unknown.
        annotated: Boolean array of the voxels that have ground truth, or None if all do. Only those show a mask.
    """

    name: str
    dice: float
    image: np.ndarray
    prediction: np.ndarray
    ground_truth: np.ndarray
    spacing: Spacing
    annotated: np.ndarray | None = None


@dataclass(frozen=True)
class Plane:
    """A 2D image or one slice of a volume, indexed by row and column.

    Attributes:
        rgb_image: The windowed image, uint8 of shape (H, W, 3).
        prediction: Predicted class indices, 0 where not annotated.
        ground_truth: True class indices, 0 where not annotated.
        annotated: The pixels that have ground truth.
        aspect_ratio: A pixel's height divided by its width.
        slice_index: The index of the slice, or None for a 2D image.
    """

    rgb_image: np.ndarray
    prediction: np.ndarray
    ground_truth: np.ndarray
    annotated: np.ndarray
    aspect_ratio: float
    slice_index: int | None


def select_plane(example: Example, most_errors: bool = False) -> Plane:
    """Return the 2D image, or the volume's slice with the most true foreground.

    Args:
        example: The case. A volume is sliced along the axis with the largest spacing.
        most_errors: Select the slice with the most misclassified voxels instead.
    """
    image = np.asarray(example.image)
    prediction = np.asarray(example.prediction)
    ground_truth = np.asarray(example.ground_truth)
    annotated = np.broadcast_to(True, ground_truth.shape)
    if example.annotated is not None:
        annotated = example.annotated
        prediction = np.where(annotated, prediction, 0)
        ground_truth = np.where(annotated, ground_truth, 0)
    spacing = [1.0] * ground_truth.ndim if example.spacing is None else list(map(float, example.spacing))
    if ground_truth.ndim == 2:
        rgb_image = _convert_to_rgb(image, is_color=len(image) == 3)
        return Plane(rgb_image, prediction, ground_truth, annotated, spacing[0] / spacing[1], slice_index=None)

    slice_axis = 2 - int(np.argmax(spacing[::-1]))  # The last axis among those with equal spacing.
    errors = prediction != ground_truth
    criteria = [errors, ground_truth] if most_errors else [ground_truth, errors]
    slice_index = _select_slice_index([*criteria, annotated], slice_axis)
    # A volume's first axis runs from left to right, so it becomes the columns.
    selection = (..., *(slice_index if axis == slice_axis else slice(None) for axis in range(3)))
    column_spacing, row_spacing = np.delete(spacing, slice_axis)
    return Plane(
        rgb_image=_convert_to_rgb(image[selection].transpose(0, 2, 1), is_color=False),
        prediction=prediction[selection].T,
        ground_truth=ground_truth[selection].T,
        annotated=annotated[selection].T,
        aspect_ratio=float(row_spacing / column_spacing),
        slice_index=slice_index,
    )


def draw_error_overlay(plane: Plane) -> np.ndarray:
    """Return the plane's RGB image blended with `ERROR_COLORS`. True negatives are unchanged.

    Args:
        plane: The result of `select_plane`.
    """
    conditions = [plane.prediction == plane.ground_truth, plane.ground_truth == 0, plane.prediction == 0]
    color_indices = np.select(conditions, [plane.ground_truth > 0, 2, 3], default=4)
    return _blend_colors(plane, color_indices, np.array(list(ERROR_COLORS.values())))


def save_overview(path: Path, examples: Sequence[Example], names: Sequence[str]) -> None:
    """Save a figure with a row of image, ground truth and prediction for each example.

    Args:
        path: The output PNG file.
        examples: The cases to display.
        names: Class names by index, starting with the background.
    """
    from matplotlib import colormaps
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    class_count = len(names) - 1
    if class_count <= 10:
        palette = colormaps["tab10"](np.arange(class_count))[:, :3]
    else:
        palette = colormaps["turbo"](np.linspace(0, 1, class_count))[:, :3]
    figure = Figure(figsize=(8, 2.9 * len(examples) + 0.4), layout="constrained")
    for axes_row, example in zip(figure.subplots(len(examples), 3, squeeze=False), examples, strict=True):
        plane = select_plane(example)
        panels = [
            (example.name, plane.rgb_image),
            ("Ground truth", _blend_colors(plane, plane.ground_truth, 255 * palette)),
            (f"Prediction (Dice {example.dice:.3f})", _blend_colors(plane, plane.prediction, 255 * palette)),
        ]
        for axes, (title, rgb_image) in zip(axes_row, panels, strict=True):
            axes.imshow(rgb_image, aspect=plane.aspect_ratio)
            axes.set_title(title, fontsize=10, parse_math=False)
            axes.set_axis_off()
    patches = [Patch(color=color) for color in palette]
    legend = figure.legend(patches, names[1:], loc="outside lower center", ncols=5, frameon=False)
    for label in legend.get_texts():
        label.set_parse_math(False)
    with write_atomically(Path(path)) as temporary_path:
        figure.savefig(temporary_path, dpi=110)


def _select_slice_index(masks: Sequence[np.ndarray], slice_axis: int) -> int:
    """Return the slice with the most voxels of the first mask that is not empty; the central one among equals."""
    mask = next((mask for mask in masks if mask.any()), masks[-1])
    voxel_counts = np.count_nonzero(mask, axis=tuple(axis for axis in range(3) if axis != slice_axis))
    candidates = np.flatnonzero(voxel_counts == voxel_counts.max())
    return int(candidates[len(candidates) // 2])


def _convert_to_rgb(image: np.ndarray, is_color: bool) -> np.ndarray:
    """Return a (C, H, W) image windowed to uint8 (H, W, 3). Unless `is_color`, it is the first channel in gray."""
    pixels = np.moveaxis(image if is_color else image[:1], 0, -1).astype(np.float32)
    low, high = np.percentile(pixels, [0.5, 99.5])
    if low == high:
        low, high = pixels.min(), pixels.max()
    scaled = np.clip((pixels - low) / (high - low or 1), 0, 1) * 255
    return np.broadcast_to(scaled, (*scaled.shape[:2], 3)).astype(np.uint8)


def _blend_colors(plane: Plane, color_indices: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Return the image blended with `palette[i - 1]` where `color_indices` is i > 0, and gray where not annotated."""
    palette = np.vstack([palette, UNANNOTATED_COLOR])
    color_indices = np.where(plane.annotated, color_indices.astype(int), len(palette))
    is_colored = color_indices > 0
    blended = plane.rgb_image.copy()
    blended[is_colored] = (1 - _OPACITY) * blended[is_colored] + _OPACITY * palette[color_indices[is_colored] - 1]
    return blended
