"""The Automated Cardiac Diagnosis Challenge (Bernard et al., IEEE TMI 37(11), 2018)."""

import re
from pathlib import Path

from data_prep.dataset.build import build_dataset
from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from data_prep.labels.label_map import Labels
from data_prep.source_dataset import SourceCase, SourceDataset
from data_prep.splitting.rule import SplitRule

LABELS = Labels(("background", "RV", "myocardium", "LV"), (0, 1, 2, 3))

# The field's standard split, from SSL4MIS. "N labeled patients" are the first N of TRAINING.
TRAINING = (
    99, 38, 50, 100, 58, 21, 49, 20, 72, 40, 60, 89, 4, 56, 98, 96, 31, 18, 94, 47, 48, 55, 97, 74, 43, 41, 63, 37,
    95, 54, 26, 88, 32, 69, 6, 71, 12, 73, 61, 17, 25, 10, 57, 29, 51, 5, 36, 46, 62, 34, 76, 92, 70, 77, 67, 3, 91,
    16, 14, 44, 42, 90, 53, 27, 35, 86, 23, 9, 79, 15,
)  # fmt: skip
VALIDATION = (2, 19, 28, 30, 39, 45, 78, 82, 85, 87)
TEST = (1, 7, 8, 11, 13, 22, 24, 33, 52, 59, 64, 65, 66, 68, 75, 80, 81, 83, 84, 93)

_PATIENT_COUNT = 100
_SUBDIRECTORIES = ("", "training", "database/training", "ACDC/training", "ACDC/database/training")


def prepare_acdc(source: str | Path, out: str | Path, labeled: int | None = None, seed: int = 0) -> Dataset:
    """Prepare ACDC with the standard split.

    Args:
        source: The unpacked download.
        out: The dataset directory to write.
        labeled: The number of training patients that keep their masks. None is all.
        seed: 0 gives the standard labeled patients, and another seed draws others from the same 70.

    Returns:
        The dataset.
    """
    directories = _find_patient_directories(Path(source))
    dataset = SourceDataset("acdc", labels=LABELS, single_object=True)
    for split, numbers in (("training", TRAINING), ("validation", VALIDATION), ("test", TEST)):
        for directory in filter(None, map(directories.get, numbers)):
            try:
                dataset.cases += _list_patient_cases(directory, split)
            except InputError as error:
                dataset.problems.append(str(error))
    if len(directories) < _PATIENT_COUNT:
        dataset.notes.append(
            f"The directory holds {len(directories)} of the {_PATIENT_COUNT} patients, each in its standard split."
        )
    order = tuple(directories[number].name for number in TRAINING if number in directories) if seed == 0 else ()
    return build_dataset(dataset, out, SplitRule(labeled=labeled, unit="patients", seed=seed, order=order))


def _find_patient_directories(source: Path) -> dict[int, Path]:
    for subdirectory in _SUBDIRECTORIES:
        paths = {int(path.name[-3:]): path for path in (source / subdirectory).glob("patient[0-9][0-9][0-9]")}
        if directories := {number: path for number, path in paths.items() if 1 <= number <= _PATIENT_COUNT}:
            return directories
    raise InputError(f"{source}: holds no training/patient001 to patient100. Pass the unpacked ACDC directory.")


def _list_patient_cases(directory: Path, split: str) -> list[SourceCase]:
    info_path = directory / "Info.cfg"
    text = info_path.read_text(encoding="utf-8-sig", errors="replace") if info_path.is_file() else ""
    frames = dict(re.findall(r"^(ED|ES)\s*:\s*(\d+)", text, flags=re.MULTILINE))
    if len(frames) < 2:
        raise InputError(f"{info_path}: is missing, or does not give the ED and ES frames. Download the patient again.")
    cases = []
    for phase, frame in sorted(frames.items()):
        name = f"{directory.name}_frame{int(frame):02d}"
        image = _find_nifti(directory / name)
        mask = _find_nifti(directory / f"{name}_gt")
        cases.append(SourceCase(name, (image,), (mask,), directory.name, split, phase))
    return cases


def _find_nifti(stem: Path) -> Path:
    uncompressed = stem.with_suffix(".nii")
    return uncompressed if uncompressed.is_file() else stem.with_suffix(".nii.gz")
