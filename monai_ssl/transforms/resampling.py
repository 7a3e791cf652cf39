"""Resampling of arrays (C, planes, rows, columns) in slabs, so that memory does not grow with the volume."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

MAX_SLAB_PIXELS = 2**22


def _resize_planes(planes: Tensor, size: Sequence[int]) -> Tensor:
    if list(planes.shape[2:]) == list(size):
        return planes
    is_downsampling = any(new < old for new, old in zip(size, planes.shape[2:], strict=True))
    return F.interpolate(planes, size=list(size), mode="bilinear", antialias=is_downsampling)


def resample(array: np.ndarray, shape: Sequence[int]) -> Tensor:
    """Return an array at another shape, as float32, with antialiasing.

    Args:
        array: Shape (C, planes, rows, columns).
        shape: The new planes, rows and columns.
    """
    resized = torch.empty(*array.shape[:2], *shape[1:])
    plane_count = max(1, MAX_SLAB_PIXELS // math.prod(array.shape[2:]))
    for start in range(0, array.shape[1], plane_count):
        slab = torch.from_numpy(np.array(array[:, start : start + plane_count], dtype=np.float32, order="C"))
        resized[:, start : start + plane_count] = _resize_planes(slab, shape[1:])
    return _resize_planes(resized.flatten(2)[None], (shape[0], shape[1] * shape[2])).view(-1, *shape)


def interpolate_slabs(volume: Tensor, shape: Sequence[int]) -> Iterator[Tensor]:
    """Yield a volume interpolated to another shape, a few planes at a time.

    Args:
        volume: Shape (C, planes, rows, columns).
        shape: The new planes, rows and columns.
    """
    plane_count = volume.shape[1]
    centers = torch.arange(shape[0], dtype=torch.float64) + 0.5
    positions = (centers * plane_count / shape[0] - 0.5).clamp(0, plane_count - 1)
    for slab_positions in positions.split(max(1, MAX_SLAB_PIXELS // (shape[1] * shape[2]))):
        slab = volume[:, slab_positions.long()].float()
        if plane_count != shape[0]:
            weights = slab_positions.frac().float().view(-1, 1, 1)
            slab.lerp_(volume[:, slab_positions.ceil().long()].float(), weights)
        yield _resize_planes(slab, shape[1:])
