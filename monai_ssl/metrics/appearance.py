"""Recognizes a scan that is unlike those that a run was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from data_prep.io.orientation import Layout
from data_prep.io.scan import Scan
from monai_ssl.config.parsing import Section

SAMPLE_SIZE = 64
FINE_STEP_COUNT = 160  # Fine contrast is measured across this fraction of the width.
PLANE_COUNT = 5
MIN_SCAN_COUNT = 3
# Each feature is scaled so that a difference of 1 means little, even where the training scans happen to be alike.
INTENSITY_SCALE = 0.04
LOG_CONTRAST_SCALE = 0.1
COLOR_SCALE = 0.015
LOG_LENGTH_SCALE = 0.08
MIN_THRESHOLD = 6.5
THRESHOLD_MARGIN = 1.1


def _get_spread_indices(length: int, count: int) -> np.ndarray:
    return ((np.arange(count) + 0.5) * length / count).astype(int)


def _describe_intensity(planes: np.ndarray) -> list[float]:
    quarter = SAMPLE_SIZE // 4
    center = planes[:, quarter:-quarter, quarter:-quarter]
    edges = [
        edge for offset in (0, 2, 4) for edge in (planes[:, [offset, -1 - offset]], planes[:, :, [offset, -1 - offset]])
    ]
    edges += [planes[:, [offset, -1 - offset]][:, :, [offset, -1 - offset]] for offset in (2, 7)]
    quantiles = np.quantile(planes, (0.1, 0.3, 0.5, 0.7, 0.9))
    return [*quantiles, np.mean(planes < 0.05), center.mean(), center.std(), *(edge.mean() for edge in edges)]


def _describe_contrast(planes: np.ndarray, shifted_planes: np.ndarray) -> list[float]:
    fine_contrast = np.abs(shifted_planes - planes)
    features = [2 * fine_contrast.mean(), 2 * np.quantile(fine_contrast, 0.7)]
    for lag in (1, 6):
        vertical = np.abs(planes[:, lag:] - planes[:, :-lag])
        horizontal = np.abs(planes[:, :, lag:] - planes[:, :, :-lag])
        features += [vertical.mean(), horizontal.mean(), np.quantile(horizontal, 0.7)]
    return list(np.log(np.add(features, 0.005)))


def _describe_color(pixels: np.ndarray) -> list[float]:
    if len(pixels) != 3:
        return [0.0] * 5
    differences = np.diff(pixels, axis=0).reshape(2, -1)
    colorfulness = 0.3 * np.tanh(20 * np.abs(differences).mean())  # It sets grayscale apart from pale colors.
    return [*differences.mean(1), *differences.std(1), colorfulness]


def describe_appearance(scan: Scan) -> list[float]:
    """Return about 30 numbers that summarize the brightness, contrast, color and proportions of `scan`."""
    layout = Layout.from_scan(scan)
    counts = (min(PLANE_COUNT, layout.shape[0]), SAMPLE_SIZE, SAMPLE_SIZE)
    plane_indices, rows, columns = np.ix_(*map(_get_spread_indices, layout.shape, counts))
    shifted_columns = np.maximum(columns - max(1, round(layout.shape[2] / FINE_STEP_COUNT)), 0)
    channels = layout.reorient(scan.array)[: 1 if layout.spacing else 3]
    pixels = np.stack([channels[:, plane_indices, rows, indices] for indices in (columns, shifted_columns)]).astype(
        np.float32
    )
    low, high = np.quantile(pixels, (0.005, 0.995))
    pixels, shifted_pixels = np.clip((pixels - low) / ((high - low) or 1), 0, 1)
    planes = pixels.mean(0)
    lengths = [layout.shape[1] / layout.shape[2]]
    if layout.spacing:
        lengths = list(np.multiply(layout.shape, layout.spacing))
    return np.concatenate(
        [
            np.divide(_describe_intensity(planes), INTENSITY_SCALE),
            np.divide(_describe_contrast(planes, shifted_pixels.mean(0)), LOG_CONTRAST_SCALE),
            np.divide(_describe_color(pixels), COLOR_SCALE),
            np.log(lengths) / LOG_LENGTH_SCALE,
        ]
    ).tolist()


@dataclass(frozen=True)
class AppearanceModel(Section):
    """A Gaussian model of `describe_appearance` over the training scans.

    Attributes:
        mean: The mean descriptor.
        precision: The inverse of the regularized covariance.
        threshold: The Mahalanobis distance from which a scan is an outlier.
    """

    mean: list[float]
    precision: list[list[float]]
    threshold: float

    @classmethod
    def fit(cls, descriptors: Sequence[Sequence[float]]) -> Self | None:
        """Return the model of `descriptors`, or None if they are so few that it would describe single patients."""
        count = len(descriptors)
        if count < MIN_SCAN_COUNT:
            return None
        mean = np.mean(descriptors, 0)
        offsets = np.array(descriptors) - mean
        precision = np.linalg.inv(offsets.T @ offsets / count + np.eye(len(mean)))
        squared_distances = np.einsum("ij,jk,ik->i", offsets, precision, offsets)
        # A new scan lies as far out as one that is left out of the fit, which the Sherman-Morrison formula gives.
        held_out_distances = np.sqrt(squared_distances / (1 - squared_distances / (count - 1))) * count / (count - 1)
        threshold = max(MIN_THRESHOLD, THRESHOLD_MARGIN * float(np.quantile(held_out_distances, 0.98)))
        return cls(mean.round(3).tolist(), precision.round(6).tolist(), round(threshold, 2))

    def measure_distance(self, descriptor: Sequence[float]) -> float:
        """Return the distance of `descriptor` from the training scans, in which 1 is the threshold."""
        offset = np.subtract(descriptor, self.mean)
        return float(np.sqrt(offset @ np.array(self.precision) @ offset)) / self.threshold
