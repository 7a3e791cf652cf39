"""The supervised loss of every recipe."""

import torch
from torch import Tensor, nn

from monai_ssl.losses.functional import cross_entropy, dice_loss
from monai_ssl.networks.base import Outputs


class SegmentationLoss(nn.Module):
    """`(1 - dice) * cross-entropy + dice * Dice loss`, averaged over a network's supervised heads.

    Args:
        dice: The weight of the Dice loss.
        per_image: Compute the Dice loss per image and not over the batch.
    """

    def __init__(self, dice: float = 0.5, per_image: bool = False) -> None:
        super().__init__()
        self.dice = dice
        self.per_image = per_image

    def forward(self, outputs: Outputs, target: Tensor) -> Tensor:
        """Return the loss.

        Args:
            outputs: Logits (B, classes, *spatial), or a list with those of each head.
            target: A soft target of the same shape.
        """
        if not isinstance(outputs, Tensor):
            return torch.stack([self(head, target) for head in outputs]).mean()
        logits = outputs.float()
        loss = (1 - self.dice) * cross_entropy(logits, target)
        return loss + self.dice * dice_loss(logits, target, self.per_image) if self.dice else loss
