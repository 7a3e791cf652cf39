"""Measurements of the structures in one mask of shape (planes, rows, columns)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import ndimage

MAX_COMPARED_SIZE = 96


def find_foreground_box(mask: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    """Return the bounding box of the foreground of `mask`, extended by `margin` voxels."""
    box = ndimage.find_objects((mask > 0).view(np.uint8))[0]
    return tuple(slice(max(span.start - margin, 0), span.stop + margin) for span in box)


def measure_borders(
    mask: np.ndarray, class_count: int, spacing: Sequence[float], annotated: np.ndarray | None
) -> np.ndarray:
    """Return the symmetric matrix of the border length or area between each pair of classes, per pixel size.

    Args:
        mask: Class indices.
        class_count: The number of classes, including the background.
        spacing: The spacing of the last two axes or of all three. Borders across other axes are not counted.
        annotated: The voxels that have ground truth, or None if all do. A border with the others is not counted.
    """
    borders = np.zeros((class_count, class_count))
    padded = np.pad(mask, 1)
    for axis, step in zip(range(3 - len(spacing), 3), spacing, strict=True):
        planes = np.moveaxis(padded, axis, 0)
        is_border = planes[1:] != planes[:-1]
        if annotated is not None:
            annotated_planes = np.moveaxis(np.pad(annotated, 1, mode="edge"), axis, 0)
            is_border &= annotated_planes[1:] & annotated_planes[:-1]
        np.add.at(borders, (planes[1:][is_border], planes[:-1][is_border]), 1 / step)
    return borders + borders.T


def measure_thickness(mask: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """Return each foreground class's size over half its border (a band's width, a disk's radius), or NaN if absent.

    Args:
        mask: Class indices.
        borders: The result of `measure_borders`.
    """
    sizes = np.array([np.count_nonzero(mask == index) for index in range(1, len(borders))])
    border_lengths = np.maximum(borders.sum(1)[1:], 1e-9)
    # Counting pixel edges overestimates a border by about 4/pi.
    return np.where(sizes > 0, 8 / np.pi * sizes / border_lengths, np.nan)


def has_mirrored_classes(mask: np.ndarray, borders: np.ndarray) -> bool:
    """Return whether one class resembles another's mirror image in shape, size and contact with the background.

    Args:
        mask: Class indices.
        borders: The result of `measure_borders`.
    """
    step = max(1, max(mask.shape) // MAX_COMPARED_SIZE)
    plane_step = step if len(mask) > MAX_COMPARED_SIZE else 1
    subsampled = mask[::plane_step, ::step, ::step]
    points = {int(index): np.argwhere(subsampled == index) for index in np.unique(subsampled) if index}
    offsets = {index: np.rint(rows - rows.mean(0).round()).astype(int) for index, rows in points.items()}
    background_contact = borders[:, 0] / np.maximum(borders.sum(1), 1e-9)
    for first, second in combinations(offsets, 2):
        if abs(background_contact[first] - background_contact[second]) > 0.35:
            continue
        for reflection in 1 - 2 * np.eye(3, dtype=int):
            codes = [rows @ (2**40, 2**20, 1) for rows in (offsets[first], offsets[second] * reflection)]
            dice = 2 * np.isin(*codes).sum() / sum(map(len, codes))
            if dice > 0.5:
                return True
    return False


def get_foreground_side(mask: np.ndarray) -> float:
    """Return -1 if the foreground of `mask` is all in the first half of the columns, up to 1 if in the second."""
    return 2 * np.count_nonzero(mask[..., mask.shape[2] // 2 :]) / np.count_nonzero(mask) - 1


def is_connected(mask: np.ndarray) -> bool:
    """Return whether one component, over all classes together, holds 99% of the foreground of `mask`."""
    components, _ = ndimage.label(mask > 0, np.ones((3, 3, 3)))
    sizes = np.bincount(components[components > 0])
    return bool(sizes.max() >= 0.99 * sizes.sum())
