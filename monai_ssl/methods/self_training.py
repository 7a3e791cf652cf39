"""Self-training (Bai et al., 2017)."""

from typing import override

from monai_ssl.data.sampler import Batch, PatchBatchSampler
from monai_ssl.losses import LossTerms, harden
from monai_ssl.methods.base import Method, PseudoLabelSettings
from monai_ssl.methods.pseudo_labeled import compute_pseudo_label_losses, create_pseudo_label_handler


class SelfTraining(Method):
    """Trains on the network's own argmax, which is stored anew before each round."""

    ramps_up = False

    @override
    def create_handlers(self, sampler: PatchBatchSampler, pseudo_labels: PseudoLabelSettings) -> list[object]:
        return [create_pseudo_label_handler(sampler, pseudo_labels, self.network)]

    @override
    def uses_unlabeled(self, batch: Batch, progress: float) -> bool:
        return batch.has_pseudo_labels

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        images, probabilities = batch.pseudo_labeled
        return compute_pseudo_label_losses(self, batch, images, harden(probabilities))
