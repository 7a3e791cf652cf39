"""Views of a prepared dataset, and source directories whose masks can be told apart."""

import numpy as np

from data_prep.dataset.manifest import SPLITS
from data_prep.labels.reader import read_mask
from tests.data_prep.files import create_noise, write_image_2d


def get_cases(dataset):
    return {case.name: case for split in SPLITS for case in dataset.get_cases(split)}


def get_splits(dataset):
    return {case.name: split for split in SPLITS for case in dataset.get_cases(split)}


def count_cases(dataset):
    return [len(dataset.get_cases(split)) for split in SPLITS]


def find_leaks(dataset, get_patient):
    """Return the patients that are on more than one side of the split."""
    sides = {}
    for name, split in get_splits(dataset).items():
        sides.setdefault(get_patient(name), set()).add("training" if split == "unlabeled" else split)
    return {patient for patient, patient_sides in sides.items() if len(patient_sides) > 1}


def read_mask_areas(dataset):
    return {name: case.label and int(read_mask(case.label).array.sum()) for name, case in get_cases(dataset).items()}


def read_summary(dataset):
    return (dataset.directory / "summary.txt").read_text(encoding="utf-8")


def read_exclusions(dataset):
    return (dataset.directory / "excluded.txt").read_text(encoding="utf-8")


def create_mask(area):
    return (np.arange(48 * 64) < area).reshape(48, 64).astype(np.uint8) * 255


def write_cases(root, names, unlabeled_names=()):
    """Write `root/images` and `root/masks`, and return the positional arguments of `prepare_folder`."""
    for name in (*names, *unlabeled_names):
        write_image_2d(root / "images" / f"{name}.png", create_noise(list(name.encode())))
    for name in names:
        write_image_2d(root / "masks" / f"{name}.png", create_mask(500))
    return root / "images", root / "masks", root / "data"
