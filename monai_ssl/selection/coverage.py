"""Greedy selection of the items that best represent a pool (the facility location objective)."""

from collections.abc import Sequence

import numpy as np

# Time and memory grow with the product of the two.
MAX_REFERENCES = 1000
MAX_CHOICES = 20_000
# An item below this fraction of the mean weight is picked only if there is no other.
MIN_RELATIVE_WEIGHT = 0.05
# Between two similar scans of each patient, such as two cardiac phases, the same one would always win narrowly.
GAIN_JITTER = 0.1


def _compute_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squared = np.square(first).sum(1)[:, None] + np.square(second).sum(1) - 2 * first @ second.T
    return np.sqrt(squared.clip(0))


def _subsample(indices: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(indices)[:count])


def _stratify(depths: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Return each item's stratum, among `count` ranges of depth that have about the same total weight."""
    depth_indices = np.unique(depths, return_inverse=True)[1]
    totals = np.bincount(depth_indices, weights + 1e-9)
    return ((totals.cumsum() - totals / 2) * count / totals.sum()).astype(int)[depth_indices]


def select_representatives(
    features: np.ndarray,
    weights: np.ndarray,
    groups: Sequence[str],
    depths: np.ndarray,
    is_labeled: np.ndarray,
    count: int,
) -> list[int]:
    """Pick items one at a time, each from a group with the fewest labels and a range of depth with the fewest picks.

    Each pick has the largest product of its own weight and its gain: the weighted sum of how much nearer it brings
    the other items to a labeled or picked one.

    Args:
        features: One row per item.
        weights: How much each item needs a label.
        groups: The patient or video of each item.
        depths: The position of each item in its volume. Without strata, the first and last slices are never picked.
        is_labeled: The items that have a label already.
        count: The number of picks.

    Returns:
        The indices of the picks, in order. They are fewer than `count` if the unlabeled items are.
    """
    choices = _subsample(np.flatnonzero(~is_labeled), max(MAX_CHOICES, count))
    references = _subsample(choices, MAX_REFERENCES)
    distances = _compute_distances(features[choices], features[references])
    nearest = np.full(len(references), distances.max(initial=0))
    for labeled_features in np.array_split(features[is_labeled], is_labeled.sum() // MAX_REFERENCES + 1):
        nearest = np.minimum(nearest, _compute_distances(labeled_features, features[references]).min(0, initial=np.inf))
    group_indices = np.unique(groups, return_inverse=True)[1]
    group_counts = np.bincount(group_indices, weights=is_labeled)
    choice_weights = weights[choices]
    is_relevant = choice_weights > MIN_RELATIVE_WEIGHT * choice_weights.mean()
    strata = _stratify(depths[choices], choice_weights, count)
    jitter = 1 + GAIN_JITTER * np.random.default_rng(0).uniform(-1, 1, len(choices))
    is_available = np.ones(len(choices), bool)
    picks = []
    for _ in range(min(count, len(choices))):
        is_eligible = is_available & is_relevant if (is_available & is_relevant).any() else is_available
        stratum_counts = np.bincount(strata[~is_available], minlength=count)
        for usage in (group_counts[group_indices[choices]], stratum_counts[strata]):
            is_eligible = is_eligible & (usage == usage[is_eligible].min())
        eligible = np.flatnonzero(is_eligible)
        gains = (nearest - distances[eligible]).clip(0) @ weights[references]
        best = eligible[np.argmax(gains * (choice_weights * jitter)[eligible])]
        picks.append(int(choices[best]))
        is_available[best] = False
        group_counts[group_indices[choices[best]]] += 1
        nearest = np.minimum(nearest, distances[best])
    return picks
