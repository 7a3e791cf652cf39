"""Uncertainty-aware mean teacher (Yu et al., 2019)."""

from typing import override

import torch

from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, compute_entropy, squared_error
from monai_ssl.methods.base import TeacherMethod, compute_gaussian_ramp
from monai_ssl.transforms import RandNoise


class Uamt(TeacherMethod):
    """Mean teacher on the pixels where the mean of several noisy teacher passes has a low entropy."""

    pass_count = 8
    noise = RandNoise(0.1)

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        passes = [self.predict_teacher_probabilities(self.noise(batch.unlabeled)) for _ in range(self.pass_count)]
        max_entropy = 0.75 + 0.25 * compute_gaussian_ramp(progress)
        confidence_mask = compute_entropy(torch.stack(passes).mean(0)) < max_entropy
        supervised, (_, logits) = self.predict(batch, batch.unlabeled)
        error = squared_error(logits.softmax(1), passes[0] * confidence_mask)
        return LossTerms({"supervised": supervised}, {"unlabeled": error})
