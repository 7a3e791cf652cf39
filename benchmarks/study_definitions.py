"""The nine benchmark studies: their layout, labeled counts, and fixed validation and test cases."""

import csv
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

VALIDATION_FRACTION = 0.2
TEST_FRACTION = 0.3


@dataclass(frozen=True)
class PublishedStudy:
    """A study that `prepare` knows by name, with the split of seed 0."""

    directory: str
    source: str
    labeled_count: int | None

    def get_prepare_arguments(self, root: Path, table: Path) -> list[object]:
        return [self.source, root / self.directory] + ["--labeled", self.labeled_count] * bool(self.labeled_count)


@dataclass(frozen=True)
class DirectoryStudy:
    """A study of image and mask directories. Its split is a table, so no change to `prepare` can move a case."""

    directory: str
    classes: str
    labeled_count: int | None
    single_object: bool
    mask_directory: str = "masks"
    group_pattern: str = r"[^.]+"

    def get_prepare_arguments(self, root: Path, table: Path) -> list[object]:
        images = root / self.directory / "images"
        masks = root / self.directory / self.mask_directory
        self.write_split_table(images, masks, table)
        arguments = ["folder", images, "--masks", masks, "--table", table, "--classes", self.classes]
        return arguments + ["--single-object"] * self.single_object

    def write_split_table(self, images: Path, masks: Path, table: Path) -> None:
        mask_names = {get_stem(path.name): path.name for path in masks.iterdir()}
        image_names = sorted((path.name for path in images.iterdir()), key=get_shuffle_key)
        groups = {name: re.match(self.group_pattern, name)[0] for name in image_names}
        shuffled_groups = sorted(set(groups.values()), key=get_shuffle_key)
        test_count = round(TEST_FRACTION * len(shuffled_groups))
        validation_count = round(VALIDATION_FRACTION * len(shuffled_groups))
        held_out = dict(zip(shuffled_groups, ["test"] * test_count + ["validation"] * validation_count, strict=False))
        labeled_names = [name for name in image_names if groups[name] not in held_out][: self.labeled_count]
        table.parent.mkdir(parents=True, exist_ok=True)
        with table.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "mask", "group", "split"])
            for name in sorted(image_names):
                split = held_out.get(groups[name], "train" if name in labeled_names else "unlabeled")
                writer.writerow([name, "" if split == "unlabeled" else mask_names[get_stem(name)], groups[name], split])


def get_stem(file_name: str) -> str:
    return file_name.partition(".")[0]


def get_shuffle_key(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()


STUDIES = {
    "acdc": PublishedStudy("ACDC", "acdc", 3),
    "kvasir": PublishedStudy("Kvasir-SEG", "kvasir", 50),
    "clinicdb": PublishedStudy("CVC-ClinicDB", "clinicdb", 64),
    "hippocampus": DirectoryStudy("Hippocampus", "anterior,posterior", 5, True, mask_directory="labels"),
    "chaos": DirectoryStudy("CHAOS", "liver,right kidney,left kidney,spleen", 3, True),
    "openkbp": DirectoryStudy("OpenKBP", "brainstem,spinal cord,right parotid,left parotid,mandible", 3, True),
    "drive": DirectoryStudy("DRIVE", "vessel", 3, False),
    "glas": DirectoryStudy("GlaS", "gland", 10, False, group_pattern=r"p\d+"),
    "hc18": DirectoryStudy("HC18", "head", 10, True),
}
