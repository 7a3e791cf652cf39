"""Stratification: every split and fold gets its share of each kind of case."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np


@dataclass(frozen=True)
class CaseTraits:
    """The properties of a labeled case that splits are stratified by.

    Attributes:
        stratum: The result of `get_stratum`.
        class_fractions: Each foreground class's fraction of the image.
    """

    stratum: str
    class_fractions: tuple[float, ...]


def get_stratum(name: str, column_value: str | None) -> str:
    """Return a case's value in the table's stratum column, or else the first directory of its `name`."""
    return column_value or (name.partition("/")[0] if "/" in name else "")


def _average_fractions(cluster: Sequence[CaseTraits]) -> np.ndarray:
    return np.mean([case.class_fractions for case in cluster], 0)


def _group_by_kind(clusters: Sequence[Sequence[CaseTraits]]) -> list[list[int]]:
    """Return the clusters' indices for each pair of stratum and present classes, in order of foreground size."""
    # A directory per patient is no stratum, and would hide the other traits.
    stratum_sizes = Counter(cluster[0].stratum for cluster in clusters)

    def get_sort_key(index: int) -> tuple[str, list[bool], float]:
        stratum = clusters[index][0].stratum
        fractions = _average_fractions(clusters[index])
        return stratum if stratum_sizes[stratum] > 1 else "", (fractions > 0).tolist(), float(fractions.sum())

    indices = sorted(range(len(clusters)), key=get_sort_key)
    return [list(kind) for _, kind in groupby(indices, lambda index: get_sort_key(index)[:2])]


def select_stratified(clusters: Sequence[Sequence[CaseTraits]], count: int) -> list[int]:
    """Return the indices of clusters to hold out: the earliest of each of `count` blocks of similar clusters.

    Args:
        clusters: The cases that must stay together, in a random order.
        count: The number to select, at most all.
    """
    if not count:
        return []
    is_present = np.array([_average_fractions(cluster) > 0 for cluster in clusters])
    selected = []
    for block in np.array_split(np.concatenate(_group_by_kind(clusters)), count):
        # Training cannot learn a class whose last example is held out.
        is_last_example = (is_present & (is_present.sum(0) == 1)).any(1)
        selected.append(min(block.tolist(), key=lambda index: (is_last_example[index], index)))
        is_present[selected[-1]] = False
    return selected


def assign_folds(clusters: Sequence[Sequence[CaseTraits]], fold_count: int, seed: int) -> list[int]:
    """Return each cluster's fold. Each block of `fold_count` similar clusters is dealt to the folds at random.

    Args:
        clusters: The cases that must stay together.
        fold_count: The number of folds.
        seed: The seed of the random order.
    """
    generator = np.random.default_rng(seed)
    folds = np.zeros(len(clusters), int)
    position = 0
    for kind in _group_by_kind(clusters):
        # Dealing in turn balances each kind, and shuffling within a turn lets the seed choose among similar sizes.
        for start in range(0, len(kind), fold_count):
            block = generator.permutation(kind[start : start + fold_count])
            folds[block] = (position + np.arange(len(block))) % fold_count
            position += len(block)
    return folds.tolist()
