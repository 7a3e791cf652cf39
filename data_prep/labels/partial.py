"""Partial labels. A voxel without ground truth has the class index `UNLABELED_INDEX`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from data_prep.errors import InputError
from data_prep.labels.label_map import MAX_CLASSES, Labels

IGNORE = "ignore"
UNLABELED_INDEX = MAX_CLASSES - 1


@dataclass(frozen=True)
class PartialLabels:
    """A label map in which the class named `ignore`, if there is one, marks unlabeled voxels.

    Attributes:
        stored: The label map that decodes the user's masks, including that class.
        classes: The label map without it.
        ignore_index: Its index in `stored`.
    """

    stored: Labels
    classes: Labels
    ignore_index: int | None = None

    @classmethod
    def from_labels(cls, labels: Labels) -> Self:
        """Return `labels` with the class named `ignore` separated."""
        names = [name.casefold() for name in labels.names]
        if IGNORE not in names:
            return cls(labels, labels)
        ignore_index = names.index(IGNORE)
        if ignore_index == 0:
            raise InputError("--classes ignores the background's value. Name another, as in 0=ignore,4=background.")
        kept = [index for index in range(len(labels)) if index != ignore_index]
        classes = Labels(
            names=tuple(labels.names[index] for index in kept),
            values=tuple(labels.values[index] for index in kept),
            palette=labels.palette and tuple(labels.palette[index] for index in kept),
            merged_values=tuple((value, kept.index(index)) for value, index in labels.merged_values if index in kept),
            segment_names=tuple((name, kept.index(index)) for name, index in labels.segment_names if index in kept),
        )
        return cls(labels, classes, ignore_index)

    def split_annotated(self, stored_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Convert a decoded mask.

        Args:
            stored_indices: Indices into `stored`.

        Returns:
            Indices into `classes`, 0 where ignored, and the annotated voxels, or None if all are.
        """
        if self.ignore_index is None:
            return stored_indices, None
        annotated = stored_indices != self.ignore_index
        indices = (stored_indices - (stored_indices > self.ignore_index)) * annotated
        return indices, None if annotated.all() else annotated


def split_unlabeled(mask: np.ndarray, is_partial: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Separate the unlabeled voxels of a dataset's mask.

    Args:
        mask: Class indices, and `UNLABELED_INDEX` if `is_partial`.
        is_partial: The case's flag. In a complete mask, that index can be a class.

    Returns:
        The class indices, 0 where unlabeled, and the annotated voxels, or None if all are.
    """
    if not is_partial:
        return mask, None
    annotated = mask != UNLABELED_INDEX
    return mask * annotated, annotated
