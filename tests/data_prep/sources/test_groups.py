from pathlib import Path

import pytest

from data_prep.errors import InputError
from data_prep.source_dataset import SourceCase
from data_prep.sources import prepare_folder
from data_prep.sources.groups import assign_groups_by_pattern, infer_groups
from tests.data_prep.sources.helpers import count_cases, find_leaks, get_splits, read_exclusions, write_cases


def create_cases(names):
    return [SourceCase(name, (Path(name),)) for name in names]


def get_top_directory(name):
    return name.split("/")[0]


@pytest.mark.parametrize(
    "template",
    [
        "patient{patient:02}/slice{index}",
        "images/Subject_{patient}/{index}",
        "Boston/sub-{patient:02}/ses-{index}/anat/T1w",
        "visit{index}/PT{patient}",
        "benign/case_{patient}_{index}",
        "site_a/10{patient}/{index}",
        "export/TCGA_CS_{patient}/img{index}",
        "frames/video{patient}/{index:05}",
        "{name}/slice{index}",
        "p{patient:02}_testA_{patient}{index}",
        "{name}_frame{index}",
        "{patient:03}_{view}",
        "TCGA_2024_{patient}_{index}",
        "Image_{patient:02}{side}",
    ],
)
def test_patients_are_found_in_directories_and_file_names(template):
    names = [
        template.format(patient=patient, index=index, name=name, view=("left", "right")[index], side="LR"[index])
        for patient, name in enumerate(["ann", "bob", "cy", "di", "ed"])
        for index in range(2)
    ]
    groups = infer_groups(create_cases(names))
    assert groups[0::2] == groups[1::2]
    assert len({group.name for group in groups}) == 5
    assert all(group.confirming_pattern is None for group in groups)


@pytest.mark.parametrize(
    "template",
    [
        "c{number:02}",
        "patient{number}_ct",
        "hippocampus_{number:03}",
        "{number:03}_HC",
        "patch{number}",
        "frame_{number}",
        "img_slice{number}",
        "case_2024_{number}",
        "IMG_2024010{parity}_{number}",
        "p53_{number}",
        "cju{parity}z{number}kq",
        "site{parity}_{half}",
        "center{parity}/{half}",
        "{diagnosis}/{diagnosis} ({half})",
        "png/{number}",
        "scan{number}/image",
        "{split}/case{half}",
    ],
)
def test_names_of_distinct_patients_are_not_grouped(template):
    names = [
        template.format(
            number=number,
            parity=number % 2,
            half=number // 2,
            diagnosis=("benign", "malignant")[number % 2],
            split=("train", "test")[number % 2],
        )
        for number in range(12)
    ]
    assert infer_groups(create_cases(names)) == [None] * 12


def test_spellings_of_one_patient_id_are_one_group():
    groups = infer_groups(create_cases(["Patient_07/a", "patient7/b", "patient70/a", "patient70/b"]))
    assert [group.name for group in groups] == ["Patient_07", "Patient_07", "patient70", "patient70"]


@pytest.mark.parametrize("template", ["{name}/{index}", "images/{number}/{index}", "{number}_{index}"])
def test_the_pattern_that_is_suggested_for_an_ambiguous_layout_selects_its_groups(template):
    names = [
        template.format(name=name, number=number, index=index)
        for number, name in enumerate(["glioma", "meningioma"])
        for index in range(2)
    ]
    cases = create_cases(names)
    assign_groups_by_pattern(cases, infer_groups(cases)[0].confirming_pattern)
    assert cases[0].group == cases[1].group != cases[2].group == cases[3].group


def test_patient_directories_are_not_on_both_sides(tmp_path):
    names = [f"patient{patient:02}/slice{index}" for patient in range(10) for index in range(3)]
    dataset = prepare_folder(*write_cases(tmp_path, names))
    assert count_cases(dataset) == [24, 0, 6, 0]
    assert find_leaks(dataset, get_top_directory) == set()


def test_directories_that_may_be_patients_or_classes_need_a_pattern(tmp_path):
    names = [f"{name}/{index}" for name in ("ann", "bob", "cy") for index in range(5)]
    images, masks, out = write_cases(tmp_path, names)
    with pytest.raises(InputError, match=r"ann, bob, cy.*--group-pattern '\^\[\^/\]\+'.*--group-pattern '\.\+'"):
        prepare_folder(images, masks, out)
    assert not out.exists()
    assert count_cases(prepare_folder(images, masks, out / "1", group_pattern="^[^/]+")) == [10, 0, 5, 0]
    assert count_cases(prepare_folder(images, masks, out / "2", group_pattern=".+")) == [12, 0, 3, 0]
    assert count_cases(prepare_folder(images, masks, out / "3", validation=0)) == [15, 0, 0, 0]


def test_directories_that_occur_in_several_given_splits_are_classes(tmp_path):
    names = [f"{split}/{name}/{index}" for split in ("train", "test") for name in ("x", "y") for index in range(3)]
    assert count_cases(prepare_folder(*write_cases(tmp_path, names))) == [4, 0, 2, 6]


def test_a_patient_in_two_split_directories_is_an_error(tmp_path):
    arguments = write_cases(tmp_path, ["train/patient1_a", "train/patient2_a", "test/patient1_b"])
    with pytest.raises(InputError, match=r"Group patient1 is in test .* and training .*--group-pattern"):
        prepare_folder(*arguments)


def test_unlabeled_images_of_a_held_out_group_are_excluded(tmp_path):
    names = [f"{video}/{frame}" for video in "abcd" for frame in (1, 2)]
    arguments = write_cases(tmp_path, names, [f"{video}/0" for video in "abcd"])
    dataset = prepare_folder(*arguments, group_pattern="^[^/]+")
    assert count_cases(dataset) == [6, 3, 2, 0]
    assert find_leaks(dataset, get_top_directory) == set()
    assert read_exclusions(dataset).startswith(f"{dataset.get_cases('validation')[0].group}/0: unlabeled")


@pytest.mark.parametrize(("validation", "expected"), [(None, [6, 0, 4, 10]), (0.3, [4, 0, 6, 10]), (0, [10, 0, 0, 10])])
def test_validation_is_drawn_from_the_train_directory(tmp_path, validation, expected):
    names = [f"{split}/{index}" for split in ("train", "test") for index in range(10)]
    arguments = write_cases(tmp_path, names)
    dataset = prepare_folder(*arguments, validation=validation)
    assert count_cases(dataset) == expected
    assert all(name.startswith("test") == (split == "test") for name, split in get_splits(dataset).items())

    write_cases(tmp_path, [f"train/{index}" for index in range(10, 20)])
    assert prepare_folder(*arguments).get_cases("validation") == dataset.get_cases("validation")


def test_a_large_test_directory_leaves_half_of_the_rest_for_training(tmp_path):
    names = [f"train/{index}" for index in range(4)] + [f"test/{index}" for index in range(20)]
    assert count_cases(prepare_folder(*write_cases(tmp_path, names))) == [2, 0, 2, 20]


@pytest.mark.parametrize(
    "expected",
    [
        {"train/0": "training", "train/1": "training", "val/0": "validation", "test/0": "test"},
        {"Training_Set/0": "training", "valid/0": "validation", "TestDataset/0": "test"},
        {"0": "training", "test/1": "test"},
    ],
)
def test_subdirectories_give_the_split(tmp_path, expected):
    assert get_splits(prepare_folder(*write_cases(tmp_path, expected))) == expected
