"""Reorients a scan, so that the same anatomy gives the same array in whatever axis order it was stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import nibabel
import numpy as np

from data_prep.io.scan import Scan

type Plane = Literal["axial", "coronal", "sagittal"]
PLANES: tuple[Plane, ...] = ("axial", "coronal", "sagittal")


def is_isotropic(shape: Sequence[float], spacing: Sequence[float]) -> bool:
    """Return whether a volume with `shape` and `spacing` has usable slices along every axis."""
    return max(spacing) <= 2 * min(spacing) and min(shape) >= 16


@dataclass(frozen=True)
class Layout:
    """A reorientation to the shape (C, planes, rows, columns). A 2D image has one plane.

    Attributes:
        order: The stored axes in their new order. It is empty for a 2D image.
        flipped_axes: The stored axes that are reversed, counting the channel axis.
        shape: The reoriented spatial shape.
        spacing: The reoriented spacing in millimeters, or None for a 2D image.
    """

    order: tuple[int, ...]
    flipped_axes: tuple[int, ...]
    shape: tuple[int, ...]
    spacing: tuple[float, ...] | None

    @classmethod
    def from_scan(cls, scan: Scan, plane: Plane | None = None) -> Self:
        """Return a scan's layout.

        Args:
            scan: The scan.
            plane: The orientation of the planes. By default they are axial, unless another axis is clearly coarser.
        """
        shape = scan.array.shape[1:]
        if scan.affine is None or scan.spacing is None:
            return cls((), (), (1, *shape), None)
        world_axes, directions = nibabel.io_orientation(scan.affine).T
        order = [int(axis) for axis in np.argsort(-world_axes)]  # In the order of PLANES.
        coarseness = [np.inf if shape[axis] == 1 else scan.spacing[axis] for axis in order]
        plane_index = PLANES.index(plane) if plane else int(np.argmax(np.multiply(coarseness, (1.2, 1, 1))))
        order.insert(0, order.pop(plane_index))
        flipped_axes = tuple(int(axis) + 1 for axis in np.flatnonzero(directions < 0))
        spacing = tuple(scan.spacing[axis] for axis in order)
        return cls(tuple(order), flipped_axes, tuple(shape[axis] for axis in order), spacing)

    def reorient(self, array: np.ndarray) -> np.ndarray:
        """Return a view of the channel-first `array` as (C, planes, rows, columns)."""
        if not self.order:
            return array[:, None]
        return np.flip(array, self.flipped_axes).transpose(0, *np.add(self.order, 1))

    def restore(self, array: np.ndarray) -> np.ndarray:
        """Return a view of the reoriented `array` in the scan's stored orientation."""
        if not self.order:
            return array[:, 0]
        return np.flip(array.transpose(0, *np.argsort(self.order) + 1), self.flipped_axes)

    def get_stored_index(self, plane_index: int) -> int:
        """Return the index along the stored axis `order[0]` of the plane at `plane_index`."""
        return self.shape[0] - 1 - plane_index if self.order[0] + 1 in self.flipped_axes else plane_index
