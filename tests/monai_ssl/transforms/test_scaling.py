import numpy as np
import pytest
import torch

from data_prep.io.scan import Scan
from monai_ssl import InputError
from monai_ssl.transforms import Grid, Scaling
from monai_ssl.transforms.preprocessing import preprocess_scan


def test_bit_depth_and_gray_as_rgb_do_not_matter():
    gray = np.random.default_rng(0).integers(0, 256, (1, 20, 30)).astype(np.uint8)
    arrays = (gray, gray.astype(np.uint16) * 16, gray.repeat(3, 0), gray * 4000.0)
    first, *others = (preprocess_scan(Scan(array), Grid(2, size=(16, 16)), Scaling(1, False)) for array in arrays)
    for other in others:
        torch.testing.assert_close(other, first)


def test_constant_scan_and_ct_window():
    scan = Scan(np.full((1, 4, 4, 4), -100, np.int16), (1, 1, 1), np.eye(4))
    assert preprocess_scan(scan, Grid(3), Scaling(1, True)).unique().tolist() == [0]
    assert preprocess_scan(scan, Grid(3), Scaling(1, True, windows=[[-200, 200]])).unique().tolist() == [0.25]


def test_other_image_types_are_rejected():
    color = Scan(np.random.default_rng(0).random((3, 8, 8)))
    with pytest.raises(InputError, match="has 3 channel"):
        Scaling(1, False).match_channels(color)
    with pytest.raises(InputError, match="is a 2D image, but this run is for volumes"):
        Scaling(3, True).match_channels(color)


@pytest.mark.parametrize("overlay_size", [4, 24])
def test_a_gray_run_accepts_a_color_overlay(overlay_size):
    gray = np.random.default_rng(0).integers(0, 200, (1, 64, 64)).astype(np.uint8)
    image = gray.repeat(3, 0)
    image[:, :overlay_size, :overlay_size] = np.reshape([255, 200, 0], (3, 1, 1))
    matched = Scaling(1, False).match_channels(Scan(image))
    assert np.array_equal(matched[:, overlay_size:], gray[:, overlay_size:])


def test_a_gray_run_rejects_a_color_image_with_a_wide_black_border():
    image = np.zeros((3, 64, 64), np.uint8)
    image[:, 20:44, 20:44] = np.reshape([220, 90, 80], (3, 1, 1))
    with pytest.raises(InputError, match="has 3 channel"):
        Scaling(1, False).match_channels(Scan(image))
