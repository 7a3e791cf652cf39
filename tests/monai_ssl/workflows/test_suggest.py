import os
import shutil
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PIL import Image

import monai_ssl
from data_prep.labels.slices import create_slice_mask
from data_prep.sources import prepare_folder
from monai_ssl import InputError, Model
from tests.data_prep.files import OBLIQUE, create_disk, read_itk_affine, write_image_2d, write_nifti
from tests.data_prep.files import write_slicer_segmentation as write_seg_nrrd
from tests.data_prep.sources.helpers import get_cases, read_summary
from tests.monai_ssl.helpers import read_array, read_rows

CYLINDER = np.repeat(create_disk()[..., None], 9, 2)


@pytest.fixture
def scans(tmp_path):
    for index in range(6):
        noise = np.random.default_rng(index).normal(0, 10, CYLINDER.shape)
        write_nifti(tmp_path / "scans" / f"patient{index}.nii.gz", (100 * CYLINDER + noise).astype("f4"), OBLIQUE)
    prepare_folder(tmp_path / "scans", None, tmp_path / "data", classes="4=organ", validation=0)
    return tmp_path / "scans"


@pytest.fixture
def cardiac_scans(cardiac_dataset, tmp_path):
    (tmp_path / "scans").mkdir()
    for case in cardiac_dataset.get_cases("unlabeled")[:4]:
        shutil.copy(case.image, tmp_path / "scans")
    classes = ",".join(cardiac_dataset.labels.names[1:])
    prepare_folder(tmp_path / "scans", None, tmp_path / "data", classes=classes, validation=0)
    return tmp_path / "scans"


def draw(suggestion):
    mask = 4 * CYLINDER * create_slice_mask(CYLINDER.shape, suggestion["axis"], suggestion["slices"])
    write_nifti(suggestion["draft"], mask, OBLIQUE)
    return mask


def prepare_again(scans, round_name=None, masks=None, **options):
    corrections = round_name and scans.with_name(round_name)
    return prepare_folder(scans, masks, scans.with_name("data"), corrections=corrections, **options)


def suggest_round(scans, name, **options):
    return monai_ssl.suggest(scans.with_name("data"), out=scans.with_name(name), **options)


def read_annotated_slices(dataset):
    return {
        case.name: np.flatnonzero(case.read_ground_truth()[1].all((0, 1))).tolist()
        for case in dataset.get_cases("training")
    }


def test_first_picks_are_spread_over_patients_and_depth(scans, tmp_path):
    suggestions = suggest_round(scans, "first", slices=3)
    assert len({suggestion["group"] for suggestion in suggestions}) == 3
    assert {suggestion["slices"][0] // 3 for suggestion in suggestions} == {0, 1, 2}
    page = (tmp_path / "first" / "index.html").read_text()
    for suggestion in suggestions:
        assert not read_array(suggestion["draft"]).any()
        np.testing.assert_allclose(read_itk_affine(suggestion["draft"]), OBLIQUE, atol=1e-4)
        assert f"z = {suggestion['slices'][0] + 1} in ITK-SNAP" in page


def test_first_picks_do_not_import_torch(scans):
    code = "import sys, monai_ssl; monai_ssl.suggest(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, scans.with_name("data")], check=True)


def test_rounds_add_up_without_their_directories(scans, tmp_path):
    expected = {}
    for name in ("first", "second"):
        for suggestion in suggest_round(scans, name, slices=5):
            draw(suggestion)
            assert not set(suggestion["slices"]) & set(expected.get(suggestion["case"], []))
            expected[suggestion["case"]] = sorted(expected.get(suggestion["case"], []) + suggestion["slices"])
        prepare_again(scans, name)
        shutil.rmtree(tmp_path / name)
    dataset = prepare_again(scans)
    assert (len(expected), sum(map(len, expected.values()))) == (6, 10)
    assert read_annotated_slices(dataset) == expected
    for case in dataset.get_cases("training"):
        indices, annotated = case.read_ground_truth()
        assert np.array_equal(indices, CYLINDER * annotated)


def test_an_empty_pick_is_background_and_a_deleted_one_is_unlabeled(scans):
    drawn, empty, deleted = suggest_round(scans, "first", slices=3)
    draw(drawn)
    deleted["draft"].unlink()
    dataset = prepare_again(scans, "first")
    assert read_annotated_slices(dataset) == {pick["case"]: pick["slices"] for pick in (drawn, empty)}
    assert not get_cases(dataset)[empty["case"]].read_ground_truth()[0].any()
    assert f"count as background, in {empty['case']}" in read_summary(dataset)


def test_a_round_that_was_never_drawn_is_an_error(scans):
    draw(*suggest_round(scans, "first", slices=1))
    prepare_again(scans, "first")
    suggest_round(scans, "second", slices=3)
    with pytest.raises(InputError, match="All 3 corrections are empty"):
        prepare_again(scans, "second")


def test_a_cropped_slicer_file_beside_the_draft_replaces_it(scans):
    (suggestion,) = suggest_round(scans, "first", slices=1)
    mask = 1 * CYLINDER * create_slice_mask(CYLINDER.shape, 2, suggestion["slices"])
    os.utime(suggestion["draft"], (0, 0))
    write_seg_nrrd(suggestion["draft"].with_name(f"{suggestion['case']}.nii.gz.seg.nrrd"), mask, {1: "organ"}, OBLIQUE)
    assert np.array_equal(get_cases(prepare_again(scans, "first"))[suggestion["case"]].read_ground_truth()[0], mask)


def test_a_draft_among_the_masks_keeps_its_slices(scans, tmp_path):
    suggestions = suggest_round(scans, "first", slices=2)
    draw(suggestions[0])
    dataset = prepare_again(scans, masks=tmp_path / "first" / "drafts")
    assert read_annotated_slices(dataset) == {pick["case"]: pick["slices"] for pick in suggestions}


def test_whole_images(tmp_path):
    scans = tmp_path / "scans"
    for index in range(6):
        noise = np.random.default_rng(index).integers(0, 20, (48, 64), np.uint8)
        write_image_2d(scans / f"{'ab'[index % 2]}{index}.png", 200 * create_disk(column=15 + index % 2 * 30) + noise)
    prepare_folder(scans, None, tmp_path / "data", validation=0, group_pattern=".+")
    suggestions = suggest_round(scans, "first", count=2)
    assert {suggestion["case"][0] for suggestion in suggestions} == {"a", "b"}
    for suggestion in suggestions:
        Image.fromarray(create_disk()).save(suggestion["draft"])
    training_cases = prepare_again(scans, "first").get_cases("training")
    assert {case.name for case in training_cases} == {suggestion["case"] for suggestion in suggestions}
    assert not any(case.is_partial for case in training_cases)


def test_a_run_drafts_the_picked_slices_only(cardiac_run, cardiac_scans, tmp_path):
    suggestions = monai_ssl.suggest(cardiac_run, tmp_path / "data", out=tmp_path / "round", slices=2)
    assert len(read_rows(tmp_path / "round" / "suggestions.csv")) == 4
    for suggestion in suggestions:
        prediction = Model(cardiac_run)(suggestion["image"])
        expected = prediction * create_slice_mask(prediction.shape, suggestion["axis"], suggestion["slices"])
        assert expected.any()
        assert np.array_equal(read_array(suggestion["draft"]), expected)
        assert 0 < suggestion["uncertainty"] < 1


@pytest.mark.parametrize("amount", [{"slices": 1}, {"count": 1}])
@pytest.mark.parametrize("route", ["corrections", "masks"])
def test_an_uncorrected_draft_is_not_ground_truth(amount, route, cardiac_run, cardiac_scans, tmp_path):
    (suggestion,) = monai_ssl.suggest(cardiac_run, tmp_path / "data", out=tmp_path / "round", **amount)
    options = {"round_name": "round"} if route == "corrections" else {"masks": tmp_path / "round" / "drafts"}
    draft = nibabel.load(suggestion["draft"])
    write_nifti(suggestion["draft"], np.asarray(draft.dataobj).astype(np.uint16), draft.affine)  # Saved, not edited.
    with pytest.raises(InputError, match=r"still the model's draft.*--accept-drafts"):
        prepare_again(cardiac_scans, **options)
    prepare_again(cardiac_scans, **options, accept_drafts=True)
    assert [case.name for case in prepare_again(cardiac_scans, **options).get_cases("training")] == [suggestion["case"]]


def test_correctly_empty_images_are_not_favored(rgb_run, rgb_dataset, tmp_path):
    scans = tmp_path / "scans"
    for index, case in enumerate(rgb_dataset.get_cases("unlabeled")):
        empty_image = np.random.default_rng(index).integers(0, 120, (48, 64, 3), np.uint8)
        empty_image[:2, :8] = (0, 0, 250)  # It keeps the intensity range of the other images.
        write_image_2d(scans / f"empty{index}.png", empty_image)
        shutil.copyfile(case.image, scans / f"spot{index}.png")
    options = {"classes": f"255={rgb_dataset.labels.names[1]}", "group_pattern": ".+"}
    prepare_folder(scans, None, tmp_path / "data", **options)
    suggestions = monai_ssl.suggest(rgb_run, tmp_path / "data", 3, tmp_path / "round")
    assert all(suggestion["case"].startswith("spot") for suggestion in suggestions)
