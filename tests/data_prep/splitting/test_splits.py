from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_prep.errors import InputError
from data_prep.source_dataset import SourceCase
from data_prep.splitting.previous import PreviousSplit
from data_prep.splitting.rule import SplitRule
from data_prep.splitting.splits import split_cases

SEEDS = st.integers(0, 1000)
# Each case is (group, has a mask). The first ensures that there is something to train on.
SOURCES = st.lists(st.tuples(st.integers(0, 15), st.booleans()), max_size=50).map(lambda cases: [(0, True), *cases])


def create_cases(source):
    return [
        SourceCase(f"c{index}", (), (Path(),) * has_mask, f"g{group}") for index, (group, has_mask) in enumerate(source)
    ]


def get_names(cases):
    return {case.name for case in cases}


def get_groups(cases):
    return {case.group for case in cases}


@given(SOURCES, SEEDS, st.data())
def test_no_group_and_no_duplicate_is_on_two_sides(source, seed, data):
    cases = create_cases(source)
    indices = st.integers(0, len(cases) - 1)
    duplicate_pairs = data.draw(st.lists(st.tuples(indices, indices), max_size=5))
    splits = split_cases(cases, SplitRule(0.3, 0.3, seed=seed), duplicate_pairs)
    sides = [splits["training"] + splits["unlabeled"], splits["validation"], splits["test"]]
    side_by_group = {case.group: index for index, side in enumerate(sides) for case in side}
    assert all(side_by_group[case.group] == index for index, side in enumerate(sides) for case in side)
    for pair in duplicate_pairs:
        assert len({side_by_group.get(cases[index].group) for index in pair} - {None}) <= 1
    assert splits["training"]
    labeled = splits["training"] + splits["validation"] + splits["test"]
    assert sorted(case.name for case in labeled) == sorted(case.name for case in cases if case.masks)


@given(SOURCES, SEEDS, st.sampled_from(["groups", "images"]))
def test_labeled_subsets_are_nested_and_share_their_held_out_cases(source, seed, unit):
    cases = create_cases([(group, True) for group, _ in source])
    full = split_cases(cases, SplitRule(0.2, 0.2, seed=seed))
    get_units = get_names if unit == "images" else get_groups
    available_count = len(get_units(full["training"]))
    for labeled in range(1, available_count + 1):
        subset = split_cases(cases, SplitRule(0.2, 0.2, labeled, unit, seed))
        assert len(get_units(subset["training"])) == labeled
        assert subset["training"] == full["training"][: len(subset["training"])]
        assert (subset["validation"], subset["test"]) == (full["validation"], full["test"])
        assert not get_groups(subset["training"]) & get_groups(subset["unlabeled"])
    with pytest.raises(InputError, match="has only"):
        split_cases(cases, SplitRule(0.2, 0.2, available_count + 1, unit, seed))


@given(SOURCES, SOURCES, SEEDS, SEEDS)
def test_held_out_cases_stay_held_out(source, added, seed, next_seed):
    first = split_cases(create_cases(source), SplitRule(0.2, 0.2, seed=seed))
    case_splits = {case.name: split for split, cases in first.items() for case in cases}
    case_groups = {case.name: case.group for cases in first.values() for case in cases}
    previous = PreviousSplit(case_splits, case_groups)
    second = split_cases(create_cases(source + added), SplitRule(0.2, 0.2, seed=next_seed), previous=previous)
    for split in ("validation", "test"):
        assert get_names(first[split]) <= get_names(second[split])


@given(SEEDS, st.permutations(range(20)))
def test_fractions_are_met_in_any_order_of_the_cases(seed, order):
    cases = create_cases([(group, True) for group in range(20)])
    splits = split_cases(cases, SplitRule(0.1, 0.25, seed=seed))
    assert [len(members) for members in splits.values()] == [13, 0, 2, 5]
    assert split_cases([cases[index] for index in order], SplitRule(0.1, 0.25, seed=seed)) == splits


def test_a_seed_gives_the_same_split_in_every_release():
    splits = split_cases(create_cases([(group, True) for group in range(8)]), SplitRule(0.25, 0.25, seed=1))
    expected = [["g2", "g7", "g3", "g5"], [], ["g4", "g0"], ["g1", "g6"]]
    assert [[case.group for case in cases] for cases in splits.values()] == expected


@pytest.mark.parametrize("options", [{"validation": 20}, {"test": -0.1}, {"validation": float("nan")}, {"labeled": 0}])
def test_impossible_options_are_named(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        SplitRule(**options)
