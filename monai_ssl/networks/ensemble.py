"""Several networks as one."""

from collections.abc import Sequence
from typing import override

import torch
from torch import Tensor, nn

MIN_PROBABILITY = 1e-9


class Ensemble(nn.Module):
    """Returns logits whose softmax is the mean of the members' probabilities.

    Args:
        members: Networks with the same input and classes.
    """

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    @override
    def forward(self, x: Tensor) -> Tensor:
        probabilities = torch.stack([member(x).float().softmax(1) for member in self.members]).mean(0)
        return probabilities.clamp_min(MIN_PROBABILITY).log()
