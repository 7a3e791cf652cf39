"""Cardiac measures from masks that are added one phase at a time."""

from collections.abc import Sequence

import numpy as np

from monai_ssl.metrics.clinical import cardiac_measures, is_cardiac
from monai_ssl.metrics.types import CardiacMeasures, Spacing


class PhasePairs:
    """Pairs each patient's end-diastolic and end-systolic masks, and keeps only their measures.

    Args:
        names: Class names by index, starting with the background.

    Attributes:
        measures: The `cardiac_measures` of each patient with both phases. Empty if the classes are not cardiac.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.measures: dict[str, CardiacMeasures] = {}
        self._pending_masks: dict[str, dict[str, np.ndarray]] = {}

    def add(self, patient: str, phase: str | None, mask: np.ndarray, spacing: Spacing) -> None:
        """Add one mask. It is used only if it has a cardiac phase and a spacing.

        Args:
            patient: The name that both phases have in common.
            phase: `ED`, `ES` or None.
            mask: Class indices of shape (*spatial).
            spacing: Millimeters per voxel along each axis, or None if unknown.
        """
        if phase not in ("ED", "ES") or spacing is None or not is_cardiac(self.names):
            return
        masks = self._pending_masks.setdefault(patient, {})
        masks[phase] = mask
        if len(masks) == 2:
            self.measures[patient] = cardiac_measures(masks["ED"], masks["ES"], self.names, spacing)
            del self._pending_masks[patient]
