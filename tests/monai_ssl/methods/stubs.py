"""Networks and batches whose losses can be computed by hand."""

import math
from types import SimpleNamespace

import torch
from torch import nn

from monai_ssl import methods
from monai_ssl.networks import EncoderDecoder
from monai_ssl.planning.recipes import create_plan

PLAN = create_plan().apply_settings({"classes": 2, "patch": [48, 48], "loss": {"dice": 0}, "warm_up": 0})
PIXEL_COUNT = 2 * 48 * 48
# The cross-entropy of the student, which predicts 0.8, against foreground and against background.
HIT = -math.log(0.8)
MISS = -math.log(0.2)


class PixelwiseNetwork(EncoderDecoder):
    """Its foreground logit is `logit(foreground) + slope * pixel`. It records its inputs."""

    def __init__(self, foreground, slope=0.0):
        super().__init__()
        self.conv = nn.Conv2d(1, 2, 1)
        self.conv.weight.data = torch.tensor([0.0, slope]).view(2, 1, 1, 1)
        self.conv.bias.data = torch.tensor([1 - foreground, foreground]).log()
        self.inputs = []

    def encode(self, x):
        self.inputs.append(x)
        return [x]

    def decode(self, features):
        return self.conv(features[0])


def create_target(foreground):
    return torch.tensor([1 - foreground, foreground]).view(1, 2, 1, 1).repeat(2, 1, 48, 48)


def create_batch(stored_foreground=None, unlabeled=None):
    torch.manual_seed(0)
    unlabeled = torch.rand(2, 1, 48, 48) if unlabeled is None else unlabeled
    return SimpleNamespace(
        labeled=(torch.rand(2, 1, 48, 48), create_target(1.0)),
        unlabeled=unlabeled,
        pseudo_labeled=(unlabeled, create_target(stored_foreground or 0.0)),
        has_unlabeled=True,
        has_pseudo_labels=stored_foreground is not None,
        strong_augmentation=lambda images, targets: (images, targets),
    )


def create_method(cls, teacher_foreground=0.1, **arguments):
    """The student predicts 0.8, a teacher or peer `teacher_foreground`, and a discriminator 0.75."""
    if issubclass(cls, methods.CrossPseudo):
        arguments["peer"] = PixelwiseNetwork(teacher_foreground)
    method = cls(PixelwiseNetwork(0.8), plan=PLAN, **arguments)
    if isinstance(method, methods.TeacherMethod):
        method.teacher.load_state_dict(PixelwiseNetwork(teacher_foreground).state_dict())
    if method.discriminator is not None:
        nn.init.zeros_(method.discriminator[-1].weight)
        nn.init.constant_(method.discriminator[-1].bias, math.log(3))
    return method


def compute_terms(method, batch, progress=0.6):
    terms = method(batch, progress)
    return {name: term.item() for name, term in (terms.supervised | terms.unsupervised).items()}


def compute_constant_dice_loss(probability, pixel_count=PIXEL_COUNT):
    """The Dice loss of a constant probability for the one class that fills the target."""
    target_dice = (2 * probability * pixel_count + 1) / (probability**2 * pixel_count + pixel_count + 1)
    other_dice = 1 / ((1 - probability) ** 2 * pixel_count + 1)
    return 1 - (target_dice + other_dice) / 2
