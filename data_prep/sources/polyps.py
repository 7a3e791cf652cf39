"""Kvasir-SEG (Jha et al., MMM 2020) and CVC-ClinicDB (Bernal et al., CMIG 43, 2015)."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

from data_prep.dataset.build import build_dataset
from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from data_prep.io.extensions import IMAGE_2D, get_extension, get_stem
from data_prep.labels.label_map import Labels
from data_prep.source_dataset import SourceCase, SourceDataset
from data_prep.splitting.rule import SplitRule

LABELS = Labels(("background", "polyp"), (0, 255))

# The last frame of each of CVC-ClinicDB's 29 video sequences.
LAST_FRAMES = (
    25, 50, 67, 78, 103, 126, 151, 177, 199, 205, 227, 252, 277, 297, 317,
    342, 363, 383, 408, 428, 447, 466, 478, 503, 528, 546, 571, 591, 612,
)  # fmt: skip

_HELD_OUT_FRACTION = 0.1
_CLINICDB_SUBDIRECTORIES = ("PNG", "", "TIF", "CVC-ClinicDB/PNG", "CVC-ClinicDB", "CVC-ClinicDB/TIF")


def prepare_kvasir(source: str | Path, out: str | Path, labeled: int | None = None, seed: int = 0) -> Dataset:
    """Prepare Kvasir-SEG, split 80/10/10.

    Args:
        source: The unpacked download.
        out: The dataset directory to write.
        labeled: The number of training images that keep their masks. None is all.
        seed: The seed of the split.

    Returns:
        The dataset.
    """
    dataset = _list_cases("kvasir", Path(source), ("", "Kvasir-SEG"), "images", "masks")
    return build_dataset(dataset, out, _create_split_rule(labeled, seed))


def prepare_clinicdb(
    source: str | Path, out: str | Path, labeled: int | None = None, seed: int = 0, split_by: str = "sequence"
) -> Dataset:
    """Prepare CVC-ClinicDB, as PNG or TIFF, split 80/10/10.

    Args:
        source: The unpacked download.
        out: The dataset directory to write.
        labeled: The number of training images that keep their masks. None is all.
        seed: The seed of the split.
        split_by: "sequence" keeps each video in one split: videos are labeled one after another, and the rest of
            the video in which `labeled` ends is excluded. "frame", as in most papers, puts videos on both sides.

    Returns:
        The dataset.
    """
    if split_by not in ("sequence", "frame"):
        raise InputError(f"--split-by {split_by}: choose sequence or frame.")
    dataset = _list_cases("clinicdb", Path(source), _CLINICDB_SUBDIRECTORIES, "Original", "Ground Truth")
    for case in dataset.cases:
        if not case.name.isdecimal() or not 1 <= int(case.name) <= LAST_FRAMES[-1]:
            dataset.problems.append(f"{case.images[0]}: is not one of the frames 1 to 612. Move it elsewhere.")
        elif split_by == "sequence":
            case.group = f"sequence{bisect_left(LAST_FRAMES, int(case.name)) + 1:02d}"
    dataset.cases.sort(key=lambda case: (len(case.name), case.name))
    if split_by == "frame":
        dataset.notes.append("Frames of one video are in training and in test, which inflates the scores.")
    return build_dataset(dataset, out, _create_split_rule(labeled, seed))


def _create_split_rule(labeled: int | None, seed: int) -> SplitRule:
    return SplitRule(_HELD_OUT_FRACTION, _HELD_OUT_FRACTION, labeled, "images", seed)


def _list_cases(
    kind: str, source: Path, subdirectories: Sequence[str], image_directory: str, mask_directory: str
) -> SourceDataset:
    for root in (source / subdirectory for subdirectory in subdirectories):
        children = {child.name.casefold(): child for child in root.glob("*/")}
        if image_directory.casefold() in children and mask_directory.casefold() in children:
            break
    else:
        raise InputError(
            f"{source}: holds no directories {image_directory!r} and {mask_directory!r}. Pass the unpacked dataset."
        )
    images = _list_images(children[image_directory.casefold()])
    masks = _list_images(children[mask_directory.casefold()])
    if not images:
        raise InputError(f"{root / image_directory}: holds no images. Download the dataset again.")
    cases = [SourceCase(stem, (image,), (masks[stem],)) for stem, image in images.items() if stem in masks]
    problems = [f"{path}: has no mask." for stem, path in images.items() if stem not in masks]
    problems += [f"{path}: has no image." for stem, path in masks.items() if stem not in images]
    return SourceDataset(kind, cases, LABELS, problems=[f"{text} Download the dataset again." for text in problems])


def _list_images(directory: Path) -> dict[str, Path]:
    paths = sorted(path for path in directory.iterdir() if not path.name.startswith("."))
    return {get_stem(path): path for path in paths if get_extension(path) in IMAGE_2D}
