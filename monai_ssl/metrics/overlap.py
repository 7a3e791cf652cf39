"""Metrics that follow from counting voxels."""

import numpy as np

from monai_ssl.metrics.types import ConfusionCounts, OverlapMetrics


def count_confusion(prediction: np.ndarray, ground_truth: np.ndarray, voxel_count: int) -> ConfusionCounts:
    """Return the confusion counts of two boolean masks.

    Args:
        prediction: The predicted mask, which may be cropped.
        ground_truth: The true mask, cropped in the same way.
        voxel_count: The number of scored voxels before cropping.
    """
    tp = int(np.count_nonzero(prediction & ground_truth))
    fp = int(np.count_nonzero(prediction)) - tp
    fn = int(np.count_nonzero(ground_truth)) - tp
    return ConfusionCounts(tp=tp, fp=fp, fn=fn, tn=voxel_count - tp - fp - fn)


def compute_overlap_metrics(counts: ConfusionCounts) -> OverlapMetrics:
    """Return Dice and the related ratios. With a zero denominator, a ratio is 1 for equal masks and otherwise 0.

    Args:
        counts: The confusion counts of two masks.
    """
    tp, fp, fn, tn = counts["tp"], counts["fp"], counts["fn"], counts["tn"]
    masks_are_equal = fp == fn == 0

    def divide(numerator: int, denominator: int) -> float:
        return numerator / denominator if denominator else float(masks_are_equal)

    return OverlapMetrics(
        dice=divide(2 * tp, 2 * tp + fp + fn),
        jaccard=divide(tp, tp + fp + fn),
        accuracy=divide(tp + tn, tp + fp + fn + tn),
        precision=divide(tp, tp + fp),
        recall=divide(tp, tp + fn),
        specificity=divide(tn, tn + fp),
        # Unsigned, so that oversegmentation and undersegmentation do not cancel in a mean.
        rvd=abs(fp - fn) / (tp + fn) if tp + fn else float(not masks_are_equal),
    )
