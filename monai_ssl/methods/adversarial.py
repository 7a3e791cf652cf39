"""Adversarial learning for semi-supervised segmentation (Hung et al., 2018)."""

from typing import override

import torch
import torch.nn.functional as F
from torch import nn

from monai_ssl.config.plan import Plan
from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, cross_entropy, harden
from monai_ssl.losses.functional import compute_discriminator_loss
from monai_ssl.methods.base import Method
from monai_ssl.networks.base import resize
from monai_ssl.networks.discriminator import Discriminator, call_frozen

SELF_TRAINING_START = 0.25
SELF_TRAINING_THRESHOLD = 0.2


class Adversarial(Method):
    """A per-pixel discriminator separates ground truth from predictions. Those that it accepts become pseudo-labels.

    Args:
        network: The segmentation network.
        plan: The run's plan.
        weight: A factor on the paper's weights of the unsupervised terms.
    """

    discriminator: nn.Module
    ramps_up = False

    def __init__(self, network: nn.Module, plan: Plan, weight: float = 1.0) -> None:
        super().__init__(network, plan, weight)
        self.discriminator = Discriminator(len(plan.patch), plan.classes)

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        ground_truth = batch.labeled[1]
        labeled_count = len(ground_truth)
        size = ground_truth.shape[2:]
        supervised, logits = self.predict(batch, batch.unlabeled)
        probabilities = torch.cat(logits).softmax(1)
        # Unlabeled pixels take the prediction, or the discriminator would recognize a partial mask by its gaps.
        gap = (1 - ground_truth.sum(1, keepdim=True)).clamp_min(0)
        ground_truth = ground_truth + gap * probabilities[:labeled_count].detach()
        generator_logits = resize(call_frozen(self.discriminator, probabilities).float(), size)
        discriminator_logits = resize(
            self.discriminator(torch.cat([ground_truth, probabilities.detach()])).float(), size
        )
        terms = LossTerms(
            {
                "supervised": supervised,
                "adversarial": 0.01 * F.softplus(-generator_logits[:labeled_count]).mean(),
                "discriminator": compute_discriminator_loss(discriminator_logits, labeled_count),
            },
            {"unlabeled_adversarial": 0.001 * F.softplus(-generator_logits[labeled_count:]).mean()},
        )
        if progress >= SELF_TRAINING_START:
            confidence_mask = generator_logits[labeled_count:].detach().sigmoid() >= SELF_TRAINING_THRESHOLD
            terms.unsupervised["unlabeled_self"] = 0.1 * cross_entropy(logits[1], harden(logits[1]) * confidence_mask)
        return terms
