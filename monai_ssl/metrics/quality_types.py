"""The type of a quality estimate, which needs no ground truth."""

from typing import TypedDict


class CaseQuality(TypedDict):
    """The quality estimate of one predicted case.

    Attributes:
        estimated_dice: The expected mean Dice, from 0 to 1.
        flags: Short reasons to review the case, such as `liver unusually small`.
    """

    estimated_dice: float
    flags: list[str]
