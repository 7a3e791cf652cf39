import copy

import pytest
import torch
from monai.transforms import Compose
from monai.utils import set_determinism

from monai_ssl.transforms import RandAppearance, RandCutMix, RandNoise, RandStrongView, RandWarp

TRANSFORMS = [RandWarp(180, (0.8, 1.2), 0.1, 0.04), RandAppearance(), RandCutMix(1), RandNoise()]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_augmentation_keeps_full_precision_under_autocast(transform):
    batch, results = torch.rand(3, 2, 24, 24), []
    for enabled in (False, True):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            results.append(transform(batch))
    assert torch.equal(*results)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_compose_set_random_state_determines_the_draws(transform):
    batch = torch.rand(3, 2, 24, 24)
    compose = Compose([copy.deepcopy(transform)])
    results = []
    for global_seed, seed in enumerate((1, 1, 2)):
        torch.manual_seed(global_seed)
        results.append(compose.set_random_state(seed)(batch))
    assert torch.equal(results[0], results[1])
    assert not torch.equal(results[0], results[2])
    assert not torch.equal(results[2], compose(batch))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_set_determinism_determines_the_draws(transform):
    batch = torch.rand(3, 2, 24, 24)
    results = []
    for _ in range(2):
        set_determinism(5)
        results.append([transform(batch), Compose([copy.deepcopy(transform)])(batch)])
    set_determinism(None)
    torch.testing.assert_close(*results, atol=0, rtol=0)


def test_the_strong_view_seeds_its_parts():
    images = torch.rand(4, 1, 24, 24)
    targets = torch.cat([images < 0.5, images >= 0.5], 1).float()
    transform = RandStrongView(0.08, 0.7, 1, 1)
    first, second, other = (transform.set_random_state(seed)(images, targets)[0] for seed in (1, 1, 2))
    assert torch.equal(first, second)
    assert not torch.equal(first, other)
