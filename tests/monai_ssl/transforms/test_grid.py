from contextlib import nullcontext
from itertools import permutations

import nibabel
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from data_prep.io.scan import Scan, get_spacing
from monai_ssl import InputError
from monai_ssl.transforms import Grid, Scaling, ToMaskd
from monai_ssl.transforms.preprocessing import preprocess_scan


def create_scan(image):
    return Scan(np.asarray(image.dataobj)[None], get_spacing(image.affine), image.affine)


@given(st.sampled_from(list(permutations(range(3)))), st.tuples(*[st.sampled_from([1, -1])] * 3), st.integers(2, 3))
def test_any_axis_order_gives_the_same_samples_and_its_own_mask(order, directions, dims):
    mask = np.zeros((20, 6, 26), np.uint8)
    mask[2:9, 1:3, 4:20], mask[9:15, 2:5, 3:11] = 1, 2
    clean = nibabel.Nifti1Image(mask, np.diag([1.0, 6.0, 1.2, 1]))
    scan, grid = create_scan(clean.as_reoriented(np.array([order, directions]).T)), Grid(dims, spacing=0.7)
    samples = preprocess_scan(scan, grid, Scaling(1, True))
    assert torch.equal(samples, preprocess_scan(create_scan(clean), grid, Scaling(1, True)))
    assert len(samples) == (6 if dims == 2 else 1)
    target = grid.create_target(scan.array, 3, grid.get_layout(scan)) / 255
    assert np.array_equal(ToMaskd(grid)({"scan": scan, "pred": target})["pred"], scan.array)


@pytest.mark.parametrize(
    "size, spacing, is_valid",
    [(200, 1.5, True), (1500, 0.2, True), (20, 1.5, True), (200, 15, False), (200, 0.15, False)],
)
def test_a_wrong_unit_differs_from_another_scanner_or_crop(size, spacing, is_valid):
    scan = Scan(np.broadcast_to(0, (1, size, size, 2)), (spacing,) * 3, np.diag([spacing] * 3 + [1]))
    with nullcontext() if is_valid else pytest.raises(InputError, match="far from the training scans"):
        Grid(2, spacing=1.5, source_spacing=1.5, source_extent=300).check_spacing(scan)


@pytest.mark.parametrize(
    "spacing, is_confirmed, message",
    [(0.0015, False, "far from"), (1500, False, "far from"), (1500, True, "past the limit")],
)
def test_a_grid_without_source_geometry_rejects_extreme_spacings(spacing, is_confirmed, message):
    scan = Scan(np.zeros((1, 64, 64, 8)), (spacing,) * 3, np.diag([spacing] * 3 + [1]))
    with pytest.raises(InputError, match=message):
        Grid(2, spacing=1.5).check_spacing(scan, is_confirmed)
