import pytest
import torch
from hypothesis import given

from monai_ssl.transforms import RandAppearance, RandNoise
from tests.monai_ssl.helpers import create_ramp, seeds, sizes


@given(seeds, sizes)
def test_appearance_is_finite_and_does_not_modify_its_input(seed, size):
    torch.manual_seed(seed)
    images = create_ramp(size)
    assert RandAppearance()(images).isfinite().all()
    assert 0 < (RandNoise(0.1)(images) - images).abs().max() <= 0.2001
    assert torch.equal(images, create_ramp(size))


def test_appearance_changes_each_image_differently_and_in_proportion_to_its_strength():
    images = 0.25 + create_ramp([24, 24])[:, :1].expand(200, 3, -1, -1) / 2
    changes = []
    for strength in (0, 0.5, 1):
        torch.manual_seed(0)
        augmented = RandAppearance(strength)(images)
        changes.append((augmented - images).abs().mean().item())
    assert changes[0] == 0
    assert changes[2] == pytest.approx(2 * changes[1], rel=0.15)
    assert augmented.mean((1, 2, 3)).std() > 0.1
    assert (augmented[:, 0] - augmented[:, 1]).abs().mean() > 0.02
    assert augmented[:, :, 12].diff().abs().mean() > 0.01  # The ramp is constant along a row, apart from the noise.


def test_noise_has_its_standard_deviation():
    torch.manual_seed(0)
    assert RandNoise(0.1)(torch.zeros(4, 1, 64, 64)).std() == pytest.approx(0.096, abs=0.003)  # Clipping lowers it.
