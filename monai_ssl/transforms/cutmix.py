"""CutMix between the images of a batch."""

from collections.abc import Sequence

import torch
from monai.transforms import Transform
from torch import Tensor

from monai_ssl.transforms.randomness import BatchRandomizable


class RandCutMix(BatchRandomizable, Transform):
    """Pastes a box into each image of a batch (B, C, *spatial) from the previous image.

    To mix a target too, `draw` one box and `apply` it to both.

    Args:
        prob: The probability that an image gets a box.
        size_range: The range of each side of the box, as a fraction of the image's.
    """

    def __init__(self, prob: float = 0.5, size_range: Sequence[float] = (0.25, 0.7)) -> None:
        self.prob = prob
        self.size_range = size_range

    def draw(self, batch: Tensor) -> Tensor:
        """Return a mask (B, 1, *spatial) that is true inside the box of each image of `batch`."""
        random = self.create_random_source(batch)
        box = random.draw_bernoulli(self.prob)
        for axis, size in enumerate(batch.shape[2:], 2):
            length = (random.draw_uniform(self.size_range[0], self.size_range[1]) * size).round()
            start = (random.draw_uniform(0, 1) * (size - length + 1)).floor()
            position = torch.arange(size, device=batch.device).view(-1, *[1] * (batch.ndim - axis - 1))
            box = box & (position >= start) & (position < start + length)
        return box

    @staticmethod
    def apply(batch: Tensor, box: Tensor) -> Tensor:
        """Return `batch` with the pixels inside `box` taken from the previous image."""
        return torch.where(box, batch.roll(1, 0), batch)

    def __call__(self, data: Tensor) -> Tensor:
        """Return the batch `data` with random boxes pasted."""
        return self.apply(data, self.draw(data))
