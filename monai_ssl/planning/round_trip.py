"""How coarse a grid a class survives, measured by resampling its mask there and back."""

from collections.abc import Sequence

import numpy as np

from monai_ssl.planning.anatomy import find_foreground_box
from monai_ssl.transforms.resampling import resample

MIN_ROUND_TRIP_DICE = 0.8
SPACING_RATIO = 1.2
# A thick class is subsampled to this thickness first, so that the cost does not grow with its size.
MEASURED_THICKNESS_PIXELS = 4


def _compute_round_trip_dice(mask: np.ndarray, factors: np.ndarray) -> float:
    margins = np.ceil(2 * factors).astype(int) * (factors > 1)
    padded = np.pad(mask, np.stack([margins, margins], 1))
    coarse = resample(padded[None], np.rint(padded.shape / factors).astype(int).tolist())
    restored = resample(coarse.numpy(), padded.shape)[0].numpy() > 0.5
    return 2 * int(np.count_nonzero(restored & padded)) / max(int(restored.sum() + padded.sum()), 1)


def find_coarsest_spacing(mask: np.ndarray, spacing: Sequence[float], thickness: float) -> float:
    """Return the coarsest spacing, up to the class's thickness, that keeps a Dice of `MIN_ROUND_TRIP_DICE`.

    Args:
        mask: One class, as a boolean array (planes, rows, columns).
        spacing: The spacing of the last two axes or of all three. Only those are resampled.
        thickness: The class's thickness, in the unit of `spacing`.
    """
    axis_spacing = np.array([np.inf, *spacing][-3:])
    strides = np.maximum(thickness / axis_spacing // MEASURED_THICKNESS_PIXELS, 1).astype(int)
    subsampled = mask[find_foreground_box(mask)][tuple(slice(None, None, stride) for stride in strides)]
    axis_spacing *= strides
    candidate = thickness
    while candidate > axis_spacing.min():
        if _compute_round_trip_dice(subsampled, np.maximum(candidate / axis_spacing, 1)) >= MIN_ROUND_TRIP_DICE:
            return candidate
        candidate /= SPACING_RATIO
    return float(axis_spacing.min())
