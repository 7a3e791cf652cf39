"""The result of a method's training step."""

from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class LossTerms:
    """Scalar losses by name. Each appears in TensorBoard as `loss/<name>`.

    Attributes:
        supervised: Terms that enter the total as they are.
        unsupervised: Terms that are multiplied by the method's unlabeled weight.
    """

    supervised: dict[str, Tensor]
    unsupervised: dict[str, Tensor] = field(default_factory=dict)

    def compute_total(self, unlabeled_weight: float) -> Tensor:
        """Return the sum of all terms, with the unsupervised ones multiplied by `unlabeled_weight`."""
        weighted_terms = [unlabeled_weight * term for term in self.unsupervised.values()]
        return torch.stack([*self.supervised.values(), *weighted_terms]).sum()

    @classmethod
    def from_dict(cls, terms: dict[str, Tensor]) -> Self:
        """Return `terms` divided by name: those that start with `unlabeled` are unsupervised."""
        unsupervised = {name: term for name, term in terms.items() if name.startswith("unlabeled")}
        return cls({name: term for name, term in terms.items() if name not in unsupervised}, unsupervised)
