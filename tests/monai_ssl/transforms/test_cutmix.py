import torch
from hypothesis import given
from hypothesis import strategies as st

from monai_ssl.transforms import RandCutMix
from tests.monai_ssl.helpers import seeds


@given(seeds, st.integers(2, 3))
def test_cutmix_pastes_one_box(seed, dims):
    torch.manual_seed(seed)
    images = torch.arange(2.0).view(2, 1, *[1] * dims).expand(2, 1, *[12] * dims)
    assert RandCutMix(1, (2 / 3, 2 / 3))(images)[0].sum() == 8**dims
