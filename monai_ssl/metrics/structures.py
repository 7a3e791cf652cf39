"""Recognizes a structure whose size, count or absence is unlike a cohort's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.stats import median_abs_deviation, trim_mean

from monai_ssl.config.parsing import Section
from monai_ssl.metrics.types import Spacing

MAX_COUNTED_VOXELS = 2**16
MIN_COMPONENT_FRACTION = 0.1  # Of the largest component. Smaller ones are not counted.
MIN_CASE_COUNT = 3
MAX_DEVIATIONS = 4.0
MIN_SIZE_RATIO = 2.0
MAX_RARE_FRACTION = 0.15


@dataclass(frozen=True)
class Structure:
    """One class in one mask.

    Attributes:
        size: Milliliters in a volume, and the fraction of a 2D image.
        count: The number of its major components.
    """

    size: float
    count: int


def _count_components(mask: np.ndarray) -> int:
    step = math.ceil((mask.size / MAX_COUNTED_VOXELS) ** (1 / mask.ndim))
    components, _ = ndimage.label(mask[(slice(None, None, step),) * mask.ndim], np.ones((3,) * mask.ndim))
    sizes = np.bincount(components.ravel())[1:]
    return int(np.count_nonzero(sizes >= MIN_COMPONENT_FRACTION * sizes.max())) if len(sizes) else 1


def measure_structures(mask: np.ndarray, class_count: int, spacing: Spacing) -> list[Structure]:
    """Return the structure of each foreground class.

    Args:
        mask: Class indices of shape (*spatial).
        class_count: The number of classes, including the background.
        spacing: A volume's millimeters per voxel along each axis.
    """
    voxel_size = math.prod(spacing) / 1000 if mask.ndim == 3 and spacing is not None else 1 / mask.size
    structures = []
    for index, box in enumerate(ndimage.find_objects(mask, class_count - 1), 1):
        if box is None:
            structures.append(Structure(0.0, 0))
            continue
        class_mask = mask[box] == index
        structures.append(Structure(float(np.count_nonzero(class_mask) * voxel_size), _count_components(class_mask)))
    return structures


def _compute_usual_range(values: Sequence[float], min_ratio: float) -> tuple[float, float]:
    logarithms = np.log(values)
    center = trim_mean(logarithms, 0.2)
    # A spread that was estimated from few values is often far too small.
    deviation = median_abs_deviation(logarithms, scale="normal") + 1 / len(values)
    margin = max(MAX_DEVIATIONS * deviation, math.log(min_ratio))
    return float(f"{math.exp(center - margin):.3g}"), float(f"{math.exp(center + margin):.3g}")


@dataclass(frozen=True)
class StructureRange(Section):
    """What is usual for one class in a cohort.

    Attributes:
        presence: The fraction of the cases that have it.
        sizes: The smallest and the largest usual size, or None if too few cases have it.
        counts: The same for the number of components.
    """

    presence: float
    sizes: tuple[float, float] | None = None
    counts: tuple[float, float] | None = None

    @classmethod
    def fit(cls, structures: Sequence[Structure]) -> Self:
        """Return the range of `structures`, which hold one class in each case of a cohort."""
        present = [structure for structure in structures if structure.count]
        presence = round(len(present) / len(structures), 2)
        if len(present) < MIN_CASE_COUNT:
            return cls(presence)
        sizes = _compute_usual_range([structure.size for structure in present], MIN_SIZE_RATIO)
        return cls(presence, sizes, _compute_usual_range([structure.count for structure in present], 2.5))

    def find_flags(self, structure: Structure, name: str) -> list[str]:
        """Return a phrase for each property of `structure`, of the class `name`, that is outside this range."""
        if not structure.count:
            return [f"no {name}"] if 1 - self.presence <= MAX_RARE_FRACTION else []
        flags = []
        if self.sizes and not self.sizes[0] <= structure.size <= self.sizes[1]:
            flags.append(f"unusually {'small' if structure.size < self.sizes[0] else 'large'} {name}")
        if self.counts and not self.counts[0] <= structure.count <= self.counts[1]:
            flags.append(f"{structure.count} component(s) of {name}")
        return flags


def fit_structure_ranges(cases: Sequence[Sequence[Structure]]) -> list[StructureRange]:
    """Return each class's range over `cases`, which hold results of `measure_structures`. Too few cases give none."""
    if len(cases) < MIN_CASE_COUNT:
        return []
    return [StructureRange.fit(structures) for structures in zip(*cases, strict=True)]
