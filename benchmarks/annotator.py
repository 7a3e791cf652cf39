"""A simulated annotator, which reveals the true masks of the picked slices and of nothing else."""

import csv
import time
from pathlib import Path

import numpy as np

import monai_ssl
from data_prep.dataset.corrections import DRAFTS
from data_prep.dataset.manifest import Case, Dataset
from data_prep.io.extensions import get_stem
from data_prep.io.reader import read_image
from data_prep.labels.slices import create_slice_mask
from data_prep.labels.writer import write_mask
from data_prep.rounds import Pick, Round
from monai_ssl.selection.candidates import get_default_layout

STRATEGIES = ("whole", "random", "suggest")


class Annotator:
    """Labels a dataset that starts with the held-out masks of `reference` and without any training mask."""

    def __init__(self, reference: Dataset, directory: Path) -> None:
        self.reference = reference
        self.directory = directory
        self.pool = {get_stem(case.image): case for case in reference.get_cases("training")}
        directory.mkdir(parents=True, exist_ok=True)
        with (directory / "split.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "mask", "group", "split"])
            writer.writerows([case.image.name, "", case.group, "unlabeled"] for case in self.pool.values())
            for split in ("validation", "test"):
                writer.writerows([c.image.name, c.label.name, c.group, split] for c in reference.get_cases(split))
        self.dataset = self.prepare(None)

    def prepare(self, corrections: Path | None) -> Dataset:
        return monai_ssl.prepare(
            "folder",
            self.reference.directory / "images",
            self.directory / "data",
            masks=self.reference.directory / "labels",
            table=self.directory / "split.csv",
            classes=",".join(f"{index}={name}" for index, name in enumerate(self.reference.labels.names) if index),
            single_object=self.reference.single_object,
            corrections=corrections,
        )

    def label_suggestions(self, slice_count: int, run: Path | None, round_directory: Path) -> int:
        """Label what `suggest` picks, and return the number of slices."""
        monai_ssl.suggest(run or self.dataset.directory, out=round_directory, slices=slice_count)
        self.reveal(round_directory)
        return slice_count

    def label_random_picks(self, slice_count: int, whole: bool, seed: int, round_directory: Path) -> int:
        """Label random slices, or whole patients up to the nearest count, and return the number of slices."""
        random = np.random.default_rng(seed)
        axes = {name: get_slice_axis(case) for name, case in self.pool.items()}
        if whole:
            picks = {}
            count = 0
            for group in random.permutation(sorted({case.group for case in self.pool.values()})):
                names = [name for name, case in self.pool.items() if case.group == group]
                group_count = sum(axes[name][1] for name in names)
                if picks and count + group_count / 2 > slice_count:
                    break
                picks |= dict.fromkeys(names, Pick())
                count += group_count
        else:
            slices = [(name, index) for name, (_, length) in axes.items() for index in range(length)]
            picks = {}
            for name, index in sorted(slices[i] for i in random.choice(len(slices), slice_count, replace=False)):
                picks.setdefault(name, Pick(axes[name][0])).slices.append(index)
            count = slice_count
        round_directory.mkdir(parents=True)
        Round(time.time_ns(), picks).write(round_directory)
        self.reveal(round_directory)
        return count

    def reveal(self, round_directory: Path) -> None:
        for name, pick in Round.read(round_directory).picks.items():
            mask, _ = self.pool[name].read_ground_truth()
            if pick.axis is not None:
                mask = mask * create_slice_mask(mask.shape, pick.axis, pick.slices)
            write_mask(
                mask[None], read_image(self.pool[name].image), round_directory / DRAFTS / name, self.dataset.labels
            )
        self.dataset = self.prepare(round_directory)


def get_slice_axis(case: Case) -> tuple[int | None, int]:
    """Return the stored axis that `suggest` takes slices along, and their number."""
    layout = get_default_layout(read_image(case.image))
    return layout.order[0] if layout.order else None, layout.shape[0]
