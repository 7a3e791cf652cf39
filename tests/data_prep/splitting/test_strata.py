from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from data_prep.splitting.strata import CaseTraits, assign_folds, get_stratum, select_stratified

TRAITS = st.builds(CaseTraits, st.sampled_from("ab"), st.tuples(st.sampled_from([0.0, 0.1, 0.3])))


@given(st.lists(TRAITS, min_size=4, max_size=40), st.integers(2, 4), st.integers(0, 9))
def test_folds_share_each_kind_of_case_evenly(cases, fold_count, seed):
    cases = cases * 2  # A stratum of one cluster is ignored.
    folds = assign_folds([[case] for case in cases], fold_count, seed)
    for get_kind in (
        lambda case: None,
        lambda case: case.stratum,
        lambda case: (case.stratum, any(case.class_fractions)),
    ):
        counts = Counter(zip(map(get_kind, cases), folds, strict=True))
        for kind in set(map(get_kind, cases)):
            shares = [counts[kind, fold] for fold in range(fold_count)]
            assert max(shares) - min(shares) <= 1


def test_held_out_cases_span_the_sizes_although_each_patient_has_a_directory():
    sizes = [(7 * index % 20 + 1) / 100 for index in range(20)]
    clusters = [[CaseTraits(get_stratum(f"patient{index}/scan", None), (size,))] for index, size in enumerate(sizes)]
    quartiles = [(round(100 * sizes[index]) - 1) // 5 for index in select_stratified(clusters, 4)]
    assert quartiles == [0, 1, 2, 3]


def test_the_only_example_of_a_class_is_not_held_out():
    clusters = [[CaseTraits("", (0.1, 0.1))], [CaseTraits("", (0.1, 0.0))], [CaseTraits("", (0.2, 0.0))]]
    assert select_stratified(clusters, 1) == [1]


def test_the_seed_changes_which_cases_share_a_fold():
    clusters = [[CaseTraits("", (index / 100,))] for index in range(1, 21)]
    partitions = set()
    for seed in range(3):
        folds = assign_folds(clusters, 2, seed)
        partitions.add(tuple(fold == folds[0] for fold in folds))
    assert len(partitions) > 1
