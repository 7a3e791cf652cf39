"""The planned recipe's resolution and patch size: the coarsest that keeps the thinnest class."""

import math

import numpy as np

from monai_ssl.config.sections import GridConfig
from monai_ssl.planning.budget import Budget
from monai_ssl.planning.fingerprint import Fingerprint
from monai_ssl.planning.network_specs import NetworkSpec

MIN_THICKNESS_PIXELS = 6
MAX_IMAGE_SIZE = 1024
# Each interpolation blurs, which shrinks a thin class unless the grid is somewhat finer than the scans'.
OVERSAMPLING = 0.85
SMALL_PATCH_SIZE = 96

Resolution = tuple[GridConfig, tuple[int, ...]]


def round_to_multiple(value: float, multiple: int, minimum: int, maximum: int) -> int:
    """Return `value` rounded to a multiple of `multiple`, then clipped to `minimum` and `maximum`."""
    return int(np.clip(multiple * round(value / multiple), minimum, maximum))


def plan_resolution(fingerprint: Fingerprint, spec: NetworkSpec, budget: Budget) -> Resolution:
    """Return the grid, and a patch size that spans the foreground.

    Args:
        fingerprint: The dataset.
        spec: The network.
        budget: The compute budget.
    """
    if not fingerprint.is_volume:
        return _plan_images(fingerprint, spec, budget)
    if 3 in spec.spatial_dims and (fingerprint.is_isotropic or 2 not in spec.spatial_dims):
        return _plan_volumes(fingerprint, max_patch_size=128 if budget.is_gpu else 48)
    return _plan_slices(fingerprint, spec, max_patch_size=256 if budget.is_gpu else 160)


def _plan_images(fingerprint: Fingerprint, spec: NetworkSpec, budget: Budget) -> Resolution:
    if budget.is_gpu:
        base_size = 2 * spec.image_size
    else:
        affordable = [
            size for seconds, size in spec.image_size_by_budget.items() if budget.reference_seconds >= seconds
        ]
        base_size = max([spec.image_size, *affordable])
    multiple = spec.image_multiple
    native_size = multiple * max(round(max(fingerprint.shape) / multiple), 64 // multiple)
    required_size = round_to_multiple(MIN_THICKNESS_PIXELS / fingerprint.thickness, multiple, 0, MAX_IMAGE_SIZE)
    surviving_size = multiple * math.ceil(1 / fingerprint.coarsest_spacing / multiple)
    size = min(max(base_size, required_size, surviving_size), native_size)
    if spec.is_transformer:
        size = max(size, base_size)
    # Telling left from right needs the whole image.
    max_whole_size = MAX_IMAGE_SIZE if fingerprint.has_lateral_classes else 1.5 * base_size
    small_patch_size = base_size if spec.is_transformer or budget.is_gpu else SMALL_PATCH_SIZE
    patch_size = size if size <= max_whole_size else small_patch_size
    return GridConfig(2, size=(size, size)), (patch_size, patch_size)


def _get_spacing(fingerprint: Fingerprint, finest_spacing: float, foreground_pixels: int, context_pixels: int) -> float:
    required_spacing = min(
        fingerprint.thickness / MIN_THICKNESS_PIXELS, fingerprint.foreground_extent / foreground_pixels
    )
    # Telling left from right needs a context that spans both sides.
    lateral_spacing = fingerprint.foreground_width / context_pixels if fingerprint.has_lateral_classes else 0
    return max(finest_spacing, min(max(required_spacing, lateral_spacing), fingerprint.coarsest_spacing))


def _plan_volumes(fingerprint: Fingerprint, max_patch_size: int) -> Resolution:
    native_spacing = math.prod(fingerprint.spacing) ** (1 / 3)
    # Cubic voxels are on the grid already, and need no interpolation.
    has_cubic_voxels = np.allclose(fingerprint.spacing, native_spacing, rtol=0.01)
    finest_spacing = native_spacing if has_cubic_voxels else OVERSAMPLING * native_spacing
    spacing = _get_spacing(fingerprint, finest_spacing, 48, max(max_patch_size, 64))
    patch = tuple(round_to_multiple(size, 16, 32, max_patch_size) for size in fingerprint.extent / spacing)
    return GridConfig(3, spacing=_round_spacing(spacing)), patch


def _plan_slices(fingerprint: Fingerprint, spec: NetworkSpec, max_patch_size: int) -> Resolution:
    spacing = _get_spacing(fingerprint, OVERSAMPLING * max(fingerprint.spacing[1:]), 72, max_patch_size)
    slice_size = max(fingerprint.extent[1:]) / spacing
    required_size = min(max(1.15 * fingerprint.foreground_extent / spacing, SMALL_PATCH_SIZE), slice_size)
    patch_size = round_to_multiple(required_size, spec.patch_multiple, 3 * spec.patch_multiple, max_patch_size)
    return GridConfig(2, spacing=_round_spacing(spacing), plane=fingerprint.plane), (patch_size, patch_size)


def _round_spacing(spacing: float) -> float:
    # Microscopy needs more than the two decimals of clinical scans.
    return round(spacing, max(2, 1 - math.floor(math.log10(spacing))))
