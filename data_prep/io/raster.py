"""The decoded content of a raster file: PNG, JPEG, BMP, GIF, WebP or TIFF."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_prep.errors import InputError
from data_prep.io.scan import LPS_TO_RAS, Scan


@dataclass
class Raster:
    """A 2D image as a viewer displays it, or a TIFF stack.

    Args:
        path: The file.
        pixels: (C, H, W), or (C, X, Y, Z) for a stack.
        alpha: The opacity of each pixel, if the file has transparency.
        palette_indices: The index of each pixel, if the file has a palette.
        is_lossy: Whether compression may have changed the values.
        is_copyable: Whether every PNG or JPEG reader gets `pixels` from the file, so that it need not be converted.
        exif_orientation: The EXIF orientation that was applied to the stored pixels.
        spacing: The voxel size in millimeters, if a stack states it.
        pixel_spacing: Millimeters between rows and between columns, if a PNG from `write_png` states them.
    """

    path: Path
    pixels: np.ndarray
    alpha: np.ndarray | None = None
    palette_indices: np.ndarray | None = None
    is_lossy: bool = False
    is_copyable: bool = False
    exif_orientation: int = 1
    spacing: tuple[float, ...] | None = None
    pixel_spacing: tuple[float, ...] | None = None

    def to_scan(self, spacing: Sequence[float] | None = None) -> Scan:
        """Return the pixels as a scan.

        Args:
            spacing: The voxel size (x, y, z) of a stack in millimeters. It overrides the file's own.
        """
        if self.pixels.ndim == 3:
            return Scan(
                self.pixels, path=self.path, exif_orientation=self.exif_orientation, pixel_spacing=self.pixel_spacing
            )
        spacing = self.spacing if spacing is None else tuple(map(float, spacing))
        if spacing is None:
            raise InputError(
                f"{self.path}: is a stack of {self.pixels.shape[-1]} pages that does not state its voxel size. "
                "Pass --spacing X,Y,Z in millimeters, or save one file per page."
            )
        if len(spacing) != 3 or not all(0 < length < np.inf for length in spacing):
            raise InputError(f"{self.path}: has the spacing {spacing}. Pass --spacing X,Y,Z with positive numbers.")
        affine = LPS_TO_RAS @ np.diag([*spacing, 1.0])
        return Scan(self.pixels, spacing, affine, self.path, has_position=False)


def apply_exif_orientation(array: np.ndarray, orientation: int) -> np.ndarray:
    """Return stored pixels as they are displayed.

    Args:
        array: Pixels of shape (..., H, W).
        orientation: The EXIF orientation, from 1 to 8.
    """
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(-2, -1)
    if orientation in (2, 3, 6, 7):
        array = array[..., ::-1]
    if orientation in (3, 4, 7, 8):
        array = array[..., ::-1, :]
    return np.ascontiguousarray(array)
