"""Each method's loss terms against values computed by hand."""

import math

import pytest
import torch
from torch import nn

from monai_ssl import InputError, methods
from monai_ssl.methods.auto import dilate_foreground
from tests.monai_ssl.methods.stubs import (
    HIT,
    MISS,
    PLAN,
    PixelwiseNetwork,
    compute_constant_dice_loss,
    compute_terms,
    create_batch,
    create_method,
    create_target,
)

GENERATOR_LOSS = -math.log(0.75)
DISCRIMINATOR_LOSS = -(math.log(0.75) + math.log(0.25)) / 2
SQUARED_ERROR = (0.8 - 0.1) ** 2
PEER_LOSS = -math.log(0.1)
# Class, arguments, the stored pseudo-label's foreground probability, and the expected terms.
CASES = {
    "mean_teacher": (methods.MeanTeacher, {}, None, {"unlabeled": SQUARED_ERROR}),
    "consistency": (methods.Consistency, {}, None, {"unlabeled": SQUARED_ERROR}),
    "cupl_before_labels": (methods.Cupl, {}, None, {"unlabeled": SQUARED_ERROR}),
    "cupl": (methods.Cupl, {}, 0.25, {"unlabeled_pseudo": 0.25 * HIT + 0.75 * MISS}),
    "self_training": (methods.SelfTraining, {}, 0.25, {"unlabeled_pseudo": MISS}),
    "auto": (methods.Auto, {}, None, {"unlabeled_pseudo": MISS}),
    "ict": (methods.Ict, {}, None, {"unlabeled": SQUARED_ERROR}),
    "uamt": (methods.Uamt, {}, None, {"unlabeled": SQUARED_ERROR}),
    "tcsm": (methods.Tcsm, {}, None, {"unlabeled": SQUARED_ERROR}),
    "advent": (methods.Advent, {}, None, {"unlabeled": (0.8 * HIT + 0.2 * MISS) / math.log(2)}),
    "bcp": (methods.Bcp, {}, None, {"unlabeled": MISS}),
    "cps": (methods.CrossPseudo, {}, None, {"supervised": HIT + PEER_LOSS, "unlabeled": MISS + PEER_LOSS}),
    "cross_teaching": (
        methods.CrossTeaching,
        {"dice": True},
        None,
        {"supervised": HIT + PEER_LOSS, "unlabeled": compute_constant_dice_loss(0.2) + compute_constant_dice_loss(0.1)},
    ),
    "unimatch": (
        methods.UniMatch,
        {"threshold": 0.7},
        None,
        dict.fromkeys(("unlabeled_strong", "unlabeled_features"), 0.5 * compute_constant_dice_loss(0.8)),
    ),
    "dan": (methods.Dan, {}, None, {"unlabeled": GENERATOR_LOSS, "discriminator": DISCRIMINATOR_LOSS}),
    "adversarial": (
        methods.Adversarial,
        {},
        None,
        {
            "adversarial": 0.01 * GENERATOR_LOSS,
            "unlabeled_adversarial": 0.001 * GENERATOR_LOSS,
            "unlabeled_self": 0.1 * HIT,
            "discriminator": DISCRIMINATOR_LOSS,
        },
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_loss_terms(name):
    cls, arguments, stored_foreground, expected = CASES[name]
    terms = compute_terms(create_method(cls, **arguments), create_batch(stored_foreground))
    assert terms == pytest.approx({"supervised": HIT} | expected, rel=1e-3)


def test_supervised_loss():
    assert compute_terms(create_method(methods.Supervised), create_batch()) == pytest.approx({"supervised": HIT})


class HalfPlaneNetwork(nn.Module):
    """Ignores its input, and predicts 0.8 in the right half and 0.5 in the left."""

    def __init__(self):
        super().__init__()
        self.logit = nn.Parameter(torch.tensor(math.log(4)))

    def forward(self, x):
        logits = torch.zeros(len(x), 2, *x.shape[2:])
        logits[:, 1, :, x.shape[3] // 2 :] = self.logit
        return logits


def test_dcn_loss_and_gradient():
    # The rotation makes the right half the top half, so the predictions differ by 0.3 in two of four quadrants.
    method = methods.Dcn(HalfPlaneNetwork(), PLAN)
    loss = method(create_batch(), 0.6).unsupervised["unlabeled"]
    loss.backward()
    assert loss.item() == pytest.approx(0.09 / 2)
    assert method.network.logit.grad > 0


@pytest.mark.parametrize("name", CASES)
def test_unsupervised_terms_train_only_students(name):
    cls, arguments, stored_foreground, _ = CASES[name]
    method = create_method(cls, **arguments).requires_grad_(True)
    if method.discriminator is not None:
        nn.init.normal_(method.discriminator[-1].weight, std=0.1)
    sum(method(create_batch(stored_foreground), 0.6).unsupervised.values()).backward()
    assert all(student.conv.bias.grad.abs().sum() > 0 for student in method.students)
    others = [network for network in (getattr(method, "teacher", None), method.discriminator) if network is not None]
    assert all(parameter.grad is None for network in others for parameter in network.parameters())


@pytest.mark.parametrize("cls", [methods.Dan, methods.Adversarial])
def test_the_discriminator_loss_trains_only_the_discriminator(cls):
    method = create_method(cls)
    method(create_batch(), 0.6).supervised["discriminator"].backward()
    assert method.network.conv.bias.grad is None
    assert method.discriminator[-1].bias.grad.item() == pytest.approx(0.25)


@pytest.mark.parametrize("cls", [methods.Consistency, methods.Tcsm, methods.Dcn])
def test_targets_are_warped_with_their_images(cls):
    """A pixel-wise network commutes with any warp, so its loss is near zero unless a target is misaligned."""
    method = cls(PixelwiseNetwork(0.1, slope=4.0), PLAN)
    method.noise = lambda images: images
    batch = create_batch(unlabeled=torch.linspace(0, 1, 48).expand(2, 1, 48, 48))
    batch.labeled = (batch.unlabeled, create_target(1.0))
    assert compute_terms(method, batch)["unlabeled"] < 2e-3


def test_ict_blends_predictions_and_not_images():
    method = methods.Ict(PixelwiseNetwork(0.5, slope=math.log(9)), PLAN)
    method.draw_blend_factors = lambda images: torch.tensor(0.5)
    batch = create_batch(unlabeled=torch.tensor([0.0, 1.0]).view(2, 1, 1, 1).expand(2, 1, 48, 48))
    assert compute_terms(method, batch)["unlabeled"] == pytest.approx((0.75 - (0.5 + 0.9) / 2) ** 2, rel=1e-3)


def test_pixels_below_the_confidence_threshold_are_ignored():
    assert compute_terms(create_method(methods.Uamt, 0.4), create_batch())["unlabeled"] == 0
    assert compute_terms(create_method(methods.Auto, 0.45), create_batch())["unlabeled_pseudo"] == 0
    assert compute_terms(create_method(methods.UniMatch), create_batch())["unlabeled_strong"] == 0


@pytest.mark.parametrize("stored_foreground, fraction, expected", [(0.0, 1.0, MISS), (1.0, 1.0, HIT), (0.0, 0.0, HIT)])
def test_a_stored_label_overrides_the_teacher_away_from_its_structure(stored_foreground, fraction, expected):
    batch = create_batch(stored_foreground)
    batch.pseudo_labeled_fraction = fraction
    assert compute_terms(create_method(methods.Auto, 0.9), batch)["unlabeled_pseudo"] == pytest.approx(
        expected, rel=1e-4
    )


def test_the_foreground_is_dilated_by_one_cell():
    target = create_target(0.0)
    target[:, :, 20:24, 20:24] = create_target(1.0)[:, :, :4, :4]
    dilated = dilate_foreground(target)
    assert dilated[:, :, 16:28, 16:28].all()
    assert dilated.sum() == 2 * 12 * 12


def test_phases_and_ramp():
    assert set(compute_terms(create_method(methods.Bcp), create_batch(), 0.2)) == {"supervised"}
    assert set(compute_terms(create_method(methods.MeanTeacher), create_batch(), 0.03)) == {"supervised"}
    assert "unlabeled_self" not in compute_terms(create_method(methods.Adversarial), create_batch(), 0.2)
    weights = [create_method(methods.MeanTeacher).get_unlabeled_weight(progress) for progress in (0, 0.5, 0.504, 1)]
    assert weights == pytest.approx([0.1 * math.exp(-5), 0.1 * math.exp(-1.25), 0.1 * math.exp(-1.25), 0.1])
    assert create_method(methods.Auto).get_unlabeled_weight(0) == 1


def test_consistency_needs_a_perturbation():
    with pytest.raises(InputError, match="all off"):
        create_method(methods.Consistency, scaling=False, noise=False, rotation=False)
