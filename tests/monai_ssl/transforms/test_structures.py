import pytest
import torch

from monai_ssl.transforms import RandStructures


@pytest.mark.parametrize("size", [(64, 48), (32, 32, 40)])
def test_structures_change_size_and_stay_on_their_images(size):
    torch.manual_seed(0)
    radius = torch.stack(torch.meshgrid(*(torch.linspace(-1, 1, size) for size in size), indexing="ij")).norm(dim=0)
    classes = ((radius < 0.7).long() + (radius < 0.4)).expand(40, *size)
    targets = torch.nn.functional.one_hot(classes).movedim(-1, 1).float()
    with torch.autocast("cpu", torch.bfloat16):
        images, moved = RandStructures(swell=0.08)(classes[:, None] / 2, targets)
    assert (images[:, 0] - (moved[:, 1] / 2 + moved[:, 2])).abs().mean() < 0.005
    ratios = moved[:, 2].flatten(1).sum(1) / targets[0, 2].sum()
    assert ratios.min() < 0.8 < 1.2 < ratios.max()


def test_each_class_gets_its_own_brightness():
    torch.manual_seed(0)
    targets = torch.eye(3).repeat_interleave(10, 1)[None, :, None].expand(40, 3, 10, 30)
    images, same = RandStructures(shade=0.7)(torch.ones(40, 1, 10, 30), targets)
    background, first, second = images[:, 0, 5, 5::10].log().T
    assert torch.equal(same, targets)
    assert not background.any()
    assert 0.5 < first.abs().max() <= 0.7
    assert (first * second < 0).any()
