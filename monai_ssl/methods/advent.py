"""Entropy minimization, from ADVENT (Vu et al., 2019)."""

from typing import override

import torch

from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, compute_entropy
from monai_ssl.methods.base import Method


class Advent(Method):
    """Minimizes the mean pixel entropy on the whole batch."""

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        supervised, logits = self.predict(batch, batch.unlabeled)
        entropy = compute_entropy(torch.cat(logits).softmax(1))
        return LossTerms({"supervised": supervised}, {"unlabeled": entropy.mean()})
