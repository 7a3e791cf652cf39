"""Transformation-consistent self-ensembling, TCSMv2 (Li et al., 2020)."""

from typing import override

import torch

from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, squared_error
from monai_ssl.methods.base import TeacherMethod
from monai_ssl.transforms import RandNoise, RandWarp


class Tcsm(TeacherMethod):
    """The teacher predicts a noisy, flipped, rotated and scaled copy of every image, and its output is mapped back."""

    noise = RandNoise(0.1)

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        images = torch.cat([batch.labeled[0], batch.unlabeled])
        warp = RandWarp(zoom=(0.9, 1.1), mirror=self.plan.mirror, turn_prob=self.plan.mirror).draw(images)
        target = warp.invert(self.predict_teacher_probabilities(warp.apply(self.noise(images))))
        supervised, logits = self.predict(batch, batch.unlabeled)
        return LossTerms({"supervised": supervised}, {"unlabeled": squared_error(torch.cat(logits).softmax(1), target)})
