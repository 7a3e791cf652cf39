"""Interpolation consistency training (Verma et al., 2019)."""

from typing import override

import torch
from torch import Tensor

from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, squared_error
from monai_ssl.methods.base import TeacherMethod


class Ict(TeacherMethod):
    """A blend of two images must give the same blend of the teacher's predictions."""

    def draw_blend_factors(self, images: Tensor) -> Tensor:
        """Return a Beta(0.2, 0.2) factor for each of `images`."""
        shape = torch.Size((len(images),) + (1,) * (images.ndim - 1))
        return torch.distributions.Beta(0.2, 0.2).sample(shape).to(images.device, non_blocking=True)

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        images = batch.unlabeled
        factors = self.draw_blend_factors(images)
        probabilities = self.predict_teacher_probabilities(images)
        blended_images = torch.lerp(images, images.roll(1, 0), factors)
        target = torch.lerp(probabilities, probabilities.roll(1, 0), factors)
        supervised, (_, logits) = self.predict(batch, blended_images)
        return LossTerms({"supervised": supervised}, {"unlabeled": squared_error(logits.softmax(1), target)})
