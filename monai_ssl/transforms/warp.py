"""Random geometric augmentation of a whole batch, in one resampling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import torch
import torch.nn.functional as F
from monai.transforms import Transform
from torch import Tensor

from monai_ssl.transforms.randomness import BatchRandomizable, RandomSource


@dataclass
class Warp:
    """One geometric transform per image. Output pixel `p`, from the center, is the input at `matrix @ p + shift`.

    Pixels from outside the input are zero, which in a target means "ignore".

    Attributes:
        matrix: Shape (B, axes, axes).
        shift: Shape (B, axes), in pixels.
        size: The output's spatial size.
        displacement: An elastic field (B, axes, *size) that is added to `p`.
    """

    matrix: Tensor
    shift: Tensor
    size: tuple[int, ...]
    displacement: Tensor | None = None

    def apply(self, batch: Tensor, mode: str = "bilinear") -> Tensor:
        """Return the resampled batch.

        Args:
            batch: Shape (B, C, *spatial).
            mode: The interpolation mode of `grid_sample`.
        """
        axes = [torch.arange(length, device=batch.device) - (length - 1) / 2 for length in self.size]
        points = torch.stack(torch.meshgrid(*axes, indexing="ij")).flatten(1)
        if self.displacement is not None:
            points = points + self.displacement.flatten(2)
        with torch.autocast(batch.device.type, enabled=False):
            source = self.matrix @ points + self.shift[..., None]
            # grid_sample takes the last axis first, normalized to the range -1 to 1.
            coordinates = [source[:, axis] * (2 / length) for axis, length in enumerate(batch.shape[2:])]
            grid = torch.stack(coordinates[::-1], -1).view(len(batch), *self.size, -1)
            return F.grid_sample(batch.float(), grid, mode, align_corners=False)

    def invert(self, batch: Tensor) -> Tensor:
        """Return the warped `batch` mapped back, at the same size. An elastic warp has no inverse."""
        if self.displacement is not None:
            raise ValueError("A warp with a displacement field has no inverse.")
        with torch.autocast(batch.device.type, enabled=False):
            inverse = torch.linalg.inv_ex(self.matrix).inverse
            return Warp(inverse, -(inverse @ self.shift[..., None])[..., 0], self.size).apply(batch)


class RandWarp(BatchRandomizable, Transform):
    """Random rotation, zoom, shift, flips and elastic deformation, drawn per image of a batch (B, C, *spatial).

    To warp a target too, `draw` one `Warp` and `apply` it to both.

    Args:
        degrees: The largest rotation.
        zoom: The range of the zoom factor.
        shift: The largest shift, as a fraction of the output size.
        elastic: The largest scale of the elastic deformation, as a fraction of the output size.
        mirror: Flip each axis with probability 0.5.
        turn_prob: The probability of a rotation by a multiple of 90 degrees in the last two axes, and no other.
        mirror_turns_only: Flip only the images that get such a rotation.
    """

    def __init__(
        self,
        degrees: float = 0.0,
        zoom: Sequence[float] = (1.0, 1.0),
        shift: float = 0.0,
        elastic: float = 0.0,
        mirror: bool = False,
        turn_prob: float = 0.0,
        mirror_turns_only: bool = False,
    ) -> None:
        self.degrees = degrees
        self.zoom = zoom
        self.shift = shift
        self.elastic = elastic
        self.mirror = mirror
        self.turn_prob = turn_prob
        self.mirror_turns_only = mirror_turns_only

    def _draw_matrix(self, random: RandomSource, spatial_dims: int) -> Tensor:
        device = random.batch.device
        identity = torch.eye(spatial_dims, device=device).repeat(len(random.batch), 1, 1)
        uses_right_angle = random.draw_bernoulli(self.turn_prob).flatten()
        zoom = random.draw_uniform(math.log(self.zoom[0]), math.log(self.zoom[1])).exp()
        matrix = identity / zoom.view(-1, 1, 1)
        for i, j in combinations(range(spatial_dims), 2):
            right_angle = random.draw_uniform(0, 4).flatten().floor() * (90 if i == spatial_dims - 2 else 0)
            free_angle = random.draw_uniform(-self.degrees, self.degrees).flatten()
            angle = torch.where(uses_right_angle, right_angle, free_angle).deg2rad()
            rotation = identity.clone()
            rotation[:, i, i] = rotation[:, j, j] = angle.cos()
            rotation[:, i, j] = -angle.sin()
            rotation[:, j, i] = angle.sin()
            with torch.autocast(device.type, enabled=False):
                matrix = matrix @ rotation
        if self.mirror or self.mirror_turns_only:
            is_flipped = random.draw_uniform(0, 1, spatial_dims).view(-1, 1, spatial_dims) < 0.5
            if self.mirror_turns_only:
                is_flipped &= uses_right_angle.view(-1, 1, 1)
            matrix = torch.where(is_flipped, -matrix, matrix)
        return matrix

    def draw(self, batch: Tensor, size: Sequence[int] | None = None) -> Warp:
        """Return a random warp.

        Args:
            batch: The batch that it is for.
            size: The output's spatial size, around the input's center. The default is the input's.
        """
        size = tuple(size or batch.shape[2:])
        random = self.create_random_source(batch)
        matrix = self._draw_matrix(random, len(size))
        shift = random.draw_uniform(-self.shift, self.shift, len(size)).flatten(1) * min(size)
        displacement = None
        if self.elastic:
            field = random.draw_smooth_field(len(size), 5, size)
            displacement = field * random.draw_uniform(0, self.elastic * min(size))
        return Warp(matrix, shift, size, displacement)

    def __call__(self, data: Tensor) -> Tensor:
        """Return the batch `data` under a random warp."""
        return self.draw(data).apply(data)
