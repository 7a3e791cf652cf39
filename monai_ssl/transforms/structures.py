"""Random changes to single classes, which a few labeled patients do not show."""

import math

import torch
from monai.networks.layers import Pool
from torch import Tensor

from monai_ssl.networks.base import resize
from monai_ssl.transforms.randomness import BatchRandomizable
from monai_ssl.transforms.warp import Warp

DOWNSAMPLING = 4  # The deformation is smooth, so it is computed at a lower resolution.
SIGMA_FRACTION = 1 / 16  # How far from a border tissue moves with it, as a fraction of the image size.


def _compute_smoothed_gradient(field: Tensor) -> Tensor:
    """Return the gradient (B, axes, *spatial) of a field (B, 1, *spatial). A unit step has a gradient of length 1."""
    components = [field] * (field.ndim - 2)
    for axis, size in enumerate(field.shape[2:]):
        position = torch.arange(size, device=field.device)
        sigma = SIGMA_FRACTION * size
        offset = (position - position[:, None]) / sigma
        gaussian = torch.exp(-offset.square() / 2) / sigma
        for index, component in enumerate(components):
            kernel = gaussian * offset if index == axis else gaussian / math.sqrt(2 * math.pi)
            components[index] = (component.movedim(axis + 2, -1) @ kernel.T).movedim(-1, axis + 2)
    return torch.cat(components, 1)


class RandStructures(BatchRandomizable):
    """Dilates or erodes each foreground class by a smooth deformation, and changes its brightness.

    Args:
        swell: The largest displacement that one class gives a border, as a fraction of the image size.
        shade: The largest logarithm of a class's change in brightness.
    """

    def __init__(self, swell: float = 0.0, shade: float = 0.0) -> None:
        self.swell = swell
        self.shade = shade

    def __call__(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the augmented images and targets.

        Args:
            images: Shape (B, C, *spatial).
            targets: Soft targets (B, classes, *spatial).
        """
        random = self.create_random_source(targets)
        size = tuple(images.shape[2:])
        average_pool = Pool["avg", len(size)]

        def draw_class_field(limit: float, prob: float) -> Tensor:
            amounts = random.draw_uniform(-limit, limit, targets.shape[1] - 1) * random.draw_bernoulli(prob)
            return (targets[:, 1:] * amounts).sum(1, keepdim=True)

        if self.swell:
            field = average_pool(DOWNSAMPLING, ceil_mode=True)(draw_class_field(self.swell * min(size), 0.7))
            with torch.autocast(images.device.type, enabled=False):
                displacement = resize(_compute_smoothed_gradient(field.float()), size)
            identity = torch.eye(len(size), device=images.device).expand(len(images), -1, -1)
            warp = Warp(identity, torch.zeros_like(identity[:, 0]), size, displacement)
            # The images were resampled once already, and a second bilinear pass would blur their edges.
            images = warp.apply(images, "bicubic" if len(size) == 2 else "bilinear")
            targets = warp.apply(targets)
        if self.shade:
            images = images * average_pool(5, 1, 2)(draw_class_field(self.shade, 0.5)).float().exp()
        return images, targets
