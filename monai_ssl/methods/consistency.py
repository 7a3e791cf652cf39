"""The polyp paper's consistency loss (its equations 3 and 4)."""

from typing import override

import torch
from torch import nn

from data_prep.errors import InputError
from monai_ssl.config.plan import Plan
from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, squared_error
from monai_ssl.methods.base import InferenceNetwork, TeacherMethod
from monai_ssl.transforms import RandNoise, RandWarp


class Consistency(TeacherMethod):
    """On scaled, noisy and rotated views, the student matches the teacher's prediction for the original image.

    Args:
        network: The segmentation network.
        plan: The run's plan.
        weight: The largest weight of the consistency loss.
        ship: The network that is used for inference.
        scaling: Use the scaled view.
        noise: Use the noisy view.
        rotation: Use the rotated view.
    """

    def __init__(
        self,
        network: nn.Module,
        plan: Plan,
        weight: float = 1.0,
        ship: InferenceNetwork = "teacher",
        scaling: bool = True,
        noise: bool = True,
        rotation: bool = True,
    ) -> None:
        super().__init__(network, plan, weight, ship)
        if not (scaling or noise or rotation):
            raise InputError("Scaling, noise and rotation are all off. Turn one on, or use the method supervised.")
        self.warps = []
        if scaling:
            self.warps.append(RandWarp(zoom=(0.8, 1.25)))
        if rotation:
            self.warps.append(RandWarp(degrees=90 if plan.mirror else 15))
        self.noise = RandNoise(0.1) if noise else None

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        images = batch.unlabeled
        probabilities = self.predict_teacher_probabilities(images)
        warps = [warp.draw(images) for warp in self.warps]
        views = [warp.apply(images) for warp in warps]
        targets = [warp.apply(probabilities) for warp in warps]
        if self.noise:
            views.append(self.noise(images))
            targets.append(probabilities)
        supervised, (_, *view_logits) = self.predict(batch, *views)
        errors = [squared_error(logits.softmax(1), target) for logits, target in zip(view_logits, targets, strict=True)]
        return LossTerms({"supervised": supervised}, {"unlabeled": torch.stack(errors).mean()})
