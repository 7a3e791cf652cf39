"""The mapping between a scan's voxel grid and the network's."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from data_prep.errors import InputError
from data_prep.io.orientation import Layout
from data_prep.io.scan import Scan
from monai_ssl.config.sections import GridConfig
from monai_ssl.transforms.resampling import resample

MAX_RESAMPLED_VOXELS = 500_000_000
# A wrong unit scales spacing and extent alike. Another scanner or crop changes only one of them.
MAX_SCALE_RATIO = 4
# For a grid that records no source geometry. The target spacing itself can be far coarser than the scans'.
MAX_SPACING_RATIO = 100


@dataclass(frozen=True)
class Grid(GridConfig):
    """The network's voxel grid, with the arguments of `GridConfig`.

    On it, a scan is a stack of samples (N, C, *spatial): its slices, or one 2D image, or one volume in 3D.
    """

    def get_layout(self, scan: Scan) -> Layout:
        """Return the reorientation of `scan`."""
        return Layout.from_scan(scan, self.plane if self.spatial_dims == 2 else "axial")

    def get_shape(self, layout: Layout) -> tuple[int, ...]:
        """Return the planes, rows and columns of a scan with `layout` after resampling."""
        size = self.size or layout.shape[-self.spatial_dims :]
        if self.spacing and layout.spacing:
            extents = np.multiply(layout.shape, layout.spacing)[-self.spatial_dims :]
            size = tuple(max(1, round(extent / self.spacing)) for extent in extents)
        return (*layout.shape[: 3 - self.spatial_dims], *size)

    def _has_wrong_unit(self, shape: tuple[int, ...], spacing: tuple[float, ...]) -> bool:
        if self.source_spacing and self.source_extent:
            ratios = (min(spacing) / self.source_spacing, max(np.multiply(shape, spacing)) / self.source_extent)
            return min(ratios) > MAX_SCALE_RATIO or max(ratios) < 1 / MAX_SCALE_RATIO
        return bool(self.spacing) and abs(math.log(min(spacing) / (self.spacing or 1))) > math.log(MAX_SPACING_RATIO)

    def check_spacing(self, scan: Scan, is_confirmed: bool = False) -> None:
        """Raise `InputError` if a volume's spacing is implausible, or makes it too large to resample.

        Args:
            scan: The scan.
            is_confirmed: The user gave the spacing, so only the size is checked.
        """
        if scan.spacing is None:
            return
        spacing_text = "x".join(f"{step:.3g}" for step in scan.spacing)
        description = f"{scan.path or 'The array'}: its spacing of {spacing_text} mm"
        remedy = "Correct the unit in its header, or give `predict` the true spacing with --spacing X,Y,Z."
        if not is_confirmed and self._has_wrong_unit(scan.shape, scan.spacing):
            expected_spacing = self.source_spacing or self.spacing
            raise InputError(f"{description} is far from the training scans' {expected_spacing} mm. {remedy}")
        voxel_count = math.prod(self.get_shape(self.get_layout(scan)))
        if voxel_count > MAX_RESAMPLED_VOXELS:
            limit = f"the limit of {MAX_RESAMPLED_VOXELS:,}"
            raise InputError(f"{description} gives {voxel_count:,} voxels after resampling, past {limit}. {remedy}")

    def to_samples(self, volume: Tensor) -> Tensor:
        """Return `volume` (C, planes, rows, columns) as samples."""
        return volume.transpose(0, 1) if self.spatial_dims == 2 else volume[None]

    def to_volume(self, samples: Tensor) -> Tensor:
        """Return `samples` as one volume (C, planes, rows, columns)."""
        return samples.transpose(0, 1) if self.spatial_dims == 2 else samples[0]

    def create_target(self, mask: np.ndarray, class_count: int, layout: Layout) -> Tensor:
        """Return each class's fraction of each pixel, as uint8 samples from 0 to 255. Borders keep subpixel positions.

        Args:
            mask: Class indices (1, *spatial) on the scan's grid. Unlabeled voxels count toward no class.
            class_count: The number of classes, including the background.
            layout: The scan's layout.
        """
        reoriented = layout.reorient(mask)
        shape = self.get_shape(layout)
        fractions = [resample(reoriented == index, shape).mul_(255).round_().byte() for index in range(class_count)]
        return self.to_samples(torch.cat(fractions))
