import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from monai_ssl.inferers.quantization import benefits_from_int8, round_preserving_sums
from monai_ssl.networks import LightUNet3D, LightViT, UNet


@given(arrays(np.float64, (3, 9), elements=st.floats(-62, 62)))
def test_rounding_preserves_each_kernels_sum(values):
    rounded = round_preserving_sums(values)
    assert np.array_equal(rounded, rounded.round())
    assert np.abs(rounded - values).max() <= 1
    assert np.abs(rounded.sum(-1) - values.sum(-1)).max() <= 0.5 + 1e-9


@pytest.mark.parametrize(
    "create_network, expected",
    [
        (lambda: UNet(1, 2), True),
        (lambda: LightUNet3D(1, 2), True),
        (lambda: UNet(1, 2, widths=[4, 8]), False),
        (lambda: LightViT(3, 2, taps=[1]), False),
    ],
)
def test_only_large_convolutional_networks_are_quantized(create_network, expected):
    assert benefits_from_int8(create_network()) == expected
