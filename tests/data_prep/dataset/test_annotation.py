import json

import numpy as np
import pytest

from data_prep.errors import InputError
from data_prep.sources import prepare_folder
from tests.data_prep.files import create_blocks, create_disk, create_noise, write_image_2d, write_nifti
from tests.data_prep.sources.helpers import count_cases, get_cases, get_splits, read_summary, write_cases


def write_volumes(root, masks):
    for index, mask in enumerate(masks):
        write_nifti(root / "images" / f"c{index}.nii", create_noise(index, mask.shape))
        write_nifti(root / "masks" / f"c{index}.nii", mask)
    return root / "images", root / "masks", root / "data"


def create_ignored_blocks(value):
    mask = create_blocks()
    mask[:, :, 2] = value
    return mask


def assert_ignores_slice_2(case):
    indices, annotated = case.read_ground_truth()
    assert np.array_equal(annotated, create_ignored_blocks(9) != 9)
    assert np.array_equal(indices, create_blocks() * annotated)


@pytest.mark.parametrize("value", [3, 255])
def test_a_class_named_ignore_is_unlabeled(tmp_path, value):
    paths = write_volumes(tmp_path, [create_ignored_blocks(value), create_blocks()])
    dataset = prepare_folder(*paths, classes=f"1=a,2=b,{value}=ignore", validation=0)
    assert dataset.labels.names == ("background", "a", "b")
    assert_ignores_slice_2(get_cases(dataset)["c0"])
    assert get_cases(dataset)["c1"].read_ground_truth()[1] is None
    assert json.loads((dataset.directory / "dataset.json").read_bytes())["format_version"] == 2


@pytest.mark.parametrize("labels", [{"a": 1, "b": 2}, {"whole": [1, 2], "core": 2}])
def test_the_ignore_label_of_nnunet_is_unlabeled(tmp_path, labels):
    write_nifti(tmp_path / "task" / "imagesTr" / "c_0000.nii", create_noise(0, create_blocks().shape))
    write_nifti(tmp_path / "task" / "labelsTr" / "c.nii", create_ignored_blocks(3))
    (tmp_path / "task" / "dataset.json").write_text(json.dumps({"labels": {"background": 0, **labels, "ignore": 3}}))
    dataset = prepare_folder(tmp_path / "task", None, tmp_path / "data")
    assert len(dataset.labels) == 3
    assert_ignores_slice_2(get_cases(dataset)["c"])


def test_scribbles(tmp_path):
    scribbles = np.zeros((48, 64), np.uint8)
    scribbles[20, 25:35] = 1
    scribbles[40, 5:60] = 4
    images, masks, out = write_cases(tmp_path, ["a"])
    write_image_2d(masks / "a.png", scribbles)
    dataset = prepare_folder(images, masks, out, classes="0=ignore,4=background,1=lesion")
    indices, annotated = get_cases(dataset)["a"].read_ground_truth()
    assert (dataset.labels.names, dataset.labels.values) == (("background", "lesion"), (4, 1))
    assert np.array_equal(indices, scribbles == 1)
    assert np.array_equal(annotated, scribbles > 0)


def test_gaps_between_slices_need_an_option(tmp_path):
    mask = np.zeros((48, 64, 12), np.uint8)
    mask[..., [2, 6, 9]] = create_disk()[..., None]
    paths = write_volumes(tmp_path, [mask])
    with pytest.raises(InputError, match=r"c0\.nii.*3 isolated.*--sparse-slices.*--no-sparse-slices"):
        prepare_folder(*paths)
    _, annotated = get_cases(prepare_folder(*paths, sparse_slices=True))["c0"].read_ground_truth()
    assert np.array_equal(annotated, np.broadcast_to(mask.any((0, 1)), mask.shape))
    assert get_cases(prepare_folder(*paths))["c0"].is_partial  # The option is stored.
    assert not get_cases(prepare_folder(*paths, sparse_slices=False))["c0"].is_partial


def test_a_mask_without_an_annotated_voxel_is_unlabeled(tmp_path):
    paths = write_volumes(tmp_path, [create_blocks(), np.full_like(create_blocks(), 255)])
    dataset = prepare_folder(*paths, classes="1=a,2=b,255=ignore")
    assert get_splits(dataset) == {"c0": "training", "c1": "unlabeled"}
    assert "no annotated voxel: c1" in read_summary(dataset)


def test_a_dataset_without_masks(tmp_path):
    images, _, out = write_cases(tmp_path, [], list("abc"))
    dataset = prepare_folder(images, None, out, classes="liver,tumor")
    assert count_cases(dataset) == [0, 3, 0, 0]
    assert dataset.labels.names == ("background", "liver", "tumor")
    assert "monai-ssl suggest" in read_summary(dataset)


def test_forgetting_the_masks_does_not_empty_a_dataset(tmp_path):
    images, masks, out = write_cases(tmp_path, list("abc"))
    prepare_folder(images, masks, out)
    with pytest.raises(InputError, match="the existing dataset has some"):
        prepare_folder(images, None, out)
