"""Selects the slices and the region of a predicted mask that a reviewer should see."""

import math
from collections.abc import Sequence

import numpy as np

# A volume is searched on a grid of at most this many planes, rows and columns, so that the time is nearly constant.
_SEARCH_SHAPE = (64, 48, 48)
# A slice shows a class if it has this fraction of the class's largest area.
_MIN_AREA_FRACTION = 0.3
_CROP_MARGIN = 1.35
_MIN_CROP_PIXELS = 48

type Crop = tuple[slice, slice]


def subsample_volume(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Return a strided copy of `mask` (planes, rows, columns), and its stride along the planes."""
    strides = [math.ceil(length / limit) for length, limit in zip(mask.shape, _SEARCH_SHAPE, strict=True)]
    return np.ascontiguousarray(mask[:: strides[0], :: strides[1], :: strides[2]]), strides[0]


def select_slice_indices(mask: np.ndarray, class_indices: Sequence[int], count: int) -> list[int]:
    """Return planes that show as many classes as possible, and otherwise are spread evenly over the foreground.

    Args:
        mask: Class indices of shape (planes, rows, columns). If it is empty, the planes are spread over the volume.
        class_indices: The foreground classes that it contains.
        count: The maximum number of planes.

    Returns:
        Distinct plane indices, the most informative first.
    """
    sample, stride = subsample_volume(mask)
    class_count = max([int(sample.max()), *class_indices]) + 1
    areas = np.zeros((len(mask), class_count))
    areas[::stride] = [np.bincount(plane.ravel(), minlength=class_count) for plane in sample]
    # Each of these costs a pass over the whole volume.
    for class_index in [index for index in class_indices if not areas[:, index].any()][:count]:
        areas[(mask == class_index).any(axis=(1, 2)), class_index] = 1
    areas = areas[:, 1:][:, areas[:, 1:].any(axis=0)]
    candidates = np.flatnonzero(areas.any(axis=1)) if areas.size else np.arange(len(mask))
    spread_indices = candidates[((np.arange(count) + 0.5) * len(candidates) / count).astype(int)].tolist()
    relative_areas = areas / areas.max(axis=0)
    selected_indices: list[int] = []
    while relative_areas.size and spread_indices:
        scores = relative_areas.sum(axis=1)
        best_indices = np.flatnonzero(scores == scores.max())
        best_index = int(best_indices[len(best_indices) // 2])
        selected_indices.append(best_index)
        spread_indices.pop(np.abs(np.subtract(spread_indices, best_index)).argmin())
        relative_areas = relative_areas[:, relative_areas[best_index] < _MIN_AREA_FRACTION]
    return list(dict.fromkeys(selected_indices + spread_indices))


def find_crops(masks: Sequence[np.ndarray], pixel_size: Sequence[float]) -> list[Crop]:
    """Return a region around the foreground of each mask. All have one size, and are square where the image allows.

    Args:
        masks: Class indices, each of the same shape (rows, columns). If all are empty, the regions are the whole image.
        pixel_size: A pixel's height and width.
    """
    shape = np.array(masks[0].shape)
    boxes = {}
    for index, mask in enumerate(masks):
        rows, columns = np.flatnonzero(mask.max(axis=1)), np.flatnonzero(mask.max(axis=0))
        if len(rows):
            boxes[index] = np.array([(rows[0], columns[0]), (rows[-1] + 1, columns[-1] + 1)])
    if not boxes:
        return [(slice(None), slice(None))] * len(masks)
    extent = max(((stop - start) * pixel_size).max() for start, stop in boxes.values())
    extent = max(_CROP_MARGIN * extent, _MIN_CROP_PIXELS * min(pixel_size))
    size = np.minimum(np.ceil(np.divide(extent, pixel_size)), shape).astype(int)
    first_box = next(iter(boxes.values()))
    starts = [
        np.clip((boxes.get(index, first_box).sum(axis=0) - size) // 2, 0, shape - size) for index in range(len(masks))
    ]
    return [(slice(row, row + size[0]), slice(column, column + size[1])) for row, column in starts]
