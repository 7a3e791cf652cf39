import json
import shutil

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.labels.reader import read_mask
from data_prep.sources import prepare_folder
from tests.data_prep.files import (
    OBLIQUE,
    create_blocks,
    create_disk,
    create_noise,
    write_image_2d,
    write_itk,
    write_nifti,
    write_source_directory,
)
from tests.data_prep.sources.helpers import (
    count_cases,
    create_mask,
    get_cases,
    get_splits,
    read_mask_areas,
    read_summary,
    write_cases,
)


def create_smooth_image():
    return (gaussian_filter(create_noise(0).astype(float), 1.5) * 5 - 510).clip(0, 255).astype(np.uint8)


def test_a_dataset_is_relocatable_and_has_a_summary(tmp_path):
    images, masks, out = write_source_directory(tmp_path / "source")
    write_image_2d(masks / "c01.png", create_mask(0))
    prepare_folder(images, masks, out, classes="lesion", single_object=True)
    out.rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "source")
    dataset = Dataset.open(tmp_path / "moved")
    assert count_cases(dataset) == [4, 2, 1, 0]
    assert (dataset.labels.names, dataset.labels.values) == (("background", "lesion"), (0, 255))
    assert dataset.single_object
    assert [read_mask_areas(dataset)[name] for name in ("c00", "c01", "c05")] == [create_disk().sum(), 0, None]
    assert "test" not in json.loads((dataset.directory / "dataset.json").read_text())
    assert len(list((dataset.directory / "labels").iterdir())) == 5
    assert f"lesion 255 {create_disk().mean() * 4 / 5:.2%} 4" in " ".join(read_summary(dataset).split())
    assert read_image(dataset.directory / "contact_sheet.png").shape[1] == 5 * 224


def test_mixed_2d_formats_keep_their_pixels(tmp_path):
    sources = {
        "gray.bmp": create_noise(0),
        "rgb.JPG": create_noise(1, (30, 20, 3)),
        "rgba.png": create_noise(2, (20, 50, 4)),
        "uint16.tif": create_noise(3).astype(np.uint16) * 250,
        "float.tiff": create_noise(4) * np.float32(-1e4),
    }
    masks = {name: create_disk(5, 9, 4, pixels.shape[:2]) for name, pixels in sources.items()}
    for name, pixels in sources.items():
        write_image_2d(tmp_path / "images" / name, pixels)
        write_image_2d((tmp_path / "masks" / name).with_suffix(".png"), masks[name])
    cases = get_cases(prepare_folder(tmp_path / "images", tmp_path / "masks", tmp_path / "data"))
    for name, mask in masks.items():
        case = cases[name.split(".")[0]]
        image = read_image(case.image)
        assert image.affine is None
        np.testing.assert_array_equal(image.array, read_image(tmp_path / "images" / name).array, strict=True)
        np.testing.assert_array_equal(read_mask(case.label, like=image).array[0], mask)


def test_monai_reads_a_dataset(tmp_path):
    from monai.data import load_decathlon_datalist
    from monai.transforms import LoadImaged

    images, masks, out = write_source_directory(tmp_path, labeled=2)
    (images / "c00.png").unlink()
    write_image_2d(images / "c00.tif", create_noise(0).astype(np.float32))
    prepare_folder(images, masks, out)
    assert len(load_decathlon_datalist(out / "dataset.json", data_list_key="unlabeled")) == 2
    for case in load_decathlon_datalist(out / "dataset.json"):
        loaded = LoadImaged(["image", "label"], ensure_channel_first=True)(case)
        np.testing.assert_array_equal(loaded["image"][0], create_noise(int(case["name"][1:])).T)
        np.testing.assert_array_equal(loaded["label"][0], create_disk().T)


def test_all_bad_files_are_named_at_once_and_can_be_skipped(tmp_path):
    images, masks, out = write_source_directory(tmp_path)
    (images / "c00.png").write_bytes((images / "c00.png").read_bytes()[:200])
    (masks / "c00.png").write_text("not an image")
    write_image_2d(masks / "c01.png", create_disk().T)
    write_image_2d(masks / "orphan.png", create_disk())
    (images / "clip.avi").touch()
    write_nifti(images / "volume.nii", create_blocks())
    with pytest.raises(InputError, match="--skip-bad") as error:
        prepare_folder(images, masks, out)
    bad_paths = [images / name for name in ("c00.png", "clip.avi", "volume.nii")]
    bad_paths += [masks / name for name in ("c00.png", "c01.png", "orphan.png")]
    assert {line.split(": ")[0] for line in str(error.value).splitlines()[:-1]} == set(map(str, bad_paths))
    assert not out.exists()
    dataset = prepare_folder(images, masks, out, skip_bad=True)
    assert sorted(get_splits(dataset)) == ["c02", "c03", "c04", "c05", "c06"]
    assert read_summary(dataset).count("Excluded") == len(bad_paths)


def test_the_image_geometry_can_be_trusted(tmp_path):
    write_itk(tmp_path / "images" / "a.mha", create_blocks(), OBLIQUE)
    write_nifti(tmp_path / "masks" / "a.nii", create_blocks(), np.eye(4))
    arguments = (tmp_path / "images", tmp_path / "masks", tmp_path / "data")
    with pytest.raises(InputError, match="--trust-image-geometry"):
        prepare_folder(*arguments)
    prepare_folder(*arguments, trust_image_geometry=True)
    mask = read_mask(prepare_folder(*arguments).get_cases("training")[0].label)
    np.testing.assert_array_equal(mask.array[0], create_blocks())
    np.testing.assert_allclose(mask.affine, OBLIQUE, atol=1e-4)


def test_masks_without_foreground_are_rejected(tmp_path):
    images, masks, out = write_source_directory(tmp_path, labeled=1)
    write_image_2d(masks / "c00.png", create_mask(0))
    with pytest.raises(InputError, match="no foreground in any mask"):
        prepare_folder(images, masks, out)


def test_names_stay_text(tmp_path):
    names = ["<script>", "=1+1", "$print(1)"]
    for value, name in enumerate(names, start=1):
        write_image_2d(tmp_path / "images" / f"{name}.png", create_noise(value))
        write_image_2d(tmp_path / "masks" / f"{name}.png", create_disk() * value)
    dataset = prepare_folder(tmp_path / "images", tmp_path / "masks", tmp_path / "data", classes=",".join(names))
    assert set(get_splits(dataset)) == set(names)
    assert list(dataset.labels.names[1:]) == names


def test_duplicates_share_a_split_and_are_reported(tmp_path):
    images, masks, out = write_source_directory(tmp_path, labeled=6, unlabeled=0)
    (images / "c01.png").unlink()
    write_image_2d(images / "c00.png", create_smooth_image())
    write_image_2d(images / "c01.jpg", create_smooth_image(), quality=95)
    shutil.copy(images / "c02.png", images / "c03.png")
    for seed in range(4):
        dataset = prepare_folder(images, masks, out, validation=0.3, test=0.3, seed=seed, resplit=True)
        splits = get_splits(dataset)
        assert splits["c00"] == splits["c01"]
        assert splits["c02"] == splits["c03"]
    assert "c00 and c01 are near-identical" in read_summary(dataset)
    assert "c02 and c03 are identical" in read_summary(dataset)


def test_a_recompressed_test_image_is_not_trained_on(tmp_path):
    images, masks, out = write_cases(tmp_path, ["train/a", "train/b", "test/c"])
    (images / "train" / "b.png").unlink()
    write_image_2d(images / "train" / "b.jpg", create_smooth_image(), quality=95)
    write_image_2d(images / "test" / "c.png", create_smooth_image())
    assert get_splits(prepare_folder(images, masks, out)) == {
        "train/a": "training",
        "train/b": "test",
        "test/c": "test",
    }


def test_a_corrupt_dataset_is_rejected(tmp_path):
    out = prepare_folder(*write_source_directory(tmp_path)).directory
    (out / "images" / "c00.png").unlink()
    with pytest.raises(InputError, match=r"c00\.png: is missing"):
        Dataset.open(out)
    for text, message in (('{"format_version": 99}', "Upgrade"), ('{"format_version": 1}', "corrupt"), ("{", "JSON")):
        (out / "dataset.json").write_text(text)
        with pytest.raises(InputError, match=message):
            Dataset.open(out)
    with pytest.raises(InputError, match="is not a dataset"):
        Dataset.open(tmp_path)
