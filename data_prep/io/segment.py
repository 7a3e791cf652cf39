"""The named regions of a segmentation file."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Segment:
    """A row of the segment table in a 3D Slicer segmentation.

    Args:
        name: The name that the user gave.
        value: The region's voxel value.
        layer: The index of the volume that stores it. Overlapping segments are in different layers.
    """

    name: str
    value: int
    layer: int


@dataclass(frozen=True)
class Region:
    """A named part of a mask, which may overlap others.

    Args:
        name: The segment, ROI, label or class name.
        rasterize: Returns the region as a boolean array. It is called only if the region is used.
        number: The number that the file gives it, or 0.
    """

    name: str
    rasterize: Callable[[], np.ndarray]
    number: int = 0


@dataclass(frozen=True)
class Concept:
    """A coded concept.

    Args:
        code: The code value.
        scheme: The coding scheme designator, such as `SCT` for SNOMED CT.
        meaning: The code meaning.
    """

    code: str
    scheme: str
    meaning: str


@dataclass(frozen=True)
class SegmentDescription:
    """How a viewer names and shows a class.

    Args:
        name: The class name.
        color: The display color as 8-bit RGB.
        category: The segmented property category.
        concept: The segmented property type.
        laterality: The side of a paired structure.
    """

    name: str
    color: tuple[int, int, int]
    category: Concept
    concept: Concept
    laterality: Concept | None = None
