"""Cross-pseudo supervision: CESS-ViT (the cardiac paper's equations 1-3), CPS and cross-teaching."""

from typing import override

from torch import nn

from monai_ssl.config.plan import Plan
from monai_ssl.config.sections import NetworkConfig
from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, cross_entropy, dice_loss, harden
from monai_ssl.methods.base import Method


class CrossPseudo(Method):
    """Two networks each learn the other's argmax. The first is used for inference.

    Args:
        network: The first network.
        peer: The second network, with another initialization.
        plan: The run's plan.
        weight: The largest weight of the cross loss.
        dice: Use the Dice loss as the cross loss, in place of cross-entropy.
    """

    def __init__(
        self, network: nn.Module, peer: nn.Module, plan: Plan, weight: float = 0.1, dice: bool = False
    ) -> None:
        super().__init__(network, plan, weight)
        self.peer = peer
        self.cross_loss = dice_loss if dice else cross_entropy

    @classmethod
    @override
    def get_peer_config(cls, plan: Plan) -> NetworkConfig:
        return plan.network

    @property
    @override
    def students(self) -> list[nn.Module]:
        return [self.network, self.peer]

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        supervised, (_, logits) = self.predict(batch, batch.unlabeled)
        peer_supervised, (_, peer_logits) = self.predict(batch, batch.unlabeled, network=self.peer)
        cross_loss = self.cross_loss(logits, harden(peer_logits)) + self.cross_loss(peer_logits, harden(logits))
        return LossTerms({"supervised": supervised + peer_supervised}, {"unlabeled": cross_loss})


class CrossTeaching(CrossPseudo):
    """Cross-pseudo supervision between a convolutional network and a transformer."""

    @classmethod
    @override
    def get_peer_config(cls, plan: Plan) -> NetworkConfig:
        return plan.counterpart
