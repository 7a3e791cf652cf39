"""95% confidence intervals of a bounded metric's mean, for cases that are correlated within groups.

A few patients often include no failure, although the model fails on some. Student's and bootstrap intervals see only
the sample's spread and then miss the mean: with failures in 5% of patients, for a third of all samples of 20. Each
limit here therefore allows for a fraction of one more patient, who has the most extreme possible value.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from monai_ssl.metrics.types import CaseScores

_TAIL_PROBABILITY = 0.025
# About the smallest weight that keeps coverage above 90% at any failure rate. With 0.5, it falls to 87%.
_PSEUDO_GROUP_WEIGHT = 0.55


def get_group_indices(cases: Mapping[str, CaseScores]) -> np.ndarray:
    """Return the index of each case's group, counted from 0. A case without a `group` is a group of its own.

    Args:
        cases: Scores by case name.
    """
    keys = [f"case {name}" if case.get("group") is None else f"group {case['group']}" for name, case in cases.items()]
    return np.unique(keys, return_inverse=True)[1]


def compute_mean_interval(
    values: ArrayLike, group_indices: np.ndarray, value_range: tuple[float, float] = (0.0, 1.0)
) -> list[float] | None:
    """Compute the 95% confidence interval of the mean over cases.

    Args:
        values: One value per case.
        group_indices: The result of `get_group_indices`.
        value_range: The smallest and the largest possible value.

    Returns:
        The lower and upper limit, within `value_range`, or None for a single group.
    """
    group_sizes = np.bincount(group_indices)
    if len(group_sizes) < 2:
        return None
    group_means = np.bincount(group_indices, weights=np.asarray(values)) / group_sizes
    return [_compute_limit(group_means, group_sizes, extreme_value) for extreme_value in value_range]


def compute_difference_interval(differences: np.ndarray, group_indices: np.ndarray) -> list[float] | None:
    """Compute the 95% confidence interval of the mean Dice difference between two training methods.

    The margin for the sample of groups and Student's margin for the sample of seeds are added in quadrature.

    Args:
        differences: Paired differences of shape (seeds, cases).
        group_indices: The result of `get_group_indices`.

    Returns:
        The lower and upper limit, or None for a single group or a single seed, whose variance is unknown.
    """
    seed_count = len(differences)
    group_limits = compute_mean_interval(differences.mean(axis=0), group_indices, (-1.0, 1.0))
    if group_limits is None or seed_count < 2:
        return None
    mean = float(differences.mean())
    standard_error = differences.mean(axis=1).std(ddof=1) / math.sqrt(seed_count)
    seed_margin = stdtrit(seed_count - 1, 1 - _TAIL_PROBABILITY) * standard_error
    lower_margin, upper_margin = (math.hypot(limit - mean, seed_margin) for limit in group_limits)
    return [max(mean - lower_margin, -1.0), min(mean + upper_margin, 1.0)]


def _compute_limit(group_means: np.ndarray, group_sizes: np.ndarray, extreme_value: float) -> float:
    """Return the confidence limit on the side of `extreme_value`.

    It is a quantile of the Bayesian bootstrap of the groups and one pseudo-group at `extreme_value`. That distribution
    is approximated by the beta distribution with the same range, mean and variance, so no random numbers are needed.
    """
    offsets = group_means - extreme_value
    max_offset = offsets[np.abs(offsets).argmax()]
    if max_offset == 0:
        return extreme_value
    # Rescaled so that the pseudo-group is at 0 and the group farthest from it at 1.
    values = np.append(offsets / max_offset, 0.0)
    concentrations = np.append(np.ones(len(group_means)), _PSEUDO_GROUP_WEIGHT)
    # The pseudo-group has the size of the average case's group, since large groups dominate the mean.
    sizes = np.append(group_sizes, np.average(group_sizes, weights=group_sizes))

    case_count = concentrations @ sizes
    mean = concentrations @ (sizes * values) / case_count
    influences = sizes * (values - mean) / case_count
    total_concentration = concentrations.sum()
    variance = concentrations @ influences**2 * total_concentration / (total_concentration + 1)

    precision = mean * (1 - mean) / variance - 1
    quantile = betaincinv(mean * precision, (1 - mean) * precision, _TAIL_PROBABILITY)
    return float(extreme_value + quantile * max_offset)
