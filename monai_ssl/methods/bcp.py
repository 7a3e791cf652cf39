"""Bidirectional copy-paste (Bai et al., 2023)."""

from typing import override

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, harden
from monai_ssl.methods.base import TeacherMethod, forward_jointly
from monai_ssl.transforms import RandCutMix
from monai_ssl.transforms.postprocessing import compute_argmax, keep_largest_components_


class Bcp(TeacherMethod):
    """Pastes a box both ways between labeled and unlabeled images. The teacher labels the unlabeled part."""

    start = 0.25
    ramps_up = False
    cutmix = RandCutMix(1.0, size_range=(2 / 3, 2 / 3))

    def _create_pseudo_labels(self, images: Tensor) -> Tensor:
        probabilities = self.predict_teacher_probabilities(images)
        # The published recipe has no post-processing at test time, but filters the pseudo-labels.
        if not (self.plan.keep_largest or self.plan.recipe == "cardiac_paper"):
            return harden(probabilities)
        masks = compute_argmax(probabilities.transpose(0, 1)).cpu().numpy()
        masks = np.stack([keep_largest_components_(mask, connected=False) for mask in masks])
        return F.one_hot(torch.from_numpy(masks).to(images.device).long(), self.plan.classes).movedim(-1, 1).float()

    @override
    def compute_labeled_losses(self, batch: Batch) -> LossTerms:
        box = self.cutmix.draw(batch.labeled[0])
        images, targets = (self.cutmix.apply(tensor, box) for tensor in batch.labeled)
        (outputs,) = forward_jointly(self.network, images)
        return LossTerms({"supervised": self.loss(outputs, targets)})

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        labeled, ground_truth = batch.labeled
        partners = torch.arange(len(labeled), device=labeled.device) % len(batch.unlabeled)
        pseudo_labels = self._create_pseudo_labels(batch.unlabeled)[partners]
        # The first half takes its box from an unlabeled image, and the second half all but its box.
        is_unlabeled = self.cutmix.draw(labeled)
        is_unlabeled[len(labeled) // 2 :] ^= True
        (outputs,) = forward_jointly(self.network, torch.where(is_unlabeled, batch.unlabeled[partners], labeled))
        return LossTerms(
            {"supervised": self.loss(outputs, ground_truth * ~is_unlabeled)},
            {"unlabeled": self.loss(outputs, pseudo_labels * is_unlabeled)},
        )
