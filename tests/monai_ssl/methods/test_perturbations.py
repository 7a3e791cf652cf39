"""What each method's networks receive, which tells apart the methods that constant networks give one loss."""

from dataclasses import replace

import pytest
import torch

from monai_ssl import methods
from tests.monai_ssl.helpers import create_ramp
from tests.monai_ssl.methods.stubs import PLAN, PixelwiseNetwork, compute_terms, create_batch, create_method

NOISE_STD = 0.096  # 0.1, clipped at two standard deviations.
RAMP = create_ramp([48, 48])[:, :1].expand(2, -1, -1, -1)


def record_inputs(cls, unlabeled=RAMP, progress=0.6, **arguments):
    """Return the student's unlabeled views, and the input of each of the teacher's passes."""
    method = create_method(cls, **arguments)
    method(create_batch(unlabeled=unlabeled), progress)
    return method.network.inputs[0][2:].split(2), method.labeling_network.inputs


@pytest.mark.parametrize("cls, pass_count", [(methods.MeanTeacher, 1), (methods.Uamt, 8)])
def test_only_the_teacher_gets_noise(cls, pass_count):
    (student_view,), teacher_views = record_inputs(cls)
    assert torch.equal(student_view, RAMP)
    assert [(view - RAMP).std() for view in teacher_views] == pytest.approx([NOISE_STD] * pass_count, abs=0.005)
    assert len({view.sum().item() for view in teacher_views}) == pass_count


def test_the_mean_teacher_loss_is_the_effect_of_the_noise():
    # At probability 0.5 and slope 1, a small change d of a pixel changes both probabilities by d / 4.
    method = methods.MeanTeacher(PixelwiseNetwork(0.5, slope=1.0), PLAN)
    loss = compute_terms(method, create_batch(unlabeled=torch.zeros(2, 1, 48, 48)))["unlabeled"]
    assert loss == pytest.approx((NOISE_STD / 4) ** 2, rel=0.1)


@pytest.mark.parametrize("cls", [methods.Consistency, methods.Cupl])
def test_the_student_gets_a_scaled_a_rotated_and_a_noisy_view(cls):
    (scaled, rotated, noisy), (teacher_view,) = record_inputs(cls)
    assert torch.equal(teacher_view, RAMP)
    center = (..., slice(16, 32), slice(16, 32))
    assert scaled[center].diff(dim=-1).abs().max() < 1e-5
    assert (scaled - RAMP)[center].abs().max() > 0.005
    assert rotated[center].diff(dim=-1).abs().max() > 0.002
    assert (noisy - RAMP).std() == pytest.approx(NOISE_STD, abs=0.005)


@pytest.mark.parametrize("perturbation", ["scaling", "noise", "rotation"])
def test_each_perturbation_can_be_turned_off(perturbation):
    assert len(record_inputs(methods.Consistency, **{perturbation: False})[0]) == 2


def test_the_tcsm_teacher_gets_every_image_noisy_and_warped():
    (student_view,), (teacher_view,) = record_inputs(methods.Tcsm)
    assert torch.equal(student_view, RAMP)
    assert len(teacher_view) == 4
    assert (teacher_view[2:] - RAMP).abs().mean() > 0.15
    assert teacher_view[2:, :, 8:-8, 8:-8].diff(2).std() > 0.05


def test_the_ict_student_gets_a_blend():
    images = torch.tensor([0.0, 1.0]).view(2, 1, 1, 1).expand(2, 1, 48, 48)
    (student_view,), (teacher_view,) = record_inputs(methods.Ict, images)
    assert torch.equal(teacher_view, images)
    assert not torch.equal(student_view, images)
    assert all(len(image.unique()) == 1 and 0 <= image.min() <= 1 for image in student_view)


def test_the_auto_student_gets_the_strong_view():
    (student_view,), (teacher_view,) = record_inputs(methods.Auto)
    assert torch.equal(teacher_view, RAMP)
    assert (student_view - RAMP).abs().mean() > 0.02


def test_unimatch_gets_two_different_strong_views_and_the_weak_view():
    (first, second, weak), _ = record_inputs(methods.UniMatch)
    assert torch.equal(weak, RAMP)
    assert min((first - second).abs().mean(), (first - RAMP).abs().mean(), (second - RAMP).abs().mean()) > 0.02


def test_bcp_pastes_in_both_directions():
    method = create_method(methods.Bcp)
    method(create_batch(unlabeled=torch.full((2, 1, 48, 48), -1.0)), 0.6)
    unlabeled_fractions = (method.network.inputs[0] < 0).float().mean((1, 2, 3))
    assert unlabeled_fractions.tolist() == pytest.approx([4 / 9, 5 / 9])


@pytest.mark.parametrize(
    "changes, expected_pixel_count", [({}, 34), ({"keep_largest": True}, 25), ({"recipe": "cardiac_paper"}, 25)]
)
def test_bcp_keeps_the_largest_component_only_for_a_single_object(changes, expected_pixel_count):
    images = torch.full((1, 1, 48, 48), -1.0)
    images[..., :5, :5] = images[..., 20:23, 20:23] = 1
    plan = replace(PLAN, **{"recipe": "planned", "keep_largest": False, "classes": 2} | changes)
    pseudo_labels = methods.Bcp(PixelwiseNetwork(0.5, slope=1.0), plan)._create_pseudo_labels(images)
    assert pseudo_labels[:, 1].sum() == expected_pixel_count
    assert pseudo_labels.sum(1).eq(1).all()
