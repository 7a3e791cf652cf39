"""Every metric of one prediction against its ground truth."""

from collections.abc import Sequence
from statistics import fmean
from typing import cast

import numpy as np
from scipy.ndimage import find_objects

from monai_ssl.metrics.clinical import get_voxel_size
from monai_ssl.metrics.distances import UNDEFINED_DISTANCES, compute_distance_metrics
from monai_ssl.metrics.overlap import compute_overlap_metrics, count_confusion
from monai_ssl.metrics.types import (
    CaseScores,
    ClassScores,
    DistanceMetrics,
    MetricName,
    MetricValues,
    Outcome,
    Spacing,
)

# Each metric's key and its column heading.
METRICS: dict[MetricName, str] = {
    "dice": "Dice",
    "jaccard": "Jaccard",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "rvd": "RVD",
    "hd": "HD",
    "hd95": "HD95",
    "assd": "ASSD",
}

type _BoundingBox = tuple[slice, ...]


def score_case(
    prediction: np.ndarray,
    truth: np.ndarray,
    names: Sequence[str],
    spacing: Spacing,
    annotated: np.ndarray | None = None,
) -> CaseScores:
    """Score a predicted mask against its ground truth.

    A class that is in only one mask has Dice 0 and the image's diagonal as its distances. A class that is in neither
    has Dice 1 and distances 0.

    Args:
        prediction: Predicted class indices, of shape (*spatial).
        truth: True class indices, of the same shape.
        names: Class names by index. The first is the background, which is not scored.
        spacing: Millimeters per voxel along each axis. With None, distances are in pixels.
        annotated: Boolean array of the voxels that have ground truth, if not all do. Only those count in overlap
            metrics and sizes. Surface distances are then None, and the result has `partial`.

    Returns:
        The metrics of each class and their means.

    Raises:
        ValueError: If shapes differ, a value is not a class index, or `names`, `spacing` or `annotated` is invalid.

    Examples:
        >>> case = score_case(np.array([[0, 1, 1]]), np.array([[0, 0, 1]]), ["background", "polyp"], None)
        >>> case["mean"]["jaccard"]
        0.5
    """
    if len(names) < 2 or len(set(names[1:])) != len(names) - 1:
        raise ValueError(f"names must be the background and at least one class, each once: got {list(names)}")
    shape = np.shape(truth)
    if np.shape(prediction) != shape:
        raise ValueError(f"prediction has shape {np.shape(prediction)}, but truth has shape {shape}")
    voxel_size, size_unit = get_voxel_size(len(shape), spacing)
    voxel_count = np.size(truth) if annotated is None else _count_annotated_voxels(annotated, shape)
    is_partial = voxel_count < np.size(truth)
    if annotated is not None and is_partial:
        prediction = np.where(annotated, prediction, 0)
        truth = np.where(annotated, truth, 0)

    # Axes of length 1 are dropped: every voxel of a single-slice volume would otherwise be a surface voxel.
    axes = [axis for axis, length in enumerate(shape) if length > 1] or [0]
    squeezed_shape = [shape[axis] for axis in axes]
    axis_spacing = np.ones(len(axes)) if spacing is None else np.asarray(spacing, dtype=float)[axes]
    diagonal = float(np.linalg.norm(axis_spacing * squeezed_shape))
    prediction = _to_class_indices(prediction, len(names), "prediction").reshape(squeezed_shape)
    truth = _to_class_indices(truth, len(names), "truth").reshape(squeezed_shape)

    classes: dict[str, ClassScores] = {}
    boxes = zip(find_objects(prediction, len(names) - 1), find_objects(truth, len(names) - 1), strict=True)
    for index, (predicted_box, true_box) in enumerate(boxes, start=1):
        box = _merge_boxes(predicted_box, true_box, truth.ndim)
        predicted_mask = prediction[box] == index
        true_mask = truth[box] == index
        counts = count_confusion(predicted_mask, true_mask, voxel_count)
        outcome = _get_outcome(is_predicted=predicted_box is not None, is_true=true_box is not None)
        if is_partial:
            distances = UNDEFINED_DISTANCES
        elif outcome == "found":
            distances = compute_distance_metrics(predicted_mask, true_mask, axis_spacing)
        else:
            distance = 0.0 if outcome == "absent" else diagonal
            distances = DistanceMetrics(hd=distance, hd95=distance, assd=distance)
        classes[names[index]] = {
            **compute_overlap_metrics(counts),
            **distances,
            "outcome": outcome,
            "size": {
                "predicted": (counts["tp"] + counts["fp"]) * voxel_size,
                "true": (counts["tp"] + counts["fn"]) * voxel_size,
            },
        }

    scores = CaseScores(
        mean=average_metrics(list(classes.values())),
        classes=classes,
        foreground=count_confusion(prediction > 0, truth > 0, voxel_count),
        distance_unit="pixels" if spacing is None else "mm",
        size_unit=size_unit,
    )
    if is_partial:
        scores["partial"] = True
    return scores


def average_metrics(scores: Sequence[MetricValues], include_distances: bool = True) -> MetricValues:
    """Return the mean of each metric. A mean is None if any of its values is.

    Args:
        scores: The values to average.
        include_distances: False if the distances have different units, which makes their means None.
    """
    means = {}
    for metric in METRICS:
        values = [value for score in scores if (value := score[metric]) is not None]
        means[metric] = fmean(values) if len(values) == len(scores) else None
    return cast(MetricValues, means if include_distances else {**means, **UNDEFINED_DISTANCES})


def _count_annotated_voxels(annotated: np.ndarray, shape: tuple[int, ...]) -> int:
    annotated = np.asarray(annotated)
    if annotated.dtype != bool or annotated.shape != shape:
        raise ValueError(f"annotated must be boolean with shape {shape}: got {annotated.dtype} {annotated.shape}")
    if not annotated.any():
        raise ValueError("annotated must be true for at least one voxel")
    return int(np.count_nonzero(annotated))


def _to_class_indices(mask: np.ndarray, class_count: int, parameter_name: str) -> np.ndarray:
    mask = np.asarray(mask)
    if mask.min() >= 0 and mask.max() < class_count:
        indices = mask.astype(np.min_scalar_type(class_count), copy=False)
        if mask.dtype.kind != "f" or np.array_equal(indices, mask):
            return indices
    raise ValueError(f"{parameter_name} must contain integer class indices from 0 to {class_count - 1}")


def _merge_boxes(first: _BoundingBox | None, second: _BoundingBox | None, ndim: int) -> _BoundingBox:
    if first and second:
        return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(first, second, strict=True))
    return first or second or (slice(0),) * ndim


def _get_outcome(is_predicted: bool, is_true: bool) -> Outcome:
    if is_true:
        return "found" if is_predicted else "missed"
    return "invented" if is_predicted else "absent"
