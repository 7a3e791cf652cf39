"""Pseudo-labels on disk."""

from pathlib import Path

import torch
from torch import Tensor

from monai_ssl.data.targets import TargetFile


class PseudoLabelStore:
    """One soft label per accepted case, on disk so that memory does not grow with the unlabeled set.

    Each update writes a new file, so the labels that a checkpoint refers to outlive later updates.

    Args:
        directory: Where the labels are stored.

    Attributes:
        versions: The current version of each case that has a label, by case index.
        checkpoint_versions: The same at the last checkpoint.
    """

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory)
        self.versions: dict[int, int] = {}
        self.checkpoint_versions: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.versions)

    def __contains__(self, case_index: int) -> bool:
        return case_index in self.versions

    def __getitem__(self, case_index: int) -> Tensor:
        """Return the probabilities (N, classes, *spatial) of the case at `case_index`."""
        return torch.tensor(self.get_target(case_index).array) / 255

    def get_target(self, case_index: int) -> TargetFile:
        """Return the current label of the case at `case_index`."""
        return TargetFile(self.directory / f"{case_index}-{self.versions[case_index]}")

    def write(self, case_index: int, version: int, probabilities: Tensor) -> None:
        """Store a label. It takes effect after `commit`.

        Args:
            case_index: The case's index among the unlabeled cases.
            version: The number of the update.
            probabilities: Shape (N, classes, *spatial).
        """
        self.directory.mkdir(parents=True, exist_ok=True)
        TargetFile(self.directory / f"{case_index}-{version}").write((probabilities.float().cpu() * 255).round().byte())

    def commit(self, versions: dict[int, int]) -> None:
        """Make the labels current that `versions` lists by case index."""
        self.versions = dict(sorted((self.versions | versions).items()))

    def prune(self) -> None:
        """Delete the labels that are neither current nor part of the last checkpoint."""
        stems = {f"{index}-{version}" for index, version in (*self.versions.items(), *self.checkpoint_versions.items())}
        for path in self.directory.glob("*-*.*.npy"):
            if path.name.partition(".")[0] not in stems:
                path.unlink()
