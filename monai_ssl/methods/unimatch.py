"""UniMatch (Yang et al., 2023)."""

from typing import override

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from data_prep.errors import InputError
from monai_ssl.config.plan import Plan
from monai_ssl.data.sampler import Batch
from monai_ssl.hardware import to_channels_last
from monai_ssl.losses import LossTerms, dice_loss, harden
from monai_ssl.methods.base import Method
from monai_ssl.networks.base import EncoderDecoder, average_heads
from monai_ssl.transforms import RandAppearance, RandCutMix


def _drop_channels(features: Tensor) -> Tensor:
    return features * F.dropout(features.new_ones(features.shape[:2] + (1,) * (features.ndim - 2)), 0.5)


class UniMatch(Method):
    """The confident argmax of a weak view supervises two strong views and a view with channel dropout.

    Args:
        network: An `EncoderDecoder`, whose features are perturbed.
        plan: The run's plan.
        weight: The weight of the unsupervised terms.
        threshold: The probability from which a pixel is used.
    """

    network: EncoderDecoder
    ramps_up = False
    appearance = RandAppearance(1.0)
    cutmix = RandCutMix(0.5)

    def __init__(self, network: nn.Module, plan: Plan, weight: float = 1.0, threshold: float = 0.95) -> None:
        if not isinstance(network, EncoderDecoder):
            raise InputError("unimatch perturbs features, so its network must be a monai_ssl.networks.EncoderDecoder.")
        super().__init__(network, plan, weight)
        self.threshold = threshold

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        labeled, ground_truth = batch.labeled
        weak_view = batch.unlabeled
        boxes = [self.cutmix.draw(weak_view) for _ in range(2)]
        strong_views = [self.cutmix.apply(self.appearance(weak_view), box) for box in boxes]
        images = to_channels_last(torch.cat([labeled, *strong_views, weak_view]))
        features = self.network.encode(self.network.pad(images))
        features = [torch.cat([level, _drop_channels(level[-len(weak_view) :])]) for level in features]
        outputs = self.network.decode_logits(features, weak_view.shape[2:])
        heads = [outputs] if isinstance(outputs, Tensor) else outputs
        *strong_logits, weak_logits, dropout_logits = average_heads(outputs)[len(labeled) :].chunk(4)
        probabilities = weak_logits.detach().softmax(1)
        target = harden(probabilities) * (probabilities.amax(1, keepdim=True) >= self.threshold)
        errors = [
            dice_loss(logits, self.cutmix.apply(target, box)) for logits, box in zip(strong_logits, boxes, strict=True)
        ]
        return LossTerms(
            {"supervised": self.loss([head[: len(labeled)] for head in heads], ground_truth)},
            {
                "unlabeled_strong": 0.25 * (errors[0] + errors[1]),
                "unlabeled_features": 0.5 * dice_loss(dropout_logits, target),
            },
        )
