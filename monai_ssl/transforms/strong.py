"""The strong augmentation, which follows the geometric one."""

from typing import Self

import numpy as np
from monai.utils import MAX_SEED
from torch import Tensor

from monai_ssl.transforms.cutmix import RandCutMix
from monai_ssl.transforms.intensity import RandAppearance
from monai_ssl.transforms.randomness import BatchRandomizable
from monai_ssl.transforms.structures import RandStructures


class RandStrongView(BatchRandomizable):
    """`RandStructures`, `RandAppearance` and `RandCutMix` in turn, on images and their targets.

    Args:
        swell: As in `RandStructures`.
        shade: As in `RandStructures`.
        appearance: The strength of `RandAppearance`.
        cutmix: The probability of `RandCutMix`.
    """

    def __init__(self, swell: float, shade: float, appearance: float, cutmix: float) -> None:
        self.structures = RandStructures(swell, shade)
        self.appearance = RandAppearance(appearance)
        self.cutmix = RandCutMix(cutmix)

    def set_random_state(self, seed: int | None = None, state: np.random.RandomState | None = None) -> Self:
        """Return this transform, with its three parts seeded from `seed` or `state`."""
        super().set_random_state(seed, state)
        for transform in (self.structures, self.appearance, self.cutmix):
            transform.set_random_state(int(self.R.randint(MAX_SEED, dtype="uint32")))
        return self

    def __call__(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the augmented images and targets.

        Args:
            images: Shape (B, C, *spatial).
            targets: Soft targets (B, classes, *spatial).
        """
        images, targets = self.structures(images, targets)
        images = self.appearance(images)
        if not self.cutmix.prob:
            return images, targets
        box = self.cutmix.draw(images)
        return self.cutmix.apply(images, box), self.cutmix.apply(targets, box)
