"""The parameters of a split."""

from dataclasses import dataclass
from typing import Literal

from data_prep.errors import InputError


@dataclass(frozen=True)
class SplitRule:
    """The parameters of a split.

    Attributes:
        validation: The fraction of the labeled groups to hold out for validation, rounded to the nearest group.
        test: The same for test.
        labeled: The number of groups or images that keep their masks. The rest of training becomes unlabeled.
        unit: What `labeled` counts.
        seed: The seed of the order of the groups.
        order: Groups in the order in which they become labeled. The others follow, shuffled by `seed`.
        requested_splits: The held-out splits whose fraction the user gave. Each gets at least one group.
        is_stratified: Whether the held-out groups are spread over the strata, present classes and foreground sizes.
    """

    validation: float = 0.0
    test: float = 0.0
    labeled: int | None = None
    unit: Literal["groups", "patients", "images"] = "groups"
    seed: int = 0
    order: tuple[str, ...] = ()
    requested_splits: tuple[str, ...] = ()
    is_stratified: bool = False

    def __post_init__(self) -> None:
        if not (self.validation >= 0 and self.test >= 0 and self.validation + self.test < 1):
            raise InputError(
                f"--validation {self.validation:g} and --test {self.test:g} must be fractions with a sum below 1, "
                "such as 0.2 and 0.1."
            )
        if self.labeled is not None and self.labeled < 1:
            raise InputError(f"--labeled {self.labeled}: training needs at least one labeled case.")

    @property
    def fractions(self) -> dict[str, float]:
        """The fraction of each held-out split."""
        return {"test": self.test, "validation": self.validation}
