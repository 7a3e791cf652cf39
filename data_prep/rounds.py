"""A labeling round: the cases and slices that `suggest` picked, and the corrections that come back for them."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from data_prep.errors import InputError
from data_prep.io.atomic import write_atomically

PICKS = "picks.json"
# The subdirectory of a dataset that keeps each round's picks and accepted corrections.
ROUNDS = "rounds"


@dataclass(frozen=True)
class Pick:
    """What to label in one case.

    Attributes:
        axis: The stored axis that `slices` are taken along, or None for the whole case.
        slices: The indices of the slices.
        draft_checksums: The checksum of each slice, or of the whole case, on which a model drafted foreground.
    """

    axis: int | None = None
    slices: list[int] = field(default_factory=list)
    draft_checksums: list[int] = field(default_factory=list)

    def compute_checksums(self, mask: np.ndarray) -> list[int]:
        """Return the CRC-32 of each picked part of `mask` that has foreground. `mask` holds class indices."""
        parts = [mask] if self.axis is None else [mask.take(index, self.axis) for index in self.slices]
        return [zlib.crc32(part.astype(np.uint8).tobytes()) for part in parts if part.any()]


@dataclass(frozen=True)
class Round:
    """The picks of one call of `suggest`.

    Attributes:
        created_ns: The time before its drafts were written, in nanoseconds since the epoch. It identifies the round.
        picks: The picks by case name.
    """

    created_ns: int
    picks: dict[str, Pick]

    @property
    def relative_directory(self) -> str:
        """Where a dataset keeps this round."""
        return f"{ROUNDS}/{self.created_ns}"

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Return the round whose picks.json is in `directory`."""
        path = directory / PICKS
        if not path.is_file():
            raise InputError(f"{directory}: has no {PICKS}. Pass a directory that `monai-ssl suggest` wrote.")
        try:
            content = json.loads(path.read_bytes())
            return cls(int(content["created_ns"]), {name: Pick(**pick) for name, pick in content["picks"].items()})
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: is corrupt ({error!r}). Restore it from the dataset's {ROUNDS}/.") from None

    def write(self, directory: Path) -> None:
        """Write picks.json into `directory`."""
        with write_atomically(directory / PICKS) as path:
            path.write_text(json.dumps(asdict(self), indent=1) + "\n")


@dataclass(frozen=True)
class Correction:
    """A mask that answers a pick.

    Attributes:
        path: The mask file.
        round: The round that picked the case.
        pick: The case's pick.
        is_new: Whether the dataset has yet to check and store the file.
    """

    path: Path
    round: Round
    pick: Pick
    is_new: bool


def read_rounds(dataset_directory: Path) -> list[Round]:
    """Return the rounds that the dataset in `dataset_directory` records, oldest first."""
    rounds = [Round.read(path.parent) for path in dataset_directory.glob(f"{ROUNDS}/*/{PICKS}")]
    return sorted(rounds, key=lambda labeling_round: labeling_round.created_ns)
