import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monai_ssl.selection.coverage import select_representatives
from tests.monai_ssl.helpers import seeds

CLUSTERS = np.repeat([0, 1, 2], [20, 10, 5])
FEATURES = 10 * np.eye(3)[CLUSTERS] + np.random.default_rng(0).normal(0, 0.1, (35, 3))


def select(count, weights=None, labeled_indices=()):
    is_labeled = np.isin(np.arange(35), labeled_indices)
    weights = np.ones(35) if weights is None else weights
    groups = list(map(str, range(35)))
    return CLUSTERS[select_representatives(FEATURES, weights, groups, np.zeros(35), is_labeled, count)].tolist()


def test_each_cluster_is_picked_once_from_the_largest():
    assert select(3) == [0, 1, 2]


def test_a_labeled_item_covers_its_cluster():
    assert select(2, labeled_indices=[0]) == [1, 2]


def test_weight_outranks_size():
    assert select(1, weights=np.where(CLUSTERS == 2, 1, 0.1)) == [2]


@given(seeds, st.integers(1, 50))
def test_picks_are_distinct_unlabeled_and_spread_over_groups(seed, count):
    random = np.random.default_rng(seed)
    groups = np.arange(40) % 8
    is_labeled = np.arange(40) < 8
    features = random.random((40, 4))
    picks = select_representatives(features, np.ones(40), groups.astype(str), features[:, 0], is_labeled, count)
    assert len(set(picks)) == len(picks) == min(count, 32)
    assert not is_labeled[picks].any()
    assert np.ptp(np.bincount(groups[picks], minlength=8)) <= 1


def test_picks_cover_every_depth_and_both_of_two_similar_scans():
    patients, phases, depths = np.indices((40, 2, 10)).reshape(3, -1)
    appearance = np.random.default_rng(0).normal(size=(40, 8))[patients] * (1 + 0.002 * phases[:, None])
    features = np.column_stack([appearance, depths])
    picks = select_representatives(features, np.ones(800), patients.astype(str), depths, np.zeros(800, bool), 20)
    assert np.bincount(depths[picks]).tolist() == [2] * 10
    assert 5 <= phases[picks].sum() <= 15
