import numpy as np

from monai_ssl.selection.uncertainty import compute_uncertainty


def test_a_confidently_empty_item_ranks_last_and_a_speck_below_a_doubtful_structure():
    empty, speck, certain, doubtful = compute_uncertainty(np.array([0, 0, 1000, 1000]), np.array([0, 5, 10, 300]))
    assert 0 == empty < certain < doubtful
    assert speck < doubtful
