import json
import shutil

import numpy as np
import pydicom
import pytest
from PIL import Image

from data_prep.dataset.manifest import SPLITS
from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.labels.label_map import Labels
from data_prep.labels.reader import infer_labels, read_mask
from data_prep.labels.writer import write_mask
from data_prep.phantom import write_phantom
from data_prep.sources import acdc, prepare_acdc, prepare_clinicdb, prepare_folder, prepare_kvasir
from tests.data_prep.files import create_disk, create_noise, write_image_2d
from tests.data_prep.sources.helpers import count_cases


def get_groups(dataset, split):
    return list(dict.fromkeys(case.group for case in dataset.get_cases(split)))


def write_polyp_source(root, image_directory, mask_directory, numbers):
    for number in numbers:
        write_image_2d(root / image_directory / f"{number}.png", create_noise(number, (16, 16, 3)))
        write_image_2d(root / mask_directory / f"{number}.png", create_disk(8, 8, 4, (16, 16)) * 255)
    return root


def test_the_standard_split_holds_each_patient_once():
    assert sorted(acdc.TRAINING + acdc.VALIDATION + acdc.TEST) == list(range(1, 101))


def test_the_phantom_is_prepared_as_acdc(tmp_path):
    source = write_phantom(tmp_path / "ACDC" / "database", patients=7, size=32)
    (source / "testing" / "patient101").mkdir(parents=True)
    (source / "training" / "patient099" / "patient099_4d.nii.gz").touch()
    dataset = prepare_acdc(tmp_path / "ACDC", tmp_path / "data", labeled=3)
    assert get_groups(dataset, "training") == ["patient099", "patient038", "patient050"]
    assert count_cases(dataset) == [6, 4, 2, 2]
    assert dataset.labels.names == ("background", "RV", "myocardium", "LV")
    assert dataset.single_object
    assert all(case.label is None for case in dataset.get_cases("unlabeled"))
    counts = {case.phase: np.bincount(read_mask(case.label).array.ravel()) for case in dataset.get_cases("test")}
    assert counts["ED"][3] > counts["ES"][3]
    assert counts["ES"].all()
    with pytest.raises(InputError, match="only 5 labeled patients"):
        prepare_acdc(source, tmp_path / "data", labeled=6)


def test_kvasir_is_split_80_10_10(tmp_path):
    source = write_polyp_source(tmp_path / "in", "images", "masks", range(20))
    assert count_cases(prepare_kvasir(source, tmp_path / "data", labeled=5)) == [5, 11, 2, 2]


def test_clinicdb_keeps_each_video_in_one_split(tmp_path):
    source = write_polyp_source(tmp_path / "in", "PNG/Original", "PNG/Ground Truth", [25, 26, *range(1, 613, 10)])
    dataset = prepare_clinicdb(source, tmp_path / "data", labeled=7)
    assert len(dataset.get_cases("training")) == 7
    groups = sorted(group for split in SPLITS for group in get_groups(dataset, split))
    assert groups == [f"sequence{number:02d}" for number in range(1, 30)]
    assert count_cases(prepare_clinicdb(source, tmp_path / "data", labeled=7, split_by="frame")) == [7, 45, 6, 6]


@pytest.mark.parametrize("prepare", [prepare_acdc, prepare_kvasir, prepare_clinicdb])
def test_another_directory_is_rejected(tmp_path, prepare):
    with pytest.raises(InputError, match="Pass the unpacked"):
        prepare(tmp_path, tmp_path / "data", labeled=1)


def test_real_acdc(real_data, tmp_path):
    for number in (99, 90, 2, 1):
        shutil.copytree(real_data / f"ACDC/training/patient{number:03d}", tmp_path / f"in/patient{number:03d}")
    dataset = prepare_acdc(tmp_path / "in", tmp_path / "data", labeled=1)
    assert {case.phase: case.name for case in dataset.get_cases("unlabeled")}["ED"] == "patient090_frame04"
    assert read_mask(dataset.get_cases("test")[0].label).spacing == (1.5625, 1.5625, 10)


def test_real_tiffs_give_the_same_dataset_as_their_pngs(real_data, tmp_path):
    for tiff in (real_data / "CVC-ClinicDB-tiff-sample").glob("*/*.tif"):
        directory = tmp_path / "png" / tiff.parent.name
        directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(real_data / f"CVC-ClinicDB/PNG/{tiff.parent.name}/{tiff.stem}.png", directory)
    tiffs = prepare_clinicdb(real_data / "CVC-ClinicDB-tiff-sample", tmp_path / "a").directory
    pngs = prepare_clinicdb(tmp_path / "png", tmp_path / "b").directory
    assert json.loads((tiffs / "dataset.json").read_text()) == json.loads((pngs / "dataset.json").read_text())
    paths = list(tiffs.glob("*/*.png"))
    assert len(paths) == 12
    for path in paths:
        np.testing.assert_array_equal(read_image(path).array, read_image(pngs / path.relative_to(tiffs)).array)


def test_real_polyp_masks_are_thresholded_at_half(real_data):
    paths = sorted((real_data / "Kvasir-SEG/masks").iterdir())[:10]
    paths += [real_data / f"CVC-ClinicDB/PNG/Ground Truth/{frame}.png" for frame in range(9, 613, 20)]
    labels = infer_labels(paths)
    for path in paths:
        np.testing.assert_array_equal(read_mask(path, labels).array[0], np.array(Image.open(path).convert("L")) > 127)


def test_real_sunnybrook_is_rejected_and_the_remedy_works(real_data, tmp_path):
    with pytest.raises(
        InputError, match=r"2 cardiac phases.* slice 1 has only IM-0009-0108.dcm; slice 6 has only IM-0009-0020.dcm"
    ):
        read_image(real_data / "Sunnybrook")
    shutil.copytree(
        real_data / "Sunnybrook", tmp_path / "cine", ignore=shutil.ignore_patterns("*0020.dcm", "*0108.dcm")
    )
    assert read_image(tmp_path / "cine").array.shape == (2, 256, 256, 4)
    shutil.rmtree(tmp_path / "cine")
    for path in (real_data / "Sunnybrook").glob("*0.dcm"):
        shutil.copy(path, tmp_path)
    scan = read_image(tmp_path)
    assert scan.shape == (256, 256, 5)
    assert scan.spacing == pytest.approx((1.3672, 1.3672, 8), abs=1e-3)
    write_mask(scan.array > 300, scan, tmp_path / "out", Labels(("background", "bright"), (0, 1)))
    assert pydicom.dcmread(tmp_path / "out.seg.dcm").pixel_array.sum() == (scan.array > 300).sum() > 0


def test_real_hippocampus_has_a_mask_without_an_image(real_data, tmp_path):
    arguments = (real_data / "Hippocampus/images", real_data / "Hippocampus/labels", tmp_path / "data")
    with pytest.raises(InputError, match=r"(?s)hippocampus_010\.nii\.gz: has no image.*--skip-bad"):
        prepare_folder(*arguments)
    assert count_cases(prepare_folder(*arguments, labeled=5, skip_bad=True)) == [5, 51, 14, 0]
