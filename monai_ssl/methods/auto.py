"""The default method."""

from dataclasses import replace
from typing import override

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from monai_ssl.config.plan import Plan
from monai_ssl.data.sampler import Batch, PatchBatchSampler
from monai_ssl.inferers import SampleInferer
from monai_ssl.losses import LossTerms, harden
from monai_ssl.methods.base import PseudoLabelSettings, TeacherMethod, forward_jointly
from monai_ssl.methods.pseudo_labeled import create_pseudo_label_handler
from monai_ssl.transforms import RandStrongView

# The steps on labeled images after which a teacher's pseudo-labels are useful.
BURN_IN_STEPS = 300


def dilate_foreground(target: Tensor, cell_size: int = 4) -> Tensor:
    """Return the mask (B, 1, *spatial) of the pixels within one or two cells of a target's foreground.

    Args:
        target: A soft target (B, classes, *spatial).
        cell_size: The size of a cell in pixels.
    """
    max_pool = F.max_pool2d if target.ndim == 4 else F.max_pool3d
    cells = max_pool(1 - target[:, :1], cell_size, ceil_mode=True)
    return F.interpolate(max_pool(cells, 3, stride=1, padding=1), target.shape[2:]) > 0.5


class Auto(TeacherMethod):
    """Weak-to-strong consistency with an EMA teacher, which is also used for inference.

    Where a case has a stored, post-processed pseudo-label, patches are centered on its structure, and the teacher's
    foreground elsewhere counts as background.

    Args:
        network: The segmentation network.
        plan: The run's plan.
        weight: The weight of the pseudo-label loss.
        threshold: The teacher's probability from which a pixel is used.
    """

    ramps_up = False

    def __init__(self, network: nn.Module, plan: Plan, weight: float = 1.0, threshold: float = 0.6) -> None:
        super().__init__(network, plan, weight, ship="teacher")
        self.threshold = threshold
        # Where left and right matter, a pasted box could put an organ on the wrong side.
        self.strong_augmentation = RandStrongView(plan.swell, plan.shade, 1.0, 0.5 if plan.mirror else plan.cutmix)

    @classmethod
    @override
    def adjust_plan(cls, plan: Plan, has_unlabeled: bool) -> Plan:
        if plan.recipe != "planned" or not has_unlabeled:
            return plan
        return replace(
            plan,
            labeled_batch=plan.unlabeled_batch,
            unlabeled_batch=plan.labeled_batch,
            warm_up=round(float(np.clip(BURN_IN_STEPS / plan.steps, 0.1, 0.8)), 2),
        )

    @override
    def create_handlers(self, sampler: PatchBatchSampler, pseudo_labels: PseudoLabelSettings) -> list[object]:
        handlers = super().create_handlers(sampler, pseudo_labels)
        # Only for one structure in a larger image: there, post-processing corrects the teacher and locates patches.
        if self.plan.inferer.focus:
            limits: PseudoLabelSettings = {"batch": max(1, self.plan.unlabeled_batch // 2), "patch": [*self.plan.patch]}
            inferer = SampleInferer(self.plan.inferer.window)
            update = create_pseudo_label_handler(sampler, {**limits, **pseudo_labels}, self.teacher, inferer=inferer)
            update.start = max(update.start, self.plan.warm_up)  # Nothing reads the labels during the warm-up.
            handlers.append(update)
        return handlers

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        labeled, ground_truth = batch.labeled
        if batch.has_pseudo_labels and torch.rand(()) < batch.pseudo_labeled_fraction:
            weak_view, stored_labels = batch.pseudo_labeled
            probabilities = self.predict_teacher_probabilities(weak_view)
            probabilities = torch.where(dilate_foreground(stored_labels), probabilities, stored_labels)
        else:
            weak_view = batch.unlabeled
            probabilities = self.predict_teacher_probabilities(weak_view)
        confidence_mask = probabilities.amax(1, keepdim=True) >= self.threshold
        strong_view, pseudo_labels = self.strong_augmentation(weak_view, harden(probabilities) * confidence_mask)
        labeled_outputs, unlabeled_outputs = forward_jointly(self.network, labeled, strong_view)
        return LossTerms(
            {"supervised": self.loss(labeled_outputs, ground_truth)},
            {"unlabeled_pseudo": self.loss(unlabeled_outputs, pseudo_labels)},
        )
