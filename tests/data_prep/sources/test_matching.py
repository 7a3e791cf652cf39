import unicodedata

import numpy as np
import pytest

from data_prep.errors import InputError
from data_prep.sources import prepare_folder
from tests.data_prep.files import (
    OBLIQUE,
    create_blocks,
    create_noise,
    write_image_2d,
    write_itk,
    write_slicer_segmentation,
    write_source_directory,
)
from tests.data_prep.sources.helpers import create_mask, read_exclusions, read_mask_areas, read_summary


@pytest.mark.parametrize("mask_directory", ["images", "masks", "images/drawn"])
def test_masks_are_paired_by_name(tmp_path, mask_directory):
    pairs = {
        "a.jpg": "a_mask.png",
        "b (1).v2.png": "b (1).v2_gt.bmp",
        "C.png": "c-SEG.tif",
        "d_0000.png": "d_seg.png",
        "é [x].png": unicodedata.normalize("NFD", "é [x]_mask.png"),
        "v1/f.png": "v1/f_mask.png",
        "v2/f.png": "v2/f_mask.png",
        "p9/image.png": "p9/mask.png",
    }
    for area, (image, mask) in enumerate(pairs.items(), start=1):
        write_image_2d(tmp_path / "images" / image, create_noise(area))
        write_image_2d(tmp_path / mask_directory / mask, create_mask(area))
    write_image_2d(tmp_path / "images" / "v3" / "f.png", create_noise(0))
    for name in (".DS_Store", "._a.png", "Thumbs.db", "notes.txt", "a.json"):
        (tmp_path / "images" / name).write_text("unrelated")
        (tmp_path / mask_directory / name).write_text("unrelated")
    dataset = prepare_folder(tmp_path / "images", tmp_path / mask_directory, tmp_path / "data")
    expected = {image.rpartition(".")[0]: area for area, image in enumerate(pairs, start=1)}
    assert read_mask_areas(dataset) == expected | {"v3/f": None}
    assert read_exclusions(dataset) == ""


@pytest.mark.parametrize("mask_directory", ["images", "masks"])
def test_an_unknown_mask_suffix_is_named_with_its_option(tmp_path, mask_directory):
    write_image_2d(tmp_path / "images" / "a.png", create_noise(0))
    write_image_2d(tmp_path / mask_directory / "a_manual1.png", create_mask(7))
    arguments = (tmp_path / "images", tmp_path / mask_directory, tmp_path / "data")
    with pytest.raises(InputError, match="--mask-suffix=_manual1"):
        prepare_folder(*arguments)
    dataset = prepare_folder(*arguments, mask_suffix="_manual1")
    assert read_mask_areas(dataset) == {"a": 7}
    assert all(text in read_summary(dataset) for text in ("one labeled", "no unlabeled", "no validation"))


def test_a_second_mask_is_rejected_merged_or_listed(tmp_path):
    images = tmp_path / "images"
    write_image_2d(images / "a.png", create_noise(0))
    write_image_2d(images / "a_mask.png", create_mask(7))
    write_image_2d(images / "a_gt.png", create_mask(5)[::-1])
    with pytest.raises(InputError, match=r"has 2 masks.*--merge-masks"):
        prepare_folder(images, None, tmp_path / "merged")
    assert read_mask_areas(prepare_folder(images, None, tmp_path / "merged", merge_masks=True)) == {"a": 12}
    selected = prepare_folder(images, None, tmp_path / "selected", mask_suffix="_gt")
    assert read_mask_areas(selected) == {"a": 5}
    assert "a_mask.png" in read_exclusions(selected)


def test_slicer_masks_beside_their_images_can_be_renamed(tmp_path):
    for name, values in (("a", [0, 1, 2]), ("b", [0, 2, 1])):
        write_itk(tmp_path / "in" / f"{name}.nrrd", create_noise(values[1], (10, 12, 6)), OBLIQUE)
        names = {values[1]: "liver", values[2]: "tumor"}
        mask = np.uint8(values)[create_blocks()]
        write_slicer_segmentation(tmp_path / "in" / f"{name}.seg.nrrd", mask, names, OBLIQUE)
    dataset = prepare_folder(tmp_path / "in", None, tmp_path / "data", classes="2=HCC")
    assert dataset.labels.names == ("background", "liver", "HCC")
    assert read_mask_areas(dataset) == dict.fromkeys("ab", create_blocks().sum())


def test_a_dataset_inside_the_image_directory_is_not_read_as_images(tmp_path):
    images, masks, _ = write_source_directory(tmp_path)
    first = prepare_folder(images, masks, images / "data")
    assert prepare_folder(images, masks, images / "data").splits == first.splits


def test_the_image_directory_may_lie_inside_the_mask_directory(tmp_path):
    write_image_2d(tmp_path / "in" / "scans" / "a.png", create_noise(0))
    write_image_2d(tmp_path / "in" / "a.png", create_mask(7))
    assert read_mask_areas(prepare_folder(tmp_path / "in" / "scans", tmp_path / "in", tmp_path / "data")) == {"a": 7}
