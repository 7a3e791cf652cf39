"""Random intensity augmentation of a whole batch."""

import torch
from monai.transforms import Transform
from torch import Tensor

from monai_ssl.transforms.randomness import BatchRandomizable


class RandNoise(BatchRandomizable, Transform):
    """Adds Gaussian noise, clipped at two standard deviations.

    Args:
        std: The standard deviation.
    """

    def __init__(self, std: float = 0.1) -> None:
        self.std = std

    def __call__(self, data: Tensor) -> Tensor:
        """Return the batch `data` with noise."""
        return data + self.std * self.create_random_source(data).draw_normal_like(data).clamp_(-2, 2)


def _blur(batch: Tensor) -> Tensor:
    for axis in range(2, batch.ndim):
        size = batch.shape[axis]
        padded = torch.cat([batch.narrow(axis, 0, 1), batch, batch.narrow(axis, size - 1, 1)], axis)
        batch = (padded.narrow(axis, 0, size) + padded.narrow(axis, 2, size)).add_(batch, alpha=2).mul_(0.25)
    return batch


class RandAppearance(BatchRandomizable, Transform):
    """Random gamma, bias field, saturation, color, contrast, brightness, blur or sharpening, and noise, per image.

    Args:
        strength: A factor on every change. With 0, the input is returned.
    """

    def __init__(self, strength: float = 1.0) -> None:
        self.strength = strength

    def __call__(self, data: Tensor) -> Tensor:
        """Return an augmented copy of the batch `data` (B, C, *spatial), whose values lie between about 0 and 1."""
        if not self.strength:
            return data
        random = self.create_random_source(data)

        def draw_offset(limit: float, channel_count: int = 1) -> Tensor:
            return random.draw_uniform(-limit * self.strength, limit * self.strength, channel_count)

        gamma = draw_offset(0.5).exp()
        images = data.clamp_min(1e-4).pow_(gamma)
        log_bias_field = random.draw_smooth_field(1, 3, images.shape[2:]) * draw_offset(0.3)
        images *= log_bias_field.exp_()
        if images.shape[1] > 1:
            saturation = draw_offset(0.4).exp()
            channel_gains = draw_offset(0.15, images.shape[1]).exp()
            images = torch.lerp(images.mean(1, keepdim=True), images, saturation) * channel_gains
        contrast = draw_offset(0.35).exp()
        brightness = draw_offset(0.3).exp()
        images = torch.lerp(images.mean(tuple(range(1, images.ndim)), keepdim=True), images, contrast) * brightness
        blur_weight = random.draw_bernoulli(0.5) * (draw_offset(1.0) + 0.25 * self.strength)  # Negative sharpens.
        images = torch.lerp(images, _blur(images), blur_weight)
        noise = random.draw_normal_like(images[:, :1])
        noise_std = random.draw_bernoulli(0.5) * draw_offset(0.05)
        return images.addcmul_(noise, noise_std)
