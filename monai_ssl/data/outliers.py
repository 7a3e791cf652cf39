"""Detection of unlabeled cases from another modality than the labeled ones."""

import math
from collections.abc import Sequence

import numpy as np

MAX_REFERENCE_CASES = 200
# Scans of one modality typically lie 0.2 to 0.4 apart, and an MRI slice lies 2 from an endoscopy frame.
MIN_OUTLIER_DISTANCE = 1.0
QUANTILES = np.linspace(0.1, 0.9, 5)


def compute_appearance(image: np.ndarray) -> np.ndarray:
    """Return quantiles of the brightness, local contrast and color of a preprocessed `image` (N, C, *spatial)."""
    spatial_dims = image.ndim - 2
    step = max(1, round((image[0, 0].size / 2**12) ** (1 / spatial_dims)))
    subsampled = image[:: math.ceil(len(image) / 4), :, *[slice(None, None, step)] * spatial_dims]
    pixels = np.moveaxis(subsampled, 1, 0).astype(np.float32)
    brightness = pixels.mean(0)
    contrast = np.abs(brightness - np.roll(brightness, 1, -1))
    is_tissue = brightness >= min(0.05, float(brightness.max()))  # Black borders say nothing about the modality.
    features = [brightness, 4 * contrast, *(4 * (pixels - brightness))]
    return np.quantile([feature[is_tissue] for feature in features], QUANTILES, axis=1).ravel()


def find_outliers(labeled: Sequence[np.ndarray], unlabeled: Sequence[np.ndarray]) -> list[int]:
    """Return the indices of the unlabeled cases that are far from every labeled case.

    The threshold rises with the distance of the nearest quarter, so a study from another scanner is kept.

    Args:
        labeled: Preprocessed images (N, C, *spatial).
        unlabeled: Preprocessed images.
    """
    if not unlabeled:
        return []
    references = np.array([compute_appearance(image) for image in labeled[:MAX_REFERENCE_CASES]])
    distances = [float(np.linalg.norm(references - compute_appearance(image), axis=1).min()) for image in unlabeled]
    threshold = max(MIN_OUTLIER_DISTANCE, 5 * np.quantile(distances, 0.25))
    return [index for index, distance in enumerate(distances) if distance > threshold]
