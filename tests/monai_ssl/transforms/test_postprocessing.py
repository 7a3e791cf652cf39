import numpy as np
import pytest
import torch
from hypothesis import given

from monai_ssl.transforms.postprocessing import compute_argmax, compute_confidence, keep_largest_components_
from tests.monai_ssl.helpers import seeds


@given(seeds)
def test_argmax(seed):
    scores = torch.randint(4, (5, 6, 7), generator=torch.Generator().manual_seed(seed)).float()
    assert torch.equal(compute_argmax(scores).long(), scores.argmax(0))


def test_the_largest_components_are_kept():
    mask = np.array([[1, 1, 0, 1, 2, 0, 0, 2, 2, 0, 0, 1]], np.uint8)
    assert keep_largest_components_(mask.copy(), connected=True).tolist() == [[1, 1, 0, 1, 2, 0, 0, 0, 0, 0, 0, 0]]
    assert keep_largest_components_(mask.copy(), connected=False).tolist() == [[1, 1, 0, 1, 0, 0, 0, 2, 2, 0, 0, 0]]


def test_a_large_blob_of_one_class_does_not_displace_the_organ():
    mask = np.zeros((30, 30), np.uint8)
    mask[:4, :9] = np.repeat([1, 2, 3], 3)
    organ = mask.copy()
    mask[15:, 15:] = 1
    assert np.array_equal(keep_largest_components_(mask, connected=True), organ)


@pytest.mark.parametrize(("peak", "expected"), [(0.01, 0.99), (0.45, 0.55), (1.0, 1.0)])
def test_confidence_is_high_for_a_certain_mask_even_if_that_is_empty(peak, expected):
    foreground = torch.full((1, 1, 100, 100), 0.005)
    foreground[..., :20, :20] = peak
    assert compute_confidence(torch.cat([1 - foreground, foreground], 1)) == pytest.approx(expected, abs=1e-4)
