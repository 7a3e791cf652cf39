"""Loss functions, and the conversion of predictions to targets."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Return the mean cross-entropy over the pixels that are not ignored.

    Args:
        logits: Shape (B, classes, *spatial).
        target: A soft target of the same shape.
    """
    return -(logits.log_softmax(1) * target).sum() / target.sum().clamp_min(1)


def dice_loss(logits: Tensor, target: Tensor, per_image: bool = False) -> Tensor:
    """Return the mean over classes of `1 - (2 sum(pt) + 1) / (sum(p^2) + sum(t^2) + 1)`.

    Args:
        logits: Shape (B, classes, *spatial).
        target: A soft target of the same shape.
        per_image: Sum over each image and not over the batch. Over a batch, a class without a target pixel gets no
            gradient, since in pseudo-labels it may only be below the confidence threshold.
    """
    probabilities = logits.softmax(1) * target.sum(1, keepdim=True)
    axes = [*([] if per_image else [0]), *range(2, logits.ndim)]
    intersection = (probabilities * target).sum(axes)
    target_sizes = target.square().sum(axes)
    dice = (2 * intersection + 1) / (probabilities.square().sum(axes) + target_sizes + 1)
    if not per_image:
        dice = torch.where(target_sizes > 0, dice, dice.detach())
    return 1 - dice.mean()


def squared_error(probabilities: Tensor, target: Tensor) -> Tensor:
    """Return the mean squared error over the classes and the pixels that are not ignored.

    Args:
        probabilities: Shape (B, classes, *spatial).
        target: A soft target of the same shape.
    """
    weight = target.sum(1, keepdim=True)
    return (probabilities * weight - target).square().sum() / (weight.square().sum().clamp_min(1) * target.shape[1])


def compute_discriminator_loss(logits: Tensor, real_count: int) -> Tensor:
    """Return the class-balanced binary cross-entropy of a discriminator.

    Args:
        logits: Its outputs for a batch.
        real_count: The number of real samples, which come first in the batch.
    """
    return (F.softplus(-logits[:real_count]).mean() + F.softplus(logits[real_count:]).mean()) / 2


def compute_entropy(probabilities: Tensor) -> Tensor:
    """Return the entropy (B, 1, *spatial) of each pixel of `probabilities`, as a fraction of its maximum."""
    nats = -(probabilities * probabilities.clamp_min(1e-8).log()).sum(1, keepdim=True)
    return nats / math.log(probabilities.shape[1])


def harden(scores: Tensor) -> Tensor:
    """Return the argmax of `scores` (B, classes, *spatial) as a one-hot target without a gradient."""
    scores = scores.detach()
    is_maximum = (scores == scores.amax(1, keepdim=True)).float()  # Many times faster than argmax on a CPU.
    return is_maximum / is_maximum.sum(1, keepdim=True)
