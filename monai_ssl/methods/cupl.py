"""The polyp paper's method: continuous update of pseudo-labels."""

from typing import override

from monai_ssl.data.sampler import Batch, PatchBatchSampler
from monai_ssl.losses import LossTerms
from monai_ssl.methods.base import PseudoLabelSettings
from monai_ssl.methods.consistency import Consistency
from monai_ssl.methods.pseudo_labeled import compute_pseudo_label_losses, create_pseudo_label_handler


class Cupl(Consistency):
    """Consistency training until pseudo-labels are accepted. Their images then train like labeled ones."""

    is_pseudo_labeling = False

    @override
    def create_handlers(self, sampler: PatchBatchSampler, pseudo_labels: PseudoLabelSettings) -> list[object]:
        update = create_pseudo_label_handler(sampler, pseudo_labels, self.teacher, student=self.network)
        return [*super().create_handlers(sampler, pseudo_labels), update]

    @override
    def get_unlabeled_weight(self, progress: float) -> float:
        # The consistency phase is half of the run, so its ramp is twice as steep.
        return 1.0 if self.is_pseudo_labeling else super().get_unlabeled_weight(min(1.0, 2 * progress))

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        self.is_pseudo_labeling = batch.has_pseudo_labels
        if not self.is_pseudo_labeling:
            return super().losses(batch, progress)
        return compute_pseudo_label_losses(self, batch, *batch.pseudo_labeled)
