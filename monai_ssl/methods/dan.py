"""Deep adversarial networks (Zhang et al., 2017)."""

from dataclasses import replace
from typing import override

import torch
import torch.nn.functional as F
from torch import nn

from monai_ssl.config.plan import Plan
from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms
from monai_ssl.losses.functional import compute_discriminator_loss
from monai_ssl.methods.base import Method
from monai_ssl.networks.discriminator import Discriminator, call_frozen


class Dan(Method):
    """A discriminator predicts from an image and its segmentation whether the image was labeled.

    Args:
        network: The segmentation network.
        plan: The run's plan.
        weight: The largest weight of the adversarial loss.
    """

    discriminator: nn.Module

    def __init__(self, network: nn.Module, plan: Plan, weight: float = 0.1) -> None:
        super().__init__(network, plan, weight)
        self.discriminator = Discriminator(len(plan.patch), plan.scaling.channels + plan.classes)

    @classmethod
    @override
    def adjust_plan(cls, plan: Plan, has_unlabeled: bool) -> Plan:
        # Only labeled patches can be centered on foreground, and the discriminator would learn to detect that.
        return replace(plan, near=0.0)

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        labeled = batch.labeled[0]
        # Both batches get the same augmentation, or the discriminator would learn to detect it.
        unlabeled, _ = batch.strong_augmentation(batch.unlabeled, torch.ones_like(batch.unlabeled[:, :1]))
        supervised, logits = self.predict(batch, unlabeled)
        inputs = torch.cat([torch.cat([labeled, unlabeled]), torch.cat(logits).softmax(1)], 1)
        generator_logits = call_frozen(self.discriminator, inputs[len(labeled) :]).float().flatten(1).mean(1)
        discriminator_logits = self.discriminator(inputs.detach()).float().flatten(1).mean(1)
        return LossTerms(
            {"supervised": supervised, "discriminator": compute_discriminator_loss(discriminator_logits, len(labeled))},
            {"unlabeled": F.softplus(-generator_logits).mean()},
        )
