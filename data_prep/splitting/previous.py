"""The split that a dataset keeps when it is prepared again."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from data_prep.errors import InputError, format_name_list
from data_prep.source_dataset import HELD_OUT_SPLITS, SourceCase
from data_prep.splitting.rule import SplitRule


@dataclass(frozen=True)
class PreviousSplit:
    """The split of a dataset that is prepared again.

    Attributes:
        case_splits: The split of each case, by name.
        case_groups: The group of each case, by name.
        fractions: The fraction at which each held-out split was drawn. It is 0 for a split that the source fixed.
    """

    case_splits: dict[str, str] = field(default_factory=dict)
    case_groups: dict[str, str] = field(default_factory=dict)
    fractions: dict[str, float] = field(default_factory=dict)

    def is_frozen(self, split: str, rule: SplitRule) -> bool:
        """Return whether a held-out split takes no new groups: it was drawn, and its fraction is not raised.

        Args:
            split: "validation" or "test".
            rule: The current parameters.
        """
        if split not in self.fractions:
            return False
        is_raised = split in rule.requested_splits and rule.fractions[split] > self.fractions[split]
        # A split that was empty for lack of cases may still be filled.
        was_drawn = self.fractions[split] == 0 or split in self.case_splits.values()
        return was_drawn and not is_raised

    def restrict_to(self, cases: Iterable[SourceCase]) -> "PreviousSplit":
        """Return the split of those previous cases whose name or group still occurs.

        Args:
            cases: The current cases.
        """
        current_groups = {case.name: case.group_name for case in cases}
        group_names = set(current_groups.values())
        groups = {
            name: group for name, group in self.case_groups.items() if name in current_groups or group in group_names
        }
        return PreviousSplit({name: self.case_splits[name] for name in groups}, groups, self.fractions)

    def validate_groups(self, cases: Iterable[SourceCase]) -> None:
        """Raise `InputError` if a current group joins labeled cases that were in different splits.

        Args:
            cases: The current cases. Those that the source holds out are exempt.
        """
        splits_by_group: dict[str, set[str]] = {}
        for case in cases:
            split = self.case_splits.get(case.name, "unlabeled")
            was_drawn = split == "training" or self.fractions.get(split)
            if was_drawn and case.split not in HELD_OUT_SPLITS:
                splits_by_group.setdefault(case.group_name, set()).add(split)
        if groups := [group for group, splits in splits_by_group.items() if len(splits) > 1]:
            raise InputError(
                f"The existing split has these groups on more than one side: {format_name_list(groups)}. "
                "Pass --resplit to draw a new split, then train again: scores on the existing one are inflated."
            )
