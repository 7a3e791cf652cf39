"""No file that looks like a mask is dropped or misused silently."""

import json
import shutil

import numpy as np
import pytest

from data_prep.errors import InputError
from data_prep.sources import prepare_folder
from tests.data_prep.files import (
    OBLIQUE,
    create_blocks,
    create_dicom_slice,
    create_noise,
    write_dicom_series,
    write_image_2d,
    write_nifti,
    write_source_directory,
)
from tests.data_prep.sources.helpers import create_mask, get_splits, read_exclusions, read_mask_areas, read_summary

VOLUME_SHAPE = create_blocks().shape
BLOCKS_AREA = create_blocks().sum()


@pytest.mark.parametrize("is_shared", [True, False])
def test_polygons_in_another_format_are_an_error_unless_their_image_has_a_mask(tmp_path, is_shared):
    images, masks, out = write_source_directory(tmp_path / "in")
    arguments = (tmp_path / "in", None, tmp_path / "data") if is_shared else (images, masks, out)
    path = (images if is_shared else masks) / "c00.geojson"
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [[[1, 1], [9, 1], [5, 9]]]}))
    assert str(path) in read_exclusions(prepare_folder(*arguments))

    path = path.rename(path.with_name("c05.geojson"))
    with pytest.raises(InputError, match=rf"(?s){path.name}: is a polygon annotation file.*--masks.*--skip-bad"):
        prepare_folder(*arguments)
    assert f"Excluded: {path}" in read_summary(prepare_folder(*arguments, skip_bad=True))


@pytest.mark.parametrize("name", ["c05.npy", "c05_mask.mat", "c05.txt"])
def test_a_mask_in_any_other_format_is_an_error(tmp_path, name):
    images, masks, out = write_source_directory(tmp_path)
    (masks / name).write_bytes(b"0")
    with pytest.raises(InputError, match=f"{name}: is named like a mask"):
        prepare_folder(images, masks, out)


@pytest.mark.parametrize("modality", ["SEG", "RTSTRUCT"])
@pytest.mark.parametrize("directory", ["masks", "images"])
def test_a_dicom_annotation_without_an_image_is_an_error(tmp_path, modality, directory):
    for seed, patient in enumerate("AB"):
        write_dicom_series(tmp_path / "images" / patient, create_noise(seed, VOLUME_SHAPE), PatientID=patient)
    write_nifti(tmp_path / directory / "A_mask.nii", create_blocks(), OBLIQUE)
    arguments = (tmp_path / "images", tmp_path / directory, tmp_path / "data")
    path = tmp_path / directory / "1-1.dcm"
    create_dicom_slice(np.eye(4), Modality=modality, PatientID="C").save_as(path, enforce_file_format=True)
    with pytest.raises(InputError, match=r"(?s)1-1\.dcm: has no image.*--skip-bad"):
        prepare_folder(*arguments)


def test_a_mask_stored_as_a_dicom_series_is_not_an_image(tmp_path):
    write_dicom_series(tmp_path / "in" / "images" / "a", create_noise(0, VOLUME_SHAPE))
    write_dicom_series(tmp_path / "in" / "masks" / "a", create_blocks())
    with pytest.raises(InputError, match="is a DICOM series named like a mask"):
        prepare_folder(tmp_path / "in", None, tmp_path / "data")


def test_kits_instances_are_not_images(tmp_path):
    for number in range(2):
        directory = tmp_path / "kits" / f"case_0000{number}"
        write_nifti(directory / "imaging.nii.gz", create_noise(number, VOLUME_SHAPE))
        write_nifti(directory / "segmentation.nii.gz", create_blocks())
        for annotation in range(3):
            path = directory / "instances" / f"kidney_instance-1_annotation-{annotation}.nii.gz"
            write_nifti(path, np.uint8(create_blocks() == 1))
    dataset = prepare_folder(tmp_path / "kits", None, tmp_path / "data")
    assert read_mask_areas(dataset) == {"case_00000/imaging": BLOCKS_AREA, "case_00001/imaging": BLOCKS_AREA}
    assert read_exclusions(dataset).count("kidney_instance") == 6


@pytest.mark.parametrize("mask_directory", [".", "labels", "labels/final"])
def test_only_the_final_masks_of_monai_label_count(tmp_path, mask_directory):
    root = tmp_path / "studies"
    for seed, name in enumerate("abc"):
        write_image_2d(root / f"{name}.png", create_noise(seed))
    write_image_2d(root / "labels" / "final" / "a.png", create_mask(7))
    for name in "ab":
        write_image_2d(root / "labels" / "original" / f"{name}.png", create_mask(99))
    dataset = prepare_folder(root, root / mask_directory, tmp_path / "data")
    assert read_mask_areas(dataset) == {"a": 7, "b": None, "c": None}
    assert read_exclusions(dataset).count("outside labels/final") == 2

    shutil.rmtree(root / "labels" / "final")
    with pytest.raises(InputError, match=r"(?s)No image has a mask.*original.b\.png"):
        prepare_folder(root, None, tmp_path / "data")


def test_a_directory_of_original_images_keeps_its_masks(tmp_path):
    write_image_2d(tmp_path / "in" / "images" / "original" / "a.png", create_noise(0))
    write_image_2d(tmp_path / "in" / "labels" / "original" / "a.png", create_mask(7))
    assert read_mask_areas(prepare_folder(tmp_path / "in", None, tmp_path / "data")) == {"images/original/a": 7}


def test_a_label_map_under_any_name_is_not_an_unlabeled_volume(tmp_path):
    write_nifti(tmp_path / "in" / "a.nii", create_noise(0, VOLUME_SHAPE))
    write_nifti(tmp_path / "in" / "a_seg.nii", create_blocks())
    write_nifti(tmp_path / "in" / "organs" / "liver.nii", create_blocks())
    with pytest.raises(InputError, match=r"(?s)liver\.nii: has as few values as a mask.*--skip-bad"):
        prepare_folder(tmp_path / "in", None, tmp_path / "data")
    assert get_splits(prepare_folder(tmp_path / "in", None, tmp_path / "data", skip_bad=True)) == {"a": "training"}


def test_a_2d_label_map_is_told_from_a_dark_frame_by_its_name(tmp_path):
    images, masks, out = write_source_directory(tmp_path)
    write_image_2d(images / "c050.png", create_noise(0) // 100)
    assert get_splits(prepare_folder(images, masks, out))["c050"] == "unlabeled"
    write_image_2d(images / "c05_expert.png", create_mask(7))
    with pytest.raises(InputError, match=r"c05_expert\.png: has as few values as a mask.*--mask-suffix"):
        prepare_folder(images, masks, out)
