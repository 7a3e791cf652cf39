"""Soft targets on disk, each with a sample of its foreground coordinates."""

from functools import cached_property
from pathlib import Path

import numpy as np
from torch import Tensor

MAX_POINTS = 2000


def _sample_points(mask: np.ndarray) -> np.ndarray:
    indices = np.flatnonzero(mask)
    indices = indices[np.linspace(0, len(indices) - 1, min(len(indices), MAX_POINTS)).astype(int)]
    return np.stack(np.unravel_index(indices, mask.shape), 1).astype(np.int32)


class TargetFile:
    """A uint8 target (N, classes, *spatial), in which 255 stands for probability 1 and all zeros for no label.

    Args:
        stem: The path that its files start with.
    """

    def __init__(self, stem: Path) -> None:
        self.target_path = stem.with_suffix(".target.npy")
        self.points_path = stem.with_suffix(".points.npy")
        self.annotated_points_path = stem.with_suffix(".annotated.npy")

    def write(self, target: Tensor, is_partial: bool = False) -> None:
        """Store a target and a sample of its foreground coordinates.

        Args:
            target: The target.
            is_partial: It has unlabeled pixels, so also store a sample of the annotated coordinates.
        """
        array = target.numpy()
        np.save(self.target_path, np.ascontiguousarray(array))
        if is_partial:
            np.save(self.annotated_points_path, _sample_points(array.any(1)))
        is_foreground = array[:, 1:].sum(1, dtype=np.uint16) > array[:, 0] if is_partial else array[:, 0] < 128
        np.save(self.points_path, _sample_points(is_foreground))

    @cached_property
    def annotated_points(self) -> np.ndarray:
        """Rows of (sample index, *position) that have a label. It is empty unless the target is partial."""
        return np.load(self.annotated_points_path) if self.annotated_points_path.exists() else np.empty(0)

    @property
    def array(self) -> np.ndarray:
        """The memory-mapped target."""
        return np.load(self.target_path, mmap_mode="r")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The target's shape."""
        return self.array.shape

    @cached_property
    def foreground_points(self) -> np.ndarray:
        """Rows of (sample index, *position)."""
        return np.load(self.points_path)
