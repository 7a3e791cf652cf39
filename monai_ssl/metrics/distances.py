"""Distances between the surfaces of two masks."""

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from monai_ssl.metrics.types import DistanceMetrics

DISTANCE_METRICS = ("hd", "hd95", "assd")
UNDEFINED_DISTANCES = DistanceMetrics(hd=None, hd95=None, assd=None)

# A k-d tree's cost grows with the surface and a distance transform's with the array. They are equal near this ratio.
_VOXELS_PER_TREE_POINT = 40
_POINTS_PER_BATCH = 2**18


def compute_distance_metrics(prediction: np.ndarray, ground_truth: np.ndarray, spacing: np.ndarray) -> DistanceMetrics:
    """Return the Hausdorff distance, HD95 and ASSD, with both directions pooled as in MedPy.

    Args:
        prediction: A boolean mask that is not empty.
        ground_truth: A boolean mask of the same shape that is not empty.
        spacing: The voxel size along each axis.
    """
    predicted_surface = _extract_surface(prediction)
    true_surface = _extract_surface(ground_truth)
    forward_distances = _compute_directed_distances(predicted_surface, true_surface, spacing)
    backward_distances = _compute_directed_distances(true_surface, predicted_surface, spacing)
    distances = np.concatenate([forward_distances, backward_distances])
    return DistanceMetrics(
        hd=float(distances.max()), hd95=float(np.percentile(distances, 95)), assd=float(distances.mean())
    )


def _extract_surface(mask: np.ndarray) -> np.ndarray:
    """Return the voxels that share a face with the background or with the array's boundary."""
    inner_slices = (slice(1, -1),) * mask.ndim
    interior = mask[inner_slices].copy(order="K")
    for axis in range(mask.ndim):
        for shifted_slice in (slice(None, -2), slice(2, None)):
            interior &= mask[(*inner_slices[:axis], shifted_slice, *inner_slices[axis + 1 :])]
    surface = mask.copy(order="K")
    surface[inner_slices] &= ~interior
    return surface


def _compute_directed_distances(source: np.ndarray, target: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Return the distance from each voxel of `source` to the nearest voxel of `target`, in no particular order."""
    distances = np.zeros(np.count_nonzero(source))
    query_indices = np.flatnonzero(source & ~target)  # The other voxels are at distance 0.
    if query_indices.size:
        point_count = query_indices.size + np.count_nonzero(target)
        is_sparse = point_count * _VOXELS_PER_TREE_POINT < target.size
        query_distances = _query_kd_tree if is_sparse else _query_distance_transform
        distances[: query_indices.size] = query_distances(query_indices, target, spacing)
    return distances


def _query_kd_tree(query_indices: np.ndarray, target: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    def to_coordinates(flat_indices: np.ndarray) -> np.ndarray:
        return np.column_stack(np.unravel_index(flat_indices, target.shape)) * spacing

    tree = KDTree(to_coordinates(np.flatnonzero(target)), leafsize=32, balanced_tree=False, compact_nodes=False)
    return tree.query(to_coordinates(query_indices))[0]


def _query_distance_transform(query_indices: np.ndarray, target: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    # With return_distances=True, SciPy would make several float64 copies of the array.
    nearest_voxels = distance_transform_edt(~target, sampling=spacing, return_distances=False, return_indices=True)
    nearest_voxels = nearest_voxels.reshape(target.ndim, -1)
    distances = np.empty(query_indices.size)
    for start in range(0, query_indices.size, _POINTS_PER_BATCH):
        batch = query_indices[start : start + _POINTS_PER_BATCH]
        offsets = nearest_voxels[:, batch] - np.unravel_index(batch, target.shape)
        distances[start : start + batch.size] = np.linalg.norm(offsets * spacing[:, None], axis=0)
    return distances
