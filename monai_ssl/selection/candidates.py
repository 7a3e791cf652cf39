"""The slices or cases that can be picked, with the features that they are compared by."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from data_prep.dataset.manifest import Case
from data_prep.io.orientation import Layout, is_isotropic
from data_prep.io.reader import read_image
from data_prep.io.scan import Scan
from data_prep.labels.slices import count_per_slice

THUMBNAIL_SIZE = 16
INTENSITY_QUANTILES = np.linspace(0.1, 0.9, 5)
# Neighboring thin slices are nearly the same, so a volume offers at most so many.
MAX_SLICES_PER_VOLUME = 32


@dataclass(frozen=True)
class Candidate:
    """A slice, or a whole case.

    Attributes:
        case: The case.
        layout: The reorientation whose planes are its slices.
        plane_index: The slice's index among those planes, or None for the whole case.
        is_labeled: Whether most of it has ground truth already.
        thumbnail: A small grayscale copy, flattened. For a whole volume, the mean over its slices.
    """

    case: Case
    layout: Layout
    plane_index: int | None
    is_labeled: bool
    thumbnail: np.ndarray

    @property
    def depth(self) -> float:
        """The slice's position in its volume, from 0 to 1."""
        return 0.5 if self.plane_index is None else (self.plane_index + 0.5) / self.layout.shape[0]


def get_default_layout(scan: Scan) -> Layout:
    """Return axial slices for a near-isotropic `scan`, and otherwise those along its coarsest axis."""
    return Layout.from_scan(scan, "axial" if scan.spacing and is_isotropic(scan.shape, scan.spacing) else None)


def _create_thumbnails(planes: np.ndarray, indices: Sequence[int]) -> np.ndarray:
    size = (THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    images = [Image.fromarray(planes[:, index].mean(0, dtype=np.float32)) for index in indices]
    thumbnails = np.stack([np.asarray(image.resize(size, Image.Resampling.BOX)).ravel() for image in images])
    low, high = np.percentile(thumbnails, (0.5, 99.5))
    return (thumbnails - low) / (high - low or 1)


def list_candidates(case: Case, by_slice: bool, layout: Layout | None = None) -> list[Candidate]:
    """Return a case as candidates.

    Args:
        case: A labeled, partly labeled or unlabeled case.
        by_slice: Return a volume's slices, and not the whole volume.
        layout: The orientation of the slices, if a run fixes it.
    """
    scan = read_image(case.image)
    layout = layout or get_default_layout(scan)
    plane_count = layout.shape[0]
    labeled_fractions = np.full(plane_count, float(case.label is not None))
    if case.is_partial and (annotated := case.read_ground_truth()[1]) is not None:
        labeled_fractions = count_per_slice(layout.reorient(annotated[None])[0], 0) * plane_count / annotated.size
    count = min(plane_count, MAX_SLICES_PER_VOLUME)
    indices = ((np.arange(count) + 0.5) * plane_count / count).astype(int)
    thumbnails = _create_thumbnails(layout.reorient(scan.array), indices.tolist())
    if not by_slice or scan.spacing is None:
        return [Candidate(case, layout, None, labeled_fractions.mean() > 0.5, thumbnails.mean(0))]
    # A labeled slice stands for the nearest one that is offered.
    labeled_indices = np.flatnonzero(labeled_fractions > 0.5)
    is_labeled = np.isin(np.arange(count), np.abs(indices[:, None] - labeled_indices).argmin(0))
    return [
        Candidate(case, layout, int(index), bool(flag), thumbnail)
        for index, flag, thumbnail in zip(indices, is_labeled, thumbnails, strict=True)
    ]


def compute_features(candidates: Sequence[Candidate]) -> np.ndarray:
    """Return one row per item of `candidates`, in which appearance and depth have the same total variance."""
    thumbnails = np.stack([candidate.thumbnail for candidate in candidates])
    quantiles = np.quantile(thumbnails, INTENSITY_QUANTILES, axis=1).T
    depths = np.array([[candidate.depth] for candidate in candidates])
    blocks = []
    for block, variance in ((thumbnails, 0.75), (quantiles, 0.25), (depths, 1.0)):
        blocks.append((block - block.mean(0)) * np.sqrt(variance / max(block.var(0).sum(), 1e-9)))
    return np.concatenate(blocks, 1).astype(np.float32)
