import math

import pytest
import torch

from monai_ssl.losses import LossTerms, SegmentationLoss, cross_entropy, dice_loss, squared_error
from tests.monai_ssl.methods.stubs import HIT, PIXEL_COUNT, compute_constant_dice_loss, create_target


def test_the_segmentation_loss_averages_its_terms_and_heads():
    logits = create_target(0.8).log()
    expected = (HIT + compute_constant_dice_loss(0.8)) / 2
    assert SegmentationLoss()([logits, logits], create_target(1.0)).item() == pytest.approx(expected)


def test_pixels_with_an_all_zero_target_are_ignored():
    logits = create_target(0.8).log()
    target = create_target(1.0)
    logits[0] = 9.0
    target[0] = 0.0
    assert cross_entropy(logits, target).item() == pytest.approx(-math.log(0.8))
    assert dice_loss(logits, target).item() == pytest.approx(compute_constant_dice_loss(0.8, PIXEL_COUNT / 2))
    assert squared_error(logits.softmax(1), target).item() == pytest.approx(0.04)


def test_dice_does_not_suppress_a_class_without_target_pixels():
    logits = torch.zeros(1, 3, 4, 4, requires_grad=True)
    with torch.no_grad():
        logits[:, 1] = -3
    target = torch.zeros(1, 3, 4, 4)
    target[:, 0] = 1
    (gradient,) = torch.autograd.grad(dice_loss(logits, target), logits)
    background = logits.softmax(1)[:, 0]
    (expected,) = torch.autograd.grad(-(2 * background.sum() + 1) / (background.square().sum() + 17) / 3, logits)
    torch.testing.assert_close(gradient, expected)


def test_only_unsupervised_terms_are_weighted():
    one = torch.tensor(1.0)
    assert LossTerms({"unlabeled_in_name_only": one}, {"consistency": 2 * one}).compute_total(0.25) == 1.5
    assert LossTerms.from_dict({"supervised": one, "unlabeled": 2 * one}).compute_total(0.25) == 1.5
