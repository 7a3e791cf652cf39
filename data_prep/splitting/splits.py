"""Assign cases to the splits, so that no group is both trained on and held out."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

from data_prep.errors import InputError, raise_if_errors
from data_prep.source_dataset import HELD_OUT_SPLITS, SPLITS, SourceCase
from data_prep.splitting.previous import PreviousSplit
from data_prep.splitting.rule import SplitRule
from data_prep.splitting.strata import CaseTraits, select_stratified

# Cases that must share a side of the split: one group, or several that duplicate images connect.
type _Cluster = list[SourceCase]


def find_split_conflicts(cases: Iterable[SourceCase]) -> list[str]:
    """Return an error message for each group that the source puts on two sides.

    Args:
        cases: The cases, with their groups.
    """
    examples: dict[str, dict[str, str]] = {}
    for case in cases:
        if case.split:
            examples.setdefault(case.group_name, {}).setdefault(_get_side(case.split), case.name)
    return [
        f"Group {group} is in {' and '.join(f'{side} ({name})' for side, name in names.items())}. "
        "Give all its cases one split or, if they are different patients, pass a --group-pattern that separates them."
        for group, names in examples.items()
        if len(names) > 1
    ]


def split_cases(
    cases: Sequence[SourceCase],
    rule: SplitRule,
    duplicate_pairs: Sequence[tuple[int, int]] = (),
    previous: PreviousSplit | None = None,
    traits: Mapping[str, CaseTraits] | None = None,
) -> dict[str, list[SourceCase]]:
    """Return the cases of each split. The unlabeled cases of a held-out group are in none.

    Args:
        cases: The cases. A case's own `split` takes precedence over `previous`.
        rule: The parameters of the split.
        duplicate_pairs: Index pairs of cases whose groups must share a side.
        previous: The split to preserve.
        traits: Those of each labeled case, by name, to stratify by. Without them, the groups are drawn at random.
    """
    raise_if_errors(find_split_conflicts(cases))
    previous = (previous or PreviousSplit()).restrict_to(cases)
    previous.validate_groups(cases)
    clusters = _sort_clusters(_create_clusters(cases, duplicate_pairs), rule)
    source_sides = [_get_strictest_side(case.split for case in cluster) for cluster in clusters]
    previous_sides = _get_previous_sides(clusters, previous)
    # A source that fixes no validation or test case leaves that split to be drawn from its training cases.
    open_splits = [split for split in HELD_OUT_SPLITS if split not in source_sides]
    sides = []
    for source_side, previous_side in zip(source_sides, previous_sides, strict=True):
        was_drawn = previous_side in open_splits and previous.fractions.get(previous_side)
        sides.append(previous_side if source_side is None or (source_side == "training" and was_drawn) else source_side)

    # Clusters that the source or an earlier run assigned to training are held out last.
    priorities = [(bool(first), bool(second)) for first, second in zip(source_sides, previous_sides, strict=True)]
    labeled_indices = [index for index, cluster in enumerate(clusters) if any(case.is_labeled for case in cluster)]
    for split, fraction in rule.fractions.items():
        if previous.is_frozen(split, rule):
            continue
        minimum_count = int(fraction > 0 and split in rule.requested_splits)
        target_count = max(int(fraction * len(labeled_indices) + 0.5), minimum_count)
        missing_count = target_count - sum(sides[index] == split for index in labeled_indices)
        training_indices = [index for index in labeled_indices if sides[index] not in HELD_OUT_SPLITS]
        candidates = [index for index in training_indices if source_sides[index] is None or split in open_splits]
        missing_count = max(0, min(missing_count, len(training_indices) - 1))
        for priority in sorted({priorities[index] for index in candidates}):
            pool = {index: clusters[index] for index in candidates if priorities[index] == priority}
            for index in _draw_clusters(pool, min(missing_count, len(pool)), traits):
                sides[index] = split
                missing_count -= 1

    splits: dict[str, list[SourceCase]] = {split: [] for split in SPLITS}
    training_clusters = []
    for side, cluster in zip(sides, clusters, strict=True):
        if side in HELD_OUT_SPLITS:
            splits[side] += [case for case in cluster if case.is_labeled]
        else:
            training_clusters.append(cluster)
    splits["training"], splits["unlabeled"] = _select_labeled_cases(training_clusters, rule)
    return splits


def _draw_clusters(pool: Mapping[int, _Cluster], count: int, traits: Mapping[str, CaseTraits] | None) -> list[int]:
    indices = list(pool)
    if traits is None:
        return indices[:count]
    cluster_traits = [[traits[case.name] for case in cluster if case.is_labeled] for cluster in pool.values()]
    return [indices[position] for position in select_stratified(cluster_traits, count)]


def _select_labeled_cases(clusters: list[_Cluster], rule: SplitRule) -> tuple[list[SourceCase], list[SourceCase]]:
    """Return the training cases that keep their masks, and the unlabeled ones."""
    counts_images = rule.unit == "images"
    labeled_cases = [[case for case in cluster if case.is_labeled] for cluster in clusters]
    available_count = sum(map(len if counts_images else bool, labeled_cases))
    if not clusters:
        raise InputError("No training case has a mask. Add a mask, move a labeled case to training, or pass --resplit.")
    remaining_count = available_count if rule.labeled is None else rule.labeled
    if remaining_count > available_count:
        raise InputError(
            f"--labeled {rule.labeled}: the training split has only {available_count} labeled {rule.unit}. "
            f"Pass {available_count} or fewer."
        )
    training: list[SourceCase] = []
    unlabeled: list[SourceCase] = []
    for cluster, labeled in zip(clusters, labeled_cases, strict=True):
        if remaining_count <= 0 or not labeled:
            unlabeled += cluster
            continue
        training += labeled[:remaining_count] if counts_images else labeled
        unlabeled += [case for case in cluster if not case.is_labeled]
        remaining_count -= len(labeled) if counts_images else 1
    return training, unlabeled


def merge_groups(groups: Sequence[str], duplicate_pairs: Sequence[tuple[int, int]]) -> dict[str, str]:
    """Return one representative for each group. Groups that have copies of one image share theirs.

    Args:
        groups: The group of each case.
        duplicate_pairs: The index pairs of cases that are copies.
    """
    if not duplicate_pairs:
        return {group: group for group in groups}
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import, and most datasets have no duplicates.

    clusters = DisjointSet(groups)
    for first, second in duplicate_pairs:
        clusters.merge(groups[first], groups[second])
    return {group: clusters[group] for group in groups}


def _create_clusters(cases: Sequence[SourceCase], duplicate_pairs: Sequence[tuple[int, int]]) -> list[_Cluster]:
    cluster_names = merge_groups([case.group_name for case in cases], duplicate_pairs)
    clusters: dict[str, _Cluster] = {}
    for case in cases:
        clusters.setdefault(cluster_names[case.group_name], []).append(case)
    return list(clusters.values())


def _sort_clusters(clusters: list[_Cluster], rule: SplitRule) -> list[_Cluster]:
    ranks = {group: rank for rank, group in enumerate(rule.order)}

    def get_sort_key(case: SourceCase) -> tuple[int, bytes]:
        # A hash makes a group's position independent of the other groups and of any library's generator.
        text = f"{rule.seed}/{case.group_name}".encode(errors="surrogateescape")
        return ranks.get(case.group_name, len(ranks)), hashlib.sha256(text).digest()

    return sorted(clusters, key=lambda cluster: min(map(get_sort_key, cluster)))


def _get_previous_sides(clusters: list[_Cluster], previous: PreviousSplit) -> list[str | None]:
    """Return each cluster's previous side. A new case of a known group takes that group's side."""
    group_splits = {group: previous.case_splits[name] for name, group in previous.case_groups.items()}
    return [
        _get_strictest_side(previous.case_splits.get(case.name, group_splits.get(case.group_name)) for case in cluster)
        for cluster in clusters
    ]


def _get_side(split: str) -> str:
    return split if split in HELD_OUT_SPLITS else "training"


def _get_strictest_side(splits: Iterable[str | None]) -> str | None:
    sides = {_get_side(split) for split in splits if split}
    return next((side for side in (*HELD_OUT_SPLITS, "training") if side in sides), None)
