import json

import numpy as np
import pytest

from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.sources import prepare_folder
from tests.data_prep.files import create_blocks, create_noise, write_nifti
from tests.data_prep.sources.helpers import count_cases, find_leaks, get_cases, get_splits, read_summary


def write_task(directory, names):
    for seed, name in enumerate(names):
        write_nifti(directory / f"images{name}.nii", create_noise(seed, create_blocks().shape))
        write_nifti(directory / f"labels{name}.nii", create_blocks())
    return directory, None, directory.with_name("data")


@pytest.mark.parametrize("layout", ["decathlon", "nnunet"])
def test_channels_and_class_names_are_read(tmp_path, layout):
    task = tmp_path / "task"
    names = ("Tr/b_0001", "Tr/b_0002", "Ts/b_0003")
    volumes = {name: create_noise(seed, (10, 12, 6, 2)) for seed, name in enumerate(names)}
    for name, volume in volumes.items():
        if layout == "decathlon":
            write_nifti(task / f"images{name}.nii.gz", volume)
        else:
            for channel in range(2):
                write_nifti(task / f"images{name}_000{channel}.nii.gz", volume[..., channel])
        if name.startswith("Tr"):
            write_nifti(task / f"labels{name}.nii.gz", create_blocks())
    (task / "imagesTr" / "._b_0001.nii.gz").touch()
    classes = ["background", "edema", "core", "rare"]
    labels = dict(enumerate(classes)) if layout == "decathlon" else {name: value for value, name in enumerate(classes)}
    (task / "dataset.json").write_text(json.dumps({"labels": labels}))

    dataset = prepare_folder(task, None, tmp_path / "data")
    assert get_splits(dataset) == {"b_0001": "training", "b_0002": "training", "b_0003": "unlabeled"}
    assert list(dataset.labels.names) == classes
    assert "No training mask holds rare" in read_summary(dataset)
    for name, volume in volumes.items():
        np.testing.assert_array_equal(read_image(get_cases(dataset)[name[3:]].image).array, np.moveaxis(volume, -1, 0))
    with pytest.raises(InputError, match="was not written by monai-ssl"):
        Dataset.open(task)


def test_labeled_validation_and_test_directories_are_held_out(tmp_path):
    dataset = prepare_folder(*write_task(tmp_path / "task", ["Tr/case_1", "Va/case_2", "Ts/case_1"]))
    assert get_splits(dataset) == {"case_1": "training", "case_2": "validation", "case_1_2": "test"}


def test_the_frames_of_a_patient_share_a_split(tmp_path):
    names = [f"Tr/patient{patient}_frame{frame}" for patient in range(5) for frame in range(3)]
    dataset = prepare_folder(*write_task(tmp_path / "task", names))
    assert count_cases(dataset) == [12, 0, 3, 0]
    assert find_leaks(dataset, lambda name: name.split("_")[0]) == set()
