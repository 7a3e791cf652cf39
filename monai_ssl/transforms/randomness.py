"""Random numbers for transforms that process a whole batch on its device."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from monai.transforms import Randomizable
from monai.utils import MAX_SEED
from torch import Tensor


@dataclass(frozen=True)
class RandomSource:
    """Draws one value per image of a batch, in a shape that broadcasts against the batch.

    Attributes:
        batch: The batch (B, C, *spatial), for its shape and device.
        generator: The source of the draws. None is torch's global generator.
    """

    batch: Tensor
    generator: torch.Generator | None

    def draw_uniform(self, low: float, high: float, channel_count: int = 1) -> Tensor:
        """Return values between `low` and `high`, of shape (B, `channel_count`, 1, ...)."""
        shape = (len(self.batch), channel_count) + (1,) * (self.batch.ndim - 2)
        return torch.empty(shape, device=self.batch.device).uniform_(low, high, generator=self.generator)

    def draw_bernoulli(self, prob: float) -> Tensor:
        """Return booleans that are true with probability `prob`."""
        return self.draw_uniform(0, 1) < prob

    def draw_normal_like(self, tensor: Tensor) -> Tensor:
        """Return standard normal values in the shape of `tensor`."""
        return torch.empty_like(tensor).normal_(generator=self.generator)

    def draw_smooth_field(self, channel_count: int, knot_count: int, size: tuple[int, ...]) -> Tensor:
        """Return a field that interpolates standard normal values.

        Args:
            channel_count: The number of fields per image.
            knot_count: The number of values along each axis.
            size: The field's spatial size.
        """
        shape = (len(self.batch), channel_count, *[knot_count] * len(size))
        knots = torch.randn(shape, device=self.batch.device, generator=self.generator)
        return F.interpolate(knots, size=size, mode="bilinear" if len(size) == 2 else "trilinear", align_corners=True)


class BatchRandomizable(Randomizable):
    """Base of the random batch transforms.

    After `set_random_state`, which `Compose` also calls, the draws follow from that state. Before it they come from
    torch's global generator, which `set_determinism` and the trainer seed.
    """

    seed: int | None = None

    def randomize(self, data: object = None) -> None:
        """Draw the seed of the next call. `data` is not used."""
        if self.R is not Randomizable.R:
            self.seed = int(self.R.randint(MAX_SEED, dtype="uint32"))

    def create_random_source(self, batch: Tensor) -> RandomSource:
        """Return the source of one call's random numbers for `batch`."""
        self.randomize()
        generator = None if self.seed is None else torch.Generator(batch.device).manual_seed(self.seed)
        return RandomSource(batch, generator)
