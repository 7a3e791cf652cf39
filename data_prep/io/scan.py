"""An image or mask in memory, independent of its file format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

# Converts an affine between ITK's and DICOM's LPS coordinates and NIfTI's RAS, in either direction.
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass
class Scan:
    """Pixels and their geometry.

    Args:
        array: Channel first. A 2D image is (C, H, W). A volume is (C, I, J, K) in nibabel's index order; the fourth
            axis of a 4D file, channels or cine frames, is C.
        spacing: Millimeters per spatial axis, as `get_spacing` returns them. None for a 2D image.
        affine: Voxel indices to RAS millimeters. None for a 2D image.
        path: The source file or DICOM series.
        header: The NIfTI header, whose geometry fields are copied to masks.
        dicom_planes: The (file, frame) of each slice of a DICOM series, which a DICOM Segmentation references.
        alternative_affines: How other programs may read the same header, such as a qform that contradicts the sform.
        exif_orientation: The EXIF orientation that was applied to the stored pixels. 1 is the identity.
        has_position: False if the file format has no origin or direction, so that `affine` holds only the spacing.
        pixel_spacing: Millimeters between the rows and between the columns of a 2D image, if it states them.
    """

    array: np.ndarray
    spacing: tuple[float, ...] | None = None
    affine: np.ndarray | None = None
    path: Path | None = None
    header: Any = field(default=None, repr=False)
    dicom_planes: tuple[tuple[Path, int], ...] = field(default=(), repr=False)
    alternative_affines: tuple[np.ndarray, ...] = field(default=(), repr=False)
    exif_orientation: int = 1
    has_position: bool = True
    pixel_spacing: tuple[float, ...] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The spatial shape."""
        return self.array.shape[1:]

    @property
    def measurement_spacing(self) -> tuple[float, ...] | None:
        """Millimeters per axis of a volume or a 2D image, or None if they are unknown."""
        return self.spacing or self.pixel_spacing


def get_spacing(affine: np.ndarray) -> tuple[float, ...]:
    """Return the voxel size, whose product is the voxel's volume.

    Args:
        affine: Voxel indices to millimeters. Under shear, as from gantry tilt, each axis is measured perpendicular
            to the preceding axes.
    """
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    heights = np.abs(np.diag(np.linalg.qr(affine[:3, :3], mode="r")))
    # Rounded direction cosines are not shear.
    return tuple((lengths if np.allclose(heights, lengths, rtol=1e-4, atol=0) else heights).tolist())


def remove_shear(affine: np.ndarray) -> np.ndarray:
    """Return an orthogonal affine with the same first slice and the same voxel volume.

    Args:
        affine: Voxel indices to millimeters.
    """
    rotation, triangle = np.linalg.qr(affine[:3, :3])
    orthogonal = affine.copy()
    orthogonal[:3, :3] = rotation * np.diag(triangle)
    return orthogonal


def format_size(shape: tuple[int, ...]) -> str:
    """Return a size such as `640x480`.

    Args:
        shape: A spatial shape. That of a 2D image is reversed, so that the width comes first.
    """
    return "x".join(map(str, shape[::-1] if len(shape) == 2 else shape))
